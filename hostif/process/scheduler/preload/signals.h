// The program's own signals. All are blocked while a thread waits for its turn, so they stay
// pending in Linux, and are delivered when a thread goes back to the program.
#pragma once

#include <ucontext.h>

#include "hostif/process/scheduler/preload/thread.h"

namespace weft::preload {

enum class Interruption : uint8_t { kNone, kNoHandler, kRestarts, kFails };

// What a pending signal that is not in `mask` does to a call that waits.
Interruption PendingInterruption(const Thread& thread, SignalSet mask);
// Leaves nothing in it that differs from run to run.
void TranslateSender(Thread& thread, siginfo_t& details);
// For one of the reserved signals.
void PassToProgram(Thread& thread, int signal, siginfo_t& details, ucontext_t& context);

}  // namespace weft::preload
