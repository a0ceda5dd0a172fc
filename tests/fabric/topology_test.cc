// Descriptions of networks: their checks, their generators and their addresses.
#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "tests/fabric/rig.h"

namespace weft::fabric {
namespace {

std::string Mistake(const Topology& topology) {
  const std::optional<TopologyError> error = Validate(topology);
  return error ? std::to_string(error->index) + ": " + error->message : "";
}

TEST(Topology, MistakesNameTheirPart) {
  Topology topology = Wired({{"a", "s"}, {"b", "s"}});
  EXPECT_EQ(Mistake(topology), "");
  topology.links.push_back({.between = {"a", "b"}});
  EXPECT_EQ(Mistake(topology), "2: host \"a\" has one port, and an earlier link takes it");
  topology.links.back().between = {"s", "t"};
  EXPECT_EQ(Mistake(topology), "2: there is no host or switch \"t\"");
  topology.links.back().between = {"s", "s"};
  EXPECT_EQ(Mistake(topology), "2: this link joins \"s\" to itself");
  topology.hosts.push_back({"s"});
  EXPECT_EQ(Mistake(topology), "0: the name \"s\" is used twice");
  topology.hosts.back().name = "fabric";
  EXPECT_EQ(Mistake(topology), "2: the name \"fabric\" is reserved for the sums of counters");
}

TEST(Topology, ParametersOutOfBoundsAreRefused) {
  EXPECT_TRUE(Validate(LinkConfig{.rate = Rate()}));
  EXPECT_TRUE(Validate(LinkConfig{.delay = Seconds(11)}));
  EXPECT_TRUE(Validate(LinkConfig{.mtu = 67}));
  EXPECT_TRUE(Validate(SwitchConfig{.buffer = Bytes(0)}));
  EXPECT_TRUE(Validate(SwitchConfig{.lossy_alpha = NAN}));
  EXPECT_TRUE(Validate(SwitchConfig{.dscp_to_priority = {8}}));
  EXPECT_TRUE(Validate(SwitchConfig{.ecn = {.min = MiB(2), .max = MiB(1)}}));
  EXPECT_TRUE(Validate(SwitchConfig{.ecn = {.probability = 1.5}}));
  EXPECT_FALSE(Validate(SwitchConfig{}));
}

TEST(Generators, ShapesTooLargeAreRefusedUnbuilt) {
  EXPECT_EQ(Validate(FatTree{.k = 82}), "this makes 137842 hosts; the limit is 131072");
  EXPECT_TRUE(Validate(FatTree{.k = 3}));
  EXPECT_TRUE(Validate(FatTree{.k = 0x8000'0000}));
  EXPECT_TRUE(Validate(LeafSpine{.leaves = 65536, .hosts_per_leaf = 65536}));
  EXPECT_TRUE(Validate(LeafSpine{.leaves = 2048, .spines = 2048}));
  EXPECT_TRUE(Validate(Star{.hosts = 0}));
  EXPECT_FALSE(Validate(FatTree{.k = 40}));
}

TEST(Generators, EveryRouterOfAFatTreeHasKPorts) {
  const Graph graph(Generate(FatTree{.k = 6}));
  EXPECT_EQ(Mistake(graph.topology()), "");
  EXPECT_EQ(graph.hosts(), 54);
  EXPECT_EQ(graph.nodes(), 54 + 45);
  for (NodeId node = graph.hosts(); node < graph.nodes(); ++node) {
    EXPECT_EQ(graph.wires(node).size(), 6) << graph.name(node);
  }
}

std::string Show(const HostAddress& host) {
  return ToString(host.ip) + "/" + std::to_string(host.prefix_length) +
         (host.gateway ? " via " + ToString(*host.gateway) : "");
}

TEST(AddressPlan, WithoutRoutersTheBlockIsOneSubnet) {
  const Graph graph(Generate(Star{.hosts = 300}));
  const AddressPlan plan(graph);
  EXPECT_EQ(Show(plan.host(0)), "198.18.0.1/15");
  EXPECT_EQ(Show(plan.host(299)), "198.18.1.44/15");
  EXPECT_EQ(plan.NextHop(0, 299), plan.host(299).mac);
  EXPECT_EQ(plan.NextHop(0, 0), plan.host(0).mac);
  EXPECT_EQ(plan.NextHop(0, *net::IpAddress::Parse("198.18.9.9")), std::nullopt);
}

TEST(AddressPlan, RoutersCutItIntoSubnets) {
  const Graph graph(Wired({{"a", "s"}, {"b", "s"}, {"s", "r"}, {"c", "r"}, {"d", "e"}}));
  const AddressPlan plan(graph);
  EXPECT_EQ(Show(plan.host(0)), "198.18.0.1/24 via 198.18.0.254");
  EXPECT_EQ(Show(plan.host(1)), "198.18.0.2/24 via 198.18.0.254");
  EXPECT_EQ(Show(plan.host(2)), "198.18.1.1/24 via 198.18.1.254");
  EXPECT_EQ(Show(plan.host(4)), "198.18.2.2/24");
  EXPECT_EQ(plan.NextHop(0, 1), plan.host(1).mac);
  EXPECT_EQ(plan.NextHop(0, 2), AddressPlan::MacOf({*graph.Find("r"), 0}));
  EXPECT_EQ(plan.NextHop(4, 0), std::nullopt);
}

TEST(AddressPlan, ALargeNetworkHasTightSubnetsAndALargerOneAnotherBlock) {
  for (const auto& [leaves, last] : {std::pair(128U, "198.18.255.253/30 via 198.18.255.254"),
                                     std::pair(520U, "100.68.15.253/30 via 100.68.15.254")}) {
    const Graph graph(Generate(LeafSpine{.leaves = leaves, .spines = 1, .hosts_per_leaf = 128}));
    const AddressPlan plan(graph);
    EXPECT_EQ(Show(plan.host(graph.hosts() - 1)), last);
    for (uint32_t host = 0; host < graph.hosts(); host += 7) {
      ASSERT_EQ(plan.FindHost(plan.host(host).ip), host);
      ASSERT_EQ(plan.FindHost(net::IpAddress::LinkLocal(plan.host(host).mac)), host);
      ASSERT_EQ(plan.FindPort(plan.host(host).mac), (Endpoint{host, 0}));
    }
  }
}

TEST(Path, PredictsAnUnhinderedPacket) {
  Rig rig(Generate(FatTree{.k = 4,
                           .link = {.delay = Microseconds(1)},
                           .uplink = LinkConfig{.rate = Gbps(40), .delay = Microseconds(2)}}));
  EXPECT_EQ(rig.network.PathBetween(0, 0)->links, 0);
  EXPECT_EQ(rig.network.PathBetween(0, 1)->links, 2);
  EXPECT_EQ(rig.network.PathBetween(0, 2)->links, 4);
  const Path path = rig.network.PathBetween(0, 15).value();
  EXPECT_EQ(path.links, 6);
  EXPECT_EQ(path.slowest, Gbps(40));
  rig.hosts[0].Send(rig.Packet(0, 15));
  rig.Run();
  EXPECT_EQ(rig.hosts[15].arrivals.at(0), path.Transit(rig.Packet(0, 15).wire_size()));
}

TEST(Path, IgnoresFaultsButNotIslands) {
  Rig rig(Wired({{"a", "s1"}, {"s1", "s2"}, {"b", "s2"}, {"c", "s3"}, {"d", "e"}}));
  rig.network.CutLink(rig.LinkBetween("s1", "s2"));
  rig.Run();
  EXPECT_EQ(rig.network.PathBetween(0, 1)->links, 3);
  EXPECT_EQ(rig.network.PathBetween(3, 4)->links, 1);
  EXPECT_FALSE(rig.network.PathBetween(0, 2));
  EXPECT_FALSE(rig.network.PathBetween(0, 3));
  EXPECT_FALSE(rig.network.PathBetween(3, 0));
}

}  // namespace
}  // namespace weft::fabric
