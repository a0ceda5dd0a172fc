// Traffic patterns, which stand for many flows.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "hostif/traffic/flows/collectives.h"
#include "hostif/traffic/flows/flow_store.h"
#include "hostif/traffic/formats/size_distribution.h"
#include "model/core/random.h"
#include "model/core/result.h"

namespace weft::traffic {

enum class Pattern : uint8_t {
  // Each host sends to one other and receives from one, chosen at random.
  kPermutation,
  // All the others send to the first.
  kIncast,
  kAllToAll,
  // The size is that of the whole vector. Each of N hosts passes an Nth of it to the next, 2(N - 1)
  // times, each time after it has received the last.
  kRingAllReduce,
  // Each host starts flows at random times, to random others.
  kPoisson,
  // See collectives.h.
  kTreeAllReduce,
  kHalvingDoublingAllReduce,
  kAllGather,
  kReduceScatter,
  kBroadcast,
};

struct Traffic {
  Pattern pattern = Pattern::kPermutation;
  // At least two, and none twice.
  std::vector<uint32_t> hosts;
  // What each flow is like. Flows are named NAME-0, NAME-1 and so on.
  Flow flow;
  // The pattern runs in each group. Its members lie `group_stride` apart in `hosts`.
  std::optional<uint32_t> group_size;
  uint32_t group_stride = 1;
  // For collectives. `host_of` gives cards the same number if an interconnect joins them.
  std::function<uint32_t(uint32_t card)> host_of = std::identity();
  uint32_t channels = 0;
  Bytes chunk = Collective().chunk;

  // For kPoisson: what each host offers on average (its load times its link's rate), for how long,
  // and the sizes, unless all are flow.size.
  Rate offered;
  Time duration;
  std::optional<SizeDistribution> sizes;
};

bool IsCollective(Pattern pattern);
// What the first group does, if the pattern is a collective.
std::optional<Collective> CollectiveOf(const Traffic& traffic);
// Appends the pattern's flows to the run's.
ErrorOr<Done> AddTraffic(const Traffic& traffic, Random random, FlowStore& flows);

}  // namespace weft::traffic
