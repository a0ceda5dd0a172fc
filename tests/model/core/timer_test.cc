// Timers and delay lines: when they fire, and in which order.
#include "model/core/timer.h"

#include <gtest/gtest.h>
#include <sysc/kernel/sc_simcontext.h>

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace weft {
namespace {

TEST(Simulation, LosesNoKernelThatWasMadeBeforeIt) {
  const sc_core::sc_simcontext* before = sc_core::sc_get_curr_simcontext();
  Simulation().RunFor(Nanoseconds(1));
  EXPECT_EQ(sc_core::sc_curr_simcontext, before);
}

TEST(Timer, TimersDueTogetherFireInTheOrderOfArming) {
  Simulation simulation;
  std::string order;
  Timer a(simulation, [&] { order += 'a'; });
  Timer b(simulation, [&] { order += 'b'; });
  b.After(Nanoseconds(5));
  a.After(Nanoseconds(5));
  simulation.RunUntil(Nanoseconds(5));
  EXPECT_EQ(order, "ba");
  EXPECT_FALSE(simulation.NextEvent());
}

TEST(Timer, ArmedForNowBetweenSlicesFiresWithoutTimeMoving) {
  Simulation simulation;
  int fired = 0;
  Timer timer(simulation, [&] { ++fired; });
  simulation.RunFor(Microseconds(1));
  timer.At(Time());
  simulation.RunFor(Time());
  EXPECT_EQ(fired, 1);
  EXPECT_EQ(simulation.now(), Microseconds(1));
}

TEST(Timer, InterruptStopsTheClockAtThatInstant) {
  Simulation simulation;
  Timer timer(simulation, [&] { simulation.Interrupt(); });
  timer.After(Nanoseconds(7));
  simulation.RunFor(Seconds(1));
  EXPECT_EQ(simulation.now(), Nanoseconds(7));
  simulation.RunUntil(Seconds(1));
  EXPECT_EQ(simulation.now(), Seconds(1));
}

TEST(Timer, MovedAndCancelledTimersFireAtTheirLastTimeOrNever) {
  Simulation simulation;
  Random random = simulation.RandomStream("test");
  constexpr size_t kTimers = 300;
  std::vector<uint64_t> expected(kTimers);
  std::vector<uint64_t> fired(kTimers);
  std::vector<std::unique_ptr<Timer>> timers(kTimers);
  for (size_t i = 0; i < kTimers; ++i) {
    timers[i] =
        std::make_unique<Timer>(simulation, [&, i] { fired[i] += simulation.now().value(); });
  }
  for (int step = 0; step < 3000; ++step) {
    const size_t i = random.Below(kTimers);
    expected[i] = random.Chance(0.2) ? 0 : 1 + random.Below(1000);
    expected[i] == 0 ? timers[i]->Cancel() : timers[i]->At(Picoseconds(expected[i]));
  }
  simulation.RunFor(Microseconds(1));
  EXPECT_EQ(fired, expected);
}

TEST(TimerProperty, NearAndFarTimersFireByTimeAndThenInTheOrderOfArming) {
  Simulation simulation;
  Random random = simulation.RandomStream("test");
  std::vector<std::unique_ptr<Timer>> timers(200);
  std::map<size_t, std::pair<uint64_t, uint64_t>> armed;  // Each one's time and order.
  uint64_t order = 0;
  const auto disturb = [&] {
    const size_t i = random.Below(timers.size());
    // Coarse steps make near and far timers fall due together.
    const uint64_t step = uint64_t{1} << 4 * random.Below(6);
    const uint64_t when = (simulation.now().value() / step + 1 + random.Below(8)) * step - 1;
    armed[i] = {when, order++};
    timers[i]->At(Picoseconds(when));
    if (!random.Chance(0.1)) return;
    armed.erase(i);
    timers[i]->Cancel();
  };
  for (size_t i = 0; i < timers.size(); ++i) {
    timers[i] = std::make_unique<Timer>(simulation, [&, i] {
      const auto first = std::ranges::min_element(armed, {}, [](auto& one) { return one.second; });
      ASSERT_EQ(first->first, i);
      ASSERT_EQ(first->second.first, simulation.now().value());
      armed.erase(first);
      if (order < 50'000) disturb(), disturb();
      if (random.Chance(0.01)) simulation.Interrupt();
    });
  }
  while (order < 50'000 || simulation.NextEvent()) {
    if (order < 50'000) disturb();
    simulation.RunFor(Picoseconds(random.Below(10'000'000)));
  }
  EXPECT_TRUE(armed.empty());
}

TEST(DelayLine, AnEarlyItemWaitsBehindALateOne) {
  Simulation simulation;
  std::vector<std::pair<int, Time>> seen;
  DelayLine<int> line(simulation, [&](int item) { seen.emplace_back(item, simulation.now()); });
  line.Push(Nanoseconds(9), 1);
  line.Push(Nanoseconds(2), 2);
  simulation.RunFor(Microseconds(1));
  EXPECT_EQ(seen, (decltype(seen){{1, Nanoseconds(9)}, {2, Nanoseconds(9)}}));
}

}  // namespace
}  // namespace weft
