// Flows and traffic.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <unordered_map>

#include "hostif/traffic/flows/flow_check.h"
#include "hostif/traffic/flows/flow_shape.h"
#include "hostif/traffic/flows/patterns.h"
#include "scenarios/plan/draft.h"
#include "scenarios/plan/unused_fields.h"
#include "scenarios/schema/bind/hostif/traffic/flows/flow.h"

namespace weft::scenarios {
namespace {

using traffic::Flow;
using traffic::FlowLimits;

constexpr auto kPatternNames = std::to_array<std::string_view>(
    {"permutation", "incast", "all_to_all", "ring_all_reduce", "poisson", "tree_all_reduce",
     "halving_doubling_all_reduce", "all_gather", "reduce_scatter", "broadcast"});

// What the busiest card sends or receives.
double BusiestCard(const traffic::FlowStore& flows, size_t first) {
  std::unordered_map<uint32_t, std::array<double, 2>> bytes;
  double most = 0;
  for (size_t i = first; i < flows.size(); ++i) {
    const Flow& kind = flows.kind(i);
    const auto size =
        static_cast<double>(traffic::FlowShape(kind, flows.message_size(i)).size * kind.count);
    const double sent = bytes[flows.from(i)][traffic::kFrom] += size;
    most = std::max({most, sent, bytes[flows.to(i)][traffic::kTo] += size});
  }
  return most;
}

// What a flow and traffic have in common.
Flow ReadMessages(const Block& block, uint32_t qps = 1) {
  Flow flow{.qps = qps};
  block.Take("op", flow.operation);
  block.Take("size", flow.size);
  block.Take("count", flow.count, 1, FlowLimits::kCount);
  block.Take("qps", flow.qps, 1, FlowLimits::kQpsPerFlow);
  block.Take("depth", flow.depth, 1, FlowLimits::kDepth);
  block.Take("post_list", flow.post_list, 1, FlowLimits::kDepth);
  block.Take("signal_every", flow.signal_every, 1, FlowLimits::kDepth);
  block.TakeBlock("regions", flow.regions);
  block.Take("pingpong", flow.pingpong);
  block.Take("verify", flow.verify);
  block.Take("post_receives", flow.post_receives);
  block.Take("start", flow.start);
  block.TakeBlock("qp", flow.qp);
  return flow;
}

// Of traffic. Its start is known ahead, and it needs no buffer of its own.
bool CanConnectLate(const Flow& flow) {
  return flow.transport->has_instant_commands && flow.start != Time() && flow.after.empty() &&
         !flow.in_trace && !flow.verify && !flow.pingpong &&
         flow.operation != traffic::Operation::kAtomic && flow.regions == traffic::Regions();
}

class FlowReader {
 public:
  explicit FlowReader(Draft& draft) : draft_(draft), flows_(draft.plan.flows) {}

  void ReadAll() {
    const std::vector<Block> blocks = draft_.scenario.Entries("flow");
    for (const Block& block : blocks) ReadFlow(block);
    for (const Block& block : draft_.scenario.Entries("traffic")) {
      if (block.faultless()) ReadTraffic(block);
    }
    if (!draft_.scenario.faultless()) return;
    for (size_t i = 0; i < blocks.size(); ++i) {
      Flow flow = flows_[i];
      ReadAfter(blocks[i], flow);
      flows_.Replace(i, flow);
    }
    if (!draft_.scenario.faultless()) return;

    std::optional<traffic::FlowProblem> problem;
    for (size_t i = 0; i < flows_.size() && !problem; ++i) {
      Flow flow = flows_[i];
      problem = ChooseTransport(flow, i);
      flow.connects_late = i >= blocks.size() && CanConnectLate(flow);
      flows_.Replace(i, flow);
    }
    if (!problem) problem = traffic::CheckFlows(flows_);
    if (problem) {
      const Block& block = std::prev(blocks_.upper_bound(problem->flow))->second;
      return block.Refuse(problem->field, problem->text);
    }
    for (auto it = blocks_.begin(); it != blocks_.end(); ++it) {
      const size_t end = std::next(it) == blocks_.end() ? flows_.size() : std::next(it)->first;
      RemarkOnUnusedFields(it->second, flows_, it->first, end, draft_.plan.remarks);
    }
  }

