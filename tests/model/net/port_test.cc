// A port's timing and flow control, and the stage at which faults meet packets.
#include "model/net/port.h"

#include <gtest/gtest.h>

#include <deque>
#include <vector>

#include "model/net/packet_fault.h"
#include "tests/support/keep.h"

namespace weft::net {
namespace {

// A port, its owner, and a cable of no length to another such.
class End : public Port::Owner, public Port::Medium {
 public:
  explicit End(Simulation& simulation)
      : port(simulation, *this, 0, {}),
        simulation_(simulation),
        cable_(simulation, [this](FramePtr frame) { peer->port.Deliver(std::move(frame)); }) {}

  // At 8 Gb/s a frame takes a nanosecond for each of its `wire_bytes`.
  void Send(uint8_t priority, uint32_t wire_bytes = 1000) {
    waiting_.push_back(
        {.payload = Payload::Blank(wire_bytes - 38), .notes = {.priority = priority}});
    port.Kick();
  }

  Port port;
  End* peer = nullptr;
  std::vector<double> arrivals;
  int carrier_changes = 0;

 private:
  FramePtr NextFrame(Port& /*port*/, PriorityMask allowed) override {
    const auto next = std::ranges::find_if(
        waiting_, [&](const Frame& frame) { return (allowed >> frame.notes.priority & 1) != 0; });
    if (next == waiting_.end()) return nullptr;
    auto frame = std::make_unique<Frame>(*next);
    waiting_.erase(next);
    if (!waiting_.empty()) port.Kick();
    return frame;
  }
  void Receive(Port& /*port*/, FramePtr /*frame*/) override {
    arrivals.push_back(InNanoseconds(simulation_.now()));
  }
  void OnCarrierChange(Port& /*port*/) override { ++carrier_changes; }
  void Carry(FramePtr&& frame, const Time& finish) override {
    cable_.Push(finish, std::move(frame));
  }

  Simulation& simulation_;
  std::deque<Frame> waiting_;
  DelayLine<FramePtr> cable_;
};

class PortTest : public testing::Test {
 protected:
  PortTest() {
    a_.peer = &b_;
    b_.peer = &a_;
    a_.port.Plug(a_, Gbps(8));
    b_.port.Plug(b_, Gbps(8));
  }
  void RunFor(double nanoseconds) { simulation_.RunFor(Nanoseconds(nanoseconds)); }

  Simulation simulation_;
  End a_{simulation_};
  End b_{simulation_};
};

TEST_F(PortTest, FramesLeaveBackToBackAndShortOnesArePadded) {
  a_.Send(0);
  a_.Send(0, 40);
  RunFor(5000);
  EXPECT_EQ(b_.arrivals, (std::vector<double>{1000, 1084}));
  EXPECT_EQ(a_.port.statistics().tx_packets, 2);
  EXPECT_EQ(b_.port.statistics().rx_bytes, a_.port.statistics().tx_bytes);
  EXPECT_FALSE(simulation_.NextEvent());
}

TEST_F(PortTest, PauseHoldsOnePriorityForItsQuanta) {
  b_.port.SendPause(3, 100);
  RunFor(84);
  EXPECT_EQ(a_.port.paused(), 1 << 3);
  a_.Send(3);
  a_.Send(0);
  RunFor(10'000);
  EXPECT_EQ(b_.arrivals, (std::vector<double>{1084, 84 + 6400 + 1000}));
  EXPECT_EQ(a_.port.statistics().rx_pause_frames, 1);
  EXPECT_TRUE(a_.arrivals.empty());
}

TEST_F(PortTest, ZeroQuantaResumeAtOnce) {
  b_.port.SendPause(0, Port::kLongestPause);
  RunFor(500);
  a_.Send(0);
  RunFor(500);
  b_.port.SendPause(0, 0);
  RunFor(2000);
  EXPECT_EQ(b_.arrivals, std::vector<double>{2084});
}

TEST_F(PortTest, PauseFrameOvertakesAllButTheFrameOnTheWire) {
  b_.Send(0);
  b_.Send(0);
  b_.port.SendPause(1, 50);
  b_.port.SendPause(2, 50);
  RunFor(1084);
  EXPECT_EQ(a_.port.paused(), 0b110);
  RunFor(1000);
  EXPECT_EQ(a_.arrivals, (std::vector<double>{1000, 2084}));
}

TEST_F(PortTest, LosingTheCarrierEndsAPause) {
  b_.port.SendPause(0, Port::kLongestPause);
  RunFor(100);
  a_.port.SetCarrier(false);
  a_.port.SetCarrier(true);
  EXPECT_EQ(a_.port.paused(), 0);
  EXPECT_EQ(a_.carrier_changes, 3);
  EXPECT_EQ(a_.port.statistics().link_down_events, 1);
}

// The numbers of four frames as they come out, when the second meets `fault`.
std::vector<uint32_t> Through(const std::function<PacketFault()>& fault) {
  Simulation simulation;
  std::vector<uint32_t> out;
  PacketFaultStage stage(simulation,
                         [&](FramePtr frame) { out.push_back(frame->notes.psn_offset); });
  Keep(stage.point().Add([&](const Frame& frame) {
    return frame.notes.psn_offset == 2 ? std::optional(fault()) : std::nullopt;
  }));
  for (uint32_t number = 1; number <= 4; ++number) {
    stage.Pass(std::make_unique<Frame>(Frame{.notes = {.psn_offset = number}}));
    simulation.RunFor(Microseconds(1));
  }
  simulation.RunFor(Seconds(1));
  return out;
}

TEST(PacketFaultStage, DropsCopiesDelaysAndReorders) {
  using Order = std::vector<uint32_t>;
  EXPECT_EQ(Through([] { return PacketFault{.drop = true}; }), (Order{1, 3, 4}));
  EXPECT_EQ(Through([] { return PacketFault{.extra_copies = 2}; }), (Order{1, 2, 2, 2, 3, 4}));
  EXPECT_EQ(Through([] { return PacketFault{.delay = Microseconds(1.5)}; }), (Order{1, 3, 2, 4}));
  EXPECT_EQ(Through([] { return PacketFault{.delay = Microseconds(9), .release_after = 1}; }),
            (Order{1, 3, 2, 4}));
  EXPECT_EQ(Through([] { return PacketFault{.delay = Microseconds(9), .release_after = 5}; }),
            (Order{1, 3, 4, 2}));
}

}  // namespace
}  // namespace weft::net
