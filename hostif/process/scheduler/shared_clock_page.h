// The memory through which the scheduler and the programs' threads take turns.
//
// A thread puts a request into its slot, and sleeps until the scheduler lets it go on. All else
// that is here changes only while its readers sleep.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/types.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <optional>

#include "hostif/process/protocol.h"

namespace weft::process::scheduler {

// Simulated time, from the simulator's start.
using Picos = uint64_t;
inline constexpr Picos kNanosecond = 1000;
inline constexpr Picos kMicrosecond = 1000 * kNanosecond;
inline constexpr Picos kMillisecond = 1000 * kMicrosecond;
inline constexpr Picos kSecond = 1000 * kMillisecond;
inline constexpr Picos kNever = UINT64_MAX;

constexpr Picos SaturatingSum(Picos a, Picos b) { return a + b < a ? kNever : a + b; }

// What programs see of their machine at simulated time zero. The date is 1 January 2030.
inline constexpr int64_t kRealtimeSeconds = 1'893'456'000;
inline constexpr int64_t kUptimeSeconds = 1000;
inline constexpr uint64_t kTscMegahertz = 2500;

// What the clock showed then. Nothing for a clock of processor time, or for no clock.
constexpr std::optional<int64_t> OriginOf(clockid_t clock) {
  switch (clock) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_REALTIME_ALARM:
    case CLOCK_TAI:
      return kRealtimeSeconds;
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_BOOTTIME:
    case CLOCK_BOOTTIME_ALARM:
      return kUptimeSeconds;
    default:
      return std::nullopt;
  }
}

inline constexpr int64_t kBillion = 1'000'000'000;

constexpr bool IsValid(const timespec& time) {
  return time.tv_sec >= 0 && time.tv_nsec >= 0 && time.tv_nsec < kBillion;
}
constexpr Picos ToPicos(const timespec& time, int64_t origin = 0) {
  if (time.tv_sec < origin) return 0;
  const auto seconds = static_cast<uint64_t>(time.tv_sec - origin);
  return seconds >= kNever / kSecond ? kNever : seconds * kSecond + time.tv_nsec * kNanosecond;
}
constexpr timespec ToTimespec(Picos time, int64_t origin = 0) {
  return {origin + static_cast<int64_t>(time / kSecond),
          static_cast<int64_t>(time % kSecond / kNanosecond)};
}

inline constexpr uint32_t kMaxThreads = 4096;
// Programs see ids from here up. Linux gives none so high, so a real id needs no translation.
inline constexpr pid_t kFirstVirtualId = 1 << 22;

// The scheduler sends this to a thread that may be spinning. Reads of the TSC raise it too.
inline constexpr int kProbeSignal = SIGSEGV;

// The arguments are in brackets.
enum class Request : uint8_t {
  kWait,          // For the slot's `wait`. Returns a WakeReason.
  kWakeFutex,     // (address, count, bitset, shared). Returns how many were woken.
  kRealId,        // (id). These two return an id that is unknown as it is.
  kVirtualId,     // (id)
  kNewThread,     // (the flags of clone). Returns its slot's index, or a negated errno.
  kStarted,       // (that index, the result of clone)
  kThreadEnds,    // These two have no answer.
  kProcessEnds,   //
  kSignalled,     // (the real target as kill() has it, the signal)
  kTraced,        // (TraceKind, steps). Returns a Verdict.
  kDelay,         // `steps_until_delay` has run out.
  kUnrepeatable,  // (Unrepeatable)
  kClaimNames,    // It is about to make a file that another run with this seed would make too.
};

// Why a run may not repeat.
enum class Unrepeatable : uint8_t {
  kInput,
  kPeer,
  kSignal,
  kNetwork,
  kControl,
  kCountingLoop,
  kLongComputation,
  kUnknownWait,
  kNoPreload,
  kOwnIds,
  kTraced,
  kProcessorTimer,
  kRandomLayout,
  kSameNames,
  kWallClock,
  kOwnVdso,
};

// What ends a wait early. A signal always does.
enum WakeOn : uint8_t {
  kMemory = 1,       // A device's write, or the progress of another thread of the host.
  kHostFiles = 2,    // A change in a file that the simulator serves.
  kSharedFiles = 4,  // A change that any program has made in a pipe, a socket, a lock or a child.
  kOutside = 8,      // Input from outside the fabric, for which the scheduler looks now and then.
  kFutex = 16,
};

struct Wait {
  Picos until = kNever;
  uint8_t wake_on = 0;
  // `until` is the end of a sleep or a timeout, which no other thread's clock may run past.
  bool exact = false;
  // `until` is only for another look. Time does not jump there unless more is due later.
  bool idle = false;
  // The thread looks whether its wait is over, and if not waits `again`. So it may be woken at
  // will.
  bool repeats = false;
  // The last wait goes on, and the thread has done nothing since.
  bool again = false;
  // How long it takes the thread to see a write.
  Picos latency = 0;
  uint64_t futex = 0;
  uint32_t bitset = 0;
  bool shared = false;
};

enum class WakeReason : uint8_t { kLook, kFutex, kOutside };

// What a thread has done in its turn, that others may notice.
enum Effect : uint8_t {
  kProgress = 1,
  kPosted = 2,  // One request, through libibverbs, at `posted_at`.
  kUsedFiles = 4,
  kUsedSharedFiles = 8,
  kClosedSockets = 16,
};

