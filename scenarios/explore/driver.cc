#include "scenarios/explore/driver.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <regex>

#include "scenarios/explore/explore.h"
#include "scenarios/plan/catalog.h"

namespace weft::scenarios::explore {
namespace {

// These are hostif/guest/probe.sh's.
enum ProbeStatus : uint8_t { kPassed = 0, kGaveUp = 1, kHung = 3, kLeaked = 4 };
constexpr std::string_view kPrefix = "probe: ";

// From the last line of the probe command's that starts with `start`, to the end of the log.
std::string_view LastSaid(std::string_view log, std::string_view start = "") {
  const size_t at = log.rfind(fmt::format("{}{}", kPrefix, start));
  return at == std::string_view::npos ? "" : log.substr(at + kPrefix.size() + start.size());
}

std::string FirstLine(std::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

}  // namespace

std::vector<std::string> ProbeCommand(const Trial& trial, std::chrono::milliseconds timeout) {
  std::vector<std::string> command{kProbeProgram};
  if (!trial.has_fault()) command.emplace_back("--once");
  if (trial.allocation != 0)
    command.insert(command.end(), {"--fail-allocation", std::to_string(trial.allocation)});
  // The command must give up first, since only it can tell where the driver hangs.
  const auto patience = std::chrono::ceil<std::chrono::seconds>(timeout * 2 / 3);
  if (patience.count() != 0)
    command.insert(command.end(), {"--timeout", std::to_string(patience.count())});
  return command;
}

uint32_t AllocationsIn(std::string_view log) {
  const std::string_view text = LastSaid(log, "allocations: ");
  uint32_t count = 0;
  std::from_chars(text.begin(), text.end(), count);
  return std::min(count, Exploration::kMaxRuns);
}

bool AllocationFailed(const Trial& trial) {
  // After a crash the command may have had no chance to say so.
  return trial.bad() ||
         !LastSaid(trial.log, fmt::format("allocation {} failed", trial.allocation)).empty();
}

bool JudgeKernelReports(Trial& trial) {
  for (const FindingKind* kind : {&kKernelOops, &kKernelLeak}) {
    const auto& findings = trial.report.findings();
    const auto found = std::ranges::find(findings, kind->name, &schema::Report::Finding::kind);
    if (found == findings.end()) continue;
    const bool leak = kind == &kKernelLeak ||
                      found->text().find("has pending DMA allocations") != std::string::npos;
    trial.verdict = leak ? Verdict::kLeaked : Verdict::kCrashed;
    trial.detail = found->where() + ' ' + FirstLine(found->text());
    trial.stack = KernelStackIn(found->text());
    return true;
  }
  return false;
}

void JudgeProbe(int status, Trial& trial) {
  const std::string_view said = LastSaid(trial.log);
  trial.detail =
      status == kPassed || said.empty() ? fmt::format("status {}", status) : FirstLine(said);
  trial.verdict = status == kPassed   ? Verdict::kPassed
                  : status == kHung   ? Verdict::kHung
                  : status == kLeaked ? Verdict::kLeaked
                                      : Verdict::kFailed;
  if (status == kHung) trial.stack = KernelStackIn(said);
}

bool LeavesDriverUsable(int status) { return status == kPassed || status == kGaveUp; }

std::vector<std::string> KernelStackIn(std::string_view report) {
  constexpr size_t kMaxFrames = 12;
  constexpr size_t kLongestFrame = 1000;
  static const std::regex kFrame(
      R"((?:RIP: \w+:)?([\w.]+)(?:\+0x\w+/0x\w+( \[\w+)?[^\]]*?(\])?| \(inlined\))( at .*)?)");
  static const std::regex kReporter(
      "_*(dump_stack|print_|kasan_|asan_|check_region|instrument_|kmemleak_|warn|report_bug).*");
  std::vector<std::string> stack;
  const std::string text(report);
  for (const absl::string_view each : absl::StrSplit(text, '\n')) {
    const std::string line(absl::StripAsciiWhitespace(each));
    if (!stack.empty() && line.empty()) break;
    std::smatch parts;
    if (line.size() > kLongestFrame || !std::regex_match(line, parts, kFrame)) continue;
    if (stack.empty() && std::regex_match(parts.str(1), kReporter)) continue;
    stack.push_back(parts.str(1) + parts.str(2) + parts.str(3) + parts.str(4));
    if (stack.size() == kMaxFrames) break;
  }
  return stack;
}

}  // namespace weft::scenarios::explore
