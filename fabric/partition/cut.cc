#include "fabric/partition/cut.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace weft::fabric {
namespace {

constexpr uint32_t kUnreached = UINT32_MAX;

class Cutter {
 public:
  Cutter(const Graph& graph, uint32_t ranks)
      : graph_(graph), ranks_(graph.nodes()), loads_(graph.nodes()), totals_(ranks) {}

  void PlaceHosts(std::span<const HostLoad> hosts) {
    // An idle host still has to be built.
    std::vector<double> owned(hosts.size());
    for (NodeId host = 0; host < hosts.size(); ++host)
      owned[hosts[host].owner] += loads_[host] = hosts[host].packets + 1;
    std::vector<NodeId> line(hosts.size());
    std::iota(line.begin(), line.end(), 0);
    std::ranges::sort(line, {}, [this](NodeId host) {
      return std::pair(graph_.edge(host).value_or(Endpoint()).node, host);
    });
    const double share =
        std::accumulate(owned.begin(), owned.end(), 0.0) / static_cast<double>(totals_.size());
    for (double before = 0; const NodeId host : line) {
      ranks_[host] = static_cast<uint32_t>(
          std::min((before + owned[host] / 2) / share, static_cast<double>(totals_.size() - 1)));
      totals_[ranks_[host]] += owned[host];
      before += owned[host];
    }
    for (NodeId host = 0; host < hosts.size(); ++host) ranks_[host] = ranks_[hosts[host].owner];
  }

  // Breadth first from the hosts.
  void PlaceSwitches() {
    tiers_.assign(graph_.nodes(), kUnreached);
    std::vector<NodeId> found(graph_.hosts());
    std::iota(found.begin(), found.end(), 0);
    std::fill_n(tiers_.begin(), graph_.hosts(), 0);
    for (size_t next = 0; next < found.size(); ++next) {
      const NodeId node = found[next];
      if (!graph_.is_host(node)) Place(node);
      double ways_up = 0;
      for (const Graph::Wire& wire : graph_.wires(node)) {
        if (tiers_[wire.peer.node] == kUnreached) found.push_back(wire.peer.node);
        tiers_[wire.peer.node] = std::min(tiers_[wire.peer.node], tiers_[node] + 1);
        ways_up += tiers_[wire.peer.node] > tiers_[node] ? 1 : 0;
      }
      loads_[node] /= std::max(ways_up, 1.0);
    }
  }

  std::vector<uint32_t> ranks() && { return std::move(ranks_); }

 private:
  // With the rank that has most of the load below it, or else with the least loaded of them.
  void Place(NodeId node) {
    std::map<uint32_t, double> below;
    for (const Graph::Wire& wire : graph_.wires(node)) {
      if (tiers_[wire.peer.node] >= tiers_[node]) continue;
      below[ranks_[wire.peer.node]] += loads_[wire.peer.node];
      loads_[node] += loads_[wire.peer.node];
    }
    ranks_[node] = std::ranges::min_element(below, {}, [&](const auto& entry) {
                     return std::pair(entry.second < loads_[node] * 0.75, totals_[entry.first]);
                   })->first;
    totals_[ranks_[node]] += loads_[node];
  }

  const Graph& graph_;
  std::vector<uint32_t> ranks_;
  std::vector<uint32_t> tiers_;
  // By node. Once it is placed, what it passes up each of its links.
  std::vector<double> loads_;
  std::vector<double> totals_;  // By rank.
};

}  // namespace

std::vector<uint32_t> Cut(const Graph& graph, std::span<const HostLoad> hosts, uint32_t ranks) {
  Cutter cutter(graph, ranks);
  cutter.PlaceHosts(hosts);
  cutter.PlaceSwitches();
  return std::move(cutter).ranks();
}

}  // namespace weft::fabric