 private:
  // Or else the card itself. The first card of a host has the host's number.
  uint32_t HostWithInterconnect(uint32_t card) const {
    const uint32_t host = draft_.plan.ports[card]->host.value();
    return draft_.plan.hosts[host].interconnect ? host : card;
  }

  std::optional<traffic::FlowProblem> ChooseTransport(Flow& flow, size_t index) const {
    const DevicePlan& from = *draft_.plan.ports[flow.from];
    if (flow.from != flow.to && HostWithInterconnect(flow.from) == HostWithInterconnect(flow.to)) {
      flow.transport = &traffic::kInterconnect;
      return std::nullopt;
    }
    if (from.type != draft_.plan.ports[flow.to]->type) {
      return {{index, "",
               fmt::format("hosts {} and {} have different kinds of device",
                           draft_.graph->name(flow.from), draft_.graph->name(flow.to))}};
    }
    if (from.type->cabled() &&
        (flow.from == flow.to || draft_.graph->LinksBetween(flow.from, flow.to).empty())) {
      return {{index, "to",
               fmt::format("over {}, a flow goes to the host at the other end of the cable",
                           from.type->noun)}};
    }
    std::optional<traffic::FlowProblem> problem = from.Accept(flow, draft_.plan);
    if (problem) problem->flow = index;
    return problem;
  }

  void ReadFlow(const Block& block) {
    Flow flow = ReadMessages(block);
    flow.name = fmt::format("flow{}", flows_.size());
    block.Take("name", flow.name);
    for (const auto& [field, host] : {std::pair("from", &flow.from), std::pair("to", &flow.to)}) {
      if (!block.Require(field)) continue;
      *host = FindSimulatedHost(block, field, block.Text(field), 0).value_or(0);
    }
    Declare(block, flow.name, {flows_.size(), 1});
    blocks_.emplace(flows_.size(), block);
    flows_.Add(flow);
  }

  void ReadTraffic(const Block& block) {
    if (!block.Has("pattern") && !block.Has("file")) {
      return block.Refuse("", "traffic needs a pattern or a file");
    }
    traffic::Traffic traffic{.hosts = ReadHosts(block)};
    if (block.Has("pattern")) block.Take("pattern", traffic.pattern);
    traffic.host_of = [this](uint32_t card) { return HostWithInterconnect(card); };
    // A list's flows each keep to one port, as in HPCC. A trace's are raised when it is read.
    const bool collective = traffic::IsCollective(traffic.pattern) && !traffic.hosts.empty();
    traffic.flow = ReadMessages(
        block,
        collective ? static_cast<uint32_t>(draft_.plan.PortsOfCard(traffic.hosts[0]).size()) : 1);
    ReadGroups(block, traffic);
    std::string& name = traffic.flow.name;
    name = block.Has("file") ? "list" : kPatternNames[static_cast<size_t>(traffic.pattern)];
    if (draft_.flow_names.contains(name)) name += std::to_string(traffic_read_);
    ++traffic_read_;
    block.Take("name", name);
    ReadAfter(block, traffic.flow);
    ReadArrivals(block, traffic);
    if (block.Has("format") && !block.Has("file")) block.Refuse("format", "format needs a file");
    if (!block.faultless()) return;

    const size_t first = flows_.size();
    const size_t traces = draft_.plan.traces.size();
    if (block.Has("file")) {
      ReadTrafficFile(draft_, block, traffic);
    } else if (const auto added = AddTraffic(traffic, {draft_.plan.seed, name}, flows_);
               !added.ok()) {
      block.Refuse("", added.error());
    }
    if (!block.faultless()) return;

    Declare(block, name, {first, flows_.size() - first});
    if (flows_.size() > first) blocks_.emplace(first, block);
    // One block's qps serve flows of every size.
    const bool fits_qps = block.Has("file") || traffic.sizes || !block.Has("qps");
    for (size_t i = first; i < flows_.size(); ++i) {
      Flow flow = flows_[i];
      if (traffic::SplitFlowName(flow.name) !=
          std::pair(std::string_view(name), static_cast<uint32_t>(i - first))) {
        Declare(block, flow.name, {i, 1});
      } else if (draft_.flow_names.contains(flow.name)) {
        block.Refuse("name", fmt::format("the name {} is used twice", Quoted(flow.name)));
      }
      for (const uint32_t host : {flow.from, flow.to}) Simulate(block, "", host, 0);
      if (!fits_qps || flow.qps <= traffic::MostUsableQps(flow)) continue;
      flow.qps = traffic::MostUsableQps(flow);
      flows_.Replace(i, flow);
    }

    TrafficPlan& planned =
        draft_.plan.traffic.emplace_back(name, FlowRange{first, flows_.size() - first});
    if (draft_.plan.traces.size() != traces) planned.trace = traces;
    if (const std::optional<traffic::Collective> collective = CollectiveOf(traffic)) {
      planned.algorithm_bytes =
          static_cast<double>(collective->bytes) * static_cast<double>(traffic.flow.count);
      planned.bus_bytes = planned.algorithm_bytes * collective->BusFactor();
    } else {
      planned.algorithm_bytes = planned.bus_bytes = BusiestCard(flows_, first);
    }
  }

