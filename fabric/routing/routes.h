// Shortest paths between switches: one table for the whole network.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "fabric/topology/graph.h"

namespace weft::fabric {

// The routes that switches use, which lag behind the links' real state. Those to a switch are
// computed when first asked for, and equal sets of ports are stored once.
class Routes {
 public:
  enum class Scope : uint8_t {
    kBridged,  // Through no router.
    kRouted,
  };
  using Ports = std::span<const uint16_t>;

  explicit Routes(const Graph& graph);

  // The ports of switch `at` that lie on shortest ways to another switch. None if there is no way.
  Ports NextPorts(Scope scope, NodeId at, NodeId to) {
    uint32_t& column = columns_[static_cast<size_t>(scope)][to - first_switch_];
    if (column == kUnknown) column = ComputeRoutesTo(scope, to);
    return port_sets_[rows_[at - first_switch_][column]];
  }
  // Whether a link between two bridges is on the spanning tree, which flooded frames keep to.
  bool OnTree(uint32_t link);

  void SetUsable(uint32_t link, bool usable);
  // Some link is out of use.
  bool degraded() const { return unusable_links_ != 0; }

 private:
  static constexpr uint32_t kUnknown = UINT32_MAX;

  // A link to another switch, whose number counts from the first switch.
  struct Edge {
    uint32_t peer;
    uint16_t port;
    uint32_t link;
  };

  // Adds a column, and returns its number.
  uint32_t ComputeRoutesTo(Scope scope, NodeId to);
  bool Usable(Scope scope, const Edge& edge) const;
  uint32_t Intern(const std::vector<uint16_t>& ports);
  void ComputeSpanningTrees();

  const Graph& graph_;
  const NodeId first_switch_ = graph_.hosts();
  std::vector<std::vector<Edge>> edges_;
  std::vector<bool> usable_;
  uint32_t unusable_links_ = 0;
  // By scope and destination: its column.
  std::array<std::vector<uint32_t>, 2> columns_;
  // By switch and column: an index into port_sets_.
  std::vector<std::vector<uint32_t>> rows_;
  std::vector<Ports> port_sets_;
  std::map<std::vector<uint16_t>, uint32_t> interned_;
  std::vector<bool> on_tree_;
};

}  // namespace weft::fabric
