// Holds simulated time back for the threads of process hosts, and wakes them when their time comes.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "hostif/simulated/host_costs.h"
#include "model/core/simulation.h"

namespace weft::process::clock {

class Timekeeper {
 public:
  // Makes the board in `directory`. Null if that fails, and errno says why.
  static std::unique_ptr<Timekeeper> Create(Simulation& simulation, const std::string& directory);
  virtual ~Timekeeper() = default;

  // For the hosts.

  virtual void SetCosts(uint32_t host, const simulated::HostCosts& costs) = 0;
  // From now on, time waits for this process and all that descend from it.
  virtual void Follow(uint32_t host, pid_t keeper) = 0;
  // These two interrupt the simulation if a thread of the host could notice. A write to memory
  // wakes only those that poll or spin.
  virtual void AnnounceWrite(uint32_t host) = 0;
  virtual void AnnounceEvent(uint32_t host) = 0;
  virtual std::chrono::nanoseconds TimeOfDay() const = 0;

  // For the clock, which calls them in this order.

  // True if no thread holds time back. If one does, this waits a little for it.
  virtual bool Settle() = 0;
  // Whether one of them is blocked in the kernel, perhaps in a call to the simulator.
  virtual bool any_blocked() const = 0;
  // Shows the time, and wakes those for whom it has come. True if any thread may now be running.
  virtual bool Release() = 0;

  struct Horizon {
    // When a thread is next to be woken.
    std::optional<Time> due;
    // No event after this may happen yet, since a thread is busy.
    std::optional<Time> allowance;
  };
  virtual Horizon Survey() const = 0;
  // Whether every thread waits for a time or for another, and none for the world outside.
  virtual bool AllWaitWithin() const = 0;
  // Whether a thread could notice what was announced since the last Release().
  virtual bool has_news() const = 0;
};

}  // namespace weft::process::clock
