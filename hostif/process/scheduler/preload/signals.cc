#include "hostif/process/scheduler/preload/signals.h"

#include "hostif/process/scheduler/preload/call.h"
#include "hostif/process/scheduler/preload/traps.h"

// A debugger that lets the reserved signals pass can stop here instead.
extern "C" [[gnu::noinline, gnu::visibility("default")]] void weft_program_has_faulted() {
  __asm__ volatile("");
}

namespace weft::preload {
namespace {

constexpr SignalSet kIgnoredByDefault =
    Only(SIGCHLD) | Only(SIGURG) | Only(SIGWINCH) | Only(SIGCONT);
// The least that Linux takes.
constexpr size_t kMinStackBytes = 2048;

bool IsDefault(const SignalAction& action) { return action.handler == nullptr; }
bool IsIgnored(const SignalAction& action) {
  return reinterpret_cast<void*>(action.handler) == reinterpret_cast<void*>(SIG_IGN);
}

void RunHandler(int signal, siginfo_t* details, void* opaque) {
  Thread& thread = OwnThread();
  auto& context = *static_cast<ucontext_t*>(opaque);
  if (context.uc_mcontext.gregs[REG_RSP] == thread.to_restore.stack_pointer) {
    reinterpret_cast<SignalSet&>(context.uc_sigmask) = thread.to_restore.mask;
    thread.to_restore = {};
  }
  SignalAction& action = thread.process->actions[signal];
  const auto handler = action.handler;
  if (thread.slot != nullptr) {
    thread.clock.NoteEffects(kProgress);
    if ((action.flags & SA_SIGINFO) != 0) TranslateSender(thread, *details);
  }
  if (IsDefault(action) || IsIgnored(action)) return;
  if ((action.flags & SA_RESETHAND) != 0) action.handler = nullptr;
  handler(signal, details, opaque);
}

long SetAction(TrappedCall& call) {
  const int signal = call.Int(0);
  const auto* given = call.At<const SignalAction>(1);
  if (signal < 1 || signal >= NSIG || call[3] != sizeof(SignalSet)) return -EINVAL;
  if ((given != nullptr && !IsMapped(given)) || (call[2] != 0 && !IsMapped(call.At<void>(2))))
    return -EFAULT;
  SignalAction& known = call.thread.process->actions[signal];
  const SignalAction former = known;
  if (given != nullptr && (Only(signal) & kReservedSignals) == 0) {
    SignalAction real = *given;
    if (!IsDefault(real) && !IsIgnored(real)) real.handler = RunHandler;
    real.flags |= kHasRestorer;
    real.restorer = ReturnFromSignal;
    real.mask &= ~kReservedSignals;
    if (const long error = Raw(SYS_rt_sigaction, signal, &real, nullptr, call[3])) return error;
  }
  if (given != nullptr) known = *given;
  if (call[2] != 0) *call.At<SignalAction>(2) = former;
  return 0;
}

long SetMask(TrappedCall& call) {
  const auto* given = call.At<const SignalSet>(1);
  if (call[3] != sizeof(SignalSet)) return -EINVAL;
  if ((given != nullptr && !IsMapped(given)) || (call[2] != 0 && !IsMapped(call.At<void>(2))))
    return -EFAULT;
  const SignalSet former = call.mask();
  if (given != nullptr) {
    const int how = call.Int(0);
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) return -EINVAL;
    const SignalSet wanted = how == SIG_SETMASK ? *given
                             : how == SIG_BLOCK ? former | *given
                                                : former & ~*given;
    call.mask() = wanted & ~kReservedSignals;
  }
  if (call[2] != 0) *call.At<SignalSet>(2) = former;
  return 0;
}

// Handlers that ask for another stack get the preload's. One that runs there is told so.
long SetStack(TrappedCall& call) {
  const auto* given = call.At<const stack_t>(0);
  if ((given != nullptr && !IsMapped(given)) || (call[1] != 0 && !IsMapped(call.At<void>(1))))
    return -EFAULT;
  Thread& thread = call.thread;
  stack_t former = thread.signal_stack();
  former.ss_flags = SS_ONSTACK;
  const bool on_stack =
      call.context.uc_mcontext.gregs[REG_RSP] - reinterpret_cast<uintptr_t>(former.ss_sp) <
      former.ss_size;
  if (!on_stack) former = thread.program_stack;
  if (given != nullptr) {
    const bool disables = (given->ss_flags & SS_DISABLE) != 0;
    if (on_stack) return -EPERM;
    if (!disables && given->ss_size < kMinStackBytes) return -ENOMEM;
    thread.program_stack = disables ? stack_t{.ss_flags = SS_DISABLE} : *given;
  }
  if (call[1] != 0) *call.At<stack_t>(1) = former;
  return 0;
}

long ListPending(TrappedCall& call) {
  const long result = call.Run();
  if (result == 0 && call[1] == sizeof(SignalSet)) *call.At<SignalSet>(0) &= call.mask();
  return result;
}

long Suspend(TrappedCall& call) {
  Waiter waiter(call, {}, /*restarts=*/false);
  long result = call.number == SYS_rt_sigsuspend ? waiter.UseMask(call.At<SignalSet>(0)) : 0;
  while (result == 0) result = waiter.Next();
  return result;
}

long TakeSignal(TrappedCall& call) {
  const auto* span = call.At<const timespec>(2);
  if (const long error = span != nullptr ? CheckTime(span) : 0) return error;
  if (!IsMapped(call.At<void>(0))) return -EFAULT;
  constexpr timespec kAtOnce{};
  const SignalSet wanted = *call.At<SignalSet>(0) & ~kReservedSignals;
  Waiter waiter(call, {.until = DeadlineAfter(call, span)}, /*restarts=*/false);
  long result = 0;
  while ((result = Raw(SYS_rt_sigtimedwait, &wanted, call[1], &kAtOnce, call[3])) == -EAGAIN) {
    const long end = waiter.Next();
    if (end == -ETIMEDOUT && ToPicos(*span) == 0) call.thread.clock.Yield();
    if (end != 0) return end == -ETIMEDOUT ? -EAGAIN : end;
  }
  if (result > 0 && call[1] != 0) TranslateSender(call.thread, *call.At<siginfo_t>(1));
  return result;
}

long Send(TrappedCall& call) {
  Thread& thread = call.thread;
  const bool two_ids = call.number == SYS_tgkill || call.number == SYS_rt_tgsigqueueinfo;
  const bool by_descriptor = call.number == SYS_pidfd_send_signal;
  thread.clock.DelayPoint();
  if (!by_descriptor) call[0] = thread.RealId(call.Int(0));
  if (two_ids) call[1] = thread.RealId(call.Int(1));
  const int signal = call.Int(two_ids ? 2 : 1);
  const long result = call.Run();
  if (signal == 0) thread.clock.Yield();
  if (result == 0 && signal != 0)
    thread.Ask(Request::kSignalled, by_descriptor ? -1 : call.Int(0), signal);
  return result;
}

// For a handler that returns by its own code.
long Return(TrappedCall& call) {
  call.context.uc_mcontext.gregs[REG_RIP] = reinterpret_cast<greg_t>(ReturnFromSignal);
  return 0;
}

}  // namespace

