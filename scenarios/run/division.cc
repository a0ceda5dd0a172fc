#include "scenarios/run/division.h"

#include <algorithm>
#include <vector>

#include "fabric/partition/cut.h"

namespace weft::scenarios {
namespace {

// A run goes on for as long as it takes to hear that its flows have ended, so that is kept short.
constexpr double kLongestDelayMicroseconds = 2;

// A bound on a delay, and what sets it.
struct Bound {
  void Lower(const Time& time, std::string_view why) {
    if (time < delay) *this = {time, why};
  }

  Time delay = Microseconds(kLongestDelayMicroseconds);
  std::string_view reason;
};

// It does not depend on the faults, so that one which never fires changes nothing.
Bound MessageDelay(const Plan& plan) {
  Bound bound;
  for (const fabric::LinkSpec& link : plan.topology.links)
    bound.Lower(link.config.delay, "a link has no delay");
  for (const fabric::SwitchSpec& one : plan.topology.switches) {
    if (one.config.pfc.watchdog != Time()) bound.Lower(one.config.pfc.watchdog, "");
  }
  if (!plan.flows.has_dependencies() && plan.traces.empty()) return bound;
  for (const HostPlan& host : plan.hosts)
    bound.Lower(host.costs.post_send, "flows wait for others, and a host's post_send takes no time");
  return bound;
}

Bound Window(const Plan& plan) {
  Bound bound = MessageDelay(plan);
  for (const FaultPlan& fault : plan.faults) {
    if (const std::optional<Time>& delay = fault.script.action.link_delay)
      bound.Lower(*delay, "a fault leaves a link with no delay");
  }
  return bound;
}

bool HasCables(const Plan& plan) {
  return std::ranges::any_of(plan.ports, [](const auto& device) { return device->type->cabled(); });
}

std::vector<fabric::HostLoad> LoadsOf(const Plan& plan) {
  constexpr double kPacketBytes = 4096;
  std::vector<fabric::HostLoad> loads;
  loads.reserve(plan.ports.size());
  for (const auto& device : plan.ports) loads.push_back({device->host.value(), 0});
  for (size_t flow = 0; flow < plan.flows.size(); ++flow) {
    const double packets =
        static_cast<double>(plan.flows.kind(flow).count) *
        (1 + static_cast<double>(plan.flows.message_size(flow).count()) / kPacketBytes);
    loads[plan.flows.from(flow)].packets += packets;
    loads[plan.flows.to(flow)].packets += packets;
  }
  return loads;
}

}  // namespace

bool IsDivisible(const Plan& plan) { return !plan.has_program_hosts() && !plan.has_taps(); }

std::optional<std::string> FindCoupling(const Plan& plan) {
  if (HasCables(plan)) return "the two ends of an NTB read each other's registers";
  for (size_t i = 0; i < plan.faults.size(); ++i) {
    if (const auto coupling = plan.faults[i].script.Coupling())
      return fmt::format("fault {} {}", i + 1, *coupling);
  }
  const Bound window = Window(plan);
  return window.delay == Time() ? std::optional(std::string(window.reason)) : std::nullopt;
}

Division Divide(const Plan& plan, uint32_t ranks, bool in_step) {
  if (!IsDivisible(plan) || HasCables(plan)) return {};
  Division division{.message_delay = MessageDelay(plan).delay,
                    .window = in_step || FindCoupling(plan) ? Time() : Window(plan).delay};
  const size_t nodes = plan.ports.size() + plan.topology.switches.size();
  const std::vector<uint32_t> cut =
      ranks == 1 ? std::vector<uint32_t>(nodes)
                 : fabric::Cut(fabric::Graph(plan.topology), LoadsOf(plan), ranks);
  for (uint32_t node = 0; node < nodes; ++node)
    division.nodes.push_back({node < plan.ports.size() ? plan.ports[node]->host.value() : node, cut[node]});
  return division;
}

}  // namespace weft::scenarios
