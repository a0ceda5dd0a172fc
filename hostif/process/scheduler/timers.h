// The timers of one host's programs, in simulated time: alarm(), POSIX timers and timerfd.
#pragma once

#include <csignal>
#include <map>
#include <memory>
#include <utility>

#include "hostif/process/scheduler/scheduler.h"
#include "hostif/process/syscalls/kernel.h"

namespace weft::process::scheduler {

class IntervalTimer;

class Timers {
 public:
  Timers(Scheduler& scheduler, Kernel& kernel, uint32_t host);
  ~Timers();

  // For Call::kTimer. protocol::kNotMine leaves the call to Linux.
  int64_t Answer(Syscall& syscall);

 private:
  // The virtual id of a process, and the timer's number in it.
  using Key = std::pair<pid_t, int>;

  IntervalTimer& AlarmOf(pid_t process);
  IntervalTimer* Find(pid_t process, const Syscall& syscall);
  int64_t SetAlarm(pid_t process, uint32_t seconds);
  int64_t UseAlarm(pid_t process, const Syscall& syscall, uint64_t wanted, uint64_t former);
  int64_t Create(pid_t process, const Syscall& syscall);
  int64_t OpenFile(Syscall& syscall);
  int64_t LeaveToLinux(const Syscall& syscall);

  Scheduler& scheduler_;
  Kernel& kernel_;
  uint32_t host_;
  std::map<Key, std::unique_ptr<IntervalTimer>> timers_;
  Subscription images_ended_;
};

}  // namespace weft::process::scheduler
