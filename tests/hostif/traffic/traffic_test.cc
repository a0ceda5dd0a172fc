// The flows that patterns stand for, and the checks on any list of flows.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "hostif/traffic/flows/flow_check.h"
#include "hostif/traffic/flows/flow_shape.h"
#include "hostif/traffic/flows/patterns.h"

namespace weft::traffic {
namespace {

Traffic Among(uint32_t hosts, Pattern pattern) {
  Traffic traffic{.pattern = pattern, .hosts = std::vector<uint32_t>(hosts), .flow = {.name = "t"}};
  std::iota(traffic.hosts.begin(), traffic.hosts.end(), 0);
  return traffic;
}

std::vector<Flow> FlowsOf(const Traffic& traffic, uint64_t seed = 1) {
  FlowStore store;
  EXPECT_EQ(AddTraffic(traffic, Random(seed, "t"), store).error(), "");
  EXPECT_FALSE(CheckFlows(store));
  std::vector<Flow> flows(store.size());
  for (size_t i = 0; i < store.size(); ++i) flows[i] = store[i];
  return flows;
}

using Pairs = std::set<std::pair<uint32_t, uint32_t>>;

Pairs PairsOf(const std::vector<Flow>& flows) {
  Pairs pairs;
  for (const Flow& flow : flows) pairs.emplace(flow.from, flow.to);
  return pairs;
}

TEST(Traffic, InAPermutationEachHostHearsFromOneOther) {
  for (uint32_t hosts = 2; hosts < 40; ++hosts) {
    std::set<uint32_t> receivers;
    for (const Flow& flow : FlowsOf(Among(hosts, Pattern::kPermutation), hosts)) {
      EXPECT_NE(flow.from, flow.to);
      EXPECT_TRUE(receivers.insert(flow.to).second);
    }
    EXPECT_EQ(receivers.size(), hosts);
  }
}

TEST(Traffic, TheSeedAloneChoosesThePermutation) {
  const Traffic traffic = Among(16, Pattern::kPermutation);
  EXPECT_EQ(PairsOf(FlowsOf(traffic, 1)), PairsOf(FlowsOf(traffic, 1)));
  EXPECT_NE(PairsOf(FlowsOf(traffic, 1)), PairsOf(FlowsOf(traffic, 2)));
}

TEST(Traffic, IncastGoesToTheFirstHostAndAllToAllToEveryOther) {
  EXPECT_EQ(PairsOf(FlowsOf(Among(3, Pattern::kIncast))), (Pairs{{1, 0}, {2, 0}}));
  EXPECT_EQ(PairsOf(FlowsOf(Among(3, Pattern::kAllToAll))),
            (Pairs{{0, 1}, {0, 2}, {1, 0}, {1, 2}, {2, 0}, {2, 1}}));
}

TEST(Traffic, StepOfARingWaitsForWhatItsHostReceivesAndKeepsItsQps) {
  const std::vector<Flow> flows = FlowsOf(Among(4, Pattern::kRingAllReduce));
  const std::vector<uint32_t> owners = ConnectionOwners(FlowStore(flows));
  ASSERT_EQ(flows.size(), 4U * 6);
  for (uint32_t i = 4; i < flows.size(); ++i) {
    EXPECT_EQ(flows[i].size, KiB(16));
    EXPECT_EQ(flows[flows[i].after.back()].to, flows[i].from);
    EXPECT_EQ(owners[i], i % 4);
  }
}

TEST(Traffic, PoissonArrivalsOfferTheirLoad) {
  Traffic traffic = Among(8, Pattern::kPoisson);
  traffic.offered = Gbps(30);
  traffic.duration = Milliseconds(10);
  traffic.sizes = SizeDistribution({{1000, 0}, {100'000, 1}});
  double bits = 0;
  for (const Flow& flow : FlowsOf(traffic)) {
    ASSERT_NE(flow.from, flow.to);
    ASSERT_LT(flow.start, traffic.duration);
    bits += 8.0 * static_cast<double>(flow.size.count());
  }
  EXPECT_NEAR(bits / InNanoseconds(traffic.duration) / 8, 30, 1.5);
}

TEST(Traffic, PatternThatCannotRunIsRefusedBeforeAnyFlowIsMade) {
  FlowStore flows;
  const Random random(1, "t");
  EXPECT_EQ(AddTraffic(Among(8192, Pattern::kAllToAll), random, flows).error(),
            "this traffic has 67100672 flows, and a run can have 16000000 in all");
  EXPECT_EQ(AddTraffic(Among(1, Pattern::kIncast), random, flows).error(),
            "traffic needs at least two simulated hosts");
  EXPECT_EQ(AddTraffic(Among(2, Pattern::kPoisson), random, flows).error(),
            "Poisson traffic needs a load and a duration above zero");
  EXPECT_TRUE(flows.empty());
}

std::string_view FieldAtFault(const std::vector<Flow>& flows) {
  return CheckFlows(FlowStore(flows)).value_or(FlowProblem{0, "none", ""}).field;
}

TEST(FlowStoreProperty, GivesBackWhatItWasGiven) {
  Random random(1, "store");
  const auto any = [&random] {
    constexpr std::array kNames{"", "a", "a-0", "a-7", "a-07", "a-", "-3", "a-1-2", "a-4294967295"};
    const auto few = [&random] { return static_cast<uint32_t>(random.Below(3)); };
    return Flow{.name = kNames[random.Below(kNames.size())],
                .from = few(),
                .size = Bytes(random.Next()),
                .qps = few(),
                .start = Picoseconds(random.Next()),
                .after = std::vector<uint32_t>(few(), few()),
                .step = few()};
  };
  std::vector<Flow> flows(2000);
  std::ranges::generate(flows, any);
  FlowStore store(flows);
  for (size_t i = 0; i < flows.size(); i += 3) store.Replace(i, flows[i] = any());
  for (size_t i = 0; i < flows.size(); ++i) ASSERT_TRUE(store[i] == flows[i]) << i;
}

TEST(FlowCheck, NamesTheFieldThatIsOutOfRange) {
  EXPECT_EQ(FieldAtFault({{}}), "none");
  EXPECT_EQ(FieldAtFault({{.size = GiB(2)}}), "size");
  EXPECT_EQ(FieldAtFault({{.count = 0}}), "count");
  EXPECT_EQ(FieldAtFault({{.qps = 0}}), "qps");
  EXPECT_EQ(FieldAtFault({{.qp = {.path_mtu = 1500}}}), "path_mtu");
  EXPECT_EQ(FieldAtFault({{.size = Bytes(0), .pingpong = true}}), "size");
  EXPECT_EQ(FieldAtFault({{.post_receives = false}}), "post_receives");
  EXPECT_EQ(FieldAtFault({{.size = GiB(1), .count = 100, .verify = true}}), "verify");
  EXPECT_EQ(FieldAtFault({{.after = {1}}}), "after");
}

TEST(FlowCheck, CircleOfWaitingIsFoundAtTheEndOfALongChain) {
  std::vector<Flow> flows(50'000);
  for (uint32_t i = 0; i + 1 < flows.size(); ++i) flows[i].after = {i + 1};
  EXPECT_EQ(FieldAtFault(flows), "none");
  flows.back().after = {0};
  EXPECT_EQ(FieldAtFault(flows), "after");
}

}  // namespace
}  // namespace weft::traffic
