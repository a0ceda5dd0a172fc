#include "scenarios/explore/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <regex>
#include <vector>

#include "scenarios/explore/trial.h"
#include "scenarios/parse/escape.h"

namespace weft::scenarios::explore {
namespace {

using Run = schema::Exploration::Run;
using Group = std::vector<const Run*>;

// A kernel's reports of one bug differ in their addresses and process ids.
std::string WithoutNumbers(const std::string& detail) {
  static const std::regex kNumber(R"( (0x[0-9a-f]+|[0-9a-f]{16}|[0-9]+)\b)");
  return std::regex_replace(detail, kNumber, "");
}

// Crashes come first, and among them the rarest, which the common ones would bury.
std::vector<Group> GroupByStack(const schema::Exploration& result) {
  std::vector<Group> groups;
  for (const Run& run : result.runs().empty() ? result.schedules() : result.runs()) {
    if (!run.has_replay()) continue;
    const auto same = std::ranges::find_if(groups, [&run](const Group& group) {
      return !run.stack().empty() && std::ranges::equal(group[0]->stack(), run.stack()) &&
             WithoutNumbers(group[0]->detail()) == WithoutNumbers(run.detail());
    });
    (same != groups.end() ? *same : groups.emplace_back()).push_back(&run);
  }
  std::ranges::sort(groups, {}, [](const Group& group) {
    return std::tuple(group[0]->verdict() != NameOf(Verdict::kCrashed), group.size(),
                      group[0]->replay().size(), std::string_view(group[0]->replay()));
  });
  return groups;
}

std::string Counts(const schema::Exploration& result) {
  std::map<std::string_view, size_t> counts;
  size_t missed = 0;
  for (const Run& run : result.runs()) {
    ++counts[run.verdict()];
    if (run.verdict() != NameOf(Verdict::kNotRun) && !run.struck()) ++missed;
  }
  const auto count = [&counts](Verdict verdict) { return counts[NameOf(verdict)]; };
  std::string text =
      fmt::format("{} runs: {} passed, {} failed cleanly, {} crashed, {} hung",
                  result.runs_size() - count(Verdict::kNotRun), count(Verdict::kPassed),
                  count(Verdict::kFailed), count(Verdict::kCrashed), count(Verdict::kHung));
  if (count(Verdict::kLeaked) != 0) text += fmt::format(", {} leaked", count(Verdict::kLeaked));
  if (missed != 0) text += fmt::format("; in {} a fault never struck", missed);
  if (count(Verdict::kNotRun) != 0)
    text += fmt::format("; {} more were not run", count(Verdict::kNotRun));
  return text + '\n';
}

}  // namespace

std::string Summary(const schema::Exploration& result,
                    const std::function<std::string(const Run&)>& replay_command) {
  std::string text;
  for (const Group& group : GroupByStack(result)) {
    const auto reliable = std::ranges::find_if(group, &Run::repeats);
    const Run& run = reliable != group.end() ? **reliable : *group[0];
    text += fmt::format("{}: {}{}\n", run.verdict(), Printable(run.detail()),
                        run.repeats() || !run.has_repeats() ? "" : " (not on a second try)");
    for (const std::string& frame : run.stack()) text += fmt::format("    {}\n", Printable(frame));
    for (const std::string& fault : run.faults()) text += fmt::format("  fault {{ {} }}\n", fault);
    if (run.has_allocation()) text += fmt::format("  allocation {} fails\n", run.allocation());
    for (const std::string& delay : run.delays()) text += fmt::format("  {}\n", Printable(delay));
    text += fmt::format("  {}\n", replay_command(run));
    if (group.size() > 1)
      text += fmt::format("  and {} more at the same place\n", group.size() - 1);
  }
  if (const auto& seeds = result.schedules(); !seeds.empty()) {
    const auto passed = std::ranges::count(seeds, NameOf(Verdict::kPassed), &Run::verdict);
    text += fmt::format("{} seeds with no fault: {} passed{}\n", seeds.size(), passed,
                        passed != seeds.size() ? "; nothing more was tried" : "");
    if (result.runs().empty()) return text;
  }
  return text + Counts(result);
}

}  // namespace weft::scenarios::explore
