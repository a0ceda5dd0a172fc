// Makes one of QEMU's root ports tell the guest what a function and its slot do. vfio-user has no
// message for an error or for a card that comes and goes.
//
// QEMU keeps its device while a card is out. The card then reads as all ones, where a deleted
// device would read as zero. Besides, QEMU aborts when it deletes a vfio-user device that has
// MSI-X.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "hostif/guest/monitor.h"
#include "hostif/guest/slots.h"
#include "hostif/vfio_user/endpoint.h"

namespace weft::guest {

// For one boot.
class RootPort : private vfio_user::Upstream {
 public:
  RootPort(boost::asio::io_context& io, Monitor& monitor, vfio_user::Endpoint& endpoint,
           PciAddress address, std::function<void(const std::string&)> notice);
  RootPort(const RootPort&) = delete;
  RootPort& operator=(const RootPort&) = delete;
  ~RootPort() override { endpoint_.SetUpstream(nullptr); }

 private:
  void OnErrorMessage(pci::Severity severity) override;
  void OnSlotEvent(pci::SlotEvent event) override;

  Task<Done> AwaitMachine();
  Task<Done> LogError(pci::Severity severity);
  Task<Done> PressAttentionButton();
  Task<Done> WatchPowerIndicator(bool has_blinked);
  Task<Done> SignalPresenceChange();
  // `event` is a bit of the slot's status.
  Task<Done> Raise(uint32_t event);
  Task<Done> PlugAndUnplugToken(uint32_t event);
  Task<Done> Execute(std::string command, Monitor::Json arguments);

  Task<bool> GuestListens();
  Task<uint32_t> Read(uint32_t express_register);
  Task<Done> Write(uint32_t express_register, uint32_t value);
  Task<uint32_t> FindExpressCapability();

  Monitor& monitor_;
  vfio_user::Endpoint& endpoint_;
  PciAddress address_;
  std::function<void(const std::string&)> notice_;
  os::Alarm indicator_alarm_;
  // The attention button has been pressed, and the guest has yet to switch the slot off.
  bool leaving_ = false;
};

}  // namespace weft::guest
