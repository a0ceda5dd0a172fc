#include "scenarios/run/program_alarm.h"

#include <utility>

#include "hostif/process/scheduler/scheduler.h"
#include "scenarios/clock/clock.h"

namespace weft::scenarios {

ProgramAlarm::ProgramAlarm(RunResources& resources, Simulation& simulation,
                           const Machines& machines)
    : simulation_(simulation),
      machines_(machines),
      alarm_(resources.loop.io()),
      timer_(simulation, [this] {
        simulation_.Interrupt();
        Expire();
      }) {}

void ProgramAlarm::Set(std::chrono::nanoseconds delay, Kind kind, std::function<void()> callback) {
  constexpr int kWallShare = 10;
  Cancel();
  callback_ = std::move(callback);
  process::scheduler::Scheduler* scheduler = machines_.thread_scheduler();
  if (scheduler == nullptr) return alarm_.Set(delay, [this] { Expire(); });
  timer_.After(Simulated(delay));
  if (kind != Kind::kLimit || scheduler->debugged()) return;
  alarm_.Set(delay * kWallShare, [this, scheduler] {
    scheduler->NoteUnrepeatable(0, process::scheduler::Unrepeatable::kWallClock);
    Expire();
  });
}

void ProgramAlarm::Cancel() {
  alarm_.Cancel();
  timer_.Cancel();
}

void ProgramAlarm::Expire() {
  Cancel();
  std::exchange(callback_, nullptr)();
}

}  // namespace weft::scenarios
