// Reruns a scenario with other seeds and with one fault after another, and lists those that its
// programs do not survive.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fabric/topology/topology.h"
#include "scenarios/ranks/rank_group.h"

namespace weft::scenarios::explore {

struct Exploration {
  static constexpr uint32_t kMaxRuns = 100'000;
  static constexpr uint32_t kMaxJobs = 256;

  // The path of `weft` itself.
  std::string program;
  // In the text format, with its programs in it.
  std::string scenario;
  fabric::Topology topology;
  uint64_t seed = 1;
  // As for --device, which the scenario does not hold.
  std::string device;
  bool guests = false;
  // The faults target guests' drivers as they load, and not the programs.
  bool probe = false;
  // Of a probe with no program in the scenario: the guest, which has `unbound`. It runs
  // kProbeProgram.
  std::string driver_host;
  bool cycles_driver() const { return !driver_host.empty(); }
  // The hosts whose programs can crash or hang, and the actions to try. Empty for all.
  std::set<std::string> judged;
  std::set<std::string> actions;

  // Other seeds are tried first, on the virtual clock.
  bool schedules = false;
  // So are the faults, each set with a seed of its own.
  bool virtual_clock = false;

  // How many seeds to try, and for how long at most.
  uint32_t seeds = 300;
  std::optional<std::chrono::nanoseconds> time_for_seeds = std::chrono::seconds(30);
  // Sets of faults to try. Runs that confirm and shrink come on top.
  uint32_t runs = 100;
  // None is started after this.
  std::optional<std::chrono::nanoseconds> time;
  // Of one run. By default it follows from how long the clean one took.
  std::optional<std::chrono::nanoseconds> timeout;
  uint32_t jobs = 1;
  RankGroup* ranks = nullptr;
  std::string out;
  // The paths of the files that the scenario was read from.
  std::vector<std::string> input_files;
};

// In a guest.
inline constexpr char kProbeProgram[] = "/run/weft/probe";

// Returns the exit status: 1 if a run crashed, hung or leaked, or failed with no fault.
int Explore(const Exploration& exploration);

}  // namespace weft::scenarios::explore
