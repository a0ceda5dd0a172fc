// Runs a scenario with sets of faults, each in a `weft run` of its own or in a shared boot, and
// judges how each ended.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "model/core/result.h"
#include "scenarios/control/signals.h"
#include "scenarios/explore/explore.h"
#include "scenarios/explore/shared_boot.h"
#include "scenarios/explore/trial.h"

namespace weft::scenarios::explore {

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
  std::vector<std::string> Arguments(const std::string& path, const Trial& trial) const;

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
    SharedBoot* boot = nullptr;
    bool booting = true;
    bool overdue = false;
  };

  pid_t Start(const Trial& trial, const std::string& directory);
  // In one of `boots` that none of the `running` has, or else in a new one.
  Running StartShared(const Trial& trial, size_t index, std::deque<SharedBoot>& boots,
                      const std::vector<Running>& running);
  // Ends a run in a shared boot that has had its time. A `weft run` keeps its own.
  void KeepTime(Running& run) const;
  std::vector<std::string> HostArguments() const;
  std::string DirectoryOf(size_t index) const;

  const Exploration& exploration_;
  std::string scratch_;
  control::Signals signals_;
  ErrorOr<Done> health_ = Done{};
};

}  // namespace weft::scenarios::explore
