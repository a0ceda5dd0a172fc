// How a simulation is divided into shards, which only messages join. Data only.
//
// A shard is a logical process of a conservative parallel simulation. There are three kinds:
// - The shard of a node: a switch, or a host with its cards. It lives on one rank.
// - The common shard, of which every rank has a copy. Its events come first in their instant, while
//   all nodes stand still, so it may act on them. Code outside any event belongs to it too.
// - The coordinator, on rank 0. It runs behind the nodes, so their messages to it need no delay,
//   and it must not look at them.
// In a simulation that is not divided, the common shard is all three.
#pragma once

#include <cstdint>
#include <vector>

#include "model/core/units.h"

namespace weft {

enum class ShardId : uint32_t {};
inline constexpr ShardId kCommonShard{0};

struct Division {
  struct Node {
    uint32_t owner;  // The node whose shard it shares, or else itself.
    uint32_t rank;
    uint8_t side = 0;  // Or 1.
  };

  // With none, the simulation is not divided.
  std::vector<Node> nodes;
  // Of messages that no link carries, such as the news that a flow has ended.
  Time message_delay;
  // A shard runs for up to this long at a time, which changes no result. No message may be quicker,
  // but for those between the two sides. With zero, all events fire in the order of time, and on
  // one rank shards may call each other.
  Time window;
  // The sides take turns, and each runs ahead of the other by this much. It is the least delay of a
  // message between them, and at least half the window.
  Time lead;
};

// What a divided simulation has done on this rank so far.
struct DivisionStatistics {
  uint64_t windows = 0;
  uint64_t exchanges = 0;
  // Sent to other ranks.
  uint64_t messages = 0;
  uint64_t bytes = 0;
};

}  // namespace weft
