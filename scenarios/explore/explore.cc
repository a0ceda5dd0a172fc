#include "scenarios/explore/explore.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "hostif/guest/slots.h"
#include "hostif/machine/files.h"
#include "hostif/machine/machine.h"
#include "scenarios/control/channel.h"
#include "scenarios/explore/ranks.h"
#include "scenarios/explore/trials.h"
#include "scenarios/faults/injector.h"
#include "scenarios/input/text.h"
#include "scenarios/report/files.h"
#include "scenarios/report/json.h"
#include "scenarios/run/console.h"
#include "scenarios/schema/exploration.pb.h"

namespace weft::scenarios::explore {
namespace {

using Clock = std::chrono::steady_clock;
using Result = schema::Exploration;
using std::chrono::milliseconds;
using std::chrono::seconds;

// The clean run gets this long, and the others that many times its time and this much more: enough
// for a connection manager to send again twice.
constexpr seconds kCleanPatience{600};
constexpr int kSlack = 3;
constexpr seconds kPatience{10};

Faults FaultsOf(const Result::Run& run) { return {run.faults().begin(), run.faults().end()}; }

std::vector<Activity> ActivityOf(
    const google::protobuf::RepeatedPtrField<schema::Report::Activity>& rows) {
  std::vector<Activity> activity;
  for (const auto& row : rows)
    activity.push_back({row.host(), row.command(), row.packet(), row.count()});
  return activity;
}

// Of the guests that ran a program. Those that only stood by would repeat them.
std::vector<Activity> ProbeOf(const schema::Report& report) {
  std::vector<Activity> activity = ActivityOf(report.probe());
  std::erase_if(activity, [&report](const Activity& row) {
    return std::ranges::count(report.commands(), row.host, &schema::Report::Command::host) == 0;
  });
  return activity;
}

class Explorer {
 public:
  Explorer(const Exploration& exploration, const std::string& scratch)
      : exploration_(exploration), ranks_(exploration.out), trials_(exploration, scratch) {}

  int Run();

 private:
  std::optional<Faults> RunCleanly();
  void Try(std::string_view stage, const std::vector<Faults>& sets);
  void Describe(const Trial& trial, size_t number, Result::Run& run);
  Trial Shrink(Trial trial);
  std::vector<Trial> Rerun(const std::vector<Faults>& sets);
  std::vector<Result> Share(const Result& mine);
  void ShowProgress(std::string_view stage, size_t done, size_t all);
  void DropRepeats();
  std::string Summary() const;
  std::string PathOf(std::string_view name) const {
    return fmt::format("{}/{}", exploration_.out, name);
  }
  std::string ReplayCommand(std::string_view name) const;
  void Write(std::string_view name, std::string_view text);
  void Fail(int status, std::string_view reason);

