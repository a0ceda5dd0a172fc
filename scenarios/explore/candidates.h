// The faults that are worth trying on a program, given what it did in a clean run.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/topology/topology.h"
#include "scenarios/report/outcome.h"

namespace weft::scenarios::explore {

// Each is what stands between the braces of a `fault`.
using Faults = std::vector<std::string>;

// Among the actions, it stands for an allocation that a guest's kernel refuses its driver.
inline constexpr std::string_view kAllocationKind = "fail_allocation";

// All that are ever tried.
inline constexpr auto kActions = std::to_array<std::string_view>(
    {"drop", "link_down", "partition", "fail_command", "qp_error", "fatal_error", "kill_programs",
     "power_off", "freeze_programs", "lose_interrupt", kAllocationKind});

// Among the actions, it stands for other seeds with no fault.
inline constexpr std::string_view kScheduleKind = "schedule";

// What one run is given: a fault, or else the number of an allocation that fails.
struct Candidate {
  bool operator==(const Candidate&) const = default;
  // True too if `actions` is empty.
  bool IsAmong(const std::set<std::string>& actions) const;

  std::string fault = {};
  uint32_t allocation = 0;
};

// Every kind of fault comes early in the list, so that a small budget still tries each.
// `program_hosts` are the process hosts or guests.
Faults SingleFaults(const std::vector<Activity>& activity, const fabric::Topology& topology,
                    const std::set<std::string>& program_hosts);

// Fails each command of a probe: the first of every name, then the second, and so on.
Faults ProbeFaults(const std::vector<Activity>& probe);

// For a driver that binds and unbinds after the hosts are ready: each of its commands, in that
// order, each of its allocations and each of its interrupts. The three take turns.
std::vector<Candidate> DriverFaults(const std::vector<Activity>& activity, uint32_t allocations);

// At most `count` different sets of two to four.
std::vector<Faults> Combinations(const Faults& pool, size_t count, uint64_t seed);

}  // namespace weft::scenarios::explore
