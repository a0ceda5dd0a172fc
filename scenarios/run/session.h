// The life of one fabric: it starts its hosts, runs until something ends it, and stops them.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/record/recorder.h"
#include "scenarios/run/activity.h"
#include "scenarios/run/clock.h"
#include "scenarios/run/desk.h"
#include "scenarios/run/machines.h"
#include "scenarios/run/programs.h"
#include "scenarios/run/run.h"
#include "scenarios/run/site.h"
#include "scenarios/run/stall.h"
#include "scenarios/run/waits.h"
#include "scenarios/run/world.h"

namespace weft::scenarios {

class Session {
 public:
  Session(const Plan& plan, const RunOptions& options, Site& site);

  // Once. The outcome is yet to be judged. There is none if a virtual machine has come to one of
  // the site's doors, while no program had yet made the hosts process hosts for good.
  std::optional<Outcome> Run();

  std::vector<FaultPlan> injected_faults() const { return desk_.value().faults(); }

 private:
  void Prepare();
  std::unique_ptr<Clock> MakeClock();
  void Begin();
  bool Over();
  void AwaitDebugger();
  Outcome Conclude();
  void WatchActivity(bool of_guests);
  void StartRecording();
  void FinishRecording();

  void End(Ending ending, std::string complaint = "");
  void AwaitSignal();
  void AwaitVirtualMachine(machine::Watch& watch, int door, uint32_t host);
  void Tick();
  void WatchPrograms();
  std::string Progress();

  const Plan& plan_;
  const RunOptions& options_;
  Site& site_;
  ActivityCounts activity_;
  std::optional<Recorder> recorder_;
  std::optional<DeviceLog> log_;
  World world_;
  Machines machines_;
  Programs programs_;
  std::optional<Desk> desk_;
  std::unique_ptr<Clock> clock_;
  FindingPrinter findings_;
  std::optional<StallWatch> stall_watch_;
  std::optional<QuietWatch> quiet_watch_;
  Timer until_timer_;
  machine::Watch signal_watch_;
  std::deque<machine::Watch> door_watches_;
  machine::Alarm ticker_;
  machine::Alarm deadline_;

  WallClock::time_point made_ = WallClock::now();
  // When all hosts were ready.
  std::optional<Time> origin_;
  bool flows_ready_ = false;
  bool flows_done_ = false;
  bool stalled_ = false;
  bool attaching_ = false;
  int signals_ = 0;
  bool ended_ = false;
  Outcome outcome_;
};

}  // namespace weft::scenarios
