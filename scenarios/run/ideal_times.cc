#include "scenarios/run/ideal_times.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "hostif/traffic/flows/flow_shape.h"
#include "scenarios/run/world.h"

namespace weft::scenarios {
namespace {

using traffic::Flow;
using Exits = std::vector<fabric::Endpoint>;

// A flow has reached its steady rate after this much.
constexpr uint64_t kSteadyBytes = 4 << 20;
constexpr uint64_t kSteadyMessages = 4096;
// With more sizes than this, a family is simulated only at a grid of them.
constexpr size_t kMaxExactSizes = 32;

const fabric::LinkConfig& LinkAt(const fabric::Graph& graph, fabric::Endpoint exit) {
  return graph.topology().links[graph.wires(exit.node)[exit.port].link].config;
}

// One for each pair of ports that the flow uses. None if any has no way.
std::vector<Exits> PathsOf(const Plan& plan, const fabric::Network& network, const Flow& flow) {
  const std::vector<uint32_t> from = plan.PortsOfCard(flow.from);
  const std::vector<uint32_t> to = plan.PortsOfCard(flow.to);
  std::vector<Exits> paths;
  for (size_t i = 0; i < std::min<size_t>({flow.qps, from.size(), to.size()}); ++i) {
    std::optional<Exits> exits = network.ExitsBetween(from[i], to[i]);
    if (!exits || exits->empty()) return {};
    paths.push_back(*std::move(exits));
  }
  return paths;
}

// All but its size and count that decides a flow's time.
std::string KeyOf(const Plan& plan, const fabric::Graph& graph, const std::vector<Exits>& paths,
                  const Flow& flow) {
  const traffic::QpSettings& qp = flow.qp;
  std::string key =
      fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {} {}|{}|{}", flow.transport->noun,
                  static_cast<int>(flow.operation), flow.qps, flow.depth, flow.post_list,
                  flow.signal_every, flow.pingpong, flow.verify, flow.regions.size.count(),
                  flow.regions.count, flow.regions.page_size.count(), qp.outstanding_reads,
                  qp.path_mtu.value_or(0), qp.inline_size.value_or(Bytes(UINT64_MAX)).count(),
                  plan.ports[flow.from]->settings, plan.ports[flow.to]->settings);
  for (const Exits& path : paths) {
    for (const fabric::Endpoint& exit : path) {
      const fabric::LinkConfig& link = LinkAt(graph, exit);
      key += fmt::format("|{} {} {}", link.rate.gbps(), link.delay.value(),
                         graph.is_host(exit.node) ? 0 : graph.config(exit.node).latency.value());
    }
  }
  return key;
}

Plan Alone(const Plan& plan, const fabric::Graph& graph, const std::vector<Exits>& paths,
           const Flow& flow) {
  Plan alone{.seed = plan.seed, .hosts = std::vector<HostPlan>(2)};
  fabric::Topology& topology = alone.topology;
  for (const Exits& path : paths) {
    for (const uint32_t host : {0, 1}) {
      const uint32_t card = host == 0 ? flow.from : flow.to;
      const std::shared_ptr<DevicePlan> device = plan.ports[card]->Copy();
      device->MakeIdeal();
      device->host = host;
      device->ports = {static_cast<uint32_t>(alone.ports.size())};
      device->second_port = !alone.hosts[host].devices.empty();
      alone.hosts[host].devices.push_back(device);
      alone.hosts[host].costs = plan.hosts[plan.ports[card]->host.value()].costs;
      alone.hosts[host].costs.interrupt = {};
      topology.hosts.push_back(
          {fmt::format("h{}", alone.ports.size()), plan.topology.hosts[card].bridges});
      alone.ports.push_back(device);
    }
    std::string at = topology.hosts[topology.hosts.size() - 2].name;
    for (size_t hop = 0; hop < path.size(); ++hop) {
      std::string next = topology.hosts.back().name;
      if (hop + 1 < path.size()) {
        next = fmt::format("s{}", topology.switches.size());
        topology.switches.push_back({.name = next,
                                     .config = {.buffer = fabric::kLargestBuffer,
                                                .latency = graph.config(path[hop + 1].node).latency,
                                                .mtu = fabric::kLargestMtu,
                                                .ecn = {.enabled = false}}});
      }
      const fabric::LinkConfig& link = LinkAt(graph, path[hop]);
      topology.links.push_back(
          {{std::exchange(at, next), next}, {.rate = link.rate, .delay = link.delay}});
    }
  }
  Flow only = flow;
  only.from = 0;
  only.to = 1;
  only.post_receives = true;
  only.qp.timeout = traffic::QpSettings().timeout;
  only.qp.gid_index = traffic::QpSettings().gid_index;
  only.start = {};
  only.after = {};
  only.after_count = 0;
  only.in_trace = false;
  only.connects_late = false;
  alone.flows.Add(only);
  return alone;
}

// Along the line through two points, of which a failed one gives no answer.
double Along(uint64_t x, uint64_t x1, double y1, uint64_t x2, double y2) {
  if (y1 == 0 || y2 == 0) return 0;
  return y1 + (y2 - y1) * static_cast<double>(x - x1) / static_cast<double>(x2 - x1);
}

}  // namespace

