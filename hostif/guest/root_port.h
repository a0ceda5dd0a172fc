// Makes one of QEMU's root ports tell the guest what a function and its slot do. vfio-user has no
// message for an error or for a card that comes and goes.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "hostif/guest/monitor.h"
#include "hostif/guest/slots.h"
#include "hostif/vfio_user/endpoint.h"

namespace weft::guest {

// For one boot. QEMU starts with the function plugged in.
class RootPort : private vfio_user::Upstream {
 public:
  // `device` is the function as QEMU's device_add takes it.
  RootPort(Monitor& monitor, vfio_user::Endpoint& endpoint, const Place& place,
           Monitor::Json device, std::function<void(const std::string&)> notice);
  RootPort(const RootPort&) = delete;
  RootPort& operator=(const RootPort&) = delete;
  ~RootPort() override { endpoint_.SetUpstream(nullptr); }

 private:
  void OnErrorMessage(pci::Severity severity) override;
  void OnSlotEvent(pci::SlotEvent event) override;
  void OnReset() override;
  void OnDeleted();

  Task<Done> AwaitMachine();
  Task<Done> LogError(pci::Severity severity);
  Task<Done> PressAttentionButton();
  Task<Done> FollowPresence();
  Task<Done> SignalPresenceChange();
  Task<Done> KeepIfSwitchedOff();
  Task<Done> ReplugInSilence();

  Task<Done> Plug();
  Task<Done> Unplug();
  Task<bool> GuestListens();
  Task<uint32_t> Read(uint32_t express_register);
  Task<Done> Write(uint32_t express_register, uint32_t value);
  Task<uint32_t> FindExpressCapability();

  Monitor& monitor_;
  vfio_user::Endpoint& endpoint_;
  PciAddress port_;
  PciAddress card_;
  Monitor::Json device_;
  std::function<void(const std::string&)> notice_;
  Subscription events_;
  // Whether QEMU has a device for the function, which may itself be out of its slot.
  bool plugged_ = true;
  // The guest has been told to let go of the card, and will switch the slot off.
  bool leaving_ = false;
  std::function<void()> on_unplugged_;
};

}  // namespace weft::guest
