// Changes an input a step at a time, so that the other steps keep their meaning.
#include <algorithm>
#include <vector>

#include "model/core/random.h"
#include "tests/fuzz/input.h"

namespace weft::fuzz {
namespace {

using Step = std::vector<uint8_t>;

constexpr size_t kMaxSteps = 24;

std::vector<Step> StepsOf(const uint8_t* data, size_t size) {
  std::vector<Step> steps;
  Input input(data, size);
  do {
    const ByteView bytes = input.Bytes(UINT8_MAX);
    steps.emplace_back(bytes.begin(), bytes.end());
  } while (input.NextStep());
  return steps;
}

size_t Join(std::vector<Step> steps, uint8_t* data, size_t most) {
  steps.resize(std::min(steps.size(), kMaxSteps));
  size_t size = 0;
  for (Step& step : steps) {
    while (!step.empty() && step.back() == 0) step.pop_back();
    if (size + 1 + step.size() > most) break;
    data[size++] = static_cast<uint8_t>(step.size());
    size = std::ranges::copy(step, data + size).out - data;
  }
  return size;
}

// Most choices stay zero, or the first mistake would end the step.
void ChangeChoices(Step& step, Random& random) {
  const size_t at = random.Below(std::max<size_t>(step.size(), size_t{2} << random.Below(7)));
  const size_t end = std::min<size_t>(at + 1 + random.Below(1 << random.Below(4)), UINT8_MAX);
  step.resize(std::max(step.size(), end));
  for (size_t i = at; i < end; ++i) {
    // One less than a multiple of 24 makes most uses of OneIn() true.
    step[i] = static_cast<uint8_t>(random.Below(4) == 0 ? 191 : random.Below(256));
  }
}

Step NewStep(Random& random) {
  Step step(1 + random.Below(12));
  for (uint8_t& choice : step) choice = static_cast<uint8_t>(random.Below(256));
  return step;
}

}  // namespace

// The targets that take steps have these for libFuzzer's mutator and its cross-over.
extern "C" size_t MutateSteps(uint8_t* data, size_t size, size_t most, uint32_t seed) {
  Random random(seed, "mutator");
  std::vector<Step> steps = StepsOf(data, size);
  // The last step is often the one that found something new.
  const auto some = [&] {
    return random.Below(2) == 0 ? steps.size() - 1 : random.Below(steps.size());
  };
  const auto after_some = [&] { return steps.begin() + static_cast<ptrdiff_t>(some()) + 1; };
  const uint64_t choice = random.Below(16);
  if (choice < 8) {
    ChangeChoices(steps[choice == 0 ? 0 : some()], random);
  } else if (choice < 11) {
    steps.insert(after_some(), NewStep(random));
  } else if (choice < 12) {
    const Step copy = steps[some()];
    steps.insert(after_some(), random.Below(8) == 0 ? kMaxSteps : 1, copy);
  } else if (choice < 13) {
    Step& step = steps[some()];
    step.resize(random.Below(step.size() + 1));
  } else if (steps.size() > 1) {
    steps.erase(steps.begin() + 1 + static_cast<ptrdiff_t>(random.Below(steps.size() - 1)));
  }
  return Join(std::move(steps), data, most);
}

extern "C" size_t CrossSteps(const uint8_t* one, size_t one_size, const uint8_t* other,
                             size_t other_size, uint8_t* data, size_t most, uint32_t seed) {
  Random random(seed, "mutator");
  std::vector<Step> steps = StepsOf(one, one_size);
  const std::vector<Step> more = StepsOf(other, other_size);
  steps.resize(1 + random.Below(steps.size()));
  steps.insert(steps.end(), more.begin() + 1 + static_cast<ptrdiff_t>(random.Below(more.size())),
               more.end());
  return Join(std::move(steps), data, most);
}

}  // namespace weft::fuzz
