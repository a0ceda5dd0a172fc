#include "scenarios/explore/shrink.h"

#include <algorithm>
#include <utility>

namespace weft::scenarios::explore {
namespace {

constexpr int kMaxRunsForDelays = 60;

// Takes out one after another. Each was survived alone, so two are the fewest.
Trial ShrinkFaults(Trials& trials, Trial trial) {
  while (trial.faults.size() > 2) {
    std::vector<Trial> smaller(trial.faults.size(),
                               {.faults = trial.faults, .schedule = trial.schedule});
    for (size_t i = 0; i < smaller.size(); ++i)
      smaller[i].faults.erase(smaller[i].faults.begin() + static_cast<ptrdiff_t>(i));
    smaller =
        trials.Run(std::move(smaller), [](size_t /*ended*/, bool /*any_bad*/) { return true; });
    const auto same = std::ranges::find(smaller, trial.verdict, &Trial::verdict);
    if (same == smaller.end()) break;
    trial = *same;
  }
  return trial;
}

// Leaves out ever smaller runs of delays. The last go first, since they cannot move the others.
Trial ShrinkDelays(Trials& trials, Trial trial) {
  const uint64_t seed = trial.schedule.value().seed;
  int runs_left = kMaxRunsForDelays;
  const auto ends_alike_with = [&](std::vector<uint32_t> delays) {
    Trial fewer = trial.Again();
    fewer.schedule = {seed, std::move(delays)};
    fewer = trials.Run(std::move(fewer));
    --runs_left;
    const bool alike = fewer.verdict == trial.verdict && fewer.detail == trial.detail;
    if (alike) trial = std::move(fewer);
    return alike;
  };
  if (ends_alike_with({})) return trial;
  Trial listing = trial.Again();
  listing.lists_delays = true;
  std::vector<uint32_t> kept = trials.Run(std::move(listing)).delays;
  if (!ends_alike_with(kept)) return trial;

  for (size_t count = kept.size(); count > 1 && kept.size() > 1;) {
    count = (std::min(count, kept.size()) + 1) / 2;
    for (size_t end = kept.size(); end != 0 && runs_left > 0; end -= std::min(end, count)) {
      std::vector<uint32_t> fewer = kept;
      fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(end - std::min(end, count)),
                  fewer.begin() + static_cast<ptrdiff_t>(end));
      if (!fewer.empty() && ends_alike_with(fewer)) kept = std::move(fewer);
    }
  }
  return trial;
}

}  // namespace

Trial Shrink(Trials& trials, Trial trial) {
  trial = ShrinkFaults(trials, std::move(trial));
  return trial.schedule ? ShrinkDelays(trials, std::move(trial)) : trial;
}

}  // namespace weft::scenarios::explore
