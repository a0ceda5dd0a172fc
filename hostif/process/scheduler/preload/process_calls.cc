// Calls that start, replace, trace, end and await threads and processes.
#include <linux/sched.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <cstring>

#include "hostif/process/scheduler/preload/call.h"
#include "hostif/process/scheduler/preload/futex_calls.h"
#include "hostif/process/scheduler/preload/paths.h"
#include "hostif/process/scheduler/preload/signals.h"
#include "hostif/process/scheduler/preload/traps.h"

namespace weft::preload {
namespace {

// The preload does the work of these, with virtual ids and without sleeping in Linux.
constexpr uint64_t kEmulatedFlags =
    CLONE_VFORK | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID;

// After unshare(CLONE_NEWPID).
bool children_have_own_ids;

struct Clone {
  bool Has(uint64_t flag) const { return (flags & flag) != 0; }

  uint64_t flags;
  uint64_t stack = 0;
  pid_t* id_for_parent = nullptr;
  pid_t* id_for_child = nullptr;
  uint64_t storage = 0;
};

// Puts a copy of the signal's frame at the top of the child's stack.
ucontext_t* CopyFrame(const ucontext_t& parent, Thread& child) {
  constexpr size_t kSoftwareBytesOffset = 464;
  constexpr uintptr_t kAlignment = 64;
  const auto* state = reinterpret_cast<const char*>(parent.uc_mcontext.fpregs);
  const size_t size =
      reinterpret_cast<const _fpx_sw_bytes*>(state + kSoftwareBytesOffset)->extended_size;
  const uintptr_t state_copy = (reinterpret_cast<uintptr_t>(&child) - size) & -kAlignment;
  auto* frame = Pointer<ucontext_t>((state_copy - sizeof(ucontext_t)) & -kAlignment);
  memcpy(Pointer<void>(state_copy), state, size);
  memcpy(frame, &parent, offsetof(ucontext_t, uc_sigmask) + sizeof(SignalSet));
  frame->uc_mcontext.fpregs = Pointer<_libc_fpstate>(state_copy);
  frame->uc_mcontext.gregs[REG_RAX] = 0;
  frame->uc_stack = child.signal_stack();
  return frame;
}

void BeginChild(Thread* child) {
  child->AwaitTurn();
  child->Install();
  child->in_trap = true;
  child->clock.DelayPoint();
  child->in_trap = false;
}

// The child calls BeginChild() on its own stack, and then returns from the signal.
long CloneOnStack(const Clone& wanted, Thread& child, ucontext_t* frame) {
  long result = SYS_clone;
  register uint32_t* cleared __asm__("r10") = &child.in_use;
  register uint64_t storage __asm__("r8") = wanted.storage;
  register void (*begin)(Thread*) __asm__("r9") = BeginChild;
  __asm__ volatile(
      "syscall; test %%eax, %%eax; jnz 1f;"
      "mov %%rbx, %%rdi; call *%%r9; jmp __restore_rt; 1:"
      : "+a"(result)
      : "D"((wanted.flags & ~kEmulatedFlags) | CLONE_CHILD_CLEARTID), "S"(frame),
        "d"(wanted.id_for_parent), "r"(cleared), "r"(storage), "r"(begin), "b"(&child)
      : "rcx", "r11", "memory");
  return result;
}

long ShareMemory(TrappedCall& call, const Clone& wanted, ThreadSlot& slot, Thread& child) {
  const Thread& parent = call.thread;
  child.slot = &slot;
  child.in_use = 1;
  if (wanted.Has(CLONE_SIGHAND)) {
    child.process = parent.process;
  } else {
    child.own_process = *parent.process;
  }
  if (wanted.Has(CLONE_CHILD_SETTID)) *wanted.id_for_child = slot.id;
  if (wanted.Has(CLONE_CHILD_CLEARTID)) child.clear_on_exit = wanted.id_for_child;
  ucontext_t* frame = CopyFrame(call.context, child);
  if (wanted.stack != 0) frame->uc_mcontext.gregs[REG_RSP] = static_cast<greg_t>(wanted.stack);
  const long result = CloneOnStack(wanted, child, frame);
  if (result < 0) {
    child.in_use = 0;
    child.Free();
  }
  return result;
}

// Without a slot, the child leaves the virtual clock.
long CopyMemory(TrappedCall& call, const Clone& wanted, ThreadSlot* slot) {
  const uint64_t flags = slot != nullptr ? wanted.flags & ~kEmulatedFlags : wanted.flags;
  const long result =
      Raw(SYS_clone, flags, 0, wanted.id_for_parent, wanted.id_for_child, wanted.storage);
  if (result != 0) return result;
  Thread& child = call.thread;
  if (wanted.stack != 0)
    call.context.uc_mcontext.gregs[REG_RSP] = static_cast<greg_t>(wanted.stack);
  child.slot = slot;
  if (slot == nullptr) return child.Leave(), 0;
  child.clear_on_exit = wanted.Has(CLONE_CHILD_CLEARTID) ? wanted.id_for_child : nullptr;
  if (wanted.Has(CLONE_CHILD_SETTID)) *wanted.id_for_child = slot->id;
  BeginChild(&child);
  child.in_trap = true;
  return 0;
}

long Start(TrappedCall& call, const Clone& wanted) {
  Thread& parent = call.thread;
  if ((wanted.Has(CLONE_NEWPID) || children_have_own_ids) && !wanted.Has(CLONE_VM)) {
    parent.NoteUnrepeatable(Unrepeatable::kOwnIds);
    return CopyMemory(call, wanted, nullptr);
  }
  const int64_t index = parent.Ask(Request::kNewThread, wanted.flags);
  if (index < 0) return index;
  ThreadSlot& slot = clock_page->slots[index];
  const pid_t id = slot.id;
  Thread* child = wanted.Has(CLONE_VM) ? Thread::Allocate() : nullptr;
  const long result = !wanted.Has(CLONE_VM) ? CopyMemory(call, wanted, &slot)
                      : child != nullptr    ? ShareMemory(call, wanted, slot, *child)
                                            : -ENOMEM;
  if (result == 0) return 0;
  parent.Ask(Request::kStarted, index, result);
  if (result < 0) return result;
  if (wanted.Has(CLONE_PARENT_SETTID)) *wanted.id_for_parent = id;
  if (wanted.Has(CLONE_VFORK) && child != nullptr) {
    for (bool again = false; __atomic_load_n(&child->in_use, __ATOMIC_ACQUIRE) != 0; again = true)
      parent.clock.Block({.wake_on = kSharedFiles, .repeats = true, .again = again});
    child->Free();
  }
  parent.clock.NoteEffects(kProgress);
  parent.clock.DelayPoint();
  return id;
}

long Unshare(TrappedCall& call) {
  const long result = RunPlain(call);
  children_have_own_ids |=
      result == 0 && (call[call.number == SYS_setns ? 1 : 0] & CLONE_NEWPID) != 0;
  return result;
}

// The trap of the TSC would outlast the call, and kill the dynamic loader.
long Execute(TrappedCall& call) {
  Thread& thread = call.thread;
  const RealPath path(call, call.number == SYS_execveat ? 1 : 0);
  thread.ForbidProbes();
  TrapTsc(false);
  thread.in_trap = false;
  SignalSet all = 0;
  Raw(SYS_rt_sigprocmask, SIG_SETMASK, &call.mask(), &all, sizeof all);
  const long result = call.Run();
  Raw(SYS_rt_sigprocmask, SIG_SETMASK, &all, nullptr, sizeof all);
  thread.in_trap = true;
  TrapTsc(true);
  thread.slot->probe = Probe::kAllowed;
  return result;
}

long EndThread(TrappedCall& call) {
  Thread& thread = call.thread;
  thread.clock.DelayPoint();
  ReleaseRobustLocks(thread);
  if (IsMapped(thread.clear_on_exit)) {
    constexpr bool kShared = true;
    *thread.clear_on_exit = 0;
    thread.Ask(Request::kWakeFutex, reinterpret_cast<uintptr_t>(thread.clear_on_exit), 1,
               FUTEX_BITSET_MATCH_ANY, kShared);
  }
  // A first thread holds its process's actions.
  if (thread.process != &thread.own_process) thread.Free();
  thread.Tell(Request::kThreadEnds);
  return call.Run();
}

long EndProcess(TrappedCall& call) {
  call.thread.clock.DelayPoint();
  ReleaseRobustLocks(call.thread);
  call.thread.Tell(Request::kProcessEnds);
  return call.Run();
}

// `attempt` returns zero if no child has changed.
template <typename Attempt>
long AwaitChild(TrappedCall& call, bool waits, rusage* usage, Attempt attempt) {
  Waiter waiter(call, {.wake_on = kSharedFiles}, /*restarts=*/true);
  long result = 0;
  while ((result = attempt()) == 0) {
    if (!waits) return call.thread.clock.Yield(), 0;
    if (const long end = waiter.Next()) return end;
  }
  if (result < 0) return result;
  if (usage != nullptr) *usage = {};
  call.thread.clock.NoteEffects(kProgress);
  return result;
}

long AwaitStatus(TrappedCall& call) {
  const bool waits = (call[2] & WNOHANG) == 0;
  call[0] = call.thread.RealId(call.Int(0));
  call[2] |= WNOHANG;
  const long child = AwaitChild(call, waits, call.At<rusage>(3), [&] { return call.Run(); });
  return call.thread.VirtualId(static_cast<pid_t>(child));
}

long AwaitDetails(TrappedCall& call) {
  const bool waits = (call[3] & WNOHANG) == 0;
  siginfo_t unwanted;
  if (call[2] == 0) call[2] = reinterpret_cast<uintptr_t>(&unwanted);
  siginfo_t& details = *call.At<siginfo_t>(2);
  if (call[0] == P_PID || call[0] == P_PGID) call[1] = call.thread.RealId(call.Int(1));
  call[3] |= WNOHANG;
  const long result = AwaitChild(call, waits, call.At<rusage>(4), [&] {
    const long error = call.Run();
    return error != 0 ? error : details.si_pid;
  });
  if (result > 0) TranslateSender(call.thread, details);
  return result > 0 ? 0 : result;
}

long TraceProcess(TrappedCall& call) {
  Thread& thread = call.thread;
  // Each of its system calls would stop it, while its parent may yet wait for its exec.
  if (call[0] == PTRACE_TRACEME) {
    thread.NoteUnrepeatable(Unrepeatable::kTraced);
    thread.ForbidProbes();
    thread.Leave();
    return call.Run();
  }
  call[1] = thread.RealId(call.Int(1));
  const long result = call.Run();
  // A thread stops at once, even if it is not its turn.
  if (siginfo_t stop; result == 0 && call[0] == PTRACE_ATTACH)
    Raw(SYS_waitid, P_PID, call[1], &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL);
  return result;
}

}  // namespace

void AddProcessCalls() {
  using C = TrappedCall&;
  Handle({SYS_clone},
         [](C c) { return Start(c, {c[0], c[1], c.At<pid_t>(2), c.At<pid_t>(3), c[4]}); });
  Handle({SYS_fork}, [](C c) { return Start(c, {SIGCHLD}); });
  Handle({SYS_vfork}, [](C c) { return Start(c, {CLONE_VM | CLONE_VFORK | SIGCHLD}); });
  // Containers refuse it too, and the C library then uses clone.
  Handle({SYS_clone3}, [](C /*call*/) -> long { return -ENOSYS; });
  Handle({SYS_unshare, SYS_setns}, Unshare);
  Handle({SYS_execve, SYS_execveat}, Execute);
  Handle({SYS_exit}, EndThread);
  Handle({SYS_exit_group}, EndProcess);
  Handle({SYS_wait4}, AwaitStatus);
  Handle({SYS_waitid}, AwaitDetails);
  Handle({SYS_ptrace}, TraceProcess);
}

}  // namespace weft::preload
