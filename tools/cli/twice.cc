#include "tools/cli/twice.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "hostif/os/files.h"
#include "hostif/os/spawn.h"
#include "scenarios/control/signals.h"
#include "scenarios/parse/escape.h"
#include "scenarios/report/run_files.h"
#include "scenarios/run/console.h"

namespace weft::cli {
namespace {

using scenarios::Fail;

// Only the first has the user's streams. Returns its status.
int RunOnce(const Invocation& call, const std::string& out, bool has_programs, bool first,
            control::Signals& signals) {
  os::Command command{.arguments = {os::OwnProgram(), "run"},
                      .environment = os::CurrentEnvironment(),
                      .input = first ? STDIN_FILENO : -1,
                      .output = first ? STDOUT_FILENO : -1,
                      .error = first ? STDERR_FILENO : -1};
  std::vector<std::string>& words = command.arguments;
  words.insert(words.end(), call.options.begin(), call.options.end());
  words.insert(words.end(), {"--twice=false", "--clock=virtual", "--out=" + out});
  if (has_programs) words.emplace_back("--events");
  if (!call.command.empty()) words.emplace_back("--");
  words.insert(words.end(), call.command.begin(), call.command.end());
  const pid_t run = os::Spawn(command);
  if (run < 0) return scenarios::kStatusWeftFailed;
  const os::Descriptor end(static_cast<int>(syscall(SYS_pidfd_open, run, 0)));
  std::array<pollfd, 2> waits{{{end.get(), POLLIN, 0}, {signals.descriptor(), POLLIN, 0}}};
  while (end.valid() && poll(waits.data(), waits.size(), -1) > 0 && waits[0].revents == 0)
    kill(run, signals.Take());
  int status = 0;
  waitpid(run, &status, 0);
  return os::ShellStatus(status);
}

// True if they do.
bool TellIfDifferent(const std::string& first_out, const std::string& second_out,
                     const char* name) {
  std::ifstream first(first_out + "/" + name);
  std::ifstream second(second_out + "/" + name);
  std::string before = "(the start)";
  for (uint64_t line = 1; first || second; ++line) {
    std::array<std::string, 2> texts;
    if (!std::getline(first, texts[0])) texts[0] = "(the end)";
    if (!std::getline(second, texts[1])) texts[1] = "(the end)";
    if (texts[0] == texts[1]) {
      before = texts[0];
      continue;
    }
    Fail(0, fmt::format("the second run differs, first at line {} of {}", line, name));
    Fail(0, "  both:   " + scenarios::Printable(before));
    Fail(0, "  first:  " + scenarios::Printable(texts[0]));
    Fail(0, "  second: " + scenarios::Printable(texts[1]));
    return true;
  }
  return false;
}

}  // namespace

int RunTwice(const Invocation& call, bool has_programs) {
  control::Signals signals;
  const auto scratch = os::ScratchDirectory::Create();
  if (!scratch.ok()) return Fail(scenarios::kStatusWeftFailed, scratch.error());
  const std::string first = call.out.empty() ? scratch->path() + "/first" : call.out;
  const std::string second = scratch->path() + "/second";
  const int status = RunOnce(call, first, has_programs, /*first=*/true, signals);
  const auto reported = [](const std::string& out) {
    return access((out + "/report.json").c_str(), R_OK) == 0;
  };
  if (signals.count() != 0 || status == scenarios::kStatusWeftFailed || !reported(first))
    return status;
  RunOnce(call, second, has_programs, /*first=*/false, signals);
  if (signals.count() != 0) return os::StatusOfSignal(signals.first());
  if (!reported(second)) return Fail(scenarios::kStatusWeftFailed, "the second run did not finish");
  if (TellIfDifferent(first, second, scenarios::kEventLogFile) ||
      TellIfDifferent(first, second, "report.json")) {
    return status != 0 ? status : scenarios::kStatusUnexpected;
  }
  return Fail(status, "the second run was the same");
}

}  // namespace weft::cli
