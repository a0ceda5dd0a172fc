// The life of one fabric: it starts its hosts, runs until something ends it, and stops them.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/clock/clock.h"
#include "scenarios/record/recorder.h"
#include "scenarios/record/series.h"
#include "scenarios/run/activity.h"
#include "scenarios/run/control_server.h"
#include "scenarios/run/host_faults.h"
#include "scenarios/run/machines.h"
#include "scenarios/run/programs.h"
#include "scenarios/run/progress.h"
#include "scenarios/run/resources.h"
#include "scenarios/run/run.h"
#include "scenarios/run/stall.h"
#include "scenarios/run/waits.h"
#include "scenarios/run/world.h"

namespace weft::scenarios {

class Session {
 public:
  Session(const Plan& plan, const RunOptions& options, RunResources& resources, Ranks& ranks);

  // Once, on every rank. Only rank 0's outcome is whole. It is yet to be judged. There is none if a
  // virtual machine has connected to an attach socket before any program ran.
  std::optional<Outcome> Run();

  const Simulation& simulation() { return world_.simulation(); }
  const fabric::Network& network() { return world_.network(); }
  std::vector<FaultPlan> injected_faults() const { return control_server_.value().faults(); }

 private:
  enum class Phase : uint8_t {
    kStarting,    // Hosts boot, and flows connect.
    kRunning,     // Faults, flows and programs have begun.
    kEnded,       // The outcome has its reason, and programs are being stopped.
    kRebuilding,  // A virtual machine has connected, so another session takes over.
  };
  enum class Flows : uint8_t { kConnecting, kConnected, kStalled, kDone };

  bool ended() const { return phase_ == Phase::kEnded; }
  void Prepare();
  std::unique_ptr<Clock> MakeClock();
  void Begin();
  bool Over();
  // An ending that only one rank has met, such as a signal, becomes that of all.
  void AgreeOnEnding();
  void CheckLimits();
  void AwaitDebugger();
  Outcome Conclude();
  void ExplainPrograms(bool cut_short);
  void WatchActivity(bool of_guests);
  void StartRecording();
  void FinishRecording();

  void End(Ending ending, std::string complaint = "");
  void TimeOut();
  void CheckSimulatedTimeout();
  std::optional<process::scheduler::Options> SchedulerOptions();
  std::string PathOf(const char* file) const;
  std::string KernelLogDirectory() const;
  void AwaitSignal();
  void AwaitVirtualMachine(os::Watch& watch, int attach_socket, uint32_t host);
  void Tick();
  void WatchPrograms();
  void ShowProgress();

  const Plan& plan_;
  const RunOptions& options_;
  RunResources& resources_;
  ActivityCounts activity_;
  World world_;
  std::optional<Recorder> recorder_;
  std::optional<DeviceLog> log_;
  std::optional<SeriesRecorder> series_;
  Machines machines_;
  Programs programs_;
  HostFaults host_faults_{world_, machines_, programs_};
  std::optional<ControlServer> control_server_;
  std::unique_ptr<Clock> clock_;
  FindingPrinter findings_;
  std::optional<StallWatch> stall_watch_;
  std::optional<QuietWatch> quiet_watch_;
  Timer until_timer_;
  Timer simulated_timeout_;
  Subscription until_finding_;
  std::optional<Progress> progress_;
  os::Watch signal_watch_;
  std::deque<os::Watch> attach_watches_;
  os::Alarm ticker_;
  os::Alarm deadline_;

  WallClock::time_point made_ = WallClock::now();
  // When all hosts were ready.
  std::optional<Time> origin_;
  // When the flows were done, which the common shard hears a little later.
  std::optional<Time> flows_done_;
  WallClock::time_point progress_said_ = made_;
  Phase phase_ = Phase::kStarting;
  Flows flows_ = Flows::kConnecting;
  bool programs_stalled_ = false;
  Outcome outcome_;
};

}  // namespace weft::scenarios
