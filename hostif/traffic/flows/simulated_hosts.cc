// How the hosts run their ends of flows.
#include "hostif/traffic/flows/simulated_hosts.h"

#include <algorithm>

namespace weft::traffic {

SimulatedHosts::SimulatedHosts(Simulation& simulation, NextHop next_hop, Reports reports)
    : simulation_(simulation),
      next_hop_(std::move(next_hop)),
      phase_ended_(simulation, std::move(reports.host_ended_phase)),
      setup_failed_(simulation, std::move(reports.setup_failed)),
      flow_ended_(simulation, std::move(reports.flow_ended)),
      begin_(simulation,
             [this](Phase phase) {
               for (uint32_t node = 0; node < hosts_.size(); ++node) {
                 const Simulation::Scope scope(simulation_, simulation_.ShardOf(node));
                 if (hosts_[node].host) setup_.Start(RunPhase(hosts_[node], phase));
               }
             }),
      far_verdict_(simulation, [this](uint32_t flow, const Verdict& verdict) {
        const auto side = sides_.find(Key(OwnerOf(flow), kFrom));
        if (side == sides_.end()) return;
        std::optional<Runner>& runner = side->second->runner;
        if (runner && runner->number() == flow) runner->TakeFarVerdict(verdict);
      }) {}

SimulatedHosts::~SimulatedHosts() = default;

SimulatedHosts::Side& SimulatedHosts::SideOf(const Key& key) {
  std::unique_ptr<Side>& side = sides_[key];
  if (side == nullptr) side = std::make_unique<Side>();
  return *side;
}

// The receiver comes first.
void SimulatedHosts::StartFlow(uint32_t flow, const Time& start, const Time& earliest) {
  const Time when =
      ConnectsLate(flow) ? start - simulation_.message_delay() : std::max(start, earliest);
  if (flows_->kind(flow).transport != &kInterconnect)
    start_.Send(ShardOf(flow, kTo), when, flow, kTo, start);
  start_.Send(ShardOf(flow, kFrom), when, flow, kFrom, start);
}

void SimulatedHosts::OnStart(uint32_t flow, End end, const Time& start) {
  const Flow& kind = flows_->kind(flow);
  if (kind.transport == &kInterconnect) {
    const End sender = kind.operation == Operation::kRead ? kTo : kFrom;
    hosts_[flows_->from(flow)].interconnect->Send({flow, start}, CardOf(flow, sender),
                                                  CardOf(flow, Other(sender)),
                                                  flows_->message_size(flow).count() * kind.count);
  } else if (ConnectsLate(flow)) {
    Instantly({flow, end}, Create({flow, end}, start));
  } else {
    Run(flow, end, start);
  }
}

// If the flow that lends the connection could not be set up, this one never starts.
void SimulatedHosts::Run(uint32_t flow, End end, const Time& start) {
  Side& side = SideOf({OwnerOf(flow), end});
  side.runner.emplace(simulation_, static_cast<Runner::Owner&>(*this), flow,
                      flows_->WithoutAfter(flow), side.connection.value(), start);
  starts_.Emit(flow, end);
}

void SimulatedHosts::OnFarVerdict(const Runner& runner, const Verdict& verdict) {
  far_verdict_.Tell(ShardOf(runner.number(), kFrom), runner.number(), verdict);
}

void SimulatedHosts::OnFinished(const Runner& runner) {
  const uint32_t flow = runner.number();
  const bool ok = runner.Result().ok();
  for (const End end : {kTo, kFrom}) over_.Tell(ShardOf(flow, end), flow, end, ok);
}

void SimulatedHosts::OnOver(uint32_t flow, End end, bool ok) {
  const Key key(OwnerOf(flow), end);
  Side& side = SideOf(key);
  if (!side.runner) return;
  ends_.Emit(flow, end);
  const FlowResult result = side.runner->Result();
  side.runner.reset();
  if (!ok) {
    side.connection.value().Abandon();
  } else if (ConnectsLate(flow)) {
    Connection& connection = side.connection.value();
    for (Host* port : connection.ports()) port->SetInstantCommands(true);
    connection.Close();
    for (Host* port : connection.ports()) port->SetInstantCommands(false);
    sides_.erase(key);
  }
  if (end == kFrom) flow_ended_.Report(flow, result);
}

void SimulatedHosts::OnLocalArrival(uint32_t flow, const Time& start) {
  const uint64_t messages = flows_->kind(flow).count;
  const Time taken = simulation_.now() - start;
  messages_completed += messages;
  flow_ended_.Report(flow, {.status = FlowResult::kOk,
                            .messages = messages,
                            .bytes = flows_->message_size(flow).count() * messages,
                            .start = start,
                            .duration = taken,
                            .latency = {taken, taken, taken, taken, taken}});
}

std::vector<std::pair<uint32_t, FlowResult>> SimulatedHosts::ResultsSoFar() const {
  std::vector<std::pair<uint32_t, FlowResult>> results;
  for (const auto& [key, side] : sides_) {
    const std::optional<Runner>& runner = side->runner;
    if (key.second == kFrom && runner) results.emplace_back(runner->number(), runner->Result());
  }
  return results;
}

std::optional<FlowSample> SimulatedHosts::Sample(uint32_t flow, End end) const {
  const auto side = sides_.find(Key(OwnerOf(flow), end));
  if (side == sides_.end()) return std::nullopt;
  const std::optional<Runner>& runner = side->second->runner;
  return runner && runner->number() == flow ? std::optional(runner->Sample()) : std::nullopt;
}

}  // namespace weft::traffic
