// Calls that tell the time, or wait for it. Timers are the simulator's.
#include <sys/time.h>

#include <optional>

#include "hostif/process/scheduler/preload/call.h"
#include "hostif/process/scheduler/preload/machine.h"

namespace weft::preload {
namespace {

long GetTime(TrappedCall& call) {
  return IsMapped(call.At<void>(1)) ? ReadClock(call.thread, call.Int(0), call.At<timespec>(1))
                                    : -EFAULT;
}

long GetTimeOfDay(TrappedCall& call) {
  if (const long error = call.Run()) return error;
  const timespec now = ToTimespec(call.thread.clock.Read(), kRealtimeSeconds);
  if (call[0] != 0) *call.At<timeval>(0) = {now.tv_sec, now.tv_nsec / 1000};
  return 0;
}

long GetSeconds(TrappedCall& call) {
  if (call.Run() == -EFAULT) return -EFAULT;
  const time_t now = ToTimespec(call.thread.clock.Read(), kRealtimeSeconds).tv_sec;
  if (call[0] != 0) *call.At<time_t>(0) = now;
  return now;
}

// The clock of a thread's processor time has that thread's id in it.
long GetResolution(TrappedCall& call) {
  if (call.Int(0) < 0) call[0] = CLOCK_THREAD_CPUTIME_ID;
  return call.Run();
}

long Sleep(TrappedCall& call, clockid_t clock, bool absolute, const timespec* time,
           timespec* left) {
  if (const long error = CheckTime(time)) return error;
  const std::optional<int64_t> origin = OriginOf(clock);
  if (!origin) return -EINVAL;
  Waiter waiter(call, {.until = absolute ? ToPicos(*time, *origin) : DeadlineAfter(call, time)},
                /*restarts=*/false);
  if (waiter.left() == 0) call.thread.clock.Yield();
  long end = 0;
  while (end == 0) end = waiter.Next();
  if (end == -EINTR && !absolute && IsMapped(left))
    *left = waiter.left() > kNever / 2 ? *time : ToTimespec(waiter.left());
  return end == -ETIMEDOUT ? 0 : end;
}

}  // namespace

long ReadClock(Thread& thread, clockid_t clock, timespec* time) {
  if (const std::optional<int64_t> origin = OriginOf(clock)) {
    *time = ToTimespec(thread.clock.Read(), *origin);
  } else if (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID) {
    *time = ToTimespec(thread.clock.ReadProcessorTime());
  } else {
    return -EINVAL;
  }
  return 0;
}

void AddTimeCalls() {
  using C = TrappedCall&;
  Handle({SYS_clock_gettime}, GetTime);
  Handle({SYS_gettimeofday}, GetTimeOfDay);
  Handle({SYS_time}, GetSeconds);
  Handle({SYS_clock_getres}, GetResolution);
  Handle({SYS_nanosleep}, [](C c) {
    return Sleep(c, CLOCK_MONOTONIC, /*absolute=*/false, c.At<timespec>(0), c.At<timespec>(1));
  });
  Handle({SYS_clock_nanosleep}, [](C c) {
    return Sleep(c, c.Int(0), (c[1] & TIMER_ABSTIME) != 0, c.At<timespec>(2), c.At<timespec>(3));
  });
  Handle({SYS_sched_yield}, [](C c) { return c.thread.clock.Yield(), 0L; });
}

}  // namespace weft::preload
