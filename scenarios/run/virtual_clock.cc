#include "scenarios/run/virtual_clock.h"

#include <algorithm>
#include <utility>

namespace weft::scenarios {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using std::chrono::nanoseconds;

// How much simulated time runs between two looks at the wall clock.
constexpr nanoseconds kSlice = 5us;
// How long the simulation may keep the loop waiting.
constexpr nanoseconds kTurn = 1ms;
// The most credit that the wall clock gives while programs run, and while they wait.
constexpr nanoseconds kRunningCredit = 100us;
constexpr nanoseconds kWaitingCredit = 10ms;
constexpr nanoseconds kLongestRest = 4ms;
// A sleep is skipped once nothing has stirred for this long.
constexpr nanoseconds kQuiet = 2ms;
// A longer one stands for no end at all.
constexpr nanoseconds kLongestSkip = 24h;

std::optional<Time> Earlier(const std::optional<Time>& a, const std::optional<Time>& b) {
  return a && b ? std::min(*a, *b) : a ? a : b;
}

}  // namespace

VirtualClock::VirtualClock(Simulation& simulation, machine::EventLoop& loop, Hosts hosts)
    : simulation_(simulation), loop_(loop), hosts_(std::move(hosts)), alarm_(loop.io()) {
  // Programs and simulator take turns, so each waits for the other's waking.
  AskForPromptWakes(/*for_children_too=*/true);
}

void VirtualClock::RunUntil(const std::function<bool()>& done) {
  for (bool all_wait = false; !done();) {
    if (!all_wait || WallClock::now() - last_turn_ > kTurn) {
      all_wait = Collect();
    } else {
      all_wait = Advance(done);
      all_wait &= Release();
    }
  }
}

bool VirtualClock::Collect() {
  process::clock::Timekeeper& timekeeper = hosts_.timekeeper;
  const bool settled = timekeeper.Settle();
  const WallClock::time_point wall = WallClock::now();
  if (!settled) last_run_ = wall;
  if (!settled || timekeeper.any_blocked() || wall - last_turn_ > kTurn) {
    last_turn_ = wall;
    if (loop_.RunReady() || !settled) return false;
  }
  return Release();
}

bool VirtualClock::Release() {
  hosts_.poll();
  if (!hosts_.timekeeper.Release()) return true;
  last_run_ = WallClock::now();
  return false;
}

bool VirtualClock::Advance(const std::function<bool()>& done) {
  const auto [due, allowance] = hosts_.timekeeper.Survey();
  const Time start = simulation_.now();
  const Time limit = *Earlier(Earlier(PacedLimit(due), due), allowance);
  const WallClock::time_point turn_ends = credited_ + kTurn;
  std::optional<Time> next = Earlier(simulation_.NextEvent(), due);
  const bool reachable = next && *next <= limit;

  // Beside a busy thread, time moves only for the sake of an event.
  if (!reachable && !allowance) simulation_.RunUntil(limit);
  while (next && *next <= limit) {
    simulation_.RunUntil(std::min(limit, *next + Simulated(kSlice)));
    if (hosts_.timekeeper.has_news() || simulation_.now() == due || done()) break;
    if (WallClock::now() > turn_ends) break;
    next = Earlier(simulation_.NextEvent(), due);
  }
  credit_ -= std::min(credit_, Wall(simulation_.now() - start));
  if (!reachable) Rest(next);
  return reachable;
}

Time VirtualClock::PacedLimit(const std::optional<Time>& due) {
  const WallClock::time_point wall = WallClock::now();
  const nanoseconds quiet = wall - last_run_;
  credit_ = std::min(
      {credit_ + (wall - std::exchange(credited_, wall)), kRunningCredit + quiet, kWaitingCredit});
  const Time limit = simulation_.now() + Simulated(credit_);
  const bool skip = due && *due > limit && *due - limit < Simulated(kLongestSkip) &&
                    quiet > kQuiet && !hosts_.open && hosts_.timekeeper.AllWaitWithin();
  return skip ? *due : limit;
}

void VirtualClock::Rest(const std::optional<Time>& next) {
  const nanoseconds quiet = WallClock::now() - last_run_;
  // A program that the world outside wakes finds the time as it was when this began.
  nanoseconds rest = std::clamp(quiet, kRunningCredit, kLongestRest);
  if (next) rest = std::min(rest, Wall(*next - simulation_.now()));
  if (rest < kRunningCredit / 4) return;
  alarm_.Set(rest, [] {});
  loop_.RunReady(kLongestRest);
}

}  // namespace weft::scenarios
