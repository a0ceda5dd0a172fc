#include "hostif/process/scheduler/loops.h"

#include <gtest/gtest.h>

#include <bit>
#include <vector>

#include "hostif/process/scheduler/counters.h"
#include "model/core/random.h"

namespace weft::process::scheduler {
namespace {

constexpr uint64_t kStart = 0x1000;
constexpr int kRdi = 8;
constexpr int kRax = 13;
constexpr uint8_t kJumpIfEqual = 0x74;

// Instructions of two bytes, the last of which jumps back. `change` gets each step and its lap.
std::vector<Step> TraceOf(size_t length, size_t first, size_t steps, auto change) {
  std::vector<Step> trace;
  for (size_t i = first; i < first + steps; ++i) {
    Step step{.instruction = kStart + 2 * (i % length)};
    if (i % length == length - 1) step.code[0] = kJumpIfEqual;
    change(step, i / length);
    trace.push_back(step);
  }
  return trace;
}

TEST(Loops, ASpinHasOneSiteWhereverItsTraceBegins) {
  Random random(1, "loops");
  for (int tries = 0; tries < 200; ++tries) {
    const size_t length = 2 + random.Below(40);
    const size_t flags = 1 + random.Below(3);
    const size_t first = random.Below(1000);
    const size_t steps = 3 * length * flags + random.Below(50);
    const auto trace = TraceOf(length, first, steps, [flags](Step& step, size_t lap) {
      step.registers[kRax] = 8 * (lap % flags);
    });
    const std::optional<Loop> loop = FindLoop(trace);
    ASSERT_TRUE(loop && !loop->counts);
    const SpinSite site = ChooseSite(loop.value()).value();
    EXPECT_EQ(site.address, kStart + 2 * (length - 1));
    EXPECT_EQ(site.passes, flags);
    EXPECT_TRUE(site.taken);
    const size_t parked_at = first + steps - 1 + site.steps_before;
    EXPECT_TRUE(flags == 1 || parked_at % (length * flags) == length - 1);
  }
}

TEST(Loops, OneThatWalksThroughMemoryIsNone) {
  EXPECT_FALSE(
      FindLoop(TraceOf(5, 0, 100, [](Step& step, size_t lap) { step.registers[kRdi] = 8 * lap; })));
}

TEST(Loops, ACounterInARegisterCannotBeReset) {
  const auto trace = TraceOf(5, 0, 100, [](Step& step, size_t lap) { step.registers[kRax] = lap; });
  const Loop loop = FindLoop(trace).value();
  EXPECT_TRUE(loop.counts && Fills(loop, trace));
  EXPECT_FALSE(FindNarrowCounters(loop, ChooseSite(loop).value(),
                                  [](uint64_t /*address*/) { return Instruction{}; }));
}

// The second instruction counts, and the flags show that until the instruction `hidden`.
std::optional<std::vector<NarrowCounter>> CountersOf(const Instruction& code, size_t first,
                                                     size_t hidden = 3) {
  const auto trace = TraceOf(5, first, 40, [hidden](Step& step, size_t lap) {
    const size_t place = (step.instruction - kStart) / 2;
    step.registers[kRdi] = 0x5000;
    step.registers[kRax] = 3;
    step.rest = place >= 2 && place < hidden ? std::popcount(lap) % 2 : 0;
  });
  const Loop loop = FindLoop(trace).value();
  return FindNarrowCounters(loop, ChooseSite(loop).value(),
                            [&](uint64_t /*address*/) { return code; });
}

TEST(Loops, ANarrowCounterIsZeroAtTheSiteWhereverTheTraceEnds) {
  constexpr Instruction kAddWord{0x66, 0x83, 0x87, 0xf8, 0x05, 0, 0, 0x01};
  for (size_t first = 0; first < 50; ++first) {
    const NarrowCounter counter = CountersOf(kAddWord, first).value().at(0);
    const bool counts_first = (first + 39) % 5 <= 1;
    EXPECT_EQ(counter.address, 0x55f8);
    EXPECT_EQ(counter.bytes, 2);
    EXPECT_EQ(counter.value, counts_first ? 0xffff : 0);
  }
}

TEST(Loops, ItsAddressMayBeScaledOrRelative) {
  EXPECT_EQ(CountersOf({0xfe, 0x44, 0x47, 0xfe}, 0).value().at(0).address, 0x5000 + 2 * 3 - 2);
  EXPECT_EQ(CountersOf({0xfe, 0x0d, 0x10, 0, 0, 0}, 0).value().at(0).address, kStart + 4 + 0x10);
}

TEST(Loops, AWideCounterOrOneThatDecidesABranchIsLeftAlone) {
  EXPECT_FALSE(CountersOf({0x83, 0x07, 0x01}, 0));
  EXPECT_FALSE(CountersOf({0xfe, 0x0f}, 0, /*hidden=*/5));
}

}  // namespace
}  // namespace weft::process::scheduler
