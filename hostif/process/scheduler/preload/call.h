// A system call of the program's, which Linux has turned into a signal, and the table of handlers.
//
// No handler may sleep in Linux while another thread could end the sleep. It tries the call in a
// form that returns at once, and waits in the scheduler until that is worth trying again.
#pragma once

#include <ucontext.h>

#include <cstdint>
#include <ctime>
#include <initializer_list>

#include "hostif/process/scheduler/preload/thread.h"

namespace weft::preload {

// As a result: the call is made again once the pending signal's handler has run.
inline constexpr long kRestart = -512;

struct TrappedCall {
  uint64_t& operator[](size_t argument) { return arguments[argument]; }
  int Int(size_t argument) const { return static_cast<int>(arguments[argument]); }
  template <typename T>
  T* At(size_t argument) const {
    return Pointer<T>(arguments[argument]);
  }
  // Lets Linux make it, with the arguments as they are now.
  long Run() const {
    return Raw(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
               arguments[5]);
  }
  // The signals that are blocked once the call returns.
  SignalSet& mask() const { return reinterpret_cast<SignalSet&>(context.uc_sigmask); }

  Thread& thread;
  ucontext_t& context;
  long number;
  uint64_t arguments[6];
};

using CallHandler = long (*)(TrappedCall& call);
void Handle(std::initializer_list<int> numbers, CallHandler handler);
// For a call that has no handler: one that never waits, and may change a file of the host's.
long RunPlain(TrappedCall& call);

// The table's parts.
void AddDescriptorCalls();
void AddFutexCalls();
void AddIdCalls();
void AddLockCalls();
void AddMachineCalls();
void AddPathCalls();
void AddPollCalls();
void AddProcessCalls();
void AddSignalCalls();
void AddTimeCalls();
void AddTransferCalls();

// Whether the eight bytes there are mapped, so that a wrong pointer gives EFAULT and no crash.
bool IsMapped(const void* address);

// Zero, or the negated errno for a time that Linux refuses.
long CheckTime(const timespec* time);

// One wait of a call, from its first try to its end.
class Waiter {
 public:
  // `restarts` says whether Linux repeats the call after a handler that has SA_RESTART.
  Waiter(TrappedCall& call, const Wait& wait, bool restarts)
      : call_(call), wait_(wait), restarts_(restarts), mask_(call.mask()) {
    wait_.exact = wait_.repeats = true;
  }
  Waiter(const Waiter&) = delete;
  ~Waiter();

  // For a call that has its own mask while it waits.
  long UseMask(const SignalSet* mask);
  // Returns zero when the call is to be tried again. Otherwise -ETIMEDOUT, -EINTR or kRestart.
  long Next();
  WakeReason reason() const { return reason_; }
  Picos left() const;

 private:
  TrappedCall& call_;
  Wait wait_;
  bool restarts_;
  SignalSet mask_;
  WakeReason reason_ = WakeReason::kLook;
};

// The end of a wait that lasts for `span`, or never if that is null.
inline Picos DeadlineAfter(TrappedCall& call, const timespec* span) {
  return span != nullptr ? SaturatingSum(call.thread.clock.Now(), ToPicos(*span)) : kNever;
}

}  // namespace weft::preload
