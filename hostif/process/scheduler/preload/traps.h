// The signals by which Linux hands the preload a thread: at a system call, at a read of the TSC, at
// the branch of a spin, and after each instruction of a trace.
#pragma once

#include <ucontext.h>

#include "hostif/process/scheduler/preload/thread.h"

namespace weft::preload {

// Programs can neither block these nor replace their handlers, though they seem to.
inline constexpr SignalSet kReservedSignals = Only(SIGSYS) | Only(SIGSEGV) | Only(SIGTRAP);
// The flag of an action that has a restorer.
inline constexpr uint64_t kHasRestorer = 0x0400'0000;

// Where every handler returns to.
extern "C" [[gnu::visibility("hidden")]] void ReturnFromSignal() __asm__("__restore_rt");

void SetTraps(Thread& thread);

// In call.cc.
void OnSystemCall(Thread& thread, ucontext_t& context);

}  // namespace weft::preload
