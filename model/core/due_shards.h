// Finds the shards that have something due, at a cost that idle ones hardly add to. Private to
// model/core.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "model/core/calendar.h"

namespace weft {

// A tree of minima. A shard's time here may be too early, but never too late.
class DueShards {
 public:
  explicit DueShards(size_t shards) {
    Group idle;
    idle.times.fill(kNever);
    do {
      shards = std::max<size_t>(1, (shards + kWays - 1) / kWays);
      levels_.emplace_back(shards, idle);
    } while (shards > 1);
  }

  uint64_t next() const { return next_; }

  void Lower(size_t shard, uint64_t when) {
    for (std::vector<Group>& level : levels_) {
      uint64_t& time = level[shard / kWays].times[shard % kWays];
      if (time <= when) return;
      time = when;
      shard /= kWays;
    }
    next_ = std::min(next_, when);
  }

  // Calls `take` for each shard that is due by `last`, in order, and forgets its time.
  void Take(uint64_t last, const auto& take) { next_ = Take(levels_.size() - 1, 0, last, take); }

 private:
  static constexpr size_t kWays = 8;

  struct alignas(64) Group {
    std::array<uint64_t, kWays> times;
  };

  // NOLINTNEXTLINE(misc-no-recursion)
  uint64_t Take(size_t level, size_t group, uint64_t last, const auto& take) {
    std::array<uint64_t, kWays>& times = levels_[level][group].times;
    for (size_t way = 0; way < kWays; ++way) {
      if (times[way] > last) continue;
      const size_t below = group * kWays + way;
      if (level == 0) take(below);
      times[way] = level == 0 ? kNever : Take(level - 1, below, last, take);
    }
    return std::ranges::min(times);
  }

  std::vector<std::vector<Group>> levels_;
  uint64_t next_ = kNever;
};

}  // namespace weft
