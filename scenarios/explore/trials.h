// Runs a scenario with sets of faults, each in a `weft run` of its own, and judges how each ended.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/core/result.h"
#include "scenarios/control/signals.h"
#include "scenarios/explore/candidates.h"
#include "scenarios/explore/explore.h"
#include "scenarios/schema/report.pb.h"

namespace weft::scenarios::explore {

enum class Verdict : uint8_t { kNotRun, kPassed, kFailed, kCrashed, kHung };
std::string_view NameOf(Verdict verdict);

// How a run on the virtual clock orders its events.
struct Schedule {
  uint64_t seed = 1;
  // If set, only these of the seed's delays apply.
  std::optional<std::vector<uint32_t>> delays = {};
};

struct Trial {
  Trial Again() const {
    return {.faults = faults, .schedule = schedule, .waits_for_servers = waits_for_servers};
  }

  Faults faults;
  // None for the paced clock.
  std::optional<Schedule> schedule;
  bool waits_for_servers = false;
  bool lists_delays = false;

  Verdict verdict = Verdict::kNotRun;
  std::string detail;
  // Where it crashed or hung, innermost first. Empty if that is not known.
  std::vector<std::string> stack;
  // The end of all that was printed.
  std::string log;
  schema::Report report;
  std::chrono::milliseconds took{};
  // A program was stopped in mid-conversation, because its peer had failed.
  bool peer_was_stopped = false;
  // The delays that it has had, if it was to list them.
  std::vector<uint32_t> delays;

  // With a fault, a program may well fail.
  bool bad() const { return verdict >= (faults.empty() ? Verdict::kFailed : Verdict::kCrashed); }
};

class Trials {
 public:
  // `scratch` is a directory for their files.
  Trials(const Exploration& exploration, std::string scratch);

  // In the order given. None is started once `keep_going` says no. That is told how many have
  // ended, and whether one of them was bad.
  using KeepGoing = std::function<bool(size_t ended, bool any_bad)>;
  std::vector<Trial> Run(std::vector<Trial> trials, const KeepGoing& keep_going);
  Trial Run(Trial trial);
  // Waits a moment. False once a signal has come.
  bool Pause();
  control::Signals& signals() { return signals_; }
  int signal() const { return signals_.first(); }

  // The first error in starting a run or writing its files. No run starts after it.
  const ErrorOr<Done>& health() const { return health_; }

  std::string ScenarioOf(const Trial& trial) const;
  // What follows the program's name in the command that runs such a scenario.
  std::vector<std::string> Arguments(const std::string& path, std::optional<uint64_t> seed) const;

  std::chrono::milliseconds timeout{};
  // For runs on the virtual clock. Zero for none.
  std::chrono::milliseconds simulated_timeout{};
  // A run that leaves a program behind is then repeated, to see whether that one ever ends.
  bool programs_end = false;

 private:
  struct Running {
    pid_t pid;
    size_t index;
    std::chrono::steady_clock::time_point start;
  };

  pid_t Start(const Trial& trial, const std::string& directory);
  std::string DirectoryOf(size_t index) const;

  const Exploration& exploration_;
  std::string scratch_;
  control::Signals signals_;
  ErrorOr<Done> health_ = Done{};
};

}  // namespace weft::scenarios::explore
