// Whether a network is bipartite, as one in tiers is.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fabric/topology/graph.h"

namespace weft::fabric {

// For each node 0 or 1, so that every link joins the two sides and all hosts are on side 0. Nothing
// if that cannot be.
std::optional<std::vector<uint8_t>> TwoSides(const Graph& graph);

}  // namespace weft::fabric
