// The delays by which a seed gives another legal order of events. Seed 1 has none.
//
// A race shows only if some step comes late enough, and not too many others do. So each seed has
// its own rate and length of delays: some have many short ones, and some a few long ones.
#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "hostif/process/scheduler/shared_clock_page.h"
#include "model/core/random.h"

namespace weft::process::scheduler {

struct Delay {
  // By which a scenario can choose it.
  uint32_t id;
  Picos span;
};

class Delays {
 public:
  // With `only`, the others are drawn but not applied.
  Delays(uint64_t seed, std::optional<std::set<uint32_t>> only);

  bool chosen() const { return only_.has_value(); }
  // How many steps an actor takes until its next delay. Zero if there will be none.
  uint32_t DrawGap(Random& stream) const;
  // Nothing if it is left out.
  std::optional<Delay> Draw(Random& stream) const;
  // For a step that comes once, such as a program's start.
  std::optional<Delay> DrawPerhaps(Random& stream) const;

 private:
  std::optional<std::set<uint32_t>> only_;
  Picos longest_ = 0;
  uint32_t mean_gap_ = 0;
};

}  // namespace weft::process::scheduler
