#include "scenarios/explore/explore.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "hostif/os/files.h"
#include "hostif/os/machine.h"
#include "hostif/process/finding_kinds.h"
#include "scenarios/explore/driver.h"
#include "scenarios/explore/shrink.h"
#include "scenarios/explore/summary.h"
#include "scenarios/explore/trials.h"
#include "scenarios/faults/injector.h"
#include "scenarios/parse/escape.h"
#include "scenarios/ranks/rank_group.h"
#include "scenarios/report/files.h"
#include "scenarios/report/json.h"
#include "scenarios/report/output_directory.h"
#include "scenarios/run/console.h"
#include "scenarios/schema/exploration.pb.h"

namespace weft::scenarios::explore {
namespace {

using Clock = std::chrono::steady_clock;
using Result = schema::Exploration;
using std::chrono::milliseconds;
using std::chrono::seconds;

// A run with faults may take kTimeoutFactor times as long as the one without, plus kExtraTime,
// which lets a connection manager send again twice.
constexpr seconds kCleanRunTimeout{600};
// The debug kernel is slow.
constexpr seconds kCleanRunTimeoutOfDriver{1800};
constexpr int kTimeoutFactor = 3;
constexpr seconds kExtraTime{10};
// In its place for a driver, which may wait a minute or two for a lost interrupt.
constexpr seconds kExtraTimeOfDriver{200};

constexpr std::string_view kResultFile = "explore.json";
// In the first line of a replay.
constexpr std::string_view kReplayHint = "To see it again, from where it was found:";

// The result, a replay such as hung-3.txtpb, or its log.
bool IsExplorationFile(const std::string& name) {
  return name == kResultFile || fnmatch("@(crashed|hung|leaked|failed)-+([0-9]).@(txtpb|log)",
                                        name.c_str(), FNM_EXTMATCH) == 0;
}

bool ExplorationWrote(const std::string& directory, const std::string& name) {
  if (!IsExplorationFile(name)) return false;
  std::filesystem::path path = directory + "/" + name;
  // A log has no fixed first line, so it is recognised by the replay file beside it.
  if (path.extension() == ".log") path.replace_extension(".txtpb");
  const std::string start = StartOfFile(path).value_or("");
  if (name == kResultFile)
    return fnmatch(R"({*"version"*"timeout_ms"*"runs"*)", start.c_str(), 0) == 0;
  return start.starts_with("# ") && start.find(kReplayHint) < start.find('\n');
}

Faults FaultsOf(const Result::Run& run) { return {run.faults().begin(), run.faults().end()}; }

Trial TrialOf(const Result::Run& run) {
  return {.faults = FaultsOf(run),
          .allocation = run.allocation(),
          .schedule = run.has_seed() ? std::optional(Schedule{run.seed()}) : std::nullopt};
}

std::set<std::string> ProgramHostsOf(const schema::Report& report) {
  std::set<std::string> hosts;
  for (const schema::Report::Command& command : report.commands()) hosts.insert(command.host());
  return hosts;
}

std::vector<Activity> ActivityOf(
    const google::protobuf::RepeatedPtrField<schema::Report::Activity>& rows) {
  std::vector<Activity> activity;
  for (const auto& row : rows) {
    activity.push_back({row.host(), row.command(), row.packet(), row.count(),
                        row.has_vector() ? std::optional(row.vector()) : std::nullopt});
  }
  return activity;
}

// Only from guests that ran a program. Idle guests would repeat the same lines.
std::vector<Activity> OfBusyHosts(std::vector<Activity> activity, const schema::Report& report) {
  std::erase_if(activity, [&report](const Activity& row) {
    return std::ranges::count(report.commands(), row.host, &schema::Report::Command::host) == 0;
  });
  return activity;
}

// Whether or not their kinds were chosen.
std::vector<Candidate> CandidatesAfter(const Trial& clean, const Exploration& exploration) {
  const schema::Report& report = clean.report;
  if (exploration.cycles_driver()) {
    return DriverFaults(OfBusyHosts(ActivityOf(report.activity()), report),
                        AllocationsIn(clean.log));
  }
  const Faults faults = exploration.probe
                            ? ProbeFaults(OfBusyHosts(ActivityOf(report.probe()), report))
                            : SingleFaults(ActivityOf(report.activity()), exploration.topology,
                                           ProgramHostsOf(report));
  std::vector<Candidate> candidates;
  for (const std::string& fault : faults) candidates.push_back({.fault = fault});
  return candidates;
}

std::string DescribeDelay(const schema::Report::Finding& finding) {
  std::string text = finding.where() + ' ' + finding.text();
  if (finding.stacks().empty()) return text;
  const auto& frames = finding.stacks(0).frames();
  const auto own = std::ranges::find_if(frames, [](const schema::Report::Frame& frame) {
    return !frame.file().empty() && !frame.file().starts_with("/usr/");
  });
  if (own == frames.end()) return text;
  return fmt::format("{} That was in {} at {}:{}.", text, own->function(),
                     std::filesystem::path(own->file()).filename().string(), own->line());
}

class Explorer {
 public:
  Explorer(const Exploration& exploration, const std::string& scratch)
      : exploration_(exploration), ranks_(*exploration.ranks), trials_(exploration, scratch) {
    ranks_.pause = [this] { return trials_.Pause(); };
  }