  const Exploration& exploration_;
  Ranks ranks_;
  Trials trials_;
  Console console_;
  Clock::time_point start_ = Clock::now();
  Result result_;
  std::optional<int> failure_;
};

int Explorer::Run() {
  result_.set_version(1);
  const std::optional<Faults> singles = RunCleanly();
  if (singles) {
    std::vector<Faults> sets;
    for (const std::string& fault : *singles) sets.push_back({fault});
    Try("single faults", sets);

    // Faults that the programs survive alone may not be survived together.
    Faults survived;
    for (const Result::Run& run : result_.runs()) {
      if (run.verdict() == NameOf(Verdict::kPassed) && run.struck() && !exploration_.probe)
        survived.push_back(run.faults(0));
    }
    const size_t left = exploration_.runs - result_.runs_size();
    Try("mixtures", Mixtures(survived, std::min(left, survived.size()), exploration_.seed));
  }
  ranks_.Finish([this] { return trials_.Pause(); });
  console_.ClearProgress();
  if (singles && ranks_.rank() == 0) {
    DropRepeats();
    Write("explore.json", AsJson(result_));
    if (const auto problem = PrintResult(Summary())) Fail(kStatusWeftFailed, *problem);
  }
  if (trials_.problem()) Fail(kStatusWeftFailed, *trials_.problem());
  if (trials_.signal() != 0) return machine::StatusOfSignal(trials_.signal());
  // A launcher ends the whole job at the first rank that fails, so only the last to end may.
  if (ranks_.rank() != 0) return failure_ == kStatusWeftFailed ? kStatusWeftFailed : 0;
  const bool any = std::ranges::any_of(result_.runs(), &Result::Run::has_replay);
  return failure_.value_or(any ? kStatusUnexpected : 0);
}

// Rank 0 runs, and tells the others what to try.
std::optional<Faults> Explorer::RunCleanly() {
  const auto given = std::chrono::ceil<milliseconds>(exploration_.timeout.value_or(kCleanPatience));
  Result plan;
  if (ranks_.rank() == 0) {
    console_.ShowProgress("a run without faults");
    trials_.timeout = given;
    const Trial clean = Rerun({{}})[0];
    Faults singles = exploration_.probe
                         ? ProbeFaults(ProbeOf(clean.report))
                         : SingleFaults(ActivityOf(clean.report.activity()), exploration_.topology);
    if (clean.verdict != Verdict::kPassed) {
      console_.ClearProgress();
      control::WriteAll(STDERR_FILENO, clean.log);
      Fail(clean.report.exit_status() != 0 ? clean.report.exit_status() : kStatusWeftFailed,
           fmt::format("nothing was explored, because the run without faults did not pass: {}",
                       clean.detail));
    } else if (singles.empty()) {
      Fail(kStatusWrongCall,
           exploration_.probe ? "there is nothing to explore: no driver gave its device a command"
                              : "there is nothing to explore: the run used no device");
    } else {
      if (singles.size() > exploration_.runs) {
        console_.Say(fmt::format("the budget covers {} of {} single faults", exploration_.runs,
                                 singles.size()));
        singles.resize(exploration_.runs);
      }
      plan.add_runs()->mutable_faults()->Add(singles.begin(), singles.end());
      plan.set_programs_end(
          std::ranges::none_of(clean.report.commands(), &schema::Report::Command::stopped));
      plan.set_timeout_ms(
          (exploration_.timeout
               ? given
               : milliseconds(std::chrono::ceil<seconds>(kSlack * clean.took) + kPatience))
              .count());
    }
  }
  plan = Share(plan)[0];
  if (plan.runs().empty()) return std::nullopt;
  trials_.timeout = milliseconds(plan.timeout_ms());
  result_.set_timeout_ms(plan.timeout_ms());
  trials_.programs_end = plan.programs_end();
  result_.set_programs_end(plan.programs_end());
  return FaultsOf(plan.runs(0));
}

// The ranks take the sets in turn, and each ends with all the results.
void Explorer::Try(std::string_view stage, const std::vector<Faults>& sets) {
  std::vector<Faults> share;
  for (size_t i = ranks_.rank(); i < sets.size(); i += ranks_.size()) share.push_back(sets[i]);
  std::vector<Trial> trials = trials_.Run(share, [&](size_t done) {
    ShowProgress(stage, done, share.size());
    return !exploration_.time || Clock::now() - start_ < *exploration_.time;
  });

  std::vector<Faults> suspects;
  for (Trial& trial : trials) {
    if (!trial.bad()) continue;
    trial = Shrink(std::move(trial));
    suspects.push_back(trial.faults);
  }
  const std::vector<Trial> again = trials_.Run(suspects, [&](size_t done) {
    ShowProgress("confirming", done, suspects.size());
    return true;
  });
  Result mine;
  for (size_t i = 0, suspect = 0; i < trials.size(); ++i) {
    Result::Run& run = *mine.add_runs();
    Describe(trials[i], result_.runs_size() + i * ranks_.size() + ranks_.rank() + 1, run);
    if (!trials[i].bad()) continue;
    const Verdict second = again[suspect++].verdict;
    if (second != Verdict::kNotRun) run.set_repeats(second == trials[i].verdict);
  }

  const std::vector<Result> all = Share(mine);
  for (size_t i = 0; i < sets.size(); ++i) {
    const Result& part = all[i % all.size()];
    const auto place = static_cast<int>(i / all.size());
    if (place < part.runs_size()) *result_.add_runs() = part.runs(place);
  }
}

// Takes out one fault after another, for as long as the run ends the same way. Each was survived
// alone, so two are the fewest.
Trial Explorer::Shrink(Trial trial) {
  while (trial.faults.size() > 2) {
    console_.ShowProgress("shrinking");
    std::vector<Faults> smaller(trial.faults.size(), trial.faults);
    for (size_t i = 0; i < smaller.size(); ++i)
      smaller[i].erase(smaller[i].begin() + static_cast<ptrdiff_t>(i));
    const std::vector<Trial> tried = Rerun(smaller);
    const auto same = std::ranges::find(tried, trial.verdict, &Trial::verdict);
    if (same == tried.end()) break;
    trial = *same;
  }
  return trial;
}

std::vector<Trial> Explorer::Rerun(const std::vector<Faults>& sets) {
  return trials_.Run(sets, [](size_t /*done*/) { return true; });
}

void Explorer::Describe(const Trial& trial, size_t number, Result::Run& run) {
  run.mutable_faults()->Add(trial.faults.begin(), trial.faults.end());
  run.set_verdict(std::string(NameOf(trial.verdict)));
  run.set_detail(trial.detail);
  const auto& listed = trial.report.faults();
  run.set_struck(std::cmp_greater_equal(listed.size(), trial.faults.size()) &&
                 std::all_of(listed.end() - static_cast<ptrdiff_t>(trial.faults.size()),
                             listed.end(), [](const auto& fault) { return fault.fired() != 0; }));
  for (const schema::Report::Finding& finding : trial.report.findings()) {
    if (finding.kind() != faults::kInjectedFault.name &&
        finding.kind() != faults::kFaultNeverFired.name &&
        std::ranges::count(run.findings(), finding.kind()) == 0)
      run.add_findings(finding.kind());
  }
  if (!trial.bad()) return;
  const std::string stem = fmt::format("{}-{}", run.verdict(), number);
  run.set_replay(stem + ".txtpb");
  std::string replay = ReplayCommand(run.replay());
  std::ranges::replace(replay, '\n', '?');
  Write(run.replay(), fmt::format("# {}: {}. To see it again, from where it was found:\n#   {}\n{}",
                                  run.verdict(), run.detail(), replay, trials_.ScenarioOf(trial)));
  Write(stem + ".log", trial.log);
}

// If the others cannot be reached, this rank's part is all that there is.
std::vector<Result> Explorer::Share(const Result& mine) {
  const auto parts = ranks_.Exchange(mine.SerializeAsString(), [this] { return trials_.Pause(); });
  if (!parts) {
    if (trials_.signal() == 0) Fail(kStatusWeftFailed, "cannot write to " + exploration_.out);
    return {mine};
  }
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

// Two mixtures may have shrunk to the same faults.
void Explorer::DropRepeats() {
  std::set<Faults> seen;
  for (Result::Run& run : *result_.mutable_runs()) {
    if (!run.has_replay() || seen.insert(FaultsOf(run)).second) continue;
    std::filesystem::path path = PathOf(run.replay());
    unlink(path.c_str());
    unlink(path.replace_extension(".log").c_str());
    run.clear_replay();
  }
}

std::string Explorer::Summary() const {
  std::string text;
  std::map<std::string_view, size_t> counts;
  size_t missed = 0;
  for (const Result::Run& run : result_.runs()) {
    ++counts[run.verdict()];
    if (run.verdict() != NameOf(Verdict::kNotRun) && !run.struck()) ++missed;
    if (!run.has_replay()) continue;
    text += fmt::format("{}: {}{}\n", run.verdict(), run.detail(),
                        run.repeats() || !run.has_repeats() ? "" : " (not on a second try)");
    for (const std::string& fault : run.faults()) text += fmt::format("  fault {{ {} }}\n", fault);
    text += fmt::format("  {}\n", ReplayCommand(run.replay()));
  }
  const auto count = [&counts](Verdict verdict) { return counts[NameOf(verdict)]; };
  text += fmt::format("{} runs: {} passed, {} failed cleanly, {} crashed, {} hung",
                      result_.runs_size() - count(Verdict::kNotRun), count(Verdict::kPassed),
                      count(Verdict::kFailed), count(Verdict::kCrashed), count(Verdict::kHung));
  if (missed != 0) text += fmt::format("; in {} a fault never struck", missed);
  if (count(Verdict::kNotRun) != 0)
    text += fmt::format("; {} more were not run", count(Verdict::kNotRun));
  return text + '\n';
}

std::string Explorer::ReplayCommand(std::string_view name) const {
  return "weft " + AsShellWords(trials_.Arguments(PathOf(name)));
}

void Explorer::Write(std::string_view name, std::string_view text) {
  if (const auto problem = ReplaceFile(PathOf(name), text)) Fail(kStatusWeftFailed, *problem);
}

void Explorer::Fail(int status, std::string_view reason) {
  if (!failure_) failure_ = status;
  if (trials_.signal() == 0) console_.Say(reason);
}

}  // namespace

std::string UnbindCommand() {
  return fmt::format("echo {0} >/sys/bus/pci/devices/{0}/driver/unbind",
                     guest::AddressOfSlot(guest::kFirstDeviceSlot));
}

int Explore(const Exploration& exploration) {
  if (const auto problem = MakeOutputDirectory(exploration.out)) {
    Console().Say(*problem);
    return kStatusWrongCall;
  }
  const auto scratch = machine::ScratchDirectory::Create();
  if (!scratch.ok()) {
    Console().Say(std::string(scratch.status().message()));
    return kStatusWeftFailed;
  }
  return Explorer(exploration, scratch->path()).Run();
}

}  // namespace weft::scenarios::explore
