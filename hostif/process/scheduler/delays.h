// The delays by which a seed gives another legal order of events. Seed 1 has none.
//
// A race shows only if some step comes late enough, and not too many others do. So each seed has
// its own rate and length of delays.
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

// Of one thread, or of one host's doorbells or writes.
struct DelayStream {
  Random random;
  // Whether they were applied or not, so that leaving one out does not move the others.
  Picos drawn = 0;
};

class Delays {
 public:
  // With `only`, the others are drawn but not applied.
  Delays(uint64_t seed, std::optional<std::set<uint32_t>> only);

  bool chosen() const { return only_.has_value(); }
  // How many steps there are until the next delay. Zero if there will be none.
  uint32_t DrawFirstGap(DelayStream& stream) const;
  uint32_t DrawGap(DelayStream& stream) const;
  // Nothing if it is left out.
  std::optional<Delay> Draw(DelayStream& stream) const;
  // For a step that comes once, such as a program's start.
  std::optional<Delay> DrawPerhaps(DelayStream& stream) const;

 private:
  std::optional<std::set<uint32_t>> only_;
  Picos longest_ = 0;
  uint32_t first_gap_ = 0;
};

}  // namespace weft::process::scheduler
