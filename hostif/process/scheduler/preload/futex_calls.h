// What the end of a thread and the hooks of locks need of futexes.
#pragma once

#include "hostif/process/scheduler/preload/thread.h"

namespace weft::preload {

// Returns how many threads were woken.
long WakeFutex(Thread& thread, const volatile void* word, int count, bool shared,
               uint32_t bitset = FUTEX_BITSET_MATCH_ANY);
// Marks those that the thread holds as having lost their owner.
void ReleaseRobustLocks(Thread& thread);

}  // namespace weft::preload