IdealTimes::IdealTimes(const Plan& plan, const fabric::Network& network)
    : plan_(plan), family_of_flow_(plan.flows.size()) {
  for (size_t i = 0; i < plan.flows.size(); ++i) {
    const Flow flow = plan.flows.WithoutAfter(i);
    if (flow.transport == &traffic::kInterconnect) continue;
    const std::vector<Exits> paths = PathsOf(plan, network, flow);
    if (paths.empty()) continue;
    const auto [family, fresh] = families_.try_emplace(KeyOf(plan, network.graph(), paths, flow));
    if (fresh) family->second.alone = Alone(plan, network.graph(), paths, flow);
    if (family->second.sizes.size() <= kMaxExactSizes)
      family->second.sizes.insert(flow.size.count());
    family_of_flow_[i] = &family->second;
  }
}

std::vector<Time> IdealTimes::Measure() {
  std::vector<Time> times(plan_.flows.size());
  for (size_t i = 0; i < times.size(); ++i) {
    const Flow flow = plan_.flows.WithoutAfter(i);
    if (flow.transport == &traffic::kInterconnect) {
      const traffic::InterconnectConfig& link =
          plan_.hosts[plan_.ports[flow.from]->host.value()].interconnect.value();
      times[i] = link.rate.TimeFor(flow.size.count() * flow.count) + link.delay;
    } else if (family_of_flow_[i] != nullptr) {
      const double picoseconds = ForAnySize(*family_of_flow_[i], flow.size.count(), flow.count);
      times[i] = Picoseconds(std::llround(std::clamp(picoseconds, 0.0, 1e18)));
    }
  }
  return times;
}

double IdealTimes::ForAnySize(Family& family, uint64_t size, uint64_t count) {
  const uint32_t qps = family.alone.flows.kind(0).qps;
  const uint64_t largest = std::max<uint64_t>(2 * kSteadyBytes, uint64_t{qps} << 14);
  if ((size <= largest && family.sizes.size() <= kMaxExactSizes) || size < 64 + uint64_t{2} * qps ||
      family.alone.flows.kind(0).regions != traffic::Regions()) {
    return ForAnyCount(family, size, count);
  }
  // The grid has four sizes in each power of two.
  const uint64_t step = size > largest ? largest / 2 : std::bit_floor(size) / 4;
  const uint64_t below = size > largest ? step : size / step * step;
  const double lower = ForAnyCount(family, below, count);
  if (size == below) return lower;
  const double upper = ForAnyCount(family, below + step, count);
  // The larger size may be one that the device refuses.
  return upper == 0 && size <= largest ? ForAnyCount(family, size, count)
                                       : Along(size, below, lower, below + step, upper);
}

double IdealTimes::ForAnyCount(Family& family, uint64_t size, uint64_t count) {
  const Flow& flow = family.alone.flows.kind(0);
  const uint64_t wanted = std::min(kSteadyMessages, kSteadyBytes / std::max<uint64_t>(size, 1));
  // Whole windows of each QP, if they are not too large.
  const uint64_t round =
      uint64_t{flow.qps} * (flow.depth <= wanted && !flow.pingpong ? flow.depth : 1);
  const uint64_t steady = std::max<uint64_t>(wanted / round, 1) * round;
  if (count <= 2 * steady) return Simulate(family, size, count);
  return Along(count, steady, Simulate(family, size, steady), 2 * steady,
               Simulate(family, size, 2 * steady));
}

double IdealTimes::Simulate(Family& family, uint64_t size, uint64_t count) {
  const auto [known, fresh] = family.times.try_emplace({size, count});
  if (!fresh) return known->second;
  Flow flow = family.alone.flows[0];
  flow.size = Bytes(size);
  flow.count = count;
  flow.qps = std::min(flow.qps, traffic::MostUsableQps(flow));
  if (family.alone.ports.front()->Accept(flow, family.alone)) return 0;
  const traffic::FlowStore flows({&flow, 1});

  World world(family.alone);
  Simulation& simulation = world.simulation();
  traffic::Workload& workload = world.workload();
  bool ended = false;
  workload.Prepare(flows, [&] {
    world.Start();
    workload.Start([&](const Time& /*when*/) {
      ended = true;
      simulation.Interrupt();
    });
  });
  // A flow that cannot end leaves its devices with nothing to do, or with nothing to show.
  for (uint64_t progress = 0; !ended && simulation.NextEvent();) {
    simulation.RunFor(Seconds(1));
    const uint64_t now = Mix(world.device(0).Progress()) + world.device(1).Progress();
    if (std::exchange(progress, now) == now) break;
  }
  const traffic::FlowResult result = (*workload.GatherResults())[0];
  return known->second = result.ok() ? static_cast<double>(result.duration.value()) : 0;
}

}  // namespace weft::scenarios
