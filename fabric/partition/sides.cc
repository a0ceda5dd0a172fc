#include "fabric/partition/sides.h"

#include <numeric>

namespace weft::fabric {

// Breadth first from the hosts. A switch that none reaches has no event.
std::optional<std::vector<uint8_t>> TwoSides(const Graph& graph) {
  std::vector<uint8_t> sides(graph.nodes());
  std::vector<bool> reached(graph.hosts(), true);
  reached.resize(graph.nodes());
  std::vector<NodeId> found(graph.hosts());
  std::iota(found.begin(), found.end(), 0);
  for (size_t next = 0; next < found.size(); ++next) {
    const NodeId node = found[next];
    for (const Graph::Wire& wire : graph.wires(node)) {
      const NodeId peer = wire.peer.node;
      if (reached[peer] && sides[peer] == sides[node]) return std::nullopt;
      if (reached[peer]) continue;
      reached[peer] = true;
      sides[peer] = 1 - sides[node];
      found.push_back(peer);
    }
  }
  return sides;
}

}  // namespace weft::fabric
