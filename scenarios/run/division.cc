#include "scenarios/run/division.h"

#include <algorithm>
#include <vector>

#include "fabric/partition/cut.h"
#include "fabric/partition/sides.h"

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

// It does not depend on the faults, so that one which never fires changes nothing. It is no longer
// than a packet takes from host to host, over so many links.
Bound MessageDelay(const Plan& plan, int links) {
  Bound bound;
  for (const fabric::LinkSpec& link : plan.topology.links)
    bound.Lower(link.config.delay * links, "a link has no delay");
  for (const fabric::SwitchSpec& one : plan.topology.switches) {
    if (one.config.pfc.watchdog != Time()) bound.Lower(one.config.pfc.watchdog, "");
  }
  if (!plan.flows.has_dependencies() && plan.traces.empty()) return bound;
  for (const HostPlan& host : plan.hosts)
    bound.Lower(host.costs.post_send,
                "flows wait for others, and a host's post_send takes no time");
  return bound;
}

Bound LinkDelay(const Plan& plan) {
  Bound bound;
  for (const fabric::LinkSpec& link : plan.topology.links)
    bound.Lower(link.config.delay, "a link has no delay");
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
  if (!plan.until.findings.empty()) return "`until` ends it in the instant of a finding";
  for (size_t i = 0; i < plan.faults.size(); ++i) {
    if (const auto coupling = plan.faults[i].script.Coupling())
      return fmt::format("fault {} {}", i + 1, *coupling);
  }
  for (const Bound& bound : {MessageDelay(plan, 1), LinkDelay(plan)}) {
    if (bound.delay == Time()) return std::string(bound.reason);
  }
  return std::nullopt;
}

Division Divide(const Plan& plan, uint32_t ranks, bool in_step) {
  if (!IsDivisible(plan) || HasCables(plan)) return {};
  const fabric::Graph graph(plan.topology);
  const std::optional<std::vector<uint8_t>> sides = fabric::TwoSides(graph);
  const std::vector<uint32_t> cut = fabric::Cut(graph, LoadsOf(plan), ranks);
  Division division{.message_delay = MessageDelay(plan, sides ? 2 : 1).delay};
  if (!in_step && !FindCoupling(plan)) {
    division.lead = LinkDelay(plan).delay;
    division.window = std::min(division.message_delay, division.lead * (sides ? 2 : 1));
  }
  for (uint32_t node = 0; node < graph.nodes(); ++node) {
    division.nodes.push_back({graph.is_host(node) ? plan.ports[node]->host.value() : node,
                              cut[node],
                              division.window > division.lead ? sides.value()[node] : uint8_t{0}});
  }
  return division;
}

}  // namespace weft::scenarios
