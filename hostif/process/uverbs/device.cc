#include "hostif/process/uverbs/device.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <thread>

#include "hostif/process/finding_kinds.h"
#include "hostif/process/uverbs/context.h"
#include "model/pci/function.h"

namespace weft::process::uverbs {
namespace {

constexpr uint32_t kMajor = 231;
constexpr uint32_t kFirstMinor = 192;
// How often an empty slot is looked at.
constexpr double kHotplugSeconds = 1;

}  // namespace

uint32_t CompletionVectors(uint32_t of_card) {
  return std::clamp(std::thread::hardware_concurrency(), 1U, of_card);
}

void Device::Start(std::function<void()> probed) {
  CancelRecovery();
  hotplug_.Cancel();
  if (!Functions().front().function.removed()) return probes_->Start(ProbeThen(std::move(probed)));
  ProbeWhenBack();
  probed();
}

void Device::ProbeWhenBack() { hotplug_.After(Seconds(kHotplugSeconds)); }

void Device::PowerOff() {
  probes_ = std::make_unique<TaskGroup>();
  CancelRecovery();
  hotplug_.Cancel();
  cm_counters_ = {};
  Unregister();
}

Task<Done> Device::ProbeThen(std::function<void()> probed) {
  co_await Probe();
  probed();
  co_return Done{};
}

NamedCounters FirstCounters(const CounterView& counters, size_t count) {
  NamedCounters first;
  for (size_t i = 0; i < count; ++i) {
    first.push_back({std::string(counters.names[i]), counters.values[i]});
  }
  return first;
}

void Device::DeliverMad(const Mad& mad) {
  cm_counters_.CountReceived(mad.bytes);
  handlers_.mad(mad);
}

dev_t Device::device_number() const { return makedev(kMajor, kFirstMinor + identity_.index); }

std::optional<uint8_t> Device::IndexOf(const Gid& gid) const {
  const uint32_t length = QueryPort().gid_tbl_len;
  for (uint32_t index = 0; index < length; ++index) {
    const std::optional<Gid> entry = GidAt(index);
    if (entry && entry->address == gid.address && entry->type == gid.type) return index;
  }
  return std::nullopt;
}

Errno Device::Refuse(std::string_view what, Errno error) const {
  kernel_.simulation.findings().Record(kUnsupported, identity_.place,
                                       std::hash<std::string_view>()(what),
                                       "was asked for {}, which it does not offer.", what);
  return error;
}

void Device::ReportUnresolved(const net::IpAddress& destination) const {
  std::string_view advice = "Check that it is the peer's, and that the peer and its link are up.";
  if (identity_.interface != nullptr && !identity_.interface->carrier()) {
    advice = "Its own link is down.";
  } else if (destination.link_local()) {
    advice = "A link-local address does not cross routers: use an IPv4 GID.";
  }
  kernel_.simulation.findings().Record(
      kUnresolvedAddress, identity_.place, destination.high() ^ destination.low(),
      Subject{.peer = ToString(destination)},
      "finds no neighbour with the address {}, nor a router that leads there. {}",
      ToString(destination), advice);
}

void Device::Register() {
  present_ = true;
  if (handlers_.presence_changed) handlers_.presence_changed();
}

void Device::Unregister() {
  if (!std::exchange(present_, false)) return;
  for (Context* context : std::exchange(contexts_, {})) context->Disassociate();
  if (handlers_.presence_changed) handlers_.presence_changed();
}

void Device::AnnouncePort(bool active) {
  for (Context* context : contexts_) {
    context->Raise(active ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR, kPort);
  }
  if (identity_.interface != nullptr) kernel_.network.carrier_changes().Emit(*identity_.interface);
}

}  // namespace weft::process::uverbs
