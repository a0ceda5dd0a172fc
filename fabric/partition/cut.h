// Shares the nodes of a network among ranks, with even loads and few links between them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fabric/topology/graph.h"

namespace weft::fabric {

// By host of the graph.
struct HostLoad {
  uint32_t owner;  // The host whose rank it must share, or else itself.
  double packets;  // That it sends and receives.
};

// Returns the rank of each node.
//
// Hosts are lined up by their switches, and the line is cut into parts of equal load. Then each
// tier of switches, from the lowest, follows the load below it. So a pod stays whole where it can,
// and the switches above all pods are dealt out.
std::vector<uint32_t> Cut(const Graph& graph, std::span<const HostLoad> hosts, uint32_t ranks);

}  // namespace weft::fabric
