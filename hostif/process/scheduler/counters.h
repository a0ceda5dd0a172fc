// Counters of 8 or 16 bits that a loop changes in memory, and never reads.
//
// Such a loop comes back to the same state within a moment, so it is a spin like any other. Setting
// the counter to a fixed value only skips some laps, and makes the point at which it is parked
// repeat.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "hostif/process/scheduler/loops.h"

namespace weft::process::scheduler {

struct NarrowCounter {
  uint64_t address;
  uint32_t bytes;
  // With this value now, it is zero when the loop next comes to the site.
  uint16_t value;
};

using Instruction = std::array<uint8_t, 15>;

// Nothing if the loop changes anything else.
std::optional<std::vector<NarrowCounter>> FindNarrowCounters(
    const Loop& loop, const SpinSite& site, const std::function<Instruction(uint64_t)>& read_code);

}  // namespace weft::process::scheduler
