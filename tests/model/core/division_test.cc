// Shards and their messages: the order of one instant, and what a window forbids.
#include <gtest/gtest.h>

#include <stdexcept>
#include <string>

#include "model/core/message.h"
#include "model/core/timer.h"

namespace weft {
namespace {

class ThreeNodes : public testing::Test {
 protected:
  void Send(ShardId from, const Time& when, char letter) {
    const Simulation::Scope scope(simulation_, from);
    letters_.Send(simulation_.ShardOf(2), when, letter);
  }

  Simulation simulation_{1, Division{.nodes = {{0, 0}, {1, 0}, {2, 0}},
                                     .message_delay = Microseconds(1),
                                     .window = Microseconds(1),
                                     .lead = Microseconds(1)}};
  std::string heard_;
  MessageType<char> letters_{simulation_, [this](char letter) { heard_ += letter; }};
};

TEST_F(ThreeNodes, NoNodeAlwaysWinsATieAndEachKeepsItsOwnOrder) {
  int wins = 0;
  for (int round = 0; round < 200; ++round) {
    const Time when = simulation_.now() + Microseconds(1);
    Send(simulation_.coordinator(), when, 'z');
    for (const char letter : {'a', 'b'}) Send(simulation_.ShardOf(0), when, letter);
    Send(simulation_.ShardOf(1), when, 'x');
    Send(kCommonShard, when, '0');
    heard_.clear();
    simulation_.RunUntil(when);
    ASSERT_TRUE(heard_ == "0abxz" || heard_ == "0xabz") << heard_;
    wins += heard_[1] == 'a' ? 1 : 0;
  }
  EXPECT_NEAR(wins, 100, 25);
}

TEST_F(ThreeNodes, AMessageThatIsQuickerThanAWindowIsABug) {
  MessageType<> hasty(simulation_,
                      [this] { letters_.Send(simulation_.ShardOf(2), simulation_.now(), 'a'); });
  hasty.Send(simulation_.ShardOf(0), Microseconds(5));
  EXPECT_THROW(simulation_.RunFor(Microseconds(10)), std::logic_error);
}

}  // namespace
}  // namespace weft
