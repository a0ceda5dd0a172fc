// One run of an exploration: what it is given, and how it ended. Data only.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scenarios/explore/candidates.h"
#include "scenarios/schema/report.pb.h"

namespace weft::scenarios::explore {

enum class Verdict : uint8_t { kNotRun, kPassed, kFailed, kCrashed, kHung, kLeaked };
std::string_view NameOf(Verdict verdict);

// How a run on the virtual clock orders its events.
struct Schedule {
  uint64_t seed = 1;
  // If set, only these of the seed's delays apply.
  std::optional<std::vector<uint32_t>> delays = {};
};

struct Trial {
  Trial Again() const {
    return {.faults = faults,
            .allocation = allocation,
            .schedule = schedule,
            .waits_for_servers = waits_for_servers};
  }

  Faults faults;
  // Which of a driver's allocations fails. Zero for none.
  uint32_t allocation = 0;
  // None for the paced clock.
  std::optional<Schedule> schedule;
  bool waits_for_servers = false;
  bool lists_delays = false;
  // It may run in a guest that has run others.
  bool shares_boot = false;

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

  bool has_fault() const { return !faults.empty() || allocation != 0; }
  // With a fault, a program may well fail.
  bool bad() const { return verdict >= (has_fault() ? Verdict::kCrashed : Verdict::kFailed); }
};

}  // namespace weft::scenarios::explore
