#include "hostif/process/scheduler/preload/thread.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cstring>

#include "model/core/random.h"

namespace weft::preload {

SharedClockPage* clock_page;

namespace {

Thread* free_threads;

static_assert(SYS_futex == 202);
// The simulator unwinds the caller's stack, and so needs the frame pointer where the tables show
// it. The result is dropped, since it differs from run to run and the program could come to see it.
[[gnu::naked, gnu::noinline]] void SleepWhile(const void* /*word*/, int /*operation*/,
                                              uint32_t /*value*/) {
  __asm__(
      "push %rbp; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %rbp, 0;"
      "xor %r10d, %r10d; mov $202, %eax; syscall; xor %eax, %eax;"
      "pop %rbp; .cfi_adjust_cfa_offset -8; .cfi_restore %rbp; ret");
}

[[gnu::noinline, gnu::zero_call_used_regs("all-gpr")]] void WakeScheduler() {
  clock_page->WakeScheduler([](auto... arguments) { Raw(arguments...); });
}

}  // namespace

Thread* Thread::Allocate() {
  constexpr size_t kGuardBytes = 4096;
  Thread* thread = free_threads;
  if (thread != nullptr) {
    free_threads = thread->next_free;
    while (__atomic_load_n(&thread->in_use, __ATOMIC_ACQUIRE) != 0)
      SleepWhile(&thread->in_use, FUTEX_WAIT, 1);
    memset(static_cast<void*>(thread), 0, sizeof *thread);
  } else {
    const long start = Raw(SYS_mmap, 0, kGuardBytes + kStackBytes + sizeof(Thread), PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1);
    if (start < 0 || Raw(SYS_mprotect, start + kGuardBytes, kStackBytes + sizeof(Thread),
                         PROT_READ | PROT_WRITE) != 0) {
      return nullptr;
    }
    thread = Pointer<Thread>(start + kGuardBytes + kStackBytes);
  }
  thread->self = thread;
  thread->process = &thread->own_process;
  thread->program_stack.ss_flags = SS_DISABLE;
  return thread;
}

void Thread::Free() {
  next_free = free_threads;
  free_threads = this;
}

void Thread::Install() {
  Raw(SYS_arch_prctl, ARCH_SET_GS, this);
  if (slot == nullptr) return Leave();
  random = slot->random_seed;
  slot->call_number = -1;
  clock.Start(*this);
  Raw(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, library_start,
      library_end - library_start, nullptr);
  TrapTsc(true);
}

void Thread::Leave() {
  slot = nullptr;
  Raw(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF);
  TrapTsc(false);
}

// A handler must not run while it is another thread's turn.
int64_t Thread::Ask(Request request, uint64_t first, uint64_t second, uint64_t third,
                    uint64_t fourth) {
  const SignalSet all = SignalsToBlock();
  trace.kind = request == Request::kTraced ? trace.kind : TraceKind::kNone;
  SignalSet mask = 0;
  if (!in_trap) Raw(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
  slot->arguments[0] = first;
  slot->arguments[1] = second;
  slot->arguments[2] = third;
  slot->arguments[3] = fourth;
  Tell(request);
  AwaitTurn();
  const int64_t result = slot->result;
  if (!in_trap) Raw(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
  return result;
}

void Thread::Tell(Request request) {
  ForbidProbes();
  slot->request = request;
  slot->phase = Phase::kAsking;
  WakeScheduler();
}

[[gnu::noinline, gnu::zero_call_used_regs("all-gpr")]] void Thread::AwaitTurn() const {
  Phase asking = Phase::kAsking;
  slot->phase.compare_exchange_strong(asking, Phase::kAsleep);
  while (slot->phase != Phase::kRunning)
    SleepWhile(&slot->phase, FUTEX_WAIT, static_cast<uint32_t>(Phase::kAsleep));
  slot->probe = Probe::kAllowed;
}

[[gnu::noinline, gnu::zero_call_used_regs("all-gpr")]] void Thread::ForbidProbes() const {
  static constexpr SignalSet kProbe = Only(kProbeSignal);
  static constexpr timespec kAtOnce{};
  Probe seen = Probe::kAllowed;
  while (!slot->probe.compare_exchange_strong(seen, Probe::kForbidden)) {
    if (seen != Probe::kSending) continue;
    seen = Probe::kSent;
    Raw(SYS_sched_yield);
  }
  if (seen == Probe::kSent) Raw(SYS_rt_sigtimedwait, &kProbe, nullptr, &kAtOnce, sizeof kProbe);
}

// A negative id stands for a process group.
pid_t Thread::RealId(pid_t id) {
  if (id <= -kFirstVirtualId && id != INT32_MIN) return -RealId(-id);
  return id < kFirstVirtualId ? id : static_cast<pid_t>(Ask(Request::kRealId, id));
}

pid_t Thread::VirtualId(pid_t real) {
  return real <= 0 ? real : static_cast<pid_t>(Ask(Request::kVirtualId, real));
}

void Thread::FillRandom(void* bytes, size_t size) {
  for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
    const uint64_t word = Mix(++random);
    memcpy(static_cast<char*>(bytes) + done, &word, std::min(size - done, sizeof word));
  }
}

void TrapTsc(bool trap) { Raw(SYS_prctl, PR_SET_TSC, trap ? PR_TSC_SIGSEGV : PR_TSC_ENABLE); }

bool PatchCode(uint64_t address, const void* bytes, size_t size) {
  const Temporary memory(
      Raw(SYS_openat, Unfiltered(AT_FDCWD), "/proc/thread-self/mem", O_WRONLY | O_CLOEXEC));
  return Raw(SYS_pwrite64, memory.get(), bytes, size, address) == static_cast<long>(size);
}

}  // namespace weft::preload
