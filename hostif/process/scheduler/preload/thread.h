// What the preload keeps for each thread, and how a thread asks the scheduler for something.
//
// None of it is in thread-local storage, which the child of a vfork shares and a raw clone lacks.
// The GS register, which Linux programs leave alone, points to it.
#pragma once

#include <csignal>
#include <cstdint>

#include "hostif/process/preload/client.h"
#include "hostif/process/scheduler/preload/thread_clock.h"
#include "hostif/process/scheduler/shared_clock_page.h"

namespace weft::preload {

// Null in a process that uses real time.
extern SharedClockPage* clock_page;

// The kernel's forms, not the C library's.
using SignalSet = uint64_t;
constexpr SignalSet Only(int signal) { return SignalSet{1} << (signal - 1); }
struct SignalAction {
  void (*handler)(int, siginfo_t*, void*);
  uint64_t flags;
  void (*restorer)();
  SignalSet mask;
};

struct Process {
  // As the program has set them.
  SignalAction actions[NSIG];
  // One of its epoll sets has had a descriptor that the outside can make ready.
  bool epolls_outside;
  bool claimed_names;
};

struct Trace {
  TraceKind kind;
  uint32_t steps;
  uint32_t limit;
  // The spin that is to be marked at the limit.
  bool found_spin;
};

struct Thread {
  // Handlers of signals run on a stack of this size, which lies below the Thread. So they leave
  // nothing on the program's own stack.
  static constexpr size_t kStackBytes = 256 << 10;

  // Null if there is no memory.
  static Thread* Allocate();
  // It may be used again once Linux has cleared `in_use`.
  void Free();
  stack_t signal_stack() {
    return {.ss_sp = reinterpret_cast<char*>(this) - kStackBytes, .ss_size = kStackBytes};
  }

  // Makes it the caller's. With a slot, the caller's system calls raise SIGSYS from now on.
  void Install();
  // From now on it runs by itself, in real time.
  void Leave();

  // Returns when it is the thread's turn again.
  int64_t Ask(Request request, uint64_t first = 0, uint64_t second = 0, uint64_t third = 0,
              uint64_t fourth = 0);
  // For a request with no answer. The slot may be another thread's afterwards.
  void Tell(Request request);
  void AwaitTurn() const;
  // Returns when no probe is on its way. Signals must be blocked.
  void ForbidProbes() const;
  void NoteUnrepeatable(Unrepeatable why) { Ask(Request::kUnrepeatable, uint64_t(why)); }

  pid_t RealId(pid_t id);
  pid_t VirtualId(pid_t real);
  void FillRandom(void* bytes, size_t size);

  Thread* self;
  // Null once it has left the virtual clock.
  ThreadSlot* slot;
  Process* process;
  ThreadClock clock;
  Trace trace;
  // It is in one of the preload's handlers, with all signals blocked.
  bool in_trap;
  uint64_t random;

  // What the program believes that Linux has for it.
  pid_t* clear_on_exit;
  stack_t program_stack;
  // A call such as sigsuspend() has returned to `stack_pointer` with another mask than `mask`.
  struct {
    greg_t stack_pointer;
    SignalSet mask;
  } to_restore;

  uint32_t in_use;  // A futex.
  Thread* next_free;
  // For the first thread of a process.
  Process own_process;
};

// While it is not the program that runs. Linux removes the handler of a trap that comes while it is
// blocked, as a debugger's may.
inline SignalSet SignalsToBlock() { return ~(clock_page->debugged ? Only(SIGTRAP) : 0); }

// Only where `clock_page` is set.
inline Thread& OwnThread() {
  Thread* thread = nullptr;
  __asm__ volatile("mov %%gs:0, %0" : "=r"(thread));
  return *thread;
}

// Null unless the caller is on the virtual clock.
inline Thread* Scheduled() {
  return clock_page != nullptr && OwnThread().slot != nullptr ? &OwnThread() : nullptr;
}

// The bounds of this library's code, whose system calls go straight to Linux.
extern "C" [[gnu::visibility("hidden")]] const uint8_t library_start[] __asm__("__ehdr_start");
extern "C" [[gnu::visibility("hidden")]] const uint8_t library_end[] __asm__("_etext");

template <typename T>
T* Pointer(uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void TrapTsc(bool trap);
// Writes even where the program may not. False if Linux refuses.
bool PatchCode(uint64_t address, const void* bytes, size_t size);

}  // namespace weft::preload
