#include "tools/cli/split.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <utility>

#include "hostif/os/spawn.h"
#include "scenarios/parse/nearest.h"
#include "scenarios/run/console.h"
#include "scenarios/run/division.h"

namespace weft::cli {
namespace {

using scenarios::Fail;
using scenarios::kStatusWeftFailed;
using scenarios::kStatusWrongCall;
using scenarios::Plan;
using scenarios::RankGroup;
using scenarios::RunOptions;

int RunAlone(Plan plan, const RunOptions& options) {
  RankGroup alone;
  return scenarios::Run(std::move(plan), options, alone);
}

std::optional<std::string> WhyRefused(std::string_view option, const Plan& plan,
                                      const RunOptions& options) {
  if (!scenarios::IsDivisible(plan))
    return fmt::format("{} divides only a fabric of simulated hosts, with no program or TAP",
                       option);
  if (options.paced) return fmt::format("{} cannot go with --clock paced", option);
  if (!options.fabric.empty()) return fmt::format("{} cannot go with --fabric", option);
  return std::nullopt;
}

// Each rank has read the files for itself, perhaps on another machine.
bool HaveOnePlan(RankGroup& ranks, const Plan& plan) {
  uint64_t digest = Random(plan.seed, plan.settings.scenario).Next() + plan.topology.links.size();
  for (size_t flow = 0; flow < plan.flows.size(); ++flow) {
    digest = Mix(Mix(Mix(digest + plan.flows.from(flow)) + plan.flows.to(flow)) +
                 plan.flows.message_size(flow).count()) +
             plan.flows.start(flow).value();
  }
  return std::ranges::count(ranks.AllGather(digest), digest) == ranks.size();
}

int RunWithJobs(const std::string& text, Plan plan, const RunOptions& options) {
  uint32_t jobs = 0;
  if (!absl::SimpleAtoi(text, &jobs) || jobs < 1 || jobs > scenarios::kMaxForkedRanks) {
    return Fail(kStatusWrongCall, fmt::format("--jobs takes a number from 1 to {}, not {}",
                                              scenarios::kMaxForkedRanks, scenarios::Quoted(text)));
  }
  if (jobs == 1) return RunAlone(std::move(plan), options);
  if (const auto reason = WhyRefused("--jobs", plan, options))
    return Fail(kStatusWrongCall, *reason);
  if (const auto coupling = scenarios::FindCoupling(plan)) {
    Fail(0, "this runs as one job, since " + *coupling);
    return RunAlone(std::move(plan), options);
  }
  os::AllowManyFiles();
  const auto ranks = scenarios::ForkRanks(jobs);
  if (!ranks.ok()) return Fail(kStatusWeftFailed, ranks.error());
  return scenarios::Run(std::move(plan), options, **ranks);
}

int RunSplit(Plan plan, const RunOptions& options) {
  const auto joined = scenarios::JoinLaunchedRanks();
  if (!joined.ok()) return Fail(kStatusWeftFailed, joined.error());
  RankGroup& ranks = **joined;
  std::optional<std::string> refusal = WhyRefused("--split", plan, options);
  if (!HaveOnePlan(ranks, plan))
    refusal = "the ranks have read different scenarios: give them all the same files and options";
  const std::optional<std::string> coupling =
      refusal ? std::nullopt : scenarios::FindCoupling(plan);
  if (!refusal && !coupling) {
    if (!scenarios::LaunchedRanks())
      Fail(0, "this runs as one rank, since neither mpirun nor srun has started it");
    return scenarios::Run(std::move(plan), options, ranks);
  }
  ranks.Leave();
  if (ranks.rank() != 0) return 0;
  if (refusal) return Fail(kStatusWrongCall, *refusal);
  if (ranks.size() > 1) Fail(0, "this runs on one rank, since " + coupling.value());
  return RunAlone(std::move(plan), options);
}

}  // namespace

int RunOnRanks(const Invocation& call, Plan plan, const RunOptions& options) {
  if (call.split) return RunSplit(std::move(plan), options);
  return call.jobs ? RunWithJobs(*call.jobs, std::move(plan), options)
                   : RunAlone(std::move(plan), options);
}

}  // namespace weft::cli
