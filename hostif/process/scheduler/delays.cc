#include "hostif/process/scheduler/delays.h"

#include <algorithm>
#include <utility>

namespace weft::process::scheduler {
namespace {

// Half of the seeds have delays of up to 16, 32 or 64 ms, which outlast a program's naps. For the
// others, that is from 4 us to 8 ms.
constexpr Picos kLeastLongest = 4 * kMicrosecond;
constexpr uint64_t kShortDoublings = 12;
constexpr uint64_t kLongDoublings = 3;
// At first, one step in 4 to 32 has one.
constexpr uint32_t kLeastGap = 4;
constexpr uint64_t kGapDoublings = 4;
// Each time that a stream has drawn this much, its gaps double. So a program loses about a second
// at most, and its peers' timeouts hold.
constexpr Picos kGapDoublesAfter = 150 * kMillisecond;
constexpr uint64_t kMaxGapDoublings = 24;

}  // namespace

Delays::Delays(uint64_t seed, std::optional<std::set<uint32_t>> only) : only_(std::move(only)) {
  if (seed == 1 || (only_ && only_->empty())) return;
  Random random(seed, "delays");
  longest_ = kLeastLongest << (random.Chance(0.5) ? random.Below(kShortDoublings)
                                                  : kShortDoublings + random.Below(kLongDoublings));
  first_gap_ = kLeastGap << random.Below(kGapDoublings);
}

// If all were slow, they would keep their order.
uint32_t Delays::DrawFirstGap(DelayStream& stream) const {
  return stream.random.Chance(0.5) ? DrawGap(stream) : 0;
}

uint32_t Delays::DrawGap(DelayStream& stream) const {
  const uint32_t mean = first_gap_ << std::min(stream.drawn / kGapDoublesAfter, kMaxGapDoublings);
  return mean != 0 ? 1 + stream.random.Below(2 * mean - 1) : 0;
}

std::optional<Delay> Delays::Draw(DelayStream& stream) const {
  const auto id = static_cast<uint32_t>(stream.random.Next());
  const Picos span = (1 + stream.random.Below(longest_ / kNanosecond)) * kNanosecond;
  stream.drawn += span;
  if (longest_ == 0 || (only_ && !only_->contains(id))) return std::nullopt;
  return Delay{id, span};
}

std::optional<Delay> Delays::DrawPerhaps(DelayStream& stream) const {
  return stream.random.Chance(0.5) ? Draw(stream) : std::nullopt;
}

}  // namespace weft::process::scheduler