// Why a thread records its instructions.
enum class TraceKind : uint8_t {
  kNone,
  kProbe,       // It has long made no call.
  kClockReads,  // It keeps reading a clock, and may poll a CQ in between.
  kPolls,       // It has long polled in vain.
};

struct Step {
  uint64_t instruction;
  uint64_t registers[16];
  // A digest of the flags and the vector registers.
  uint64_t rest;
  uint8_t code[2];

  static constexpr int kStackPointer = 15;
};
inline constexpr uint32_t kMaxSteps = 4096;

enum class Verdict : uint8_t {
  kRun,
  kTraceMore,  // Twice as many steps.
  kSpin,       // See the slot's `spin`.
  kPreempt,
};

// A branch in a loop that only a write to memory can end.
struct SpinSite {
  uint64_t address;
  // Whether it is taken while the loop goes on.
  bool taken;
  // The loop changes a counter.
  bool counts;
  // How often it is passed until the registers repeat.
  uint32_t passes;
  // The thread takes so many more steps first, so that it is always at the same point of the loop.
  uint32_t steps_before;
};

// The first byte of a direct jump with a short or a long distance, and of a conditional one.
constexpr bool IsJump(const uint8_t* code) { return code[0] == 0xeb || code[0] == 0xe9; }
constexpr bool IsConditionalJump(const uint8_t* code) {
  return (code[0] & 0xf0) == 0x70 || (code[0] == 0x0f && (code[1] & 0xf0) == 0x80);
}
constexpr uint32_t JumpBytes(const uint8_t* code) {
  return code[0] == 0x0f ? 6 : code[0] == 0xe9 ? 5 : 2;
}

// A system call is one step towards a delay. Most races lie on the data path, where a post, a poll,
// a lock, a doorbell or a write is this many.
inline constexpr uint32_t kDataPathSteps = 4;
// True if they reach the delay. None will come if `left` is zero.
constexpr bool TakeSteps(uint32_t& left, uint32_t steps) {
  const bool reached = left != 0 && left <= steps;
  left = left > steps ? left - steps : 0;
  return reached;
}

enum class Phase : uint32_t { kRunning, kAsking, kAsleep };
enum class Probe : uint8_t { kAllowed, kSending, kSent, kForbidden };

struct alignas(64) ThreadSlot {
  std::atomic<Phase> phase;  // A futex.
  std::atomic<Probe> probe;
  Request request;
  uint8_t effects;
  uint64_t arguments[4];
  Wait wait;
  // Its own time, which may be a little ahead of the simulator's.
  Picos time;
  // The time of its last system call. The simulator must reach that before it acts on the call.
  Picos called_at;
  Picos posted_at;

  // These are the scheduler's answers.
  int64_t result;
  pid_t id;
  pid_t process;
  // It runs without waiting for its turn.
  bool unscheduled;
  // With WakeReason::kOutside, the time that corresponds to the wall clock.
  Picos looked_at;
  // Zero for never.
  uint32_t steps_until_delay;
  uint64_t random_seed;
  SpinSite spin;
  // The processors that it has been told to keep off, by their bits.
  uint64_t barred_processors;

  // While this count does not change, the thread is computing or spinning.
  std::atomic<uint64_t> calls;
  // It is in a write that only a reader outside the fabric can let finish.
  std::atomic<bool> writes_outside;
  // The system call that it is in. The number is -1 if there is none.
  int64_t call_number;
  uint64_t call_arguments[6];
  bool polls;
  // Of all that it has written or sent, if `digests_output` is set.
  uint64_t output_digest;
};

struct CallCosts {
  Picos post_send;
  Picos post_receive;
  Picos poll;
  Picos notice_write;
  Picos read_clock;
};

struct alignas(64) HostClock {
  CallCosts costs;
  uint32_t processors;
  // The latest time that any of the host's threads has read, and which thread read it.
  Picos last_reading;
  pid_t reader;
  // When the next of its other threads ends an exact wait.
  Picos next_deadline;
  // Counts the instants at which a device has written to the host, or found a doorbell.
  uint64_t device_events;
  // When a device or a thread last wrote something that a spinning thread may wait for.
  Picos written_at;
  uint32_t spin_lock_waiters;
};

struct SharedClockPage {
  // For a thread or a supervisor that has something for the scheduler. `futex` makes the call.
  template <typename Futex>
  void WakeScheduler(Futex futex) {
    ++requests;
    if (scheduler_asleep) futex(SYS_futex, &requests, FUTEX_WAKE, 1);
  }

  pid_t simulator;
  // The device of anonymous pipes.
  uint64_t pipe_device;
  bool digests_output;
  bool debugged;

  Picos now;
  // Nothing happens up to this time, so the running thread need not wait to reach it.
  Picos horizon;

  alignas(64) std::atomic<uint32_t> requests;  // A futex.
  std::atomic<bool> scheduler_asleep;
  std::atomic<uint32_t> supervisor_requests;

  HostClock hosts[protocol::kMaxHosts];
  ThreadSlot slots[kMaxThreads];
  Step trace[kMaxSteps];
};

}  // namespace weft::process::scheduler
