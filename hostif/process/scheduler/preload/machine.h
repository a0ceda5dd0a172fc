// What a program can find out about its machine: the time, the processors and random bytes.
#pragma once

#include <ctime>

#include "hostif/process/scheduler/preload/thread.h"

namespace weft::preload {

// The one that the thread seems to run on.
uint32_t ProcessorOf(const Thread& thread);
// As the system call, but it takes the pointer on trust.
long ReadClock(Thread& thread, clockid_t clock, timespec* time);
// Makes the functions of the vDSO jump to the preload's. False if Linux refuses.
bool ReplaceVdso(uint64_t address);

}  // namespace weft::preload
