#include "scenarios/faults/injector.h"

#include <utility>

#include "scenarios/devices/device.h"

namespace weft::faults {
namespace {

nic::Adapter* AdapterOf(scenarios::Device* device) {
  return device != nullptr ? device->adapter() : nullptr;
}

}  // namespace

void Injector::Attach(scenarios::Device* device, bool simulated) {
  targets_.devices.push_back(device);
  targets_.simulated.push_back(simulated);
}

// All who watch a point give one verdict, so that faults which meet on one packet or command all
// take effect.
template <typename Verdict, typename Question, typename Ask>
void Injector::Watch(RunningFault& fault, FaultPoint<Verdict, Question>& point, Ask ask) {
  std::vector<RunningFault*>& watchers = watchers_[&point];
  watchers.push_back(&fault);
  if (watchers.size() > 1) return;
  hooks_.push_back(point.Add([&watchers, ask](Question question) {
    Verdict verdict;
    bool changed = false;
    for (RunningFault* watcher : watchers) changed |= ask(*watcher, question, verdict);
    return changed ? std::optional(verdict) : std::nullopt;
  }));
}

void Injector::Watch(RunningFault& fault, const PacketTrigger& trigger) {
  const auto watch = [&](auto& point, fabric::Endpoint place) {
    Watch(fault, point, [place](RunningFault& watcher, const net::Frame& frame, auto& verdict) {
      return watcher.OnPacket(frame, place, verdict);
    });
  };
  for (const Lane& lane : trigger.lanes)
    watch(targets_.network.LinkFaults(lane.link, lane.end).point(),
          targets_.network.graph().ends(lane.link)[lane.end]);
  for (uint32_t host = 0; trigger.lanes.empty() && host < targets_.devices.size(); ++host) {
    nic::Adapter* adapter = AdapterOf(targets_.devices[host]);
    if (adapter != nullptr && trigger.from.value_or(host) == host)
      watch(adapter->transmit_fault(), {host, 0});
  }
}

void Injector::Watch(RunningFault& fault, const CommandTrigger& trigger) {
  for (uint32_t host = 0; host < targets_.devices.size(); ++host) {
    nic::Adapter* adapter = AdapterOf(targets_.devices[host]);
    if (adapter == nullptr || trigger.host.value_or(host) != host) continue;
    Watch(fault, adapter->command_fault(),
          [host](RunningFault& watcher, std::string_view name, auto& verdict) {
            return watcher.OnCommand(host, name, verdict);
          });
  }
}

void Injector::Add(Script script, std::string text) {
  RunningFault& fault = faults_.emplace_back(targets_, firings_, std::move(script), std::move(text),
                                             faults_.size() + 1);
  std::visit([&](const auto& trigger) { Watch(fault, trigger); }, fault.script().trigger);
  if (started_ || fault.script().schedule.from_power_on) fault.Start();
}

void Injector::Start() {
  started_ = true;
  for (RunningFault& fault : faults_) fault.Start();
}

void Injector::Clear() {
  hooks_.clear();
  watchers_.clear();
  while (cleared_ < faults_.size()) faults_[cleared_++].Stop();
}

void Injector::ReportUnfired() {
  for (RunningFault& fault : faults_) fault.ReportIfUnfired();
}

}  // namespace weft::faults
