#include "scenarios/clock/clock.h"

#include <linux/sched.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <thread>
#include <utility>

namespace weft::scenarios {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using std::chrono::nanoseconds;

// How much simulated time runs between two looks at the wall clock.
constexpr nanoseconds kPacedSlice = 1us;
// How long the simulation may keep the loop waiting.
constexpr nanoseconds kFreeTurn = 10ms;
constexpr nanoseconds kPacedTurn = 100us;

// A spinning simulator shares a CPU with spinning programs in slices of milliseconds. One that
// sleeps briefly pre-empts them when it wakes. The sleeps get longer while the hosts stay idle.
// In a virtual machine a much shorter sleep is over before the thread has left its CPU.
constexpr nanoseconds kBusyNap = 20us;
constexpr nanoseconds kQuietAfter = 2ms;
constexpr nanoseconds kQuietNap = 100us;
constexpr nanoseconds kIdleAfter = 20ms;
constexpr nanoseconds kIdleNap = 1ms;
// Less than this costs more to sleep than to spin.
constexpr nanoseconds kShortestNap = 4us;
// A longer gap means that the simulator was kept from running.
constexpr nanoseconds kLongestStep = 10ms;
// The shortest that Linux gives.
constexpr nanoseconds kTimeSlice = 100us;

}  // namespace

void AskForPromptWakes(bool for_children_too) {
  // By default the kernel may add 50 us to each nap.
  prctl(PR_SET_TIMERSLACK, 1);
  // Since Linux 6.12, a thread with a shorter time slice pre-empts others as it wakes.
  struct {
    uint32_t size;
    uint32_t policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice;
    uint64_t deadline;
    uint64_t period;
  } scheduling{};
  if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) != 0 ||
      scheduling.policy != SCHED_OTHER)
    return;
  scheduling.slice = kTimeSlice.count();
  if (!for_children_too) scheduling.flags |= SCHED_FLAG_RESET_ON_FORK;
  syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

void FreeClock::RunUntil(const std::function<bool()>& done) {
  for (auto turn_ends = WallClock::now() + kFreeTurn; !done();) {
    const std::optional<Time> next = simulation_.NextEvent();
    if (next) simulation_.RunUntil(*next + slice_);
    if (!next || WallClock::now() >= turn_ends) {
      loop_.RunReady(next ? 0ms : kFreeTurn);
      turn_ends = WallClock::now() + kFreeTurn;
    }
  }
}

PacedClock::PacedClock(Simulation& simulation, os::EventLoop& loop, Hosts hosts)
    : simulation_(simulation), loop_(loop), hosts_(std::move(hosts)), alarm_(loop.io()) {
  simulation_.SetHostPoll([this] { PollHosts(); });
  AskForPromptWakes(/*for_children_too=*/false);
}

PacedClock::~PacedClock() { simulation_.SetHostPoll({}); }

void PacedClock::RunUntil(const std::function<bool()>& done) {
  while (!done()) {
    const bool caught_up = Advance(done);
    if (done()) return;
    PollHosts();
    if (caught_up) {
      SleepBriefly();
    } else {
      loop_.RunReady();
    }
  }
}

void PacedClock::PollHosts() {
  if (hosts_.poll()) last_activity_ = WallClock::now();
}

bool PacedClock::Advance(const std::function<bool()>& done) {
  const WallClock::time_point start = WallClock::now();
  const nanoseconds step = std::min(start - std::exchange(present_, start), kLongestStep);
  const Time limit = simulation_.now() + Simulated(step);
  while (simulation_.now() < limit) {
    if (done() || WallClock::now() - start > kPacedTurn) return false;
    const Time next = simulation_.NextEvent().value_or(limit);
    simulation_.RunUntil(std::min(limit, next + Simulated(kPacedSlice)));
  }
  return true;
}

void PacedClock::SleepBriefly() {
  const WallClock::time_point now = WallClock::now();
  const nanoseconds quiet = now - last_activity_;
  nanoseconds nap = quiet > kIdleAfter ? kIdleNap : kQuietNap;
  if (const std::optional<Time> next = simulation_.NextEvent()) {
    nap = std::min(nap, present_ + Wall(*next - simulation_.now()) - now);
  }

  if (nap < kShortestNap) {
    loop_.RunReady();
  } else if (quiet < kQuietAfter && hosts_.silent_doorbells) {
    std::this_thread::sleep_for(kBusyNap);
    loop_.RunReady();
  } else if (nap < kIdleNap) {
    // The event loop's own timeout has a resolution of milliseconds.
    alarm_.Set(nap, [] {});
    loop_.RunReady(kIdleNap);
    // A wait that is called off completes at once, and must not cut the next nap short.
    alarm_.Cancel();
    loop_.RunReady();
  } else if (loop_.RunReady(std::chrono::floor<std::chrono::milliseconds>(nap))) {
    // Input that has just arrived must not be credited with the time slept before it came.
    present_ = WallClock::now();
  }
}

}  // namespace weft::scenarios
