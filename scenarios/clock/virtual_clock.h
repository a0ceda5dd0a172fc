// The clock that programs on process hosts read as their own.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "scenarios/clock/clock.h"

namespace weft::process::scheduler {
class Scheduler;
}  // namespace weft::process::scheduler

namespace weft::scenarios {

// Time moves only when no thread is ready, and then jumps to the next event. While a program may be
// waiting for the world outside, each jump waits for the wall clock. That changes no result.
class VirtualClock : public Clock {
 public:
  // If the fabric is `open`, something outside it may act at any time.
  VirtualClock(Simulation& simulation, os::EventLoop& loop,
               process::scheduler::Scheduler& scheduler, bool open);

  void RunUntil(const std::function<bool()>& done) override;

 private:
  void Advance();
  bool MayJump(const Time& span, bool to_event);
  void Rest();
  void SettleLoop();

  Simulation& simulation_;
  os::EventLoop& loop_;
  process::scheduler::Scheduler& scheduler_;
  bool open_;
  os::Alarm alarm_;
  WallClock::time_point next_look_;
  WallClock::time_point next_full_look_;
  std::optional<Time> last_full_look_;
  // How much simulated time may pass without waiting, and when that was computed.
  std::chrono::nanoseconds credit_{};
  WallClock::time_point credited_ = WallClock::now();
};

}  // namespace weft::scenarios
