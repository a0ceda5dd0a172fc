#include "scenarios/run/output.h"

#include <cstdlib>
#include <filesystem>
#include <set>

#include "hostif/guest/kernel_log.h"
#include "scenarios/report/formats.h"
#include "scenarios/report/run_files.h"

namespace weft::scenarios {
namespace {

// The run was over but for its output, so what ended the wait for that has ended the run.
void EndAsCutShort(Outcome& outcome, const RunOptions& options, const RunResources& resources) {
  if (outcome.ended_by == Ending::kError || outcome.ended_by == Ending::kTimeout ||
      outcome.ended_by == Ending::kSignal) {
    return;
  }
  if (resources.streams.timed_out()) {
    outcome.ended_by = Ending::kTimeout;
    outcome.exit_status = kStatusTimeout;
  } else if (!options.serving) {
    outcome.ended_by = Ending::kSignal;
    outcome.signal = resources.signals.first();
    outcome.exit_status = os::StatusOfSignal(outcome.signal);
  }
}

}  // namespace

std::optional<std::string> KernelLogsElsewhere(const RunOptions& options) {
  const char* chosen = getenv("WEFT_KERNEL_LOGS");
  std::error_code ignored;
  if (chosen == nullptr || std::filesystem::equivalent(chosen, options.out, ignored))
    return std::nullopt;
  return chosen;
}

Expected<OutputDirectory, OutputDirectory::Refusal> OpenOutput(const Plan& plan,
                                                               const RunOptions& options) {
  std::set<std::string> names;
  if (options.capture) names.insert(kCaptureFile);
  if (options.events) names.insert(kEventLogFile);
  if (options.trace) names.insert(kTraceFile);
  if (plan.series) names.insert(kSeriesFile);
  if (plan.hpcc_results) names.insert(kHpccFile);
  if (options.log.topics != 0) names.insert(kDeviceLogFile);
  if (plan.machines == MachineKind::kGuests && !KernelLogsElsewhere(options)) {
    for (size_t host = 0; host < plan.hosts.size(); ++host) {
      if (plan.hosts[host].runs_programs)
        names.insert(plan.topology.hosts[host].name + std::string(guest::kKernelLogSuffix));
    }
  }
  return OutputDirectory::Open(
      options.out, kRunFiles, plan.input_files,
      [&names](const std::string& name) { return IsReport(name) || names.contains(name); });
}

void Tell(Outcome& outcome, const RunOptions& options, RunResources& resources) {
  Console& console = resources.console;
  console.Print(FlowTable(outcome));
  for (const ExpectationOutcome& expectation : outcome.expectations) {
    if (expectation.held) continue;
    console.Say(
        fmt::format("expect {{ {} }} failed: found {}", expectation.text, expectation.actual));
  }
  for (std::string& complaint : outcome.complaints) {
    if (resources.out) complaint = resources.out->WithFinalPaths(complaint);
    console.Say(complaint);
  }

  if (!resources.streams.Drain()) {
    EndAsCutShort(outcome, options, resources);
    console.Say(outcome.complaints.emplace_back(
        fmt::format("the last output is lost: it was still unread after {}",
                    resources.streams.timed_out() ? "the timeout" : "the signal")));
  }
  for (const std::string& failure : console.TakeFailures()) {
    console.Say(outcome.complaints.emplace_back(failure));
    outcome.ended_by = Ending::kError;
    outcome.exit_status = kStatusWeftFailed;
  }
}

ErrorOr<Done> Publish(const Outcome& outcome, OutputDirectory& out) {
  const ErrorOr<Done> written = WriteReports(outcome, out.staging());
  if (written.ok()) return out.Commit();
  // A capture or a log that has filled the disk is worth keeping, but not in place of a whole run.
  if (!out.HasEarlierFiles()) static_cast<void>(out.Commit());
  return out.WithFinalPaths(written.error()) + "; no report of this run is written";
}

}  // namespace weft::scenarios
