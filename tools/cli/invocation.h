// The command line, taken apart. Its values are still text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace weft::cli {

struct Invocation {
  enum class Verb : uint8_t {
    kRun,
    kExplore,
    kSweep,
    kServe,
    kCheck,
    kOn,
    kCtl,
    kLibrary,
    kDoctor
  };

  Verb verb = Verb::kRun;
  // All between the verb and "--", as it was given.
  std::vector<std::string> options;
  std::string fabric;
  // What follows "--"; for `ctl`, the request.
  std::vector<std::string> command;
  // Of `on`.
  std::string host;
  bool no_input = false;
  // With -t. No command is the user's shell, which gets a terminal if there is one.
  bool terminal = false;
  std::optional<std::string> listening_descriptor;
  // Of `ctl`.
  bool json = false;

  std::optional<std::string> scenario;
  std::vector<std::string> settings;
  std::vector<std::string> faults;
  std::vector<std::string> expectations;
  std::optional<std::string> seed;
  std::string device = "roce";
  bool vm = false;
  bool cure = false;
  std::vector<std::string> modules;
  std::vector<std::string> kernel_arguments;
  std::optional<std::string> debugged;
  std::optional<std::string> stop_at;
  bool twice = false;
  bool events = false;
  bool libvirt = false;
  bool pair = false;
  std::optional<std::string> server;
  std::string ready;
  bool strict = false;
  bool sanitize = false;
  std::optional<std::string> timeout;
  std::string clock;
  std::string out;
  bool capture = false;
  bool trace = false;
  std::optional<std::string> log;
  std::optional<std::string> log_match;
  std::optional<std::string> log_skip;
  bool print = false;
  bool series = false;
  // Of `explore` and `sweep`.
  std::optional<std::string> jobs;
  bool split = false;
  std::string seeds;
  std::optional<std::string> budget;
  bool probe = false;
  std::optional<std::string> judged;
  std::optional<std::string> fault_kinds;
};

struct Help {
  std::string text;
};
struct WrongCall {
  std::string reason;
};

// Without the program's name.
std::variant<Invocation, Help, WrongCall> ParseArguments(std::vector<std::string> arguments);

}  // namespace weft::cli
