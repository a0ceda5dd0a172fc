// Flows between simulated hosts, through real cards.
#include <gtest/gtest.h>

#include "fabric/topology/generators.h"
#include "hostif/traffic/flows/flow_check.h"
#include "hostif/traffic/flows/patterns.h"
#include "tests/hostif/traffic/cluster.h"
#include "tests/support/keep.h"

namespace weft::traffic {
namespace {

void DropAtRandom(Cluster& cluster, uint32_t host, double probability) {
  Keep(cluster.nic(host).transmit_fault().Add(
      [=, random = Random(host, "loss")](const net::Frame&) mutable {
        return net::PacketFault{.drop = random.Chance(probability)};
      }));
}

TEST(WorkloadProperty, AnyVerifiedFlowDeliversAllItsMessagesWithOrWithoutLoss) {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    Random random(seed, "flow");
    const auto up_to = [&random](uint32_t most) {
      return static_cast<uint32_t>(1 + random.Below(most));
    };
    const uint32_t signal_every = random.Chance(0.7) ? 1 : up_to(4);
    const Flow flow{.to = random.Chance(0.2) ? 0U : 1U,
                    .operation = static_cast<Operation>(random.Below(4)),
                    .size = Bytes(random.Below(uint64_t{1} << up_to(15))),
                    .count = up_to(100),
                    .qps = up_to(4),
                    .depth = up_to(40),
                    .post_list = random.Chance(0.7) ? 1 : signal_every * up_to(3),
                    .signal_every = signal_every,
                    .pingpong = random.Chance(0.3),
                    .verify = true,
                    .qp = {.timeout = 8,
                           .gid_index = static_cast<uint8_t>(random.Below(4)),
                           .path_mtu = 128 << up_to(5),
                           .inline_size = Bytes(random.Below(957))}};
    if (CheckFlows(FlowStore({&flow, 1}))) continue;
    Cluster cluster(BackToBack());
    for (const uint32_t host : {0, 1}) DropAtRandom(cluster, host, seed % 2 == 0 ? 0 : 0.03);
    const FlowResult result = cluster.Run({flow}).front();

    ASSERT_EQ(result.status, "OK") << "seed " << seed;
    ASSERT_EQ(result.messages, flow.count);
    ASSERT_EQ(result.bytes,
              flow.count * (flow.operation == Operation::kAtomic ? 8 : flow.size.count()));
    ASSERT_LE(result.latency.min, result.latency.p50);
    ASSERT_LE(result.latency.p99, result.latency.max);
    ASSERT_LE(result.latency.max, result.duration);
    ASSERT_TRUE(cluster.simulation().findings().all().empty()) << "seed " << seed;
  }
}

TEST(Workload, VerifiedFlowNoticesBytesThatChangeOnTheWay) {
  for (const Operation operation : {Operation::kSend, Operation::kWrite, Operation::kRead}) {
    Cluster cluster(BackToBack());
    // No fault gets past the ICRC, so this rule does what a rule must not.
    Keep(cluster.nic(operation == Operation::kRead ? 1 : 0)
             .transmit_fault()
             .Add([](const net::Frame& frame) {
               if (frame.notes.psn_offset == 5) {
                 const_cast<net::Frame&>(frame).payload = Payload::Blank(frame.payload.size());
               }
               return std::nullopt;
             }));
    const Flow flow{
        .name = "f", .to = 1, .operation = operation, .size = KiB(8), .count = 9, .verify = true};
    EXPECT_EQ(cluster.Run({flow}).front().status, "CORRUPT");
    EXPECT_EQ(cluster.simulation().findings().all().at(0).text,
              "delivered message 2 of QP 0 of flow f wrong, from byte 4096.");
  }
}

TEST(Workload, PathMtuFollowsTheCardsMtu) {
  Cluster cluster(BackToBack(), {.mtu = 1500});
  const FlowResult result = cluster.Run({{.to = 1, .count = 10}}).front();
  EXPECT_EQ(result.path_mtu, 1024U);
  EXPECT_EQ(result.packets, 640U);
}

TEST(Workload, FlowStartsItsDelayAfterThoseThatItWaitsFor) {
  const std::vector<FlowResult> results =
      Cluster(BackToBack())
          .Run({{.to = 1, .start = Microseconds(7)},
                {.to = 1, .count = 20},
                {.from = 1, .start = Microseconds(3), .after = {0, 1}},
                {.from = 1, .after = {0, 1}, .after_count = 1}});
  EXPECT_EQ(results[0].start, Microseconds(7));
  EXPECT_EQ(results[2].start, results[1].duration + Microseconds(3));
  EXPECT_EQ(results[3].start, results[0].start + results[0].duration);
}

TEST(Workload, FailedFlowKeepsItsStatusAndThoseThatWaitForItNeverStart) {
  Cluster cluster(BackToBack());
  const std::vector<FlowResult> results = cluster.Run(
      {{.to = 1, .operation = Operation::kSend, .post_receives = false, .qp = {.rnr_retry = 1}},
       {.to = 1, .after = {0}},
       {.to = 1}});
  EXPECT_EQ(results[0].status, "RNR_RETRY_EXC_ERR");
  EXPECT_EQ(results[0].vendor_error, 0x87);
  EXPECT_EQ(results[1].status, "NOT_STARTED");
  EXPECT_EQ(results[2].status, "OK");
  EXPECT_LT(cluster.simulation().now(), Seconds(1));
}

TEST(Workload, FlowForWhichNoQpIsLeftFailsAlone) {
  Cluster cluster(BackToBack(), {.limits = {.qps = 1}});
  const std::vector<FlowResult> results = cluster.Run({{.to = 1}, {.to = 1}});
  EXPECT_EQ(results[0].status, "OK");
  EXPECT_EQ(results[1].status, "SETUP_FAILED");
  EXPECT_EQ(cluster.simulation().findings().Count("qps-exhausted"), 2U);
}

TEST(Workload, FlowsThatConnectLateNeedOnlyTheQpsOfThoseThatRun) {
  std::vector<Flow> flows;
  for (int i = 1; i <= 50; ++i) {
    const auto operation = static_cast<Operation>(i % 3);
    flows.push_back(
        {.to = 1, .operation = operation, .start = Microseconds(20 * i), .connects_late = true});
  }
  flows.push_back(flows.back());
  Cluster cluster(BackToBack(), {.limits = {.qps = 1}});
  const std::vector<FlowResult> results = cluster.Run(flows);
  for (size_t i = 0; i < 50; ++i) {
    EXPECT_EQ(results[i].status, "OK") << i;
    EXPECT_EQ(results[i].start, flows[i].start);
  }
  EXPECT_EQ(results.back().status, "SETUP_FAILED");
  EXPECT_TRUE(cluster.nic(1).qps().empty());
}

TEST(Workload, PacketThatComesAfterItsFlowHasClosedIsNoMistake) {
  Cluster cluster(BackToBack());
  Keep(cluster.nic(0).transmit_fault().Add([first = true](const net::Frame&) mutable {
    return net::PacketFault{.delay = std::exchange(first, false) ? Milliseconds(50) : Time()};
  }));
  const std::vector<FlowResult> results =
      cluster.Run({{.to = 1, .size = Bytes(8), .start = Microseconds(1), .connects_late = true},
                   {.to = 1, .start = Milliseconds(60), .connects_late = true}});
  EXPECT_LT(results[0].duration, Milliseconds(50));
  EXPECT_EQ(results[1].status, "OK");
  EXPECT_TRUE(cluster.simulation().findings().all().empty());
}

TEST(Workload, SenderLearnsAtOnceThatItsOwnCardDiedAndByTimeoutThatItsPeersDid) {
  for (const uint32_t host : {0, 1}) {
    Cluster cluster(BackToBack());
    Timer death(cluster.simulation(), [&] { cluster.nic(host).FailFatally(); });
    death.At(Milliseconds(4));
    const FlowResult result = cluster.Run({{.to = 1, .count = 1000}}).front();
    EXPECT_EQ(result.status, host == 0 ? "DEVICE_FAILED" : "RETRY_EXC_ERR");
    EXPECT_GT(result.messages, 0U);
  }
}

TEST(Workload, RingAllReduceUsesOneConnectionAHostAndTakesItsStepsInTurn) {
  FlowStore store;
  ASSERT_TRUE(AddTraffic({.pattern = Pattern::kRingAllReduce,
                          .hosts = {0, 1, 2, 3},
                          .flow = {.size = MiB(4), .verify = true}},
                         Random(1, "ring"), store)
                  .ok());
  std::vector<Flow> flows(store.size());
  for (size_t i = 0; i < store.size(); ++i) flows[i] = store[i];
  Cluster cluster(Generate(fabric::Star{.hosts = 4}));
  const FlowResult last = cluster.Run(flows).back();
  EXPECT_EQ(last.status, "OK");
  EXPECT_EQ(cluster.nic(0).qps().size(), 2U);
  const double on_the_wire = 6 * 8.0 * (1 << 20) / 98;
  EXPECT_NEAR(InNanoseconds(last.start + last.duration) / on_the_wire, 1.05, 0.05);
}

}  // namespace
}  // namespace weft::traffic