Interruption PendingInterruption(const Thread& thread, SignalSet mask) {
  SignalSet pending = 0;
  // A probe that was sent as the call began must not pass for the program's own signal.
  thread.ForbidProbes();
  Raw(SYS_rt_sigpending, &pending, sizeof pending);
  thread.slot->probe = Probe::kAllowed;
  for (pending &= ~mask; pending != 0; pending &= pending - 1) {
    const int signal = __builtin_ctzll(pending) + 1;
    const SignalAction& action = thread.process->actions[signal];
    if (IsIgnored(action) || (IsDefault(action) && (Only(signal) & kIgnoredByDefault) != 0))
      continue;
    if (IsDefault(action)) return Interruption::kNoHandler;
    return (action.flags & SA_RESTART) != 0 ? Interruption::kRestarts : Interruption::kFails;
  }
  return Interruption::kNone;
}

void TranslateSender(Thread& thread, siginfo_t& details) {
  const bool of_child = details.si_signo == SIGCHLD && details.si_code > 0;
  if (of_child) details.si_utime = details.si_stime = 0;
  if (of_child || details.si_code == SI_USER || details.si_code == SI_TKILL)
    details.si_pid = thread.VirtualId(details.si_pid);
}

void PassToProgram(Thread& thread, int signal, siginfo_t& details, ucontext_t& context) {
  const SignalAction& action = thread.process->actions[signal];
  const bool sent = details.si_code <= 0;
  if (IsIgnored(action) && sent) return;
  weft_program_has_faulted();
  if (IsDefault(action) || IsIgnored(action)) {
    constexpr SignalAction kFatal{};
    Raw(SYS_rt_sigaction, signal, &kFatal, nullptr, sizeof(SignalSet));
    // A fault comes again by itself.
    if (sent || signal != SIGSEGV) Raw(SYS_tgkill, Raw(SYS_getpid), Raw(SYS_gettid), signal);
    return;
  }
  const SignalSet blocked =
      (reinterpret_cast<SignalSet&>(context.uc_sigmask) | action.mask) & ~kReservedSignals;
  Raw(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, nullptr, sizeof blocked);
  RunHandler(signal, &details, &context);
}

void AddSignalCalls() {
  Handle({SYS_rt_sigaction}, SetAction);
  Handle({SYS_rt_sigprocmask}, SetMask);
  Handle({SYS_sigaltstack}, SetStack);
  Handle({SYS_rt_sigpending}, ListPending);
  Handle({SYS_rt_sigsuspend, SYS_pause}, Suspend);
  Handle({SYS_rt_sigtimedwait}, TakeSignal);
  Handle({SYS_rt_sigreturn}, Return);
  Handle({SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo,
          SYS_pidfd_send_signal},
         Send);
}

}  // namespace weft::preload
