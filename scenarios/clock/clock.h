// How simulated time relates to the wall clock.
#pragma once

#include <chrono>
#include <functional>

#include "hostif/os/events.h"
#include "model/core/simulation.h"

namespace weft::scenarios {

using WallClock = std::chrono::steady_clock;

// A span of one kind of time as the same span of the other.
inline Time Simulated(std::chrono::nanoseconds span) { return Picoseconds(span.count() * 1000); }
inline std::chrono::nanoseconds Wall(const Time& span) {
  return std::chrono::nanoseconds(span.value() / 1000);
}

// Asks Linux to end this thread's naps on time, and then to run it ahead of programs that spin.
void AskForPromptWakes(bool for_children_too);

// Takes turns between the simulation and the event loop, on one thread.
class Clock {
 public:
  virtual ~Clock() = default;

  // Until `done`, which is asked every few simulated microseconds and after the loop's callbacks.
  virtual void RunUntil(const std::function<bool()>& done) = 0;
};

// As fast as it can. When it calls `done` depends only on the simulation, so runs are repeatable.
class FreeClock : public Clock {
 public:
  // It calls `done` when the simulation has run for `slice` past its next event.
  FreeClock(Simulation& simulation, os::EventLoop& loop, const Time& slice = Microseconds(5))
      : simulation_(simulation), loop_(loop), slice_(slice) {}

  void RunUntil(const std::function<bool()>& done) override;

 private:
  Simulation& simulation_;
  os::EventLoop& loop_;
  Time slice_;
};

// Never faster than the wall clock. If the simulation falls behind, it does not try to catch up.
class PacedClock : public Clock {
 public:
  struct Hosts {
    // True if any has used its device since the last call.
    std::function<bool()> poll;
    // Whether their doorbells are writes to memory, which only a poll can find.
    bool silent_doorbells = false;
  };

  PacedClock(Simulation& simulation, os::EventLoop& loop, Hosts hosts);
  ~PacedClock() override;

  void RunUntil(const std::function<bool()>& done) override;

 private:
  void PollHosts();
  // True if the simulation has caught up with the wall clock.
  bool Advance(const std::function<bool()>& done);
  void SleepBriefly();

  Simulation& simulation_;
  os::EventLoop& loop_;
  Hosts hosts_;
  os::Alarm alarm_;
  // The wall time that the simulation's present stands for.
  WallClock::time_point present_ = WallClock::now();
  WallClock::time_point last_activity_ = present_;
};

}  // namespace weft::scenarios
