// The table of the system calls that a supervisor handles, and what its handlers share.
#pragma once

#include <sys/syscall.h>

#include <set>
#include <utility>
#include <vector>

#include "hostif/process/supervisor/blocked_calls.h"
#include "hostif/process/supervisor/filter.h"
#include "hostif/process/supervisor/host_paths.h"
#include "hostif/process/supervisor/simulator.h"
#include "hostif/process/supervisor/watched_memory.h"

namespace weft::process::supervisor {

struct Supervisor {
  // Tells the simulator, once for each process, and lets the call go on. `path` is an address.
  void ReportObstacle(const Trap& trap, protocol::Obstacle obstacle, uint64_t path = 0) {
    if (!reported.emplace(trap.process(), obstacle).second) return trap.Continue();
    simulator.AskAndContinue(trap, {.call = protocol::Call::kNeedsVm,
                                    .address = path,
                                    .size = static_cast<uint64_t>(obstacle)});
  }

  const protocol::Profile& profile;
  HostPaths paths;
  Simulator simulator;
  WatchedMemory watched;
  BlockedCalls blocked;
  std::set<std::pair<pid_t, protocol::Obstacle>> reported;
  // The threads that have just been given the host's entries of a directory.
  std::set<pid_t> listing;
  // The UTS namespaces that a program has given a name of their own.
  std::set<std::string> named;
};

// The filter is made from the patterns, and the first rule that matches a call handles it.
struct Rule {
  Pattern pattern;
  void (*handle)(Supervisor& supervisor, const Trap& trap);
};
using Rules = std::vector<Rule>;

// For a call that takes a range of pages out of the file that the supervisor finds at `path`.
void RemoveFromFile(Supervisor& supervisor, const Trap& trap, const std::string& path,
                    uint64_t start, uint64_t end = UINT64_MAX);

// With the call's arguments, and its number as `size`.
protocol::Request RequestFor(protocol::Call call, const Trap& trap, protocol::FileId file = {});
// Ends a call that makes a descriptor. `flags` may have O_NONBLOCK and O_CLOEXEC.
void Give(const Trap& trap, os::Descriptor file, uint64_t flags);

// The table's parts.
Rules DeviceRules();
Rules DirectoryRules();
Rules FileRules();
Rules InterfaceRules();
Rules MemoryRules();
Rules ProcessRules();
Rules SocketRules();
// Only on the virtual clock.
Rules ClockRules();

}  // namespace weft::process::supervisor
