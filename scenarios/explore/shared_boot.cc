#include "scenarios/explore/shared_boot.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <utility>

#include "hostif/os/files.h"
#include "hostif/os/spawn.h"
#include "scenarios/control/protocol.h"
#include "scenarios/control/registry.h"
#include "scenarios/explore/driver.h"
#include "scenarios/plan/catalog.h"
#include "scenarios/ranks/rank_group.h"
#include "scenarios/report/files.h"

namespace weft::scenarios::explore {

SharedBoot::SharedBoot(const Exploration& exploration, std::string directory,
                       std::vector<std::string> arguments)
    : exploration_(exploration),
      directory_(std::move(directory)),
      arguments_(std::move(arguments)),
      // With this prefix, a user's `weft on` prefers the fabric that the user serves.
      fabric_(fmt::format("{}{}-{}", control::kRunPrefix, getpid(),
                          std::filesystem::path(directory_).filename().string())) {}

pid_t SharedBoot::Spawn(std::vector<std::string> arguments) const {
  const os::Descriptor log(
      open((directory_ + "/log").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  arguments.insert(arguments.begin() + 1, {"--fabric", fabric_});
  arguments.insert(arguments.begin(), exploration_.program);
  os::Command command{.arguments = std::move(arguments),
                      .environment = os::CurrentEnvironment(),
                      .output = log.get(),
                      .error = log.get()};
  HideLauncher(command.environment);
  return log.valid() ? os::Spawn(command) : -1;
}

ErrorOr<Done> SharedBoot::Boot(const std::function<bool()>& pause) {
  const std::string path = directory_ + "/scenario.txtpb";
  std::error_code ignored;
  std::filesystem::create_directory(directory_, ignored);
  if (auto written = WriteFile(path, exploration_.scenario); !written.ok()) return written;
  std::vector<std::string> arguments{"serve", path};
  arguments.insert(arguments.end(), arguments_.begin(), arguments_.end());
  server_ = Spawn(std::move(arguments));
  known_.clear();
  while (server_ > 0 && pause()) {
    if (Ask({std::string(control::kStatus)})) return Done{};
    if (waitpid(server_, nullptr, WNOHANG) != 0) server_ = -1;
  }
  return "cannot start a guest: " + os::ContentsOf(directory_ + "/log");
}

ErrorOr<pid_t> SharedBoot::Start(const Trial& trial, const std::vector<std::string>& command,
                                 const std::function<bool()>& pause) {
  (void)!truncate((directory_ + "/log").c_str(), 0);
  if (server_ < 0) {
    if (const ErrorOr<Done> booted = Boot(pause); !booted.ok()) return booted.error();
  }
  // If the guest is not ready yet, they wait for it.
  for (const std::string& fault : trial.faults) {
    if (!Ask({std::string(control::kFault), fault}))
      return "a guest did not take the fault " + fault;
  }
  std::vector<std::string> arguments{"on", "-n", exploration_.driver_host, "--"};
  arguments.insert(arguments.end(), command.begin(), command.end());
  if (const pid_t pid = Spawn(std::move(arguments)); pid > 0) return pid;
  return fmt::format("cannot start a run in {}: {}", directory_, strerror(errno));
}

bool SharedBoot::IsBooting() const {
  const std::optional<std::string> text = Ask({std::string(control::kStatus)});
  return text && text->starts_with(fmt::format("fabric {}: starting", fabric_));
}

void SharedBoot::Judge(std::optional<int> status, Trial& trial) {
  const std::optional<std::string> text = Ask({std::string(control::kStatus)});
  ReadStatus(text.value_or(""), static_cast<int>(trial.faults.size()), known_, trial.report);
  trial.log = os::ContentsOf(directory_ + "/log");
  if (!JudgeKernelReports(trial)) {
    if (!text) {
      trial.detail = "Weft did not finish the run";
    } else if (status) {
      JudgeProbe(*status, trial);
    } else {
      trial.verdict = Verdict::kHung;
      trial.detail = "still running on " + exploration_.driver_host;
    }
  }
  const bool usable = status && LeavesDriverUsable(*status) && !trial.bad();
  if (!usable || !Ask({std::string(control::kClear)})) Stop();
}

std::optional<std::string> SharedBoot::Ask(const control::Words& words) const {
  constexpr int kPatienceMs = 60'000;
  const auto connection = control::ConnectToFabric(fabric_);
  if (!connection.ok() || !connection->Send(words) ||
      !os::IsReady(connection->descriptor(), POLLIN, kPatienceMs))
    return std::nullopt;
  const std::optional<control::Message> reply = connection->Receive();
  if (!reply || reply->words.size() != 3 || reply->words[0] != "0") return std::nullopt;
  return reply->words[1];
}

void SharedBoot::Stop() {
  if (server_ < 0) return;
  kill(server_, SIGTERM);
  TEMP_FAILURE_RETRY(waitpid(server_, nullptr, 0));
  server_ = -1;
}

void ReadStatus(std::string_view status, int faults, std::set<std::string>& known,
                schema::Report& report) {
  // An indented line continues a finding.
  std::vector<std::string> entries;
  const std::string text(status);
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (!entries.empty() && !line.empty() && line[0] == ' ') {
      entries.back() += '\n' + std::string(line);
    } else {
      entries.emplace_back(line);
    }
  }
  for (const std::string& entry : entries) {
    if (entry.starts_with("fault {")) {
      report.add_faults()->set_fired(std::stoull(entry.substr(entry.rfind(' '))));
      if (report.faults_size() > faults) report.mutable_faults()->DeleteSubrange(0, 1);
      continue;
    }
    const std::vector<std::string> words = absl::StrSplit(entry, absl::MaxSplits(' ', 2));
    if (words.size() != 3 || !words[0].ends_with(':')) continue;
    const std::string kind = words[0].substr(0, words[0].size() - 1);
    if (std::ranges::count(AllFindingKinds(), kind, &FindingKind::name) == 0 ||
        !known.insert(entry).second)
      continue;
    schema::Report::Finding& finding = *report.add_findings();
    finding.set_kind(kind);
    finding.set_where(words[1]);
    finding.set_text(words[2]);
  }
}

}  // namespace weft::scenarios::explore