  static void ReadGroups(const Block& block, traffic::Traffic& traffic) {
    using enum traffic::Pattern;
    const auto take = [&block](std::string_view field, bool applies, std::string_view to,
                               auto& value, auto... bounds) {
      if (!block.Has(field)) return;
      if (!applies) block.Refuse(field, fmt::format("{} is for {} only", field, to));
      block.Take(field, value, bounds...);
    };
    const traffic::Pattern pattern = traffic.pattern;
    take("group_size", block.Has("pattern"), "patterns", traffic.group_size, 2U);
    take("group_stride", block.Has("group_size"), "traffic with a group_size", traffic.group_stride,
         1U);
    take("channels", block.Has("file") || pattern == kRingAllReduce || pattern >= kAllGather,
         "rings, broadcasts and Chakra traces", traffic.channels, 1U, 1024U);
    take("chunk_size", pattern == kTreeAllReduce || pattern == kBroadcast, "trees and broadcasts",
         traffic.chunk, Bytes(1), FlowLimits::kSize);
  }

  std::vector<uint32_t> ReadHosts(const Block& block) {
    std::vector<uint32_t> hosts;
    std::set<uint32_t> seen;
    for (int index = 0; const std::string& name : block.Texts("hosts")) {
      if (const auto host = FindSimulatedHost(block, "hosts", name, index)) {
        if (!seen.insert(*host).second) block.Refuse("hosts", name + " is listed twice", index);
        hosts.push_back(*host);
      }
      ++index;
    }
    for (uint32_t host = 0; !block.Has("hosts") && host < draft_.kinds.size(); ++host) {
      if (!CanBeSimulated(host)) continue;
      for (const uint32_t card : draft_.plan.CardsOf(host)) hosts.push_back(card);
    }
    return hosts;
  }

  void ReadArrivals(const Block& block, traffic::Traffic& traffic) {
    if (traffic.pattern != traffic::Pattern::kPoisson) {
      for (const std::string_view field :
           {"load", "duration", "size_distribution", "size_shares"}) {
        if (block.Has(field)) block.Refuse(field, fmt::format("{} is for POISSON only", field));
      }
      return;
    }
    double load = 0.5;
    block.Take("load", load, 1e-6, 10);
    traffic.duration = Milliseconds(1);
    block.Take("duration", traffic.duration, Nanoseconds(1));
    traffic.offered = Rate::BitsPerSecond(load * SlowestLinkOf(traffic.hosts).bits_per_second());
    if (block.Has("size_shares")) return ReadSizeShares(block, traffic);
    if (!block.Has("size_distribution")) return;
    const std::optional<Source> source =
        draft_.ReadFile(block, "size_distribution", traffic::kLongestTrafficText);
    if (!source) return;
    const auto sizes = traffic::SizeDistribution::Parse(source->text);
    if (!sizes.ok()) return RefuseIn(block, *source, sizes.error());
    traffic.sizes = *sizes;
  }

