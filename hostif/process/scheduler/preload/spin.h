// Finds loops that wait for a write to memory, and parks them.
//
// A thread single-steps itself, and the scheduler looks for a cycle in the trace. One branch of the
// cycle is then replaced by an instruction that faults. From then on the loop calls the preload in
// each lap, like one that polls a CQ, and the moment at which it was found no longer matters.
#pragma once

#include <ucontext.h>

#include "hostif/process/scheduler/preload/thread.h"

namespace weft::preload {

void BeginTrace(Thread& thread, mcontext_t& machine, TraceKind kind);
// For the end of a hook, if the thread's clock wants a trace.
void BeginWantedTrace(Thread& thread);
void EndTrace(Thread& thread, mcontext_t& machine);

void OnProbe(Thread& thread, mcontext_t& machine);
void OnStep(Thread& thread, mcontext_t& machine);
// Takes the branch in the thread's place. False if the fault was at no such branch.
bool PassSpinSite(Thread& thread, mcontext_t& machine);

}  // namespace weft::preload
