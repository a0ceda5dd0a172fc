// What a run asks of the scheduler.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>

namespace weft::process::scheduler {

// A gdb at the user's terminal, for one process.
struct Debugging {
  std::string host;
  // The name of its program. Empty for the first process of the host.
  std::string program;
  // The kinds of finding at which it stops.
  std::set<std::string> findings;
  // These are for the hosts to fill in: gdb_setup.py, and directories with colons between them.
  std::string script = {};
  std::string preload_directories = {};
};

// A link to the fabric's directory. Programs get this name, since the real one differs in each run.
inline constexpr char kFabricLink[] = "/dev/.weft/fabric";

struct Options {
  std::string fabric_directory;
  // If set, only these of the seed's delays apply.
  std::optional<std::set<uint32_t>> delays;
  // The path of the event log, if any.
  std::string event_log;
  std::optional<Debugging> debugging;
  // Programs come and go at the wall clock's times, so that no run is expected to repeat.
  bool served = false;
  std::function<void(const std::string&)> say;
  // Whether the user wants the run to end.
  std::function<bool()> interrupted;
};

}  // namespace weft::process::scheduler
