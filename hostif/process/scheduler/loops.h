// Recognises, in the trace of a thread's instructions, a loop that waits for a write to memory.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>

#include "hostif/process/scheduler/shared_clock_page.h"

namespace weft::process::scheduler {

using Trace = std::span<const Step>;

// The last lap of a loop with which a trace ends, three times over.
struct Loop {
  Trace lap;
  // Some registers go up or down by one in each lap. Otherwise nothing changes at all, since even a
  // counter that stays in memory would show in the parity flag within three laps.
  bool counts;
};

std::optional<Loop> FindLoop(Trace trace);
// Whether the trace has done nothing else.
bool Fills(const Loop& loop, Trace trace);
// Whether the last step has come before, so that a longer trace may well show a loop.
bool Recurs(Trace trace);

// Whether each lap has the same address in a register, and `wanted` holds for that. With `loaded`,
// the register must hold something else in between, as when the lap looks up a queue.
bool Watches(const Loop& loop, bool loaded, const std::function<bool(uint64_t)>& wanted);

// The same branch, wherever in the loop the trace began. Nothing if the loop has no direct one.
std::optional<SpinSite> ChooseSite(const Loop& loop);

}  // namespace weft::process::scheduler
