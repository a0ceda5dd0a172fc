#include "tools/cli/remote.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "hostif/os/spawn.h"
#include "hostif/process/scheduler/options.h"
#include "scenarios/control/protocol.h"
#include "scenarios/control/registry.h"
#include "scenarios/control/signals.h"
#include "scenarios/parse/escape.h"
#include "scenarios/parse/nearest.h"
#include "scenarios/report/files.h"
#include "scenarios/report/outcome.h"
#include "scenarios/run/console.h"
#include "tools/cli/terminal.h"

namespace weft::cli {
namespace {

using scenarios::Fail;

// -1 if it is not a descriptor that is open for writing.
int ListeningDescriptorOf(const std::string& text) {
  int descriptor = -1;
  if (!absl::SimpleAtoi(text, &descriptor)) return -1;
  const int flags = fcntl(descriptor, F_GETFL);
  return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY ? descriptor : -1;
}

void AskToRun(const Invocation& call, const std::vector<std::string>& command, int input,
              const control::Connection& channel) {
  std::error_code ignored;
  control::Words words = {std::string(control::kOn), call.host,
                          std::filesystem::current_path(ignored), std::to_string(command.size())};
  words.insert(words.end(), command.begin(), command.end());
  for (const std::string& variable : os::CurrentEnvironment()) words.push_back(variable);
  std::vector<int> descriptors{input, STDOUT_FILENO, STDERR_FILENO};
  if (call.listening_descriptor)
    descriptors.push_back(ListeningDescriptorOf(*call.listening_descriptor));
  if (!os::HasShortage()) channel.Send(words, descriptors);
}

// These two return when the reply has come.

void RunPlainly(const Invocation& call, const control::Connection& channel) {
  control::Signals signals;
  const os::Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  AskToRun(call, call.command.empty() ? std::vector<std::string>{"/bin/sh"} : call.command,
           call.no_input || InBackground() ? nothing.get() : STDIN_FILENO, channel);
  std::array<pollfd, 2> waits = {{{.fd = channel.descriptor(), .events = POLLIN},
                                  {.fd = signals.descriptor(), .events = POLLIN}}};
  while (waits[0].revents == 0 && !os::HasShortage()) {
    poll(waits.data(), waits.size(), -1);
    if (const int signal = signals.Take()) {
      channel.Send({std::string(control::kSignal), std::to_string(signal)});
    }
  }
}

// Or with the signal that has ended the wait. The keys go through a pipe, since a fabric in the
// background of this terminal must not read it.
int RunOnTerminal(const Invocation& call, const control::Connection& channel) {
  control::Signals signals;
  const RawKeys raw;
  const os::Pipe keys = os::Pipe::Open();
  fcntl(keys.write_end.get(), F_SETFL, O_NONBLOCK);
  AskToRun(call, WithTerminal(call.command), keys.read_end.get(), channel);
  std::array<pollfd, 3> waits = {{{.fd = channel.descriptor(), .events = POLLIN},
                                  {.fd = signals.descriptor(), .events = POLLIN}}};
  for (std::string typed; waits[0].revents == 0 && !os::HasShortage();) {
    waits[2] = typed.empty() ? pollfd{.fd = STDIN_FILENO, .events = POLLIN}
                             : pollfd{.fd = keys.write_end.get(), .events = POLLOUT};
    poll(waits.data(), waits.size(), -1);
    if (const int signal = signals.Take()) return signal;
    if (waits[2].revents == 0) continue;
    if (typed.empty()) {
      typed.resize(PIPE_BUF);
      typed.resize(std::max<ssize_t>(0, read(STDIN_FILENO, typed.data(), typed.size())));
      if (typed.empty()) return SIGHUP;
    } else if (write(keys.write_end.get(), typed.data(), typed.size()) > 0) {
      typed.clear();
    }
  }
  return 0;
}

}  // namespace

int CallFabric(const Invocation& call) {
  if (call.listening_descriptor && ListeningDescriptorOf(*call.listening_descriptor) < 0) {
    return Fail(scenarios::kStatusWrongCall,
                "--listening-fd takes the number of a descriptor that is open for writing, not " +
                    scenarios::Quoted(*call.listening_descriptor));
  }
  const char* inherited = getenv(control::kFabricVariable);
  std::string fabric = call.fabric.empty() && inherited != nullptr ? inherited : call.fabric;
  if (fabric == process::scheduler::kFabricLink) fabric = std::filesystem::read_symlink(fabric);
  const auto channel = control::ConnectToFabric(fabric);
  if (!channel.ok()) return Fail(scenarios::kStatusWrongCall, channel.error());

  if (call.verb != Invocation::Verb::kOn) {
    control::Words request = call.command;
    if (call.json) request.emplace(request.begin(), control::kJson);
    channel->Send(request);
  } else if (call.no_input || !OnTerminal() || !(call.terminal || call.command.empty())) {
    RunPlainly(call, *channel);
  } else if (const int signal = RunOnTerminal(call, *channel)) {
    return os::StatusOfSignal(signal);
  }

  const std::optional<control::Message> reply =
      os::HasShortage() ? std::nullopt : channel->Receive();
  if (!reply || reply->words.size() != 3) {
    return Fail(scenarios::kStatusWeftFailed, "the fabric ended without an answer");
  }
  const int status = atoi(reply->words[0].c_str());
  if (const auto printed = scenarios::PrintResult(scenarios::PrintableLines(reply->words[1]));
      !printed.ok())
    return Fail(scenarios::kStatusWeftFailed, printed.error());
  return reply->words[2].empty() ? status : Fail(status, reply->words[2]);
}

}  // namespace weft::cli
