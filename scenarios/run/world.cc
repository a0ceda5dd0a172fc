#include "scenarios/run/world.h"

#include <algorithm>
#include <utility>

#include "hostif/traffic/flows/flow_shape.h"
#include "model/core/ranks.h"

namespace weft::scenarios {

World::World(const Plan& plan, Division division, Ranks* ranks)
    : plan_(plan),
      simulation_(plan.seed, std::move(division), ranks),
      network_(simulation_, plan.topology),
      injector_(simulation_, network_),
      workload_(simulation_, [this](uint32_t host, const net::IpAddress& to) {
        return network_.addresses().NextHop(host, to);
      }) {
  diagnosis_.SetNetwork(network_);
  at_port_.resize(plan.ports.size());
  for (uint32_t node = 0; node < plan.ports.size(); ++node) {
    if (at_port_[node] == nullptr && simulation_.IsLocal(node)) Build(*plan.ports[node]);
    injector_.Attach(at_port_[node], /*simulated=*/!plan.RunsPrograms(node));
  }
  for (uint32_t node = 0; node < plan.ports.size(); ++node) AddDriver(node);
  if (simulation_.ranks().size() > 1) ShareDeviceNames();
  for (uint32_t host = 0; host < plan.hosts.size(); ++host) JoinCards(host);
  for (const traffic::Trace& trace : plan.traces) workload_.AddTrace(trace);
  for (const FaultPlan& fault : plan.faults) injector_.Add(fault.script, fault.text);
}

void World::Start() {
  simulation_.findings().SetClock(
      [this, start = simulation_.now()] { return simulation_.now() - start; });
  for (const auto& device : devices_) device->Start();
  injector_.Start();
}

void World::Build(const DevicePlan& wanted) {
  const uint32_t node = wanted.ports.front();
  const Simulation::Scope scope(simulation_, simulation_.ShardOf(node));
  const HostPlan* host = wanted.host ? &plan_.hosts[*wanted.host] : nullptr;
  size_t index = 0;
  while (host != nullptr && host->devices[index].get() != &wanted) ++index;
  Device* first_port =
      wanted.second_port ? at_port_[host->devices[index - 1]->ports.front()] : nullptr;
  Device& device = *devices_.emplace_front(
      wanted.Build({simulation_, network_, plan_, name(wanted.host.value_or(node)), index,
                    network_.addresses().host(node), first_port}));
  for (const uint32_t port : wanted.ports) at_port_[port] = &device;
  nic::Adapter* nic = device.adapter();
  if (nic == nullptr) return;
  network_.Plug(node, nic->port(), nic->name());

  // A simulated host has no IP stack to answer ARP and ping.
  if (host == nullptr || host->runs_programs) return;
  nic->ListenOnSideband([this, node, nic](net::FramePtr request) {
    net::FramePtr reply = network_.Answer(node, *request);
    if (reply) nic->SendFromSideband(std::move(reply));
  });
}

void World::AddDriver(uint32_t node) {
  const DevicePlan& wanted = *plan_.ports[node];
  if (at_port_[node] == nullptr || wanted.ports.front() != node || !wanted.host) return;
  const HostPlan& host = plan_.hosts[*wanted.host];
  if (host.runs_programs) return;
  const Simulation::Scope scope(simulation_, simulation_.ShardOf(node));
  if (auto driver = device(node).MakeTrafficHost(host.costs))
    workload_.hosts().AddHost(node, std::move(driver));
}

void World::JoinCards(uint32_t host) {
  const HostPlan& wanted = plan_.hosts[host];
  if (wanted.runs_programs || wanted.devices.size() == 1) return;
  const std::vector<uint32_t> cards = plan_.CardsOf(host);
  for (const uint32_t card : cards) {
    for (const uint32_t port : plan_.PortsOfCard(card)) {
      if (port != card) workload_.hosts().AddFurtherPort(card, port);
    }
  }
  if (wanted.interconnect) workload_.hosts().Join(cards, *wanted.interconnect);
}

void World::ShareDeviceNames() {
  std::map<uint32_t, std::string> own;
  for (uint32_t node = 0; node < at_port_.size(); ++node) {
    if (const nic::Adapter* adapter = nic(node)) own.emplace(node, adapter->name());
  }
  for (const auto& part : simulation_.ranks().AllGather(std::move(own))) {
    for (const auto& [node, name] : part) network_.NameDevice(node, name);
  }
}

uint64_t World::Read(const CounterValue& counter) {
  if (const auto value = network_.ReadCounter(counter.owner, counter.name)) return *value;
  Device* local = at_port_[network_.graph().Find(counter.owner).value()];
  if (local == nullptr) return simulation_.ranks().Sum(0);
  const CounterView view = local->counters();
  return simulation_.ranks().Sum(
      view.values[std::ranges::find(view.names, counter.name) - view.names.begin()]);
}

std::map<std::string, uint64_t, std::less<>> World::ReadCounters() {
  std::map<std::string, uint64_t, std::less<>> counters;
  const auto add = [&counters](std::string_view owner, CounterView view) {
    for (size_t i = 0; i < view.names.size(); ++i) {
      counters.emplace(fmt::format("{}.{}", owner, view.names[i]), view.values[i]);
    }
  };
  for (uint32_t node = 0; node < at_port_.size(); ++node) {
    if (at_port_[node] != nullptr) add(name(node), device(node).counters());
  }
  network_.ForEachCounters(add);
  auto parts = simulation_.ranks().Gather(std::move(counters));
  for (auto& part : std::span(parts).subspan(1)) parts.front().merge(part);
  return std::move(parts.front());
}

FlowOutcomes World::ReadFlows() {
  const auto make = [&plan = plan_, results = workload_.GatherResults()](size_t flow) {
    const traffic::Flow& kind = plan.flows.kind(flow);
    const uint32_t from = plan.flows.from(flow);
    const uint32_t to = plan.flows.to(flow);
    return FlowOutcome{
        .name = plan.flows.name(flow),
        .from = plan.topology.hosts[from].name,
        .to = plan.topology.hosts[to].name,
        .planned_bytes = traffic::FlowShape(kind, plan.flows.message_size(flow)).size * kind.count,
        .result = flow < results->size() ? (*results)[flow] : traffic::FlowResult(),
        .numbers = {plan.card_numbers[from], plan.card_numbers[to]},
        .port = kind.port};
  };
  return {plan_.flows.size(), make};
}

std::vector<TrafficOutcome> World::ReadTraffic(const FlowOutcomes& flows) const {
  using traffic::FlowResult;
  std::vector<TrafficOutcome> outcomes;
  for (const TrafficPlan& planned : plan_.traffic) {
    TrafficOutcome& outcome =
        outcomes.emplace_back(planned.name, FlowResult::kOk, planned.flows.count);
    std::map<uint32_t, TrafficOutcome::Step> steps;
    for (size_t i = planned.flows.first; i < planned.flows.first + planned.flows.count; ++i) {
      const FlowResult result = flows[i].result;
      if (!result.ok() &&
          (outcome.status == FlowResult::kOk || outcome.status == FlowResult::kNotStarted))
        outcome.status = result.status;
      if (result.status == FlowResult::kNotStarted || result.status == FlowResult::kSetupFailed)
        continue;
      const Time end = result.start + result.duration;
      TrafficOutcome::Step& step =
          steps.try_emplace(plan_.flows.step(i), result.start, end, end).first->second;
      step = {std::min(step.start, result.start), std::min(step.first_end, end),
              std::max(step.end, end)};
    }
    for (const auto& [number, step] : steps) outcome.steps.push_back(step);
    if (!steps.empty()) {
      outcome.duration = std::ranges::max(outcome.steps, {}, &TrafficOutcome::Step::end).end -
                         std::ranges::min(outcome.steps, {}, &TrafficOutcome::Step::start).start;
    }
    if (planned.trace) {
      const auto [duration, finished] = workload_.ResultOfTrace(*planned.trace);
      outcome.duration = duration;
      if (!finished &&
          (outcome.status == FlowResult::kOk || outcome.status == FlowResult::kNotStarted))
        outcome.status = FlowResult::kUnfinished;
    }
    if (outcome.status != FlowResult::kOk || outcome.duration == Time()) continue;
    outcome.algorithm_gbps = 8 * planned.algorithm_bytes / InNanoseconds(outcome.duration);
    outcome.bus_gbps = 8 * planned.bus_bytes / InNanoseconds(outcome.duration);
  }
  return outcomes;
}

}  // namespace weft::scenarios