  static void ReadSizeShares(const Block& block, traffic::Traffic& traffic) {
    if (block.Has("size_distribution"))
      return block.Refuse("size_shares", "size_shares cannot go with size_distribution");
    std::string lines;
    for (const std::string& line : block.Texts("size_shares")) lines += line + '\n';
    const auto sizes = traffic::SizeDistribution::Parse(lines);
    if (!sizes.ok())
      return block.Refuse("size_shares", sizes.error().text,
                          static_cast<int>(sizes.error().line) - 1);
    traffic.sizes = *sizes;
  }

  Rate SlowestLinkOf(const std::vector<uint32_t>& hosts) const {
    std::optional<Rate> slowest;
    for (const uint32_t host : hosts) {
      Rate rate;
      for (const uint32_t port : draft_.plan.PortsOfCard(host)) {
        for (const fabric::Graph::Wire& wire : draft_.graph->wires(port))
          rate = Gbps(rate.gbps() + draft_.plan.topology.links[wire.link].config.rate.gbps());
      }
      if (rate > Rate()) slowest = std::min(slowest.value_or(rate), rate);
    }
    return slowest.value_or(fabric::LinkConfig().rate);
  }

  void ReadAfter(const Block& block, Flow& flow) {
    for (int index = 0; const std::string& name : block.Texts("after")) {
      const FlowRange range = draft_.FindFlows(block, "after", name, index++).value_or(FlowRange());
      dependencies_ += range.count;
      if (dependencies_ > FlowLimits::kDependencies) {
        return block.Refuse("after", fmt::format("flows wait for more than {} others in all",
                                                 FlowLimits::kDependencies));
      }
      for (size_t i = 0; i < range.count; ++i) {
        flow.after.push_back(static_cast<uint32_t>(range.first + i));
      }
    }
  }

  std::optional<uint32_t> FindSimulatedHost(const Block& block, std::string_view field,
                                            const std::string& name, int index) {
    const std::optional<uint32_t> host = draft_.FindCard(block, field, name, index);
    if (host) Simulate(block, field, *host, index);
    return host;
  }

  bool CanBeSimulated(uint32_t host) const {
    return draft_.kinds[host].value_or(HostKind::kSimulated) == HostKind::kSimulated;
  }

  void Simulate(const Block& block, std::string_view field, uint32_t card, int index) {
    const uint32_t host = draft_.plan.ports[card]->host.value();
    if (CanBeSimulated(host)) {
      draft_.kinds[host] = HostKind::kSimulated;
      return;
    }
    block.Refuse(field,
                 fmt::format("host {} runs programs, and flows need simulated hosts at both ends",
                             draft_.graph->name(host)),
                 index);
  }

  void Declare(const Block& block, const std::string& name, FlowRange range) {
    const auto control = [](unsigned char c) { return c < ' '; };
    if (name.empty() || name == "*" || std::ranges::any_of(name, control)) {
      block.Refuse("name", Quoted(name) + " cannot be a flow's name");
    } else if (draft_.FlowsCalled(name) || !draft_.flow_names.emplace(name, range).second) {
      block.Refuse("name", fmt::format("the name {} is used twice", Quoted(name)));
    }
  }

  Draft& draft_;
  traffic::FlowStore& flows_;
  // By the first flow that each made.
  std::map<size_t, Block> blocks_;
  size_t traffic_read_ = 0;
  uint64_t dependencies_ = 0;
};

}  // namespace

void ReadFlows(Draft& draft) { FlowReader(draft).ReadAll(); }

}  // namespace weft::scenarios
