// An alarm that goes by the time that programs see.
#pragma once

#include <chrono>
#include <functional>

#include "hostif/os/events.h"
#include "model/core/timer.h"
#include "scenarios/run/machines.h"

namespace weft::scenarios {

class ProgramAlarm {
 public:
  ProgramAlarm(RunResources& resources, Simulation& simulation, const Machines& machines);

  // Replaces what was set before. Simulated time may crawl, so a `limit` is also over when ten
  // times as much wall time has passed.
  enum class Kind : uint8_t { kPause, kLimit };
  void Set(std::chrono::nanoseconds delay, Kind kind, std::function<void()> callback);
  void Cancel();

 private:
  void Expire();

  Simulation& simulation_;
  const Machines& machines_;
  std::function<void()> callback_;
  os::Alarm alarm_;
  Timer timer_;
};

}  // namespace weft::scenarios
