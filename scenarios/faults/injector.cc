#include "scenarios/faults/injector.h"

#include <deque>
#include <map>
#include <utility>

#include "model/ntb/uncore.h"
#include "scenarios/faults/running_fault.h"

namespace weft::faults {
namespace {

using PacketPoint = FaultPoint<net::PacketFault, const net::Frame&>;
using Watchers = std::vector<RunningFault*>;

// One verdict from all who watch a point, so that faults which meet on one packet or command all
// take effect.
template <typename Verdict, typename Ask>
std::optional<Verdict> Poll(const Watchers& watchers, Ask ask) {
  Verdict verdict;
  bool struck = false;
  for (RunningFault* fault : watchers) struck |= ask(*fault, verdict);
  return struck ? std::optional(verdict) : std::nullopt;
}

}  // namespace

class Injector::State {
 public:
  State(Simulation& simulation, fabric::Network& network)
      : stage{.simulation = simulation, .network = network} {
    stage.devices.resize(network.graph().hosts());
    stage.bridges.resize(network.graph().hosts());
    stage.functions.resize(network.graph().hosts());
    stage.simulated.resize(network.graph().hosts());
    stage.removals.resize(network.graph().hosts());
  }

  void Watch(RunningFault& fault, const PacketTrigger& trigger) {
    for (const Lane& lane : trigger.lanes) {
      WatchPackets(fault, stage.network.LinkFaults(lane.link, lane.end).point(), std::nullopt);
    }
    if (!trigger.lanes.empty()) return;
    for (uint32_t host = 0; host < stage.devices.size(); ++host) {
      if (trigger.from.value_or(host) != host || stage.devices[host] == nullptr) continue;
      WatchPackets(fault, stage.devices[host]->transmit_fault(), host);
    }
  }

  void Watch(RunningFault& fault, const CommandTrigger& trigger) {
    for (uint32_t host = 0; host < stage.devices.size(); ++host) {
      if (trigger.host.value_or(host) != host || stage.devices[host] == nullptr) continue;
      Watchers& watchers = command_watchers_[host];
      watchers.push_back(&fault);
      if (watchers.size() > 1) continue;
      stage.devices[host]->command_fault().Add([&watchers, host](std::string_view name) {
        return Poll<nic::CommandFault>(watchers, [&](RunningFault& one, auto& verdict) {
          return one.OnCommand(host, name, verdict);
        });
      });
    }
  }

  void Watch(RunningFault& /*fault*/, const TimeTrigger& /*trigger*/) {}

  void RemoveRules() {
    for (const auto& [point, watchers] : packet_watchers_) point->Clear();
    for (uint32_t host = 0; host < stage.devices.size(); ++host) {
      if (stage.devices[host] != nullptr) stage.devices[host]->command_fault().Clear();
      for (pci::Function* function : stage.functions[host]) {
        function->lost_interrupt_fault().Clear();
        function->dma().refusal_fault().Clear();
      }
      for (ntb::Bridge* bridge : stage.bridges[host]) {
        bridge->write_fault().Clear();
        bridge->lost_doorbell_fault().Clear();
      }
    }
    packet_watchers_.clear();
    command_watchers_.clear();
  }

  Stage stage;
  std::deque<RunningFault> faults;
  bool started = false;

 private:
  void WatchPackets(RunningFault& fault, PacketPoint& point, std::optional<uint32_t> sender) {
    Watchers& watchers = packet_watchers_[&point];
    watchers.push_back(&fault);
    if (watchers.size() > 1) return;
    point.Add([&watchers, sender](const net::Frame& frame) {
      return Poll<net::PacketFault>(watchers, [&](RunningFault& one, auto& verdict) {
        return one.OnPacket(frame, sender, verdict);
      });
    });
  }

  std::map<PacketPoint*, Watchers> packet_watchers_;
  std::map<uint32_t, Watchers> command_watchers_;
};

Injector::Injector(Simulation& simulation, fabric::Network& network)
    : state_(std::make_unique<State>(simulation, network)) {}

Injector::~Injector() { state_->RemoveRules(); }

void Injector::Attach(uint32_t host, nic::Adapter& nic, bool simulated) {
  state_->stage.devices[host] = &nic;
  state_->stage.functions[host] = {&nic.function()};
  state_->stage.simulated[host] = simulated;
}

void Injector::Attach(uint32_t host, ntb::Uncore& uncore) {
  state_->stage.bridges[host].push_back(&uncore.bridge);
  state_->stage.functions[host].push_back(&uncore.bridge.function());
  state_->stage.functions[host].push_back(&uncore.engine.function());
}

void Injector::Add(Script script, std::string text) {
  RunningFault& fault = state_->faults.emplace_back(state_->stage, std::move(script),
                                                    std::move(text), state_->faults.size() + 1);
  std::visit([&](const auto& trigger) { state_->Watch(fault, trigger); }, fault.script().trigger);
  if (state_->started || fault.script().schedule.from_power_on) fault.Start();
}

void Injector::Start() {
  state_->started = true;
  for (RunningFault& fault : state_->faults) fault.Start();
}

void Injector::Clear() {
  state_->RemoveRules();
  for (RunningFault& fault : state_->faults) fault.Stop();
}

void Injector::ReportUnfired() {
  for (RunningFault& fault : state_->faults) fault.ReportIfUnfired();
}

uint64_t Injector::strikes() const { return state_->stage.strikes; }

std::vector<Outcome> Injector::outcomes() const {
  std::vector<Outcome> outcomes;
  for (const RunningFault& fault : state_->faults)
    outcomes.push_back({fault.text(), fault.fired()});
  return outcomes;
}

}  // namespace weft::faults
