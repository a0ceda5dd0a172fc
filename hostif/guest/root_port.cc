#include "hostif/guest/root_port.h"

#include <fmt/core.h>
#include <linux/pci_regs.h>

#include <array>
#include <chrono>
#include <utility>

namespace weft::guest {
namespace {

// The root port's own capability for errors.
constexpr uint32_t kAdvancedErrors = PCI_CFG_SPACE_SIZE;
constexpr std::chrono::milliseconds kIndicatorPollPeriod{200};

std::string PathOf(PciAddress device) { return "/machine/peripheral/" + IdOf(device); }

}  // namespace

RootPort::RootPort(boost::asio::io_context& io, Monitor& monitor, vfio_user::Endpoint& endpoint,
                   PciAddress address, std::function<void(const std::string&)> notice)
    : monitor_(monitor),
      endpoint_(endpoint),
      address_(address),
      notice_(std::move(notice)),
      indicator_alarm_(io) {
  endpoint.SetUpstream(this);
  monitor.Enqueue(AwaitMachine());
}

// QEMU answers once it has built its machine.
Task<Done> RootPort::AwaitMachine() {
  endpoint_.ShowIdentity(endpoint_.slot().function().removed());
  co_await monitor_.Execute("query-status");
  endpoint_.ShowIdentity(false);
  co_return Done{};
}

void RootPort::OnErrorMessage(pci::Severity severity) {
  monitor_.Enqueue(monitor_.WhileStopped(LogError(severity)));
}

// QEMU can inject an error only into the root port itself. With the port's own status cleared, the
// message is left, and Linux finds its source by the status of the function.
Task<Done> RootPort::LogError(pci::Severity severity) {
  constexpr std::array kErrors{"BAD_TLP", "COMP_TIME", "MALF_TLP"};
  Monitor::Json command{{"command-line", fmt::format("pcie_aer_inject_error {} {}", IdOf(address_),
                                                     kErrors[static_cast<size_t>(severity)])}};
  co_await Execute("human-monitor-command", std::move(command));
  for (const uint32_t status : {PCI_ERR_UNCOR_STATUS, PCI_ERR_COR_STATUS})
    co_await monitor_.WriteConfig<uint32_t>(address_, kAdvancedErrors + status, UINT32_MAX);
  co_return co_await Write(PCI_EXP_DEVSTA, UINT16_MAX);
}

void RootPort::OnSlotEvent(pci::SlotEvent event) {
  if (event == pci::SlotEvent::kAttentionButton) return monitor_.Enqueue(PressAttentionButton());
  // A guest that is letting go of the card needs no word that it has gone.
  if (!leaving_) monitor_.Enqueue(SignalPresenceChange());
}

Task<Done> RootPort::PressAttentionButton() {
  if (leaving_) co_return Done{};
  // With no driver at work there is nobody to wait for, and the button might switch the slot on.
  if (!co_await GuestListens() || !endpoint_.slot().function().config().bus_master()) {
    endpoint_.slot().SwitchOff();
    co_return Done{};
  }
  leaving_ = true;
  co_await Raise(PCI_EXP_SLTSTA_ABP);
  co_return co_await WatchPowerIndicator(/*has_blinked=*/false);
}

// It blinks from the press of the button until the slot is off.
Task<Done> RootPort::WatchPowerIndicator(bool has_blinked) {
  const uint32_t indicator = co_await Read(PCI_EXP_SLTCTL) & PCI_EXP_SLTCTL_PIC;
  if (const bool blinks = indicator == PCI_EXP_SLTCTL_PWR_IND_BLINK; blinks || !has_blinked) {
    indicator_alarm_.Set(kIndicatorPollPeriod,
                         [this, blinks] { monitor_.Enqueue(WatchPowerIndicator(blinks)); });
    co_return Done{};
  }
  endpoint_.slot().SwitchOff();
  leaving_ = false;
  // The fault may have ended meanwhile.
  if (!endpoint_.slot().function().removed()) co_await SignalPresenceChange();
  co_return Done{};
}

// Linux removes any device that it has there, as by surprise, and then probes the slot.
Task<Done> RootPort::SignalPresenceChange() {
  if (co_await GuestListens()) co_await Raise(PCI_EXP_SLTSTA_PDC);
  co_return Done{};
}

Task<Done> RootPort::Raise(uint32_t event) {
  return monitor_.WhileStopped(PlugAndUnplugToken(event));
}

// A port sets the bits for both its button and a change of presence when QEMU tells it of a new
// device. That device can lie on any bus whose hot-plug the port handles.
Task<Done> RootPort::PlugAndUnplugToken(uint32_t event) {
  const auto handler = [](PciAddress port) {
    return Monitor::Json{{"path", PathOf(kTokenPort) + "/" + IdOf(kTokenPort)},
                         {"property", "hotplug-handler"},
                         {"value", PathOf(port)}};
  };
  const Monitor::Json id{{"id", "token"}};
  Monitor::Json token{{"driver", "virtio-serial-pci"}, {"bus", IdOf(kTokenPort)}};
  token.update(id);
  const uint32_t before = co_await Read(PCI_EXP_SLTSTA);
  co_await Execute("qom-set", handler(address_));
  co_await Execute("device_add", token);
  // The token's own slot is off, so it goes at once.
  co_await Execute("qom-set", handler(kTokenPort));
  co_await Execute("device_del", id);
  co_return co_await Write(PCI_EXP_SLTSTA,
                           (PCI_EXP_SLTSTA_ABP | PCI_EXP_SLTSTA_PDC) & ~(before | event));
}

Task<Done> RootPort::Execute(std::string command, Monitor::Json arguments) {
  const Monitor::Json answer = co_await monitor_.Execute(command, std::move(arguments));
  if (answer.contains("error")) {
    notice_(fmt::format("the root port {} may have missed an event, since QEMU refused {}: {}",
                        ToString(address_), command, answer.value("/error/desc"_json_pointer, "")));
  }
  co_return Done{};
}

// Whether a hot-plug driver has enabled the slot's interrupts.
Task<bool> RootPort::GuestListens() {
  co_return (co_await Read(PCI_EXP_SLTCTL) & PCI_EXP_SLTCTL_HPIE) != 0;
}

// Zero until the BIOS has mapped config space.
Task<uint32_t> RootPort::FindExpressCapability() {
  uint32_t at = co_await monitor_.ReadConfig<uint8_t>(address_, PCI_CAPABILITY_LIST);
  while (at != 0 && at != UINT8_MAX) {
    const uint32_t header = co_await monitor_.ReadConfig<uint16_t>(address_, at);
    if ((header & UINT8_MAX) == PCI_CAP_ID_EXP) co_return at;
    at = header >> 8;
  }
  co_return 0;
}

Task<uint32_t> RootPort::Read(uint32_t express_register) {
  const uint32_t at = co_await FindExpressCapability();
  if (at == 0) co_return 0;
  co_return co_await monitor_.ReadConfig<uint16_t>(address_, at + express_register);
}

Task<Done> RootPort::Write(uint32_t express_register, uint32_t value) {
  if (const uint32_t at = co_await FindExpressCapability(); at != 0)
    co_await monitor_.WriteConfig<uint16_t>(address_, at + express_register, value);
  co_return Done{};
}

}  // namespace weft::guest
