// The states of a QP, and how CQs and events tell a driver what has happened.
#include <algorithm>
#include <set>

#include "tests/model/devices/mlx5/rig.h"
#include "tests/support/keep.h"

namespace weft::mlx5 {
namespace {

using enum Transition;

TEST(QpState, EachStateTakesOnlyItsOwnTransitions) {
  const std::vector<std::pair<std::vector<Transition>, std::set<Transition>>> rules{
      {{}, {kResetToInit}},
      {{kResetToInit}, {kInitToInit, kInitToRtr}},
      {{kResetToInit, kInitToRtr}, {kRtrToRts}},
      {{kResetToInit, kInitToRtr, kRtrToRts}, {kRtsToRts}},
      {{kResetToInit, kToError}, {}},
  };
  Rig rig;
  End& end = rig.Create(rig.a);
  const QpAttributes attributes = end.Towards(rig.Create(rig.b));
  for (const auto& [way, allowed] : rules) {
    for (const Transition tried : {kResetToInit, kInitToInit, kInitToRtr, kRtrToRts, kRtsToRts,
                                   kSendErrorToRts, kToError, kToReset}) {
      ASSERT_EQ(end.Modify(kToReset), Status::kOk);
      for (const Transition step : way) ASSERT_EQ(end.Modify(step, attributes), Status::kOk);
      const QpState before = end.state();
      const bool legal = allowed.contains(tried) || tried == kToError || tried == kToReset;
      EXPECT_EQ(end.Modify(tried, attributes), legal ? Status::kOk : Status::kBadQpState)
          << NameOf(tried) << " after " << way.size() << " steps";
      EXPECT_TRUE(legal || end.state() == before);
    }
  }
  EXPECT_EQ(rig.Findings(), "bad-command");
}

TEST(QpState, PathWithABadMtuOrNoSourceGidIsRefusedAtRtr) {
  Rig rig;
  End& end = rig.Create(rig.a);
  QpAttributes attributes = end.Towards(rig.Create(rig.b), {.mtu = 1500});
  end.Modify(kResetToInit);
  EXPECT_EQ(end.Modify(kInitToRtr, attributes), Status::kBadParameter);
  attributes.mtu = 1024;
  attributes.path.source_gid_index = 9;
  EXPECT_EQ(end.Modify(kInitToRtr, attributes), Status::kBadParameter);
  EXPECT_EQ(end.state(), QpState::kInit);
  EXPECT_EQ(rig.Findings(), "bad-command");
}

TEST(QpState, RequestIsDroppedInInitAndTakenInRtrWhichRaisesOneEvent) {
  Rig rig;
  End& client = rig.Create(rig.a);
  End& server = rig.Create(rig.b);
  const Region message = rig.a.Register(8);
  client.Connect(client.Towards(server));
  server.Modify(kResetToInit);
  server.Receive(rig.b.Register(8), 2);
  client.Send(message);
  client.Send(message);
  rig.RunFor(Milliseconds(1));
  EXPECT_EQ(rig.b.Sent(), "");
  EXPECT_EQ(rig.simulation.findings().Count("qp-not-ready"), 2U);

  server.Modify(kInitToRtr, server.Towards(client));
  EXPECT_EQ(client.Outcomes(), "ok ok");
  EXPECT_EQ(server.Outcomes(), "ok ok");
  EXPECT_EQ(rig.b.Events(), "established");
  EXPECT_EQ(rig.Findings(), "");  // Withdrawn, since the peer sent again.
}

TEST(QpState, AnswerThatComesAfterAResetIsNobodysMistake) {
  Rig rig;
  auto [client, server] = rig.Connect();
  rig.b.Hit("ACK", {.delay = Microseconds(500)});
  client.Write(rig.a.Register(8), rig.b.Register(8));
  rig.RunFor(Microseconds(100));
  ASSERT_NE(rig.b.Sent(), "");
  client.Modify(kToReset);
  EXPECT_EQ(client.Outcomes(), "");
  EXPECT_EQ(rig.Findings(), "");
}

TEST(QpState, RequestThatComesAfterAResetIsNotCalledEarly) {
  Rig rig;
  auto [client, server] = rig.Connect();
  server.Modify(kToReset);
  client.Write(rig.a.Register(8), rig.b.Register(8));
  rig.RunFor(Milliseconds(1));
  ASSERT_EQ(rig.simulation.findings().Count("qp-not-ready"), 1U);
  EXPECT_NE(rig.LastFindingText().find("has been reset"), std::string::npos);
  EXPECT_EQ(rig.Findings(), "qp-not-ready retries-exhausted");
}

TEST(QpState, SendPostedBeforeRtsWaitsForIt) {
  Rig rig;
  End& client = rig.Create(rig.a);
  End& server = rig.Create(rig.b);
  server.Connect(server.Towards(client));
  client.Modify(kResetToInit);
  client.Modify(kInitToRtr, client.Towards(server));
  client.Write(rig.a.Register(8), rig.b.Register(8));
  EXPECT_EQ(client.Outcomes(), "");
  client.Modify(kRtrToRts);
  EXPECT_EQ(client.Outcomes(), "ok");
}

TEST(QpState, RightCanBeTakenAwayInRts) {
  Rig rig;
  auto [client, server] = rig.Connect();
  const Region local = rig.a.Register(8);
  const Region remote = rig.b.Register(8);
  ASSERT_TRUE(rig.b.Run(ModifyQp{server.qp.number(), kRtsToRts, {}, ModifyQp::kRemoteWrite}).ok());
  client.Read(local, remote);
  client.Write(local, remote);
  EXPECT_EQ(client.Outcomes(), "ok 9/0x8a");
  EXPECT_EQ(rig.Findings(), "access-denied");
}

TEST(Flush, ErrorStateFlushesWhatWasPostedAndWhatIsPostedLater) {
  Rig rig;
  auto [client, server] = rig.Connect();
  const Region local = rig.a.Register(8);
  rig.a.Drop("SEND");
  client.Send(local, {.signalled = false});
  client.Receive(local);
  client.Modify(kToError);
  EXPECT_EQ(client.Outcomes(), "5/0xf9 5/0xf9");

  client.Receive(local);
  EXPECT_EQ(client.Outcomes(), "5/0xf9");
  client.Send(local);
  EXPECT_EQ(client.Outcomes(), "5/0xf9");
  EXPECT_EQ(rig.a.Sent(), "SEND_ONLY");
  EXPECT_EQ(rig.a.Events(), "");
}

TEST(Flush, ReceiveThatIsHalfFilledIsFlushedFirst) {
  Rig rig;
  auto [client, server] = rig.Connect({.mtu = 256, .ack_timeout = 0});
  server.Receive(rig.b.Register(512), 2);
  rig.a.Drop("LAST");
  client.Send(rig.a.Register(512));
  server.Modify(kToError);
  rig.Settle();
  const std::vector<driver::Completion> flushed = server.Poll();
  ASSERT_EQ(flushed.size(), 2U);
  EXPECT_EQ(flushed[0].wqe_counter, 0);
  EXPECT_EQ(flushed[1].wqe_counter, 1);
}

TEST(QpState, ResetForgetsAllWorkInSilenceAndTheQpCanBeUsedAgain) {
  Rig rig;
  auto [client, server] = rig.Connect();
  const Region from = rig.a.Register(1 << 20);
  const Region to = rig.b.Register(1 << 20);
  for (int i = 0; i < 4; ++i) client.Write(from, to, {.signalled = i == 3});
  client.Modify(kToReset);
  EXPECT_EQ(client.Outcomes(), "");
  server.Modify(kToReset);
  rig.Findings();  // The last acknowledgements may have met a QP in RESET.

  client.Connect(client.Towards(server));
  server.Connect(server.Towards(client));
  client.Write(from, to);
  EXPECT_EQ(client.Outcomes(), "ok");
  EXPECT_EQ(to.digest(), from.digest());
}

TEST(QpState, DestroyingAQpInMidTransferLeavesItsPeerToTimeOut) {
  Rig rig;
  auto [client, server] = rig.Connect();
  const Region into = rig.a.Register(4 << 20);
  client.Read(into, rig.b.Register(4 << 20));
  ASSERT_TRUE(rig.b.Run(DestroyQp{server.qp.number()}).ok());
  EXPECT_EQ(client.Outcomes(), "12/0x81");
  EXPECT_EQ(rig.Findings(), "unknown-qp retries-exhausted");
}

TEST(Cq, ArmingGivesOneEventForTheNextCompletion) {
  Rig rig;
  auto [client, server] = rig.Connect();
  client.cq.Arm();
  rig.Settle();
  EXPECT_EQ(rig.a.Events(), "");
  client.Write({}, {});
  client.Write({}, {});
  EXPECT_EQ(client.Outcomes(), "ok ok");
  EXPECT_EQ(rig.a.Events(), "completion");
  client.Write({}, {});
  EXPECT_EQ(client.Outcomes(), "ok");
  EXPECT_EQ(rig.a.Events(), "");
}

TEST(Cq, ALostInterruptIsBlamedEvenIfItsCompletionWasPolled) {
  Rig rig;
  auto [client, server] = rig.Connect();
  Keep(rig.a.nic.function().lost_interrupt_fault().Add([](uint32_t) { return Hit(); }));
  client.cq.Arm();
  client.Write({}, {});
  EXPECT_EQ(client.Outcomes(), "ok");
  client.Write({}, {});
  rig.Settle();
  EXPECT_TRUE(std::ranges::any_of(rig.a.nic.Waits(), [](const nic::Wait& wait) {
    return wait.text.ends_with("the interrupt was lost.");
  }));
}

TEST(Cq, ArmingWithACompletionUnpolledFiresAtOnce) {
  Rig rig;
  auto [client, server] = rig.Connect();
  client.Write({}, {});
  rig.Settle();
  client.cq.Arm();
  rig.Settle();
  EXPECT_EQ(rig.a.Events(), "completion");
}

TEST(Cq, ArmingBeforePollingDoesNotRepeatTheEvent) {
  Rig rig;
  auto [client, server] = rig.Connect();
  client.cq.Arm();
  client.Write({}, {});
  rig.Settle();
  EXPECT_EQ(rig.a.Events(), "completion");
  client.cq.Arm();
  rig.Settle();
  EXPECT_EQ(rig.a.Events(), "");
}

TEST(Cq, ArmedForSolicitedItWakesOnlyForThoseAndForErrors) {
  Rig rig;
  auto [client, server] = rig.Connect();
  server.Receive({}, 3);
  server.cq.Arm(/*solicited_only=*/true);
  client.Send({});
  EXPECT_FALSE(server.OnlyCompletion().solicited);
  EXPECT_EQ(rig.b.Events(), "");
  client.Send({}, {.solicited = true});
  EXPECT_TRUE(server.OnlyCompletion().solicited);
  EXPECT_EQ(rig.b.Events(), "completion");

  server.cq.Arm(/*solicited_only=*/true);
  server.Modify(kToError);
  EXPECT_EQ(server.Outcomes(), "5/0xf9");
  EXPECT_EQ(rig.b.Events(), "completion");
}

TEST(Cq, HoldsAllItsEntriesOnEveryPassAndOverrunsWithOneMore) {
  Rig rig;
  End& client = rig.Create(rig.a, kRoomyQp, /*cq_entries=*/4);
  End& server = rig.Create(rig.b);
  client.Connect(client.Towards(server));
  server.Connect(server.Towards(client));
  for (const int count : {4, 4, 4, 5}) {
    EXPECT_EQ(rig.a.Events(), "");
    for (int i = 0; i < count; ++i) client.Write({}, {});
    EXPECT_EQ(client.Outcomes(), "ok ok ok ok");
  }
  EXPECT_EQ(rig.a.Events(), "cq-overrun fatal");
  EXPECT_EQ(client.state(), QpState::kError);
  EXPECT_EQ(rig.Findings(), "cq-overrun");
}

TEST(Cq, OneWhoseProgramHasDiedDoesNotOverrun) {
  Rig rig;
  End& client = rig.Create(rig.a, kRoomyQp, /*cq_entries=*/4);
  End& server = rig.Create(rig.b);
  client.Connect(client.Towards(server));
  server.Connect(server.Towards(client));
  rig.a.nic.Abandon(client.cq.number());
  for (int i = 0; i < 5; ++i) client.Write({}, {});
  client.Outcomes();
  EXPECT_EQ(client.state(), QpState::kRts);
  EXPECT_EQ(rig.Findings(), "");
}

TEST(Cq, ModerationHoldsAnEventUntilItsCountOrItsPeriod) {
  Rig rig;
  End& client = rig.Connect().client;
  ASSERT_TRUE(rig.a.Run(ModerateCq{client.cq.number(), {.period_us = 100, .count = 3}}).ok());
  const auto events_after = [&](int completions) {
    client.Poll();
    client.cq.Arm();
    for (int i = 0; i < completions; ++i) client.Post({.opcode = WqeOpcode::kNop});
    rig.RunFor(Microseconds(10));
    return rig.a.Events();
  };
  EXPECT_EQ(events_after(1), "completion") << "the first after a quiet time is not held";
  EXPECT_EQ(events_after(3), "completion");
  EXPECT_EQ(events_after(2), "");
  rig.RunFor(Microseconds(100));
  EXPECT_EQ(rig.a.Events(), "completion");
}

TEST(Cq, ResizeEndsTheOldRingWithAMarkerAndCountsOnInTheNewOne) {
  Rig rig;
  End& client = rig.Connect().client;
  const driver::Buffer ring = rig.a.driver.memory().AllocateQueue(uint64_t{8} * Cqe::kBytes);
  ResizeCq resize{client.cq.number(), PageList::Contiguous(ring.address), /*log_entries=*/1};
  client.Write({}, {});
  client.Write({}, {});
  EXPECT_EQ(rig.a.Run(resize).error(), Status::kBadResourceState) << "too small for its entries";
  EXPECT_EQ(rig.Findings(), "bad-command");
  resize.log_entries = 3;
  ASSERT_TRUE(rig.a.Run(resize).ok());
  client.Write({}, {});
  rig.Settle();

  const std::vector<driver::Completion> old = client.Poll();
  ASSERT_EQ(old.size(), 3U);
  EXPECT_EQ(old.back().opcode, CqeOpcode::kResize);
  EXPECT_EQ(Get(ring.bytes().subspan(size_t{3} * Cqe::kBytes), Cqe::kWqeCounter), 2U);
}

TEST(Events, OutliveManyPassesRoundTheirRing) {
  Rig rig;
  auto [client, server] = rig.Connect();
  int events = 0;
  client.cq.OnEvent([&events] { ++events; });
  for (int i = 0; i < 9000; ++i) {
    client.cq.Arm();
    client.Post({.opcode = WqeOpcode::kNop});
    rig.RunFor(Microseconds(5));
    client.Poll();
  }
  EXPECT_EQ(events, 9000);
}

TEST(Events, EventWhoseInterruptIsLostWaitsInItsQueue) {
  Rig rig;
  FaultHook hook = rig.a.nic.function().lost_interrupt_fault().Add([](uint32_t) { return Hit(); });
  rig.a.nic.port().SetCarrier(false);
  rig.Settle();
  EXPECT_EQ(rig.a.Events(), "");
  hook.reset();
  rig.a.nic.function().dma().Interrupt(0);
  rig.Settle();
  EXPECT_EQ(rig.a.Events(), "port-down");
}

TEST(Events, LinkFlapIsToldAndCounted) {
  Rig rig;
  rig.a.nic.port().SetCarrier(false);
  rig.a.nic.port().SetCarrier(true);
  rig.Settle();
  EXPECT_EQ(rig.a.Events(), "port-down port-up");
  EXPECT_EQ(rig.a.counter("link_down_events_phy"), 1U);
}

TEST(Events, QpThatIsForcedToErrorFlushesAndRaisesAFatalEvent) {
  Rig rig;
  auto [client, server] = rig.Connect();
  server.Receive({});
  ASSERT_TRUE(rig.b.nic.ForceQpError(server.qp.number()));
  EXPECT_EQ(server.Outcomes(), "5/0xf9");
  EXPECT_EQ(rig.b.Events(), "fatal");
}

TEST(Events, CardThatDiesInMidTransferAnswersNothingUntilItIsStartedAgain) {
  Rig rig;
  auto [client, server] = rig.Connect();
  const Region from = rig.a.Register(1 << 20);
  client.Write(from, rig.b.Register(1 << 20));
  rig.RunFor(Microseconds(10));
  rig.b.nic.FailFatally();
  EXPECT_EQ(rig.b.Events(), "failure");
  EXPECT_EQ(rig.b.Run(AllocPd()).error(), Status::kInternalError);
  EXPECT_EQ(client.Outcomes(), "12/0x81");
  EXPECT_EQ(rig.Findings(), "retries-exhausted");

  rig.b.Start();
  const Pair again = rig.Connect();
  again.client.Write(from, rig.b.Register(1 << 20));
  EXPECT_EQ(again.client.Outcomes(), "ok");
}

}  // namespace
}  // namespace weft::mlx5
