// A hint to the processor. In a large fabric, most of a hop's time is spent waiting for memory.
#pragma once

#include <cstddef>

namespace weft::fabric {

inline void PrefetchLines(const void* start, size_t cache_lines = 1) {
  constexpr size_t kLineBytes = 64;
  for (size_t line = 0; line < cache_lines; ++line) {
    __builtin_prefetch(static_cast<const char*>(start) + line * kLineBytes);
  }
}

}  // namespace weft::fabric
