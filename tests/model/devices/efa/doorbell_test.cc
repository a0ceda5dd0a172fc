// The rules of send and CQ doorbells, as a driver breaks them.
#include "model/devices/efa/layout/bars.h"
#include "tests/model/devices/efa/rig.h"

namespace weft::efa {
namespace {

class Doorbells : public EfaTest {
 protected:
  // A QP of a's, with a CQ that has events.
  void Make(uint32_t depth) {
    qp_.emplace(a.context, QpType::kSrd, depth, 0);
    depth_ = depth;
    ASSERT_EQ(Await(simulation, cq_.Create([this] { ++events_; })), Status::kOk);
    ASSERT_EQ(Await(simulation, qp_->Create(cq_, kQkey, 0)), Status::kOk);
  }
  driver::EfaSendEntry EmptyWrite() const {
    return driver::Encode({.operation = Operation::kWrite, .ah = a.ah, .qkey = kQkey});
  }
  void Write(uint32_t count, bool phase) {
    driver::EfaSendEntry entry = EmptyWrite();
    Set(entry, SendEntry::kPhase, phase);
    for (; count != 0; --count) {
      a.driver.WriteSendRing(qp_->places().send_ring + written_++ % depth_ * SendEntry::kBytes,
                             entry);
    }
  }
  // Returns how many requests then succeed.
  int Announce() {
    a.driver.RingDoorbell(qp_->places().send_doorbell, written_);
    simulation.RunFor(Milliseconds(1));
    int succeeded = 0;
    while (const auto completion = cq_.Poll()) succeeded += completion->ok() ? 1 : 0;
    return succeeded;
  }
  void Arm(uint32_t consumer, uint32_t sequence) {
    a.driver.RingDoorbell(cq_.doorbell().value(), CqDoorbell::kConsumer.With(consumer) |
                                                      CqDoorbell::kSequence.With(sequence) |
                                                      CqDoorbell::kArm.With(1));
    simulation.RunFor(Milliseconds(1));
  }
  void ExpectFailed(std::string_view kind, std::string_view words) {
    EXPECT_EQ(a.nic.Inspect(qp_->number())->state, QpState::kError);
    ASSERT_EQ(findings(), kind);
    EXPECT_NE(simulation.findings().all().front().text.find(words), std::string::npos);
  }

  driver::EfaCompletionQueue cq_{a.context, 64};
  std::optional<driver::EfaQueuePair> qp_;
  uint32_t depth_ = 0;
  uint32_t written_ = 0;
  int events_ = 0;
};

TEST_F(Doorbells, PhaseThatDoesNotFlipOnTheSecondLapFailsTheQp) {
  Make(16);
  for (int i = 0; i < 2; ++i) {
    Write(8, false);
    EXPECT_EQ(Announce(), 8);
  }
  Write(1, false);
  EXPECT_EQ(Announce(), 0);
  ExpectFailed("bad-work-request", "entry 0, whose phase bit is not 1");
}

TEST_F(Doorbells, PhaseStartsAtZero) {
  Make(16);
  Write(1, true);
  EXPECT_EQ(Announce(), 0);
  ExpectFailed("bad-work-request", "phase bit is not 0");
}

TEST_F(Doorbells, DoorbellBeforeItsEntryDoesNotRepeatTheLastLap) {
  Make(16);
  for (int i = 0; i < 2; ++i) {
    Write(8, false);
    Announce();
  }
  ++written_;
  EXPECT_EQ(Announce(), 0);
  EXPECT_EQ(a.count(Counter::kRdmaWriteWrs), 16);
  ExpectFailed("bad-work-request", "before the doorbell");
}

TEST_F(Doorbells, ResetQpGoesOnWithThePhaseThatLibefaKept) {
  Make(16);
  for (const QpState state : {QpState::kReset, QpState::kInit, QpState::kRtr, QpState::kRts}) {
    ASSERT_EQ(a.Run(ModifyQp{.qp = qp_->number(), .state = state}), Status::kOk);
  }
  for (const bool phase : {true, true, false}) {
    Write(8, phase);
    EXPECT_EQ(Announce(), 8);
  }
  EXPECT_EQ(findings(), "");
}

TEST_F(Doorbells, BatchHoldsSixteenEntries) {
  Make(64);
  Write(16, false);
  EXPECT_EQ(Announce(), 16);
  Write(17, false);
  EXPECT_EQ(Announce(), 0);
  ExpectFailed("bad-doorbell", "max_tx_batch");
}

TEST_F(Doorbells, OneCannotAnnounceTheWholeQueue) {
  Make(16);
  Write(16, false);
  EXPECT_EQ(Announce(), 0);
  ExpectFailed("bad-doorbell", "all 16 entries");
}

TEST_F(Doorbells, SendQueueHasSixteenEntriesAtLeast) {
  EXPECT_EQ(a.Run(CreateQp{.type = QpType::kSrd,
                           .pd = a.context.pd,
                           .uar = a.context.uar,
                           .send_cq = a.cq.number(),
                           .receive_cq = a.cq.number(),
                           .send_ring_bytes = 8 * SendEntry::kBytes}),
            Status::kIllegalParameter);
  EXPECT_EQ(findings(), "bad-command");
}

TEST_F(Doorbells, ArmingWithTheSequenceOfTheLastEventDoesNothingAndAHangSaysSo) {
  Make(16);
  qp_->Post(EmptyWrite());
  for (uint32_t sequence = 0; sequence < 6; ++sequence) {
    Arm(0, sequence);
    Arm(0, sequence);
    EXPECT_EQ(events_, sequence + 1);
  }
  EXPECT_TRUE(std::ranges::any_of(a.nic.Waits(), [](const nic::Wait& wait) {
    return wait.text.find("cmd_sn") != std::string::npos;
  }));
}

TEST_F(Doorbells, OwnDriverKeepsEveryRuleOverManyLaps) {
  Make(1);
  for (int i = 0; i < 100; ++i) {
    cq_.Arm();
    qp_->Post(EmptyWrite());
    simulation.RunFor(Milliseconds(1));
    ASSERT_TRUE(cq_.Poll().value().ok());
  }
  EXPECT_EQ(events_, 100);
  EXPECT_EQ(findings(), "");
}

}  // namespace
}  // namespace weft::efa
