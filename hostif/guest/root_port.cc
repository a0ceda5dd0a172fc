#include "hostif/guest/root_port.h"

#include <fmt/core.h>
#include <linux/pci_regs.h>

#include <array>
#include <utility>

namespace weft::guest {
namespace {

// The root port's own capability for errors.
constexpr uint32_t kAdvancedErrors = PCI_CFG_SPACE_SIZE;
// QEMU deletes the device of a slot when both its power and its power indicator go off.
constexpr uint32_t kPowerOff = PCI_EXP_SLTCTL_PWR_OFF;
constexpr uint32_t kIndicatorOff = PCI_EXP_SLTCTL_PWR_IND_OFF;
constexpr uint32_t kButtonAndPresence = PCI_EXP_SLTSTA_ABP | PCI_EXP_SLTSTA_PDC;

std::string Why(const Monitor::Json& refusal) {
  return refusal.value("/error/desc"_json_pointer, "");
}

}  // namespace

RootPort::RootPort(Monitor& monitor, vfio_user::Endpoint& endpoint, const Place& place,
                   Monitor::Json device, std::function<void(const std::string&)> notice)
    : monitor_(monitor),
      endpoint_(endpoint),
      port_(place.root_port.value()),
      card_(place.address),
      device_(std::move(device)),
      notice_(std::move(notice)),
      events_(
          monitor.events().Subscribe([this](const std::string& name, const Monitor::Json& data) {
            if (name == "DEVICE_DELETED" && data.value("device", "") == IdOf(card_)) OnDeleted();
          })) {
  endpoint.SetUpstream(this);
  monitor.Enqueue(AwaitMachine());
}

// QEMU answers once it has built its machine.
Task<Done> RootPort::AwaitMachine() {
  endpoint_.ShowIdentityOnly(endpoint_.slot().function().removed());
  co_await monitor_.Execute("query-status");
  endpoint_.ShowIdentityOnly(false);
  co_return Done{};
}

void RootPort::OnErrorMessage(pci::Severity severity) {
  monitor_.Enqueue(monitor_.WhileStopped(LogError(severity)));
}

// QEMU can inject an error only into the root port itself. With the port's own status cleared, the
// message is left, and Linux finds its source by the status of the function.
Task<Done> RootPort::LogError(pci::Severity severity) {
  constexpr std::array kErrors{"BAD_TLP", "COMP_TIME", "MALF_TLP"};
  Monitor::Json command{{"command-line", fmt::format("pcie_aer_inject_error {} {}", IdOf(port_),
                                                     kErrors[static_cast<size_t>(severity)])}};
  co_await monitor_.Execute("human-monitor-command", std::move(command));
  for (const uint32_t status : {PCI_ERR_UNCOR_STATUS, PCI_ERR_COR_STATUS})
    co_await monitor_.WriteConfig<uint32_t>(port_, kAdvancedErrors + status, UINT32_MAX);
  co_return co_await Write(PCI_EXP_DEVSTA, UINT16_MAX);
}

void RootPort::OnSlotEvent(pci::SlotEvent event) {
  monitor_.Enqueue(event == pci::SlotEvent::kAttentionButton ? PressAttentionButton()
                                                             : FollowPresence());
}

Task<Done> RootPort::PressAttentionButton() {
  if (!plugged_ || !co_await GuestListens()) {
    endpoint_.slot().SwitchOff();
  } else if (!std::exchange(leaving_, true)) {
    Monitor::Json which{{"id", device_["id"]}};
    const Monitor::Json answer = co_await monitor_.Execute("device_del", std::move(which));
    if (answer.contains("error")) {
      leaving_ = false;
      notice_(fmt::format("the device at {} stays in its slot: {}", ToString(card_), Why(answer)));
    }
  }
  co_return Done{};
}

Task<Done> RootPort::FollowPresence() {
  if (!plugged_) {
    if (!endpoint_.slot().function().removed()) co_await Plug();
  } else if (co_await GuestListens() && !leaving_) {
    co_await monitor_.WhileStopped(SignalPresenceChange());
  }
  co_return Done{};
}

// QEMU signals a change of presence only when it deletes a device, whose addresses then read as
// zero. A card that has been pulled out reads as all ones. So a new device takes the old one's
// place and BARs, until the guest has let go of it and switched the slot off.
Task<Done> RootPort::SignalPresenceChange() {
  std::array<uint32_t, pci::kBars> bars{};
  for (uint32_t bar = 0; bar < bars.size(); ++bar)
    bars[bar] = co_await monitor_.ReadConfig<uint32_t>(card_, PCI_BASE_ADDRESS_0 + 4 * bar);
  const uint32_t control = co_await Read(PCI_EXP_SLTCTL);
  co_await Unplug();
  if ((control & kPowerOff) != 0) co_return co_await FollowPresence();

  endpoint_.ShowIdentityOnly(true);
  co_await Plug();
  co_await Write(PCI_EXP_SLTCTL, control);
  for (uint32_t bar = 0; bar < bars.size(); ++bar)
    co_await monitor_.WriteConfig<uint32_t>(card_, PCI_BASE_ADDRESS_0 + 4 * bar, bars[bar]);
  co_await monitor_.WriteConfig<uint16_t>(card_, PCI_COMMAND, PCI_COMMAND_MEMORY);
  endpoint_.ShowIdentityOnly(false);
  leaving_ = true;
  co_return co_await Write(PCI_EXP_SLTSTA, PCI_EXP_SLTSTA_ABP);
}

void RootPort::OnReset() { monitor_.Enqueue(KeepIfSwitchedOff()); }

// A guest can switch a slot off by itself, and a real card then stays in it. Linux turns the
// indicator off a second after the power. If it is off already, QEMU deletes nothing.
Task<Done> RootPort::KeepIfSwitchedOff() {
  if (!plugged_ || leaving_) co_return Done{};
  const uint32_t control = co_await Read(PCI_EXP_SLTCTL);
  if (plugged_ && (control & kPowerOff) != 0 && (control & PCI_EXP_SLTCTL_PIC) != kIndicatorOff)
    co_await monitor_.WhileStopped(ReplugInSilence());
  co_return Done{};
}

Task<Done> RootPort::ReplugInSilence() {
  co_await Unplug();
  if (!endpoint_.slot().function().removed()) co_await Plug();
  const uint32_t status = co_await Read(PCI_EXP_SLTSTA);
  co_return co_await Write(PCI_EXP_SLTSTA, status & kButtonAndPresence);
}

void RootPort::OnDeleted() {
  plugged_ = false;
  if (on_unplugged_) return std::exchange(on_unplugged_, {})();
  if (!std::exchange(leaving_, false))
    return monitor_.Enqueue(monitor_.WhileStopped(ReplugInSilence()));
  endpoint_.slot().SwitchOff();
  monitor_.Enqueue(FollowPresence());
}

Task<Done> RootPort::Plug() {
  const Monitor::Json answer = co_await monitor_.Execute("device_add", device_);
  plugged_ = answer.contains("return");
  if (!plugged_)
    notice_(fmt::format("QEMU could not put {} back: {}", ToString(card_), Why(answer)));
  co_return Done{};
}

// The power goes first: QEMU ends a device's interrupts when it resets it, not when it deletes it.
Task<Done> RootPort::Unplug() {
  if (!plugged_) co_return Done{};
  Future<> unplugged;
  on_unplugged_ = unplugged.Callback();
  const uint32_t control = (co_await Read(PCI_EXP_SLTCTL) & ~PCI_EXP_SLTCTL_PIC) | kPowerOff;
  co_await Write(PCI_EXP_SLTCTL, control | PCI_EXP_SLTCTL_PWR_IND_ON);
  co_await Write(PCI_EXP_SLTCTL, control | kIndicatorOff);
  co_return co_await unplugged;
}

// Whether a hot-plug driver has enabled the slot's interrupts.
Task<bool> RootPort::GuestListens() {
  co_return (co_await Read(PCI_EXP_SLTCTL) & PCI_EXP_SLTCTL_HPIE) != 0;
}

// Zero until the BIOS has mapped config space.
Task<uint32_t> RootPort::FindExpressCapability() {
  uint32_t at = co_await monitor_.ReadConfig<uint8_t>(port_, PCI_CAPABILITY_LIST);
  while (at != 0 && at != UINT8_MAX) {
    const uint32_t header = co_await monitor_.ReadConfig<uint16_t>(port_, at);
    if ((header & UINT8_MAX) == PCI_CAP_ID_EXP) co_return at;
    at = header >> 8;
  }
  co_return 0;
}

Task<uint32_t> RootPort::Read(uint32_t express_register) {
  const uint32_t at = co_await FindExpressCapability();
  if (at == 0) co_return 0;
  co_return co_await monitor_.ReadConfig<uint16_t>(port_, at + express_register);
}

Task<Done> RootPort::Write(uint32_t express_register, uint32_t value) {
  if (const uint32_t at = co_await FindExpressCapability(); at != 0)
    co_await monitor_.WriteConfig<uint16_t>(port_, at + express_register, value);
  co_return Done{};
}

}  // namespace weft::guest
