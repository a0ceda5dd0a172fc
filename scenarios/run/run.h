// Runs a plan, from preparing this machine to writing the reports.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "hostif/process/scheduler/options.h"
#include "scenarios/plan/plan.h"
#include "scenarios/ranks/rank_group.h"
#include "scenarios/record/device_log.h"

namespace weft::scenarios {

struct RunOptions {
  // The fabric stays up until it is told to stop.
  bool serving = false;
  // Its name for `weft on` and `weft ctl`. Empty for one of its own choosing.
  std::string fabric;
  // Even if all hosts are simulated.
  bool paced = false;
  // Programs on process hosts read simulated time.
  bool virtual_clock = false;
  // Only on that clock.
  bool events = false;
  std::optional<process::scheduler::Debugging> debugging;
  bool strict = false;
  // Programs on process hosts run under the sanitizer.
  bool sanitize = false;
  // From when the hosts are ready.
  std::optional<std::chrono::nanoseconds> timeout;
  // The directory for reports, if any.
  std::string out;
  bool capture = false;
  bool trace = false;
  LogFilter log;
  // `weft serve` tells how to attach a VM in libvirt's words, and not in QEMU's.
  bool libvirt = false;
};

// Returns the exit status, which is zero on all ranks but the first unless one has failed. Catches
// the signals that end a process, for good. With several ranks, the plan is divisible and has no
// coupling.
int Run(Plan plan, const RunOptions& options, RankGroup& ranks);

}  // namespace weft::scenarios