  int Run();

 private:
  bool OpenOutput();
  void Publish();
  std::optional<std::vector<Trial>> RunWithoutFaults();
  void TrySchedules();
  void TryFaults(const std::vector<Trial>& singles);
  void TrySets(std::string_view stage, std::vector<Trial> wanted);
  using Runs = google::protobuf::RepeatedPtrField<Result::Run>;
  void Try(std::string_view stage, const std::vector<Trial>& wanted, Runs& runs);
  bool FoundRace() const {
    return std::ranges::any_of(result_.schedules(), &Result::Run::has_replay);
  }
  void Describe(const Trial& trial, size_t number, Result::Run& run);
  std::vector<Result> Share(const Result& mine);
  void ShowProgress(std::string_view stage, size_t done, size_t all);
  void DropRepeats();
  std::string StagedPathOf(std::string_view name) const {
    return fmt::format("{}/{}", staging_, name);
  }
  std::string ReplayCommand(const Result::Run& run) const;
  void Write(std::string_view name, std::string_view text);
  void Fail(int status, std::string_view reason);

  const Exploration& exploration_;
  RankGroup& ranks_;
  Trials trials_;
  os::EventLoop loop_;
  StandardStreams streams_{loop_.io(), trials_.signals()};
  Console console_{streams_};
  // Rank 0 has it, and all ranks write in its staging directory.
  std::optional<OutputDirectory> out_;
  std::string staging_;
  bool files_complete_ = true;
  Clock::time_point start_ = Clock::now();
  Result result_;
  std::optional<int> failure_;
};

int Explorer::Run() {
  result_.set_version(1);
  const auto singles = OpenOutput() ? RunWithoutFaults() : std::nullopt;
  if (singles && exploration_.schedules) TrySchedules();
  if (singles && !FoundRace()) TryFaults(*singles);
  // All ranks have written their files by then.
  if (TryAllGather(ranks_, "")) ranks_.Leave();
  console_.ClearProgress();
  if (singles && ranks_.rank() == 0) {
    DropRepeats();
    Publish();
    console_.Print(Summary(result_, std::bind_front(&Explorer::ReplayCommand, this)));
  }
  out_.reset();
  if (!trials_.health().ok()) Fail(kStatusWeftFailed, trials_.health().error());
  streams_.Drain();
  for (const std::string& failure : console_.TakeFailures()) Fail(kStatusWeftFailed, failure);
  streams_.Drain();
  if (trials_.signal() != 0) return os::StatusOfSignal(trials_.signal());
  // A launcher ends the whole job at the first rank that fails, so only the last to end may.
  if (ranks_.rank() != 0) return failure_ == kStatusWeftFailed ? kStatusWeftFailed : 0;
  const bool any = FoundRace() || std::ranges::any_of(result_.runs(), &Result::Run::has_replay);
  return failure_.value_or(any ? kStatusUnexpected : 0);
}

// The scenario's own seed comes first, unless the clean run has had it.
void Explorer::TrySchedules() {
  std::vector<Trial> wanted;
  for (uint64_t i = 0; i < exploration_.seeds; ++i)
    wanted.push_back(
        {.schedule = Schedule{exploration_.seed + i + (exploration_.virtual_clock ? 1 : 0)}});
  Try("seeds", wanted, *result_.mutable_schedules());
  Runs& runs = *result_.mutable_schedules();
  runs.erase(std::remove_if(
                 runs.begin(), runs.end(),
                 [](const Result::Run& run) { return run.verdict() == NameOf(Verdict::kNotRun); }),
             runs.end());
}

void Explorer::TryFaults(const std::vector<Trial>& singles) {
  TrySets("single faults", singles);

  // Faults that the programs survive alone may not be survived together.
  Faults survived;
  for (const Result::Run& run : result_.runs()) {
    if (run.verdict() == NameOf(Verdict::kPassed) && run.struck() && !exploration_.probe)
      survived.push_back(run.faults(0));
  }
  const size_t left = exploration_.runs - result_.runs_size();
  std::vector<Trial> mixtures;
  for (Faults& faults : Combinations(survived, std::min(left, survived.size()), exploration_.seed))
    mixtures.push_back({.faults = std::move(faults)});
  TrySets("mixtures", std::move(mixtures));
}

void Explorer::TrySets(std::string_view stage, std::vector<Trial> wanted) {
  uint64_t seed = exploration_.seed + result_.runs_size();
  for (Trial& trial : wanted) {
    if (exploration_.virtual_clock) trial.schedule = Schedule{++seed};
    trial.shares_boot = exploration_.cycles_driver();
  }
  Try(stage, wanted, *result_.mutable_runs());
}

bool Explorer::OpenOutput() {
  std::string within;
  if (ranks_.rank() == 0) {
    auto out = OutputDirectory::Open(exploration_.out, {kResultFile, ExplorationWrote},
                                     exploration_.input_files, IsExplorationFile);
    if (out.ok()) {
      within = out_.emplace(std::move(*out)).staging().substr(exploration_.out.size());
    } else {
      Fail(out.error().status, out.error().reason);
    }
  }
  const auto parts = TryAllGather(ranks_, within);
  if (!parts || parts->front().empty()) return false;
  staging_ = exploration_.out + parts->front();
  return true;
}

void Explorer::Publish() {
  Write(kResultFile, AsJson(result_));
  // Another rank may have failed to write its part, and has said so.
  for (const Result::Run& run : FoundRace() ? result_.schedules() : result_.runs()) {
    if (!run.has_replay()) continue;
    std::filesystem::path path = StagedPathOf(run.replay());
    files_complete_ &= access(path.c_str(), F_OK) == 0 &&
                       access(path.replace_extension(".log").c_str(), F_OK) == 0;
  }
  if (!files_complete_) return Fail(kStatusWeftFailed, "no file of this exploration is written");
  if (const auto done = out_.value().Commit(); !done.ok()) Fail(kStatusWeftFailed, done.error());
}

// Rank 0 runs, and tells the others what to try.
std::optional<std::vector<Trial>> Explorer::RunWithoutFaults() {
  const auto given = std::chrono::ceil<milliseconds>(exploration_.timeout.value_or(
      exploration_.cycles_driver() ? kCleanRunTimeoutOfDriver : kCleanRunTimeout));
  Result plan;
  if (ranks_.rank() == 0) {
    console_.ShowProgress("a run without faults");
    trials_.timeout = given;
    const Trial clean = trials_.Run({.schedule = exploration_.virtual_clock
                                                     ? std::optional(Schedule{exploration_.seed})
                                                     : std::nullopt});
    std::vector<Candidate> singles = CandidatesAfter(clean, exploration_);
    const bool any = !singles.empty();
    std::erase_if(singles,
                  [this](const Candidate& one) { return !one.IsAmong(exploration_.actions); });
    const bool only_seeds = exploration_.schedules && exploration_.virtual_clock;
    if (clean.verdict != Verdict::kPassed) {
      console_.Log(clean.log);
      Fail(clean.report.exit_status() != 0 ? clean.report.exit_status() : kStatusWeftFailed,
           fmt::format("nothing was explored, because the run without faults did not pass: {}",
                       clean.detail));
    } else if (any && singles.empty() && !only_seeds) {
      Fail(kStatusWrongCall, "there is nothing to explore: no fault of those kinds fits this run");
    } else if (singles.empty() && !only_seeds) {
      Fail(kStatusWrongCall,
           exploration_.probe
               ? "there is nothing to explore: the driver had no command or interrupt, "
                 "and its allocations can fail only with --kernel debug"
               : "there is nothing to explore: the run used no device");
    } else {
      if (singles.size() > exploration_.runs) {
        console_.Say(fmt::format("the budget covers {} of {} single faults", exploration_.runs,
                                 singles.size()));
        singles.resize(exploration_.runs);
      }
      for (const Candidate& single : singles) {
        Result::Run& run = *plan.add_runs();
        single.fault.empty() ? run.set_allocation(single.allocation) : run.add_faults(single.fault);
      }
      const seconds extra = exploration_.cycles_driver() ? kExtraTimeOfDriver : kExtraTime;
      plan.set_simulated_timeout_ms(
          exploration_.timeout.value_or(
              kTimeoutFactor * std::chrono::ceil<seconds>(std::chrono::nanoseconds(
                                   static_cast<int64_t>(clean.report.simulated_ns()))) +
              kExtraTime) /
          milliseconds(1));
      plan.set_programs_end(
          std::ranges::none_of(clean.report.commands(), &schema::Report::Command::stopped));
      plan.set_timeout_ms(
          (exploration_.timeout
               ? given
               : milliseconds(std::chrono::ceil<seconds>(kTimeoutFactor * clean.took) + extra))
              .count());
    }
  }
  plan = Share(plan)[0];
  if (!plan.has_timeout_ms()) return std::nullopt;
  trials_.timeout = milliseconds(plan.timeout_ms());
  result_.set_timeout_ms(plan.timeout_ms());
  trials_.simulated_timeout = milliseconds(plan.simulated_timeout_ms());
  if (exploration_.schedules || exploration_.virtual_clock)
    result_.set_simulated_timeout_ms(plan.simulated_timeout_ms());
  trials_.programs_end = plan.programs_end();
  result_.set_programs_end(plan.programs_end());
  std::vector<Trial> singles;
  for (const Result::Run& run : plan.runs()) singles.push_back(TrialOf(run));
  return singles;
}

// The ranks take the sets in turn, and each ends with all the results.
void Explorer::Try(std::string_view stage, const std::vector<Trial>& wanted, Runs& runs) {
  std::vector<Trial> share;
  for (size_t i = ranks_.rank(); i < wanted.size(); i += ranks_.size()) share.push_back(wanted[i]);
  // One race is enough.
  const bool seeds = &runs == &result_.schedules();
  const auto time = seeds ? exploration_.time_for_seeds : exploration_.time;
  std::vector<Trial> trials = trials_.Run(share, [&](size_t done, bool any_bad) {
    ShowProgress(stage, done, share.size());
    return !(seeds && any_bad) && (!time || Clock::now() - start_ < *time);
  });

  std::vector<Trial> suspects;
  std::map<size_t, size_t> suspect_of;
  std::set<std::vector<std::string>> places;
  for (size_t i = 0; i < trials.size(); ++i) {
    Trial& trial = trials[i];
    if (seeds && !suspects.empty()) trial = {};
    if (!trial.bad()) continue;
    // Each takes a boot of its own, so one is enough for a place.
    if (trial.shares_boot && !trial.stack.empty() && !places.insert(trial.stack).second) continue;
    console_.ShowProgress("shrinking");
    trial = Shrink(trials_, std::move(trial));
    suspect_of[i] = suspects.size();
    suspects.push_back(
        {.faults = trial.faults, .allocation = trial.allocation, .schedule = trial.schedule});
  }
  const std::vector<Trial> again = trials_.Run(suspects, [&](size_t done, bool /*any_bad*/) {
    ShowProgress("confirming", done, suspects.size());
    return true;
  });
  Result mine;
  for (size_t i = 0; i < trials.size(); ++i) {
    Result::Run& run = *mine.add_runs();
    Describe(trials[i], runs.size() + i * ranks_.size() + ranks_.rank() + 1, run);
    if (!suspect_of.contains(i)) continue;
    const Verdict second = again[suspect_of[i]].verdict;
    if (second != Verdict::kNotRun) run.set_repeats(second == trials[i].verdict);
  }

  const std::vector<Result> all = Share(mine);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const Result& part = all[i % all.size()];
    const auto place = static_cast<int>(i / all.size());
    if (place < part.runs_size()) *runs.Add() = part.runs(place);
  }
}

void Explorer::Describe(const Trial& trial, size_t number, Result::Run& run) {
  run.mutable_faults()->Add(trial.faults.begin(), trial.faults.end());
  run.set_verdict(std::string(NameOf(trial.verdict)));
  run.set_detail(trial.detail);
  if (trial.schedule) run.set_seed(trial.schedule->seed);
  run.mutable_stack()->Add(trial.stack.begin(), trial.stack.end());
  const auto& listed = trial.report.faults();
  run.set_struck(std::cmp_greater_equal(listed.size(), trial.faults.size()) &&
                 std::all_of(listed.end() - static_cast<ptrdiff_t>(trial.faults.size()),
                             listed.end(), [](const auto& fault) { return fault.fired() != 0; }));
  if (trial.allocation != 0) {
    run.set_allocation(trial.allocation);
    run.set_struck(AllocationFailed(trial));
  }
  for (const schema::Report::Finding& finding : trial.report.findings()) {
    if (finding.kind() != faults::kInjectedFault.name &&
        finding.kind() != faults::kFaultNeverFired.name &&
        std::ranges::count(run.findings(), finding.kind()) == 0)
      run.add_findings(finding.kind());
  }
  for (const schema::Report::Finding& remark : trial.report.remarks()) {
    if (remark.kind() == process::kInjectedDelay.name) run.add_delays(DescribeDelay(remark));
    if (remark.kind() == process::kNotReproducible.name &&
        std::ranges::count(run.findings(), remark.kind()) == 0)
      run.add_findings(remark.kind());
  }
  if (!trial.bad()) return;
  const std::string stem = fmt::format("{}-{}", run.verdict(), number);
  run.set_replay(stem + ".txtpb");
  Write(run.replay(),
        fmt::format("# {}: {}. {}\n#   {}\n{}", run.verdict(), Printable(run.detail()), kReplayHint,
                    ReplayCommand(run), trials_.ScenarioOf(trial)));
  Write(stem + ".log", trial.log);
}

// If the others cannot be reached, this rank's part is all that there is.
std::vector<Result> Explorer::Share(const Result& mine) {
  const auto parts = TryAllGather(ranks_, mine.SerializeAsString());
  if (!parts) return {mine};
  std::vector<Result> all(parts->size());
  for (size_t i = 0; i < all.size(); ++i) all[i].ParseFromString((*parts)[i]);
  return all;
}

void Explorer::ShowProgress(std::string_view stage, size_t done, size_t all) {
  constexpr size_t kWidth = 30;
  if (ranks_.rank() != 0) return;
  console_.ShowProgress(fmt::format("[{:<{}}] {} of {} {}", std::string(kWidth * done / all, '#'),
                                    kWidth, done, all, stage));
}

// Two combinations may have shrunk to the same faults.
void Explorer::DropRepeats() {
  std::set<Faults> seen;
  for (Result::Run& run : *result_.mutable_runs()) {
    if (!run.has_replay() || run.has_allocation() || seen.insert(FaultsOf(run)).second) continue;
    std::filesystem::path path = StagedPathOf(run.replay());
    unlink(path.c_str());
    unlink(path.replace_extension(".log").c_str());
    run.clear_replay();
  }
}

std::string Explorer::ReplayCommand(const Result::Run& run) const {
  return "weft " + AsPrintableShellWords(trials_.Arguments(
                       fmt::format("{}/{}", exploration_.out, run.replay()), TrialOf(run)));
}

void Explorer::Write(std::string_view name, std::string_view text) {
  const auto written = WriteFile(StagedPathOf(name), text);
  if (written.ok()) return;
  files_complete_ = false;
  Fail(kStatusWeftFailed, out_ ? out_->WithFinalPaths(written.error()) : written.error());
}

void Explorer::Fail(int status, std::string_view reason) {
  if (!failure_) failure_ = os::HasShortage() ? kStatusWeftFailed : status;
  if (trials_.signal() == 0) console_.Say(os::DescribeShortage().value_or(std::string(reason)));
}

}  // namespace

int Explore(const Exploration& exploration) {
  os::ScratchDirectory::RemoveAbandoned();
  const auto scratch = os::ScratchDirectory::Create();
  if (!scratch.ok()) return Fail(kStatusWeftFailed, scratch.error());
  return Explorer(exploration, scratch->path()).Run();
}

}  // namespace weft::scenarios::explore
