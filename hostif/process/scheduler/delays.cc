#include "hostif/process/scheduler/delays.h"

#include <algorithm>
#include <utility>

namespace weft::process::scheduler {
namespace {

// A run's longest delay is from 1 us to 131 ms, and one step in 2 to 32 has one.
constexpr uint64_t kLengthDoublings = 18;
constexpr uint64_t kGapDoublings = 5;
// Long ones are rarer, or the hundreds of calls with which a program starts would outlast its
// peer's timeouts.
constexpr Picos kMostPerStep = kMillisecond;
// Within a run, they vary by so many doublings.
constexpr uint64_t kSpread = 4;

}  // namespace

Delays::Delays(uint64_t seed, std::optional<std::set<uint32_t>> only) : only_(std::move(only)) {
  if (seed == 1 || (only_ && only_->empty())) return;
  Random random(seed, "delays");
  longest_ = kMicrosecond << random.Below(kLengthDoublings);
  mean_gap_ = std::max(uint64_t{2} << random.Below(kGapDoublings), longest_ / kMostPerStep);
}

uint32_t Delays::DrawGap(Random& stream) const {
  return mean_gap_ != 0 ? 1 + stream.Below(2 * mean_gap_ - 1) : 0;
}

std::optional<Delay> Delays::Draw(Random& stream) const {
  const auto id = static_cast<uint32_t>(stream.Next());
  const Picos most = longest_ >> stream.Below(kSpread);
  const Picos span = (1 + stream.Below(most / kNanosecond)) * kNanosecond;
  if (longest_ == 0 || (only_ && !only_->contains(id))) return std::nullopt;
  return Delay{id, span};
}

std::optional<Delay> Delays::DrawPerhaps(Random& stream) const {
  return stream.Chance(0.5) ? Draw(stream) : std::nullopt;
}

}  // namespace weft::process::scheduler
