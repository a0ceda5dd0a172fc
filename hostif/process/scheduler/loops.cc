#include "hostif/process/scheduler/loops.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

namespace weft::process::scheduler {
namespace {

constexpr size_t kLaps = 3;

bool IsSame(const Step& a, const Step& b) {
  return a.instruction == b.instruction && a.rest == b.rest &&
         std::ranges::equal(a.registers, b.registers);
}

bool HasCounted(const Step& a, const Step& b) {
  return a.instruction == b.instruction &&
         std::ranges::equal(a.registers, b.registers, [](uint64_t before, uint64_t after) {
           return static_cast<uint32_t>(after - before + 1) <= 2;
         });
}

// The shortest lap for which `alike` holds of each step and the one a lap before.
std::optional<Trace> FindLap(Trace trace, bool (*alike)(const Step&, const Step&)) {
  for (size_t steps = 1; steps * kLaps <= trace.size(); ++steps) {
    const Trace laps = trace.last(steps * kLaps);
    if (std::equal(laps.rbegin() + std::ssize(laps) / kLaps, laps.rend(), laps.rbegin(), alike))
      return trace.last(steps);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Loop> FindLoop(Trace trace) {
  if (const auto lap = FindLap(trace, IsSame)) return Loop{*lap, /*counts=*/false};
  // A string instruction stays where it is while it counts.
  const auto lap = FindLap(trace, HasCounted);
  return lap && lap->size() > 1 ? std::optional(Loop{*lap, /*counts=*/true}) : std::nullopt;
}

bool Fills(const Loop& loop, Trace trace) {
  return std::ranges::equal(trace.subspan(loop.lap.size()),
                            trace.first(trace.size() - loop.lap.size()), {}, &Step::instruction,
                            &Step::instruction);
}

bool Recurs(Trace trace) {
  return std::ranges::count_if(trace,
                               [&](const Step& step) { return IsSame(step, trace.back()); }) > 1;
}

bool Watches(const Loop& loop, bool loaded, const std::function<bool(uint64_t)>& wanted) {
  for (const Step& step : loop.lap) {
    const Step& earlier = *(&step - loop.lap.size());
    for (size_t i = 0; i < std::size(step.registers); ++i) {
      const uint64_t value = step.registers[i];
      if (value != earlier.registers[i] || !wanted(value)) continue;
      const auto differs = [&](const Step& other) { return other.registers[i] != value; };
      if (!loaded || std::ranges::any_of(loop.lap, differs)) return true;
    }
  }
  return false;
}

// The outermost function has the loop itself. Its branch is passed least often, and if it is
// conditional it may tell when the wait is over.
std::optional<SpinSite> ChooseSite(const Loop& loop) {
  const Trace lap = loop.lap;
  std::map<uint64_t, std::vector<size_t>> branches;
  for (size_t i = 0; i < lap.size(); ++i) {
    if (IsJump(lap[i].code) || IsConditionalJump(lap[i].code))
      branches[lap[i].instruction].push_back(i);
  }
  const auto taken = [&](size_t i) {
    return IsJump(lap[i].code) ||
           lap[(i + 1) % lap.size()].instruction != lap[i].instruction + JumpBytes(lap[i].code);
  };
  std::erase_if(branches, [&](const auto& branch) {
    return std::ranges::count(branch.second, taken(branch.second[0]), taken) !=
           std::ssize(branch.second);
  });
  if (branches.empty()) return std::nullopt;

  const auto& [address, passes] = *std::ranges::min_element(branches, {}, [&](const auto& branch) {
    uint64_t stack = 0;
    for (const size_t i : branch.second)
      stack = std::max(stack, lap[i].registers[Step::kStackPointer]);
    return std::tuple(~stack, branch.second.size(), IsJump(lap[branch.second[0]].code));
  });
  const size_t first = *std::ranges::min_element(passes, [&](size_t a, size_t b) {
    return std::ranges::equal(lap[a].registers, lap[b].registers)
               ? lap[a].rest < lap[b].rest
               : std::ranges::lexicographical_compare(lap[a].registers, lap[b].registers);
  });
  return SpinSite{
      .address = address,
      .taken = taken(first),
      .counts = loop.counts,
      .passes = static_cast<uint32_t>(passes.size()),
      .steps_before = static_cast<uint32_t>(passes.size() == 1 ? 0 : (first + 1) % lap.size())};
}

}  // namespace weft::process::scheduler
