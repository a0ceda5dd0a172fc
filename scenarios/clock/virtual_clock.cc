#include "scenarios/clock/virtual_clock.h"

#include <algorithm>
#include <utility>

#include "hostif/process/scheduler/scheduler.h"

namespace weft::scenarios {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using std::chrono::nanoseconds;
using Turn = process::scheduler::Scheduler::Turn;

// How much simulated time runs between two calls of `done`.
constexpr nanoseconds kSlice = 5us;
// How often the outside is looked at, and how long a thread that takes no turns waits for that.
constexpr nanoseconds kLookPeriod = 1ms;
constexpr nanoseconds kUnscheduledLookPeriod = 50us;
constexpr nanoseconds kFullLookPeriod = 100ms;
constexpr nanoseconds kLongJump = 10s;
// A longer sleep is taken to mean for ever. And a run that hangs with a timer going must not reach
// the end of time before its timeout.
constexpr nanoseconds kLongestJump = 24h;
constexpr nanoseconds kLastJump = 50 * 24h;

}  // namespace

VirtualClock::VirtualClock(Simulation& simulation, os::EventLoop& loop,
                           process::scheduler::Scheduler& scheduler, bool open)
    : simulation_(simulation), loop_(loop), scheduler_(scheduler), open_(open), alarm_(loop.io()) {
  AskForPromptWakes(/*for_children_too=*/true);
}

void VirtualClock::RunUntil(const std::function<bool()>& done) {
  for (SettleLoop(); !done(); SettleLoop()) {
    const Turn turn = scheduler_.RunTurn();
    if (turn == Turn::kGoingOn) loop_.RunReady();
    if (turn == Turn::kNone) Advance();
  }
}

// What programs and the simulation have given the loop to do is done at once. So the loop finds
// only the outside's work when it is run by the wall clock.
void VirtualClock::SettleLoop() {
  constexpr int kMaxRounds = 16;
  for (int round = 0; round < kMaxRounds; ++round) {
    scheduler_.AwaitReportedExits();
    if (!scheduler_.TakeFileActivity()) return;
    for (int left = kMaxRounds; left != 0 && loop_.RunReady();) --left;
  }
}

void VirtualClock::Advance() {
  const WallClock::time_point wall = WallClock::now();
  credit_ += wall - std::exchange(credited_, wall);
  const Time start = simulation_.now();
  const std::optional<Time> event = simulation_.NextEvent();
  const std::optional<Time> look = scheduler_.NextIdleLook();
  const std::optional<Time> next = event && look ? std::min(event, look) : event ? event : look;
  // Or a signal that has come would be seen only after the jump.
  const bool long_jump = next && Wall(*next - start) > kLongJump && last_full_look_ != start;
  if (wall >= next_look_ || long_jump) {
    const bool fully = long_jump || wall >= next_full_look_;
    if (fully) {
      next_full_look_ = wall + kFullLookPeriod;
      last_full_look_ = start;
    }
    next_look_ = wall + (scheduler_.has_unscheduled() ? kUnscheduledLookPeriod : kLookPeriod);
    const Time wall_time = start + Simulated(credit_);
    scheduler_.LookOutside(std::min(wall_time, next.value_or(wall_time)), fully);
    loop_.RunReady();
  } else if (next && MayJump(*next - start, event.has_value())) {
    const Time end = *next + Simulated(kSlice);
    simulation_.RunUntil(std::min(end, look.value_or(end)));
    credit_ = std::clamp(credit_ - Wall(simulation_.now() - start), 0ns, kLookPeriod * 10);
  } else {
    // No such run repeats, and what comes from outside must find the time that has passed.
    if (open_ || scheduler_.has_unscheduled())
      simulation_.RunFor(Simulated(std::exchange(credit_, 0ns)));
    Rest();
  }
}

bool VirtualClock::MayJump(const Time& span, bool to_event) {
  if (Wall(span) <= credit_) return true;
  return to_event && !open_ && Wall(span) < kLongestJump && Wall(simulation_.now()) < kLastJump &&
         !scheduler_.HearsOutside();
}

void VirtualClock::Rest() {
  // The event loop's own timeout has a resolution of milliseconds.
  alarm_.Set(std::max<nanoseconds>(next_look_ - WallClock::now(), 1ns), [] {});
  loop_.RunReady(kLookPeriod);
}

}  // namespace weft::scenarios
