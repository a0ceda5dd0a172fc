#include "scenarios/explore/trials.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <fmt/ranges.h>
#include <google/protobuf/util/json_util.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <regex>
#include <utility>

#include "hostif/os/files.h"
#include "hostif/os/spawn.h"
#include "scenarios/explore/driver.h"
#include "scenarios/plan/catalog.h"
#include "scenarios/plan/plan.h"
#include "scenarios/ranks/rank_group.h"
#include "scenarios/report/files.h"
#include "scenarios/report/run_files.h"
#include "scenarios/report/stacks.h"

namespace weft::scenarios::explore {
namespace {

using Clock = std::chrono::steady_clock;

std::string EndOfFile(const std::string& path) {
  constexpr std::streamoff kMaxBytes = 1 << 20;
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  file.seekg(std::max<std::streamoff>(0, std::streamoff(file.tellg()) - kMaxBytes));
  return {std::istreambuf_iterator<char>(file), {}};
}

// Fails if the run said that it ran out of descriptors, memory or processes.
ErrorOr<Done> CheckNoShortage(const Trial& trial) {
  constexpr std::string_view kPrefix = "weft: ";
  const size_t at = trial.log.rfind(fmt::format("{}{}", kPrefix, os::kShortagePrefix));
  if (at == std::string::npos) return Done{};
  const size_t start = at + kPrefix.size();
  return trial.log.substr(start, trial.log.find('\n', start) - start);
}

// A run on a full disk may not even have had room to say so.
ErrorOr<Done> CheckDiskSpace(const std::string& scratch, const Trial& trial) {
  const char* full = strerror(ENOSPC);
  if (trial.log.find(full) == std::string::npos) return WriteFile(scratch + "/room", "?");
  return fmt::format("a run could not write its files in {}: {}", scratch, full);
}

// Zero unless the status is that of a signal.
int SignalOf(int status) {
  const int signal = status - os::StatusOfSignal(0);
  return signal > 0 && signal < SIGSYS + 1 ? signal : 0;
}

// A server that still waits for its first client has done nothing wrong.
bool HasConnected(const schema::Report& report, const std::string& host) {
  return std::ranges::any_of(report.activity(), [&](const schema::Report::Activity& row) {
    return row.host() == host && (row.command() == "INIT2RTR_QP" || row.command() == "CREATE_AH");
  });
}

// True if a guest's kernel has met a bug, or a fault has kept one from getting ready.
bool JudgeKernels(Trial& trial) {
  const schema::Report& report = trial.report;
  if (report.exit_status() != 0 && JudgeKernelReports(trial)) return true;
  if (report.ended_by() == NameOf(Ending::kError) && report.commands().empty() &&
      std::ranges::any_of(report.faults(), &schema::Report::Fault::fired)) {
    trial.verdict = Verdict::kHung;
    trial.detail = "a guest did not get ready";
  }
  return trial.verdict != Verdict::kNotRun;
}

// A thread that spins is caught at any place inside the runtime libraries, or in its loop. So that
// of a hang is known by the functions of its executable alone.
std::vector<std::string> StackOf(const schema::Report::Threads& threads) {
  constexpr size_t kMaxFrames = 12;
  std::vector<std::string> lines;
  for (const schema::Report::Frame& frame : threads.frames()) {
    const bool in_executable = frame.object() == threads.frames().rbegin()->object();
    if (threads.signal().empty() && !in_executable) continue;
    const bool vague = threads.signal().empty() && lines.empty();
    lines.push_back(
        Describe({.function = vague && !frame.has_function() ? "somewhere" : frame.function(),
                  .file = frame.file(),
                  .line = vague ? 0 : frame.line(),
                  .object = frame.object(),
                  .offset = std::strtoull(frame.offset().c_str(), nullptr, 16)}));
    if (lines.size() == kMaxFrames) break;
  }
  return lines;
}

// Of the first threads on that host that crashed, or else that did not.
std::vector<std::string> StackOn(const schema::Report& report, const std::string& host,
                                 bool crashed) {
  for (const schema::Report::Threads& threads : report.threads()) {
    if (threads.signal().empty() != crashed && std::ranges::count(threads.hosts(), host) != 0)
      return StackOf(threads);
  }
  return {};
}

std::vector<uint32_t> DelaysIn(const std::string& event_log) {
  std::vector<uint32_t> delays;
  std::ifstream file(event_log);
  for (std::string time, host, what; file >> time >> host >> what; file.ignore(INT_MAX, '\n')) {
    if (what == "delay") file >> delays.emplace_back();
  }
  return delays;
}

void Judge(const std::string& directory, const Exploration& exploration, Trial& trial) {
  const std::set<std::string>& judged = exploration.judged;
  trial.log = EndOfFile(directory + "/log");
  schema::Report& report = trial.report;
  const bool reported = google::protobuf::util::JsonStringToMessage(
                            os::ContentsOf(directory + "/report.json"), &report)
                            .ok();
  if (reported && !(report.exit_status() == kStatusWeftFailed && !CheckNoShortage(trial).ok()) &&
      JudgeKernels(trial))
    return;
  if (!reported || report.ended_by() == NameOf(Ending::kError) ||
      report.ended_by() == NameOf(Ending::kSignal)) {
    trial.detail = "Weft did not finish the run";
    return;
  }
  std::vector<std::string> stopped;
  bool connected = false;
  bool ended_by_fault = false;
  for (const schema::Report::Command& command : report.commands()) {
    ended_by_fault |= !command.fault().empty();
    if (!command.fault().empty() || !(judged.empty() || judged.contains(command.host()))) continue;
    if (command.stopped()) {
      stopped.push_back(command.host());
      connected |= HasConnected(report, command.host());
    } else if (const int signal = SignalOf(command.status()); signal != 0) {
      trial.verdict = Verdict::kCrashed;
      trial.detail = fmt::format("SIG{} on {}", sigabbrev_np(signal), command.host());
      trial.stack = StackOn(report, command.host(), /*crashed=*/true);
      return;
    }
  }
  const bool cut_short = report.ended_by() == NameOf(Ending::kTimeout) ||
                         report.ended_by() == NameOf(Ending::kStalled);
  if (cut_short && (judged.empty() || !stopped.empty())) {
    trial.verdict = Verdict::kHung;
    trial.detail = stopped.empty()
                       ? "the flows did not end"
                       : fmt::format("still running on {}", fmt::join(stopped, " and "));
    if (!stopped.empty()) trial.stack = StackOn(report, stopped.front(), /*crashed=*/false);
  } else if (exploration.cycles_driver() && report.commands_size() == 1) {
    JudgeProbe(report.commands(0).status(), trial);
  } else {
    trial.verdict = report.exit_status() == 0 ? Verdict::kPassed : Verdict::kFailed;
    trial.detail = fmt::format("status {}", report.exit_status());
    trial.peer_was_stopped = (trial.verdict == Verdict::kFailed || ended_by_fault) && connected;
  }
}

}  // namespace

std::string_view NameOf(Verdict verdict) {
  constexpr std::array<std::string_view, 6> kNames{"not run", "passed", "failed",
                                                   "crashed", "hung",   "leaked"};
  return kNames[static_cast<size_t>(verdict)];
}

Trials::Trials(const Exploration& exploration, std::string scratch)
    : exploration_(exploration), scratch_(std::move(scratch)) {}

std::string Trials::ScenarioOf(const Trial& trial) const {
  // As Protobuf prints it. No string can hold it, since line ends are escaped there.
  constexpr std::string_view kServer = "\n    server: true";
  std::string text = exploration_.scenario;
  while (trial.waits_for_servers && text.find(kServer) != std::string::npos)
    text.erase(text.find(kServer), kServer.size());
  for (const std::string& fault : trial.faults) text += fmt::format("fault {{ {} }}\n", fault);
  if (!trial.schedule) return text;
  // The scenario may have its own, each on lines of its own.
  text = std::regex_replace(text, std::regex(R"((^|\n)(schedule \{[^}]*\}|simulated_timeout: .*))"),
                            "");
  if (const auto& delays = trial.schedule->delays)
    text += fmt::format("schedule {{ delay: [{}] }}\n", fmt::join(*delays, ", "));
  if (simulated_timeout.count() != 0)
    text += fmt::format("simulated_timeout: \"{}ms\"\n", simulated_timeout.count());
  return text;
}

std::vector<std::string> Trials::HostArguments() const {
  std::vector<std::string> arguments;
  if (exploration_.device != kDefaultDevice) arguments.push_back("--device=" + exploration_.device);
  if (exploration_.guests) arguments.emplace_back("--vm");
  return arguments;
}

std::vector<std::string> Trials::Arguments(const std::string& path, const Trial& trial) const {
  const auto seed = trial.schedule ? std::optional(trial.schedule->seed) : std::nullopt;
  // Or it would be read as an option.
  std::vector<std::string> arguments{"run", path.starts_with('-') ? "./" + path : path};
  if (seed)
    arguments.insert(arguments.end(), {"--clock", "virtual", "--seed", std::to_string(*seed)});
  // There, the simulated timeout finds a hang. This one is for a run that crawls.
  constexpr int kVirtualShare = 10;
  if (timeout.count() != 0) {
    arguments.insert(
        arguments.end(),
        {"--timeout", fmt::format("{}ms", timeout.count() * (seed ? kVirtualShare : 1))});
  }
  std::ranges::copy(HostArguments(), std::back_inserter(arguments));
  if (exploration_.cycles_driver()) {
    arguments.emplace_back("--");
    std::ranges::copy(ProbeCommand(trial, timeout), std::back_inserter(arguments));
  }
  return arguments;
}

std::string Trials::DirectoryOf(size_t index) const {
  return fmt::format("{}/{}", scratch_, index);
}

pid_t Trials::Start(const Trial& trial, const std::string& directory) {
  const std::string path = directory + "/scenario.txtpb";
  std::error_code ignored;
  std::filesystem::create_directory(directory, ignored);
  if (health_.ok()) health_ = WriteFile(path, ScenarioOf(trial));
  if (!health_.ok()) return -1;
  const os::Descriptor log(
      open((directory + "/log").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  os::Command command{.arguments = Arguments(path, trial),
                      .environment = os::CurrentEnvironment(),
                      .output = log.get(),
                      .error = log.get()};
  command.arguments.insert(command.arguments.begin() + 1, {"--out", directory});
  command.arguments.insert(command.arguments.begin(), exploration_.program);
  if (trial.lists_delays) command.arguments.emplace_back("--events");
  HideLauncher(command.environment);
  const pid_t pid = log.valid() ? os::Spawn(command) : -1;
  if (pid < 0) {
    health_ = os::DescribeShortage().value_or(
        fmt::format("cannot start a run in {}: {}", scratch_, strerror(errno)));
  }
  return pid;
}

Trials::Running Trials::StartShared(const Trial& trial, size_t index, std::deque<SharedBoot>& boots,
                                    const std::vector<Running>& running) {
  Running run{.pid = -1, .index = index, .start = Clock::now()};
  if (!health_.ok()) return run;
  for (SharedBoot& boot : boots) {
    if (std::ranges::count(running, &boot, &Running::boot) == 0) run.boot = &boot;
  }
  if (run.boot == nullptr) {
    run.boot = &boots.emplace_back(exploration_, fmt::format("{}/boot{}", scratch_, boots.size()),
                                   HostArguments());
  }
  const auto pid = run.boot->Start(trial, ProbeCommand(trial, timeout), [this] { return Pause(); });
  if (pid.ok()) {
    run.pid = *pid;
  } else {
    health_ = os::DescribeShortage().value_or(pid.error());
  }
  return run;
}

// As in a `weft run`, time counts from when the guest is ready.
void Trials::KeepTime(Running& run) const {
  constexpr std::chrono::milliseconds kBetweenQuestions(250);
  if (Clock::now() - run.start <= (run.booting ? kBetweenQuestions : timeout)) return;
  if (run.booting) {
    run.booting = run.boot->IsBooting();
    run.start = Clock::now();
  } else if (!std::exchange(run.overdue, true)) {
    kill(run.pid, SIGKILL);
  }
}

bool Trials::Pause() {
  if (os::IsReady(signals_.descriptor(), POLLIN, /*milliseconds=*/4)) signals_.Take();
  return signal() == 0;
}

Trial Trials::Run(Trial trial) {
  return Run({std::move(trial)}, [](size_t /*ended*/, bool /*any_bad*/) { return true; })[0];
}

std::vector<Trial> Trials::Run(std::vector<Trial> trials, const KeepGoing& keep_going) {
  bool any_bad = false;
  std::deque<SharedBoot> boots;
  std::vector<Running> running;
  size_t started = 0;
  bool stopping = false;
  while (true) {
    while (started < trials.size() && signal() == 0 &&
           keep_going(started - running.size(), any_bad) && running.size() < exploration_.jobs) {
      const Trial& trial = trials[started];
      const Running run = trial.shares_boot
                              ? StartShared(trial, started, boots, running)
                              : Running{Start(trial, DirectoryOf(started)), started, Clock::now()};
      if (run.pid > 0) running.push_back(run);
      ++started;
    }
    if (running.empty()) return trials;
    if (!Pause() && !std::exchange(stopping, true)) {
      for (const Running& run : running) kill(run.pid, run.boot != nullptr ? SIGKILL : SIGTERM);
    }
    for (Running& run : running) {
      if (run.boot != nullptr) KeepTime(run);
      int status = 0;
      if (waitpid(run.pid, &status, WNOHANG) == 0) continue;
      Trial& trial = trials[run.index];
      trial.took = std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - run.start);
      if (run.boot == nullptr) {
        Judge(DirectoryOf(run.index), exploration_, trial);
      } else if (!stopping) {
        run.boot->Judge(run.overdue ? std::nullopt : std::optional(os::ShellStatus(status)), trial);
      }
      if (trial.verdict == Verdict::kNotRun && health_.ok()) health_ = CheckNoShortage(trial);
      if (trial.verdict == Verdict::kNotRun && health_.ok())
        health_ = CheckDiskSpace(scratch_, trial);
      if (trial.lists_delays) trial.delays = DelaysIn(DirectoryOf(run.index) + "/" + kEventLogFile);
      any_bad |= trial.bad();
      std::error_code ignored;
      std::filesystem::remove_all(DirectoryOf(run.index), ignored);
      run.pid = -1;
      if (!programs_end || !trial.peer_was_stopped || trial.waits_for_servers || trial.bad() ||
          signal() != 0)
        continue;
      trial = trial.Again();
      trial.waits_for_servers = true;
      run.pid = Start(trial, DirectoryOf(run.index));
    }
    std::erase_if(running, [](const Running& run) { return run.pid < 0; });
  }
}

}  // namespace weft::scenarios::explore
