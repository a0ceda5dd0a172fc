#include "hostif/process/scheduler/debugger.h"

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <thread>
#include <utility>

#include "hostif/os/spawn.h"
#include "hostif/process/syscalls/procfs.h"

namespace weft::process::scheduler {
namespace {

constexpr std::chrono::milliseconds kPause{5};
// Linux keeps this much of a program's name.
constexpr size_t kNameBytes = 15;

bool HasExited(pid_t child) {
  siginfo_t details{};
  return waitid(P_PID, child, &details, WEXITED | WNOHANG | WNOWAIT) != 0 || details.si_pid != 0;
}

}  // namespace

Debugger::Debugger(Findings& findings, Debugging wanted,
                   std::function<void(const std::string&)> say)
    : wanted_(std::move(wanted)),
      say_(std::move(say)),
      new_findings_(findings.added().Subscribe(std::bind_front(&Debugger::StopAt, this))) {}

Debugger::~Debugger() {
  if (gdb_ > 0) TEMP_FAILURE_RETRY(waitpid(gdb_, nullptr, 0));
  if (process_ != 0) return;
  say_(fmt::format("gdb was not started, since {} ran no program{}", wanted_.host,
                   wanted_.program.empty() ? "" : " named " + wanted_.program));
}

bool Debugger::running() const { return gdb_ > 0 && !HasExited(gdb_); }

bool Debugger::Attached() const {
  return ProcField(process_, "status", "TracerPid").value_or(0) != 0;
}

void Debugger::Offer(const std::string& host, const std::string& program, pid_t process) {
  if (process_ != 0 || host != wanted_.host ||
      (!wanted_.program.empty() && wanted_.program.substr(0, kNameBytes) != program)) {
    return;
  }
  process_ = process;
  const os::Command command{
      .arguments = {"gdb", "--quiet", "-iex", "set print symbol-loading off", "-iex",
                    "set solib-search-path " + wanted_.preload_directories, "--pid",
                    std::to_string(process), "-x", wanted_.script},
      .environment = os::CurrentEnvironment(),
      .input = STDIN_FILENO,
      .output = STDOUT_FILENO,
      .error = STDERR_FILENO};
  gdb_ = os::Spawn(command, {.own_session = false});
  while (running() && !Attached()) std::this_thread::sleep_for(kPause);
}

void Debugger::AwaitRelease(pid_t process) const {
  while (process == process_ && Attached()) std::this_thread::sleep_for(kPause);
}

// The simulator stays where it is until the user goes on.
void Debugger::StopAt(const Finding& finding) {
  if (!wanted_.findings.contains(finding.kind) || process_ == 0 || !Attached()) return;
  say_(fmt::format("stopping at {}: {} {}", finding.kind, finding.where, finding.text));
  kill(process_, SIGSTOP);
  const auto stopping = [this] {
    return (ProcField(process_, "status", "ShdPnd", 16).value_or(0) >> (SIGSTOP - 1) & 1) != 0;
  };
  do {
    std::this_thread::sleep_for(kPause);
  } while (Attached() && (stopping() || StateOf(process_) == 't'));
}

}  // namespace weft::process::scheduler
