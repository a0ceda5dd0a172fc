// Hooks that keep a signal from failing a call that has stopped at the filter.
//
// Until the supervisor has taken such a call, a signal interrupts it, even if it is one that never
// fails with EINTR, such as brk(). So every handler gets SA_RESTART. If the program did not ask for
// that, a call that was waiting by its own nature is given its EINTR here.
//
// A signal of a crash gets a handler in place of its default action, which the program does not
// see.
#include "hostif/process/preload/signals.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/sockios.h>
#include <poll.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>

#include "hostif/process/preload/client.h"

namespace weft::preload {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);

Handler handlers[NSIG];
// By siginterrupt().
bool interrupts[NSIG];

// A call that can stop at the filter was probably past it, if its file would make it wait.
bool OpeningWaits(greg_t directory, greg_t path) {
  struct stat status;
  return Raw(SYS_newfstatat, Unfiltered(static_cast<int>(directory)), path, &status, 0) == 0 &&
         S_ISFIFO(status.st_mode);
}

bool WritingWaits(greg_t descriptor) {
  pollfd file{.fd = static_cast<int>(descriptor), .events = POLLOUT};
  return MarkOf(file.fd) != Mark::kDevice && Raw(SYS_poll, &file, 1, 0) == 0;
}

// Whether Linux restarts the call only for a handler with SA_RESTART.
bool WaitsByItself(const greg_t* registers) {
  switch (registers[REG_RAX]) {
    case SYS_futex: {
      const greg_t command = registers[REG_RSI] & FUTEX_CMD_MASK;
      return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
    }
    case SYS_ioctl:
      return _IOC_TYPE(registers[REG_RSI]) != RDMA_IOCTL_MAGIC &&
             _IOC_TYPE(registers[REG_RSI]) != SOCK_IOC_TYPE;
    case SYS_openat:
      return OpeningWaits(registers[REG_RDI], registers[REG_RSI]);
    case SYS_write:
      return WritingWaits(registers[REG_RDI]);
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmmsg:
    case SYS_recvmsg:
    case SYS_sendmmsg:
    case SYS_sendmsg:
    case SYS_sendto:
      return (Raw(SYS_fcntl, static_cast<int>(registers[REG_RDI]), F_GETFL) & O_NONBLOCK) == 0;
    case SYS_fcntl:
    case SYS_flock:
    case SYS_getrandom:
    case SYS_mq_timedreceive:
    case SYS_mq_timedsend:
    case SYS_read:
    case SYS_readv:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_tee:
    case SYS_vmsplice:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_writev:
      return true;
    default:
      return false;
  }
}

// To restart a call, Linux steps back over the syscall instruction, which has left the address
// after itself in RCX.
void OnSignal(int signal, siginfo_t* details, void* context) {
  constexpr greg_t kInstructionBytes = 2;
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (registers[REG_RCX] == registers[REG_RIP] + kInstructionBytes && WaitsByItself(registers)) {
    registers[REG_RIP] += kInstructionBytes;
    registers[REG_RAX] = -EINTR;
  }
  __atomic_load_n(&handlers[signal], __ATOMIC_ACQUIRE)(signal, details, context);
}

bool InRange(int signal) { return signal > 0 && signal < NSIG; }

// A fault interrupts no call. A library that comes after this one may run handlers at a time of
// its own choosing. The virtual clock blocks signals during calls.
bool MustWrap(int signal, const struct sigaction& action) {
  const bool fault = signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
                     signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS;
  return Host() != nullptr && !fault && (action.sa_flags & SA_RESTART) == 0 &&
         action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN && !Host()->virtual_clock &&
         WEFT_IS_LAST(sigaction, "2.2.5");
}

constexpr int kCrashSignals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
bool watching_for_crashes;
// A handler that has reported a crash restores the default and sends the signal again, which any
// thread may then take.
long last_restorer;

void OnCrash(int signal, siginfo_t* details, void* /*context*/) {
  const long process = Raw(SYS_getpid);
  const long thread = Raw(SYS_gettid);
  const bool resent = details->si_code == SI_USER && details->si_pid == process;
  const auto crashed = static_cast<uint64_t>(resent && last_restorer != 0 ? last_restorer : thread);
  CallSimulator(Call::kCrashing, -1, crashed << 32 | static_cast<uint32_t>(signal));
  // A fault happens again by itself.
  if (details->si_code <= 0) Raw(SYS_tgkill, process, thread, signal);
}

struct sigaction CrashAction() {
  struct sigaction action{};
  action.sa_sigaction = OnCrash;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESETHAND);
  return action;
}

bool IsWatchedCrash(int signal) {
  for (const int crash : kCrashSignals) {
    if (crash == signal) return watching_for_crashes;
  }
  return false;
}

}  // namespace

void WatchForCrashes() {
  if (__atomic_exchange_n(&watching_for_crashes, true, __ATOMIC_RELAXED)) return;
  const struct sigaction own = CrashAction();
  for (const int signal : kCrashSignals) {
    struct sigaction now{};
    if (WEFT_REAL(sigaction)(signal, nullptr, &now) == 0 && now.sa_handler == SIG_DFL)
      WEFT_REAL(sigaction)(signal, &own, nullptr);
  }
}

WEFT_HOOK(int, sigaction, (int signal, const struct sigaction* given, struct sigaction* former)) {
  if (!InRange(signal)) return WEFT_REAL(sigaction)(signal, given, former);
  const Handler before = handlers[signal];
  struct sigaction wrapped;
  if (given != nullptr && MustWrap(signal, *given)) {
    wrapped = *given;
    if (given->sa_sigaction != OnSignal) {
      __atomic_store_n(&handlers[signal], given->sa_sigaction, __ATOMIC_RELEASE);
    }
    wrapped.sa_sigaction = OnSignal;
    wrapped.sa_flags |= SA_RESTART;
    given = &wrapped;
  } else if (given != nullptr && given->sa_handler == SIG_DFL && IsWatchedCrash(signal)) {
    last_restorer = Raw(SYS_gettid);
    wrapped = CrashAction();
    given = &wrapped;
  }
  if (WEFT_REAL(sigaction)(signal, given, former) != 0) return -1;
  if (former != nullptr && former->sa_sigaction == OnCrash) *former = {};
  if (former != nullptr && former->sa_sigaction == OnSignal) {
    former->sa_sigaction = before;
    former->sa_flags &= ~SA_RESTART;
  }
  return 0;
}

namespace {

sighandler_t SetHandler(int signal, sighandler_t handler, uint32_t flags) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  struct sigaction former{};
  return weft_sigaction(signal, &action, &former) == 0 ? former.sa_handler : SIG_ERR;
}

}  // namespace

WEFT_HOOK(sighandler_t, signal, (int number, sighandler_t handler)) {
  return SetHandler(number, handler, InRange(number) && interrupts[number] ? 0 : SA_RESTART);
}
// What signal() is called in strict ISO C.
WEFT_HOOK(sighandler_t, __sysv_signal, (int number, sighandler_t handler)) {
  return SetHandler(number, handler, SA_RESETHAND | SA_NODEFER);
}
WEFT_HOOK(int, siginterrupt, (int signal, int interrupt)) {
  struct sigaction action{};
  if (weft_sigaction(signal, nullptr, &action) != 0) return -1;
  interrupts[signal] = interrupt != 0;
  action.sa_flags = interrupt != 0 ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
  return weft_sigaction(signal, &action, nullptr);
}

}  // namespace weft::preload
