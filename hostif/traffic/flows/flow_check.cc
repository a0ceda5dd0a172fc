#include "hostif/traffic/flows/flow_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "hostif/traffic/flows/flow_shape.h"

namespace weft::traffic {
namespace {

struct Range {
  std::string_view field;
  uint64_t value;
  uint64_t least;
  uint64_t most;
};

// For a flow with more QPs than messages.
std::optional<std::string> WhyNotStriped(const Flow& flow) {
  if (flow.qps <= flow.count) return std::nullopt;
  if (flow.pingpong) return "a ping-pong cannot be striped over QPs";
  if (flow.operation == Operation::kAtomic) return "an atomic cannot be striped over QPs";
  if (flow.qps <= MostUsableQps(flow)) return std::nullopt;
  return fmt::format("messages of {} are too small to stripe over so many", ToString(flow.size));
}

// Lists, unsignalled requests and regions.
std::optional<FlowProblem> CheckShaping(size_t index, const Flow& flow) {
  const Regions& regions = flow.regions;
  const std::string_view field = flow.post_list != 1      ? "post_list"
                                 : flow.signal_every != 1 ? "signal_every"
                                 : regions != Regions()   ? "regions"
                                                          : "";
  if (field.empty()) return std::nullopt;
  if (!flow.transport->shapes_requests)
    return FlowProblem{index, field,
                       fmt::format("flows of {} have no {}", flow.transport->noun, field)};
  if (flow.pingpong && field != "regions")
    return FlowProblem{index, field, "a ping-pong posts and completes one request at a time"};
  // Otherwise the queue could fill with requests that never complete.
  if (flow.post_list != 1 && flow.post_list % flow.signal_every != 0)
    return FlowProblem{index, "signal_every", "post_list must be a multiple of signal_every"};
  if (regions == Regions()) return std::nullopt;
  const FlowShape shape(flow);
  if (flow.operation == Operation::kSend || flow.verify || shape.answered) {
    return FlowProblem{index, "regions",
                       "regions are for reads, atomics and streams of writes, without verify"};
  }
  if (regions.size.count() < std::max(shape.size, 1U))
    return FlowProblem{index, "regions", "the size of a region must hold at least one message"};
  if (!std::has_single_bit(regions.page_size.count()))
    return FlowProblem{index, "regions", "page_size must be a power of two"};
  return std::nullopt;
}

std::optional<FlowProblem> CheckValues(size_t index, const Flow& flow) {
  const QpSettings& qp = flow.qp;
  const auto ranges = std::to_array<Range>({
      {"size", flow.size.count(), 0, FlowLimits::kSize.count()},
      {"count", flow.count, 1, FlowLimits::kCount},
      {"qps", flow.qps, 1, FlowLimits::kQpsPerFlow},
      {"depth", flow.depth, 1, flow.transport->max_depth},
      {"post_list", flow.post_list, 1, flow.depth},
      {"signal_every", flow.signal_every, 1, flow.depth},
      {"after_count", flow.after_count, 0, flow.after.size()},
  });
  for (const auto& [field, value, least, most] : ranges) {
    if (value < least || value > most) {
      return FlowProblem{
          index, field, fmt::format("{} must be from {} to {}, not {}", field, least, most, value)};
    }
  }
  if (const uint32_t mtu = qp.path_mtu.value_or(4096);
      !std::has_single_bit(mtu) || mtu < 256 || mtu > 4096) {
    return FlowProblem{index, "path_mtu", "path_mtu must be 256, 512, 1024, 2048 or 4096"};
  }
  if (flow.start > Seconds(FlowLimits::kLatestStartSeconds)) {
    return FlowProblem{
        index, "start",
        fmt::format("a flow must start within {:.0f} s", FlowLimits::kLatestStartSeconds)};
  }
  if (flow.pingpong && flow.operation == Operation::kWrite && flow.size.count() == 0) {
    return FlowProblem{index, "size",
                       "a ping-pong of writes needs at least one byte, for the other side to see"};
  }
  if (flow.transport == &kInterconnect &&
      (flow.pingpong || flow.operation == Operation::kAtomic || !flow.post_receives)) {
    return FlowProblem{index, "",
                       "a host's interconnect carries only streams of sends, writes and reads"};
  }
  if (!flow.post_receives && flow.operation != Operation::kSend) {
    return FlowProblem{index, "post_receives", "only sends use receives"};
  }
  if (const std::optional<std::string> reason = WhyNotStriped(flow)) {
    return FlowProblem{index, "qps",
                       fmt::format("qps is {} and count only {}, but {}: raise count or lower qps",
                                   flow.qps, flow.count, *reason)};
  }
  if (const FlowShape shape(flow); shape.send_depth * shape.wqe_blocks() > FlowShape::kMaxBlocks) {
    return FlowProblem{
        index, "depth",
        fmt::format("a send queue holds at most {} messages of {} inline bytes",
                    FlowShape::kMaxBlocks / shape.wqe_blocks(), shape.largest_request)};
  }
  return CheckShaping(index, flow);
}

// A depth-first search with a stack of its own, since chains can be as long as the list.
std::optional<FlowProblem> FindCircle(const FlowStore& flows) {
  enum class Mark : uint8_t { kUnseen, kOnPath, kCleared };
  struct Visit {
    size_t flow;
    size_t next = 0;
  };
  std::vector<Mark> marks(flows.size());
  std::vector<Visit> path;
  for (size_t root = 0; root < flows.size(); ++root) {
    if (marks[root] == Mark::kUnseen) path.push_back({root});
    while (!path.empty()) {
      Visit& visit = path.back();
      const uint32_t needed = flows.kind(visit.flow).after_count;
      const std::span<const uint32_t> after = flows.after(visit.flow);
      // A flow that waits for only some of its list may be part of a cycle without deadlock.
      const bool needs_all = needed == 0 || needed == after.size();
      if (!needs_all || visit.next == after.size()) {
        marks[visit.flow] = Mark::kCleared;
        path.pop_back();
        continue;
      }
      marks[visit.flow] = Mark::kOnPath;
      const uint32_t earlier = after[visit.next++];
      if (marks[earlier] == Mark::kOnPath) {
        return FlowProblem{
            visit.flow, "after",
            fmt::format("flow \"{}\" can never start: through \"{}\" it waits for itself",
                        flows.name(visit.flow), flows.name(earlier))};
      }
      if (marks[earlier] == Mark::kUnseen) path.push_back({earlier});
    }
  }
  return std::nullopt;
}

std::optional<FlowProblem> CheckTotals(const FlowStore& flows) {
  const std::vector<uint32_t> owners = ConnectionOwners(flows);
  uint64_t qps = 0;
  uint64_t memory = 0;
  for (size_t i = 0; i < flows.size(); ++i) {
    const Flow& kind = flows.kind(i);
    if ((!owners.empty() && owners[i] != i) || kind.transport == &kInterconnect ||
        kind.connects_late)
      continue;
    const FlowShape shape(kind, flows.message_size(i));
    qps += shape.qps;
    if (qps > FlowLimits::kQps) {
      return FlowProblem{i, "qps",
                         fmt::format("the flows have more than {} QPs", FlowLimits::kQps)};
    }
    memory += shape.memory();
    if (memory > FlowLimits::kMemory.count()) {
      return FlowProblem{
          i, kind.verify ? "verify" : "depth",
          fmt::format("the flows need more than {} for their queues and verified messages; lower "
                      "depth, qps or size",
                      ToString(FlowLimits::kMemory))};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<FlowProblem> CheckFlows(const FlowStore& flows) {
  if (flows.size() > FlowLimits::kFlows) {
    return FlowProblem{FlowLimits::kFlows, "name",
                       fmt::format("there are more than {} flows", FlowLimits::kFlows)};
  }
  uint64_t dependencies = 0;
  for (size_t i = 0; i < flows.size(); ++i) {
    if (auto problem = CheckValues(i, flows[i])) return problem;
    if (std::ranges::any_of(flows.after(i), [&](uint32_t flow) { return flow >= flows.size(); })) {
      return FlowProblem{i, "after", "it waits for a flow that does not exist"};
    }
    dependencies += flows.after(i).size();
    if (dependencies > FlowLimits::kDependencies) {
      return FlowProblem{
          i, "after",
          fmt::format("the flows wait for more than {} others in all", FlowLimits::kDependencies)};
    }
  }
  if (auto problem = FindCircle(flows)) return problem;
  return CheckTotals(flows);
}

}  // namespace weft::traffic
