// How a network is shared among ranks.
#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "fabric/partition/cut.h"
#include "fabric/partition/sides.h"
#include "fabric/topology/generators.h"

namespace weft::fabric {
namespace {

std::vector<HostLoad> EvenLoads(const Graph& graph) {
  std::vector<HostLoad> loads(graph.hosts());
  for (uint32_t host = 0; host < graph.hosts(); ++host) loads[host] = {host, 100};
  return loads;
}

TEST(Cut, KeepsThePodsOfAFatTreeWholeAndDealsOutItsCore) {
  const Graph graph(Generate(FatTree{.k = 8}));
  const std::vector<uint32_t> ranks = Cut(graph, EvenLoads(graph), 4);
  for (uint32_t rank = 0; rank < 4; ++rank)
    EXPECT_EQ(std::ranges::count(ranks, rank), graph.nodes() / 4);
  uint32_t crossing = 0;
  for (uint32_t link = 0; link < graph.topology().links.size(); ++link)
    crossing += ranks[graph.ends(link)[0].node] != ranks[graph.ends(link)[1].node] ? 1 : 0;
  EXPECT_EQ(crossing, 128U * 3 / 4);
}

TEST(Cut, FollowsTheLoadAndKeepsAHostsCardsTogether) {
  const Graph graph(Generate(Star{.hosts = 10}));
  std::vector<HostLoad> loads = EvenLoads(graph);
  loads[0].packets = 700;
  loads[9].owner = 0;
  std::vector<uint32_t> ranks = Cut(graph, loads, 2);
  ranks.resize(graph.hosts());
  EXPECT_EQ(ranks, (std::vector<uint32_t>{0, 1, 1, 1, 1, 1, 1, 1, 1, 0}));
}

TEST(Sides, TiersTakeTurnsButTwoHostsOnACableCannot) {
  const Graph tiers(Generate(FatTree{.k = 4}));
  const std::vector<uint8_t> sides = TwoSides(tiers).value();
  EXPECT_EQ(std::ranges::count(sides, 1), 8 + 4);
  EXPECT_FALSE(TwoSides(Graph({.hosts = {{"a"}, {"b"}}, .links = {{{"a", "b"}, {}}}})));
}

}  // namespace
}  // namespace weft::fabric
