#include "fabric/routing/routes.h"

#include <algorithm>

namespace weft::fabric {

Routes::Routes(const Graph& graph)
    : graph_(graph),
      edges_(graph.topology().switches.size()),
      usable_(graph.topology().links.size(), true) {
  for (NodeId node = graph.hosts(); node < graph.nodes(); ++node) {
    const auto wires = graph.wires(node);
    for (size_t port = 0; port < wires.size(); ++port) {
      if (graph.is_host(wires[port].peer.node)) continue;
      edges_[node - graph.hosts()].push_back(
          {wires[port].peer.node - graph.hosts(), static_cast<uint16_t>(port), wires[port].link});
    }
  }
  for (auto& columns : columns_) columns.resize(edges_.size(), kUnknown);
  rows_.resize(edges_.size());
  Intern({});
}

void Routes::SetUsable(uint32_t link, bool usable) {
  if (usable_[link] == usable) return;
  usable_[link] = usable;
  unusable_links_ += usable ? -1 : 1;
  for (auto& columns : columns_) std::ranges::fill(columns, kUnknown);
  for (std::vector<uint32_t>& row : rows_) row.clear();
  on_tree_.clear();
}

bool Routes::OnTree(uint32_t link) {
  if (on_tree_.empty()) ComputeSpanningTrees();
  return on_tree_[link];
}

bool Routes::Usable(Scope scope, const Edge& edge) const {
  return (!degraded() || usable_[edge.link]) &&
         (scope == Scope::kRouted || graph_.is_bridge(edge.peer + graph_.hosts()));
}

// Breadth first from the destination. When a switch's turn comes, all nearer ones have been found.
uint32_t Routes::ComputeRoutesTo(Scope scope, NodeId to) {
  constexpr uint32_t kUnreached = UINT32_MAX;
  std::vector<uint32_t> column(edges_.size());
  std::vector<uint32_t> distance(edges_.size(), kUnreached);
  std::vector<uint32_t> found{to - graph_.hosts()};
  distance[found.front()] = 0;
  std::vector<uint16_t> ports;
  uint32_t last_set = 0;
  for (size_t next = 0; next < found.size(); ++next) {
    const uint32_t at = found[next];
    ports.clear();
    for (const Edge& edge : edges_[at]) {
      if (!Usable(scope, edge)) continue;
      if (distance[edge.peer] < distance[at]) {
        ports.push_back(edge.port);
      } else if (distance[edge.peer] == kUnreached) {
        distance[edge.peer] = distance[at] + 1;
        found.push_back(edge.peer);
      }
    }
    if (!std::ranges::equal(ports, port_sets_[last_set])) last_set = Intern(ports);
    column[at] = last_set;
  }
  for (size_t at = 0; at < rows_.size(); ++at) rows_[at].push_back(column[at]);
  return static_cast<uint32_t>(rows_.front().size() - 1);
}

uint32_t Routes::Intern(const std::vector<uint16_t>& ports) {
  const auto [entry, added] = interned_.try_emplace(ports, port_sets_.size());
  if (added) port_sets_.emplace_back(entry->first);
  return entry->second;
}

void Routes::ComputeSpanningTrees() {
  on_tree_.assign(usable_.size(), false);
  std::vector<bool> reached(edges_.size());
  for (uint32_t root = 0; root < edges_.size(); ++root) {
    if (reached[root] || !graph_.is_bridge(root + graph_.hosts())) continue;
    reached[root] = true;
    std::vector<uint32_t> found{root};
    for (size_t next = 0; next < found.size(); ++next) {
      for (const Edge& edge : edges_[found[next]]) {
        if (reached[edge.peer] || !Usable(Scope::kBridged, edge)) continue;
        reached[edge.peer] = true;
        on_tree_[edge.link] = true;
        found.push_back(edge.peer);
      }
    }
  }
}

}  // namespace weft::fabric
