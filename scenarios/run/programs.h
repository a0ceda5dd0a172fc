// Starts the plan's programs, each when its turn has come, and keeps account of how they end.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hostif/os/events.h"
#include "model/core/timer.h"
#include "scenarios/run/machines.h"
#include "scenarios/run/program_alarm.h"
#include "scenarios/run/relay.h"

namespace weft::scenarios {

class Programs {
 public:
  Programs(const Plan& plan, RunResources& resources, World& world, Machines& machines);

  // All hosts are ready.
  void Start();

  // The run has no more reason to wait for a program.
  bool done() const { return done_; }
  // A server has failed, or a program can never start: going on makes no sense.
  bool broken() const { return broken_; }
  bool any_running() const { return running_ != 0; }
  // Whether any has ended with a status other than zero, as expected or not.
  bool any_failed() const;
  // Whether any has ended with another status than was expected.
  bool any_misbehaved() const { return first_failure_.has_value(); }

  // For faults. A program that one has ended is not judged.
  void NoteKilled(uint32_t host, std::string_view fault);
  // The same, and each program that the host has started is to run again after NoteRestart().
  void NotePowerCut(uint32_t host, std::string_view fault);
  void NoteRestart(uint32_t host);
  // While a fault holds a host, none of its programs starts. If that is endless, the run does not
  // wait for them.
  void Hold(uint32_t host, std::optional<faults::Hosts::Cause> cause);

  // Starts no more, and asks those that run to end. They are not judged.
  void Stop(int signal);
  // Kills what still runs, and adds the commands to `outcome`.
  void Finish(Outcome& outcome);
  // Records a finding for each judged command that has ended without opening a device.
  void ReportUnusedDevices();

 private:
  enum class State : uint8_t { kWaiting, kRunning, kEnded };

  struct Entry {
    const ProgramPlan& plan;
    State state = State::kWaiting;
    bool due = false;           // Its start time has come.
    bool server_ready = false;  // Its `ready` script has succeeded.
    bool opened_device = false;
    bool repeat = false;    // It runs after a power cut, in the place of an earlier entry.
    bool replaced = false;  // It is such an earlier entry.
    std::string_view killed_by;
    bool frozen = false;  // That fault had only frozen it, when the run ended.
    CommandOutcome outcome;
    std::deque<Relay> relays;
    std::optional<Timer> start_timer;
    std::unique_ptr<os::Program> program;
  };

  void Schedule(Entry& entry);
  bool HeldForGood(uint32_t host) const { return holds_[host] && holds_[host]->endless; }
  bool Released(const Entry& entry) const;
  void Review();
  void Launch(Entry& entry);
  void OnExit(Entry& entry, int status);
  void Judge(Entry& entry);
  void CheckProvider(const Entry& entry);
  void Probe(Entry& entry);
  void GiveUpHopelessWaits();
  void RemarkOnWaits();
  void EndAfterGrace(bool& verdict, bool someone_finishing);
  void AllowGrace(bool& verdict, uint64_t output_before);
  uint64_t OutputBytes() const;
  // Leaves out those that are held for good.
  size_t Count(ProgramPlan::Role role, State state) const;

  const Plan& plan_;
  RunResources& resources_;
  World& world_;
  Machines& machines_;
  std::deque<Entry> entries_;
  std::vector<Entry*> started_;
  // By host.
  std::vector<bool> awaited_;
  std::vector<bool> listening_;
  std::vector<std::optional<faults::Hosts::Cause>> holds_;
  std::vector<std::string_view> last_killed_by_;
  size_t running_ = 0;

  // Only COMMAND can have a `ready` script.
  std::unique_ptr<os::Program> probe_;
  ProgramAlarm probe_alarm_;
  int probe_status_ = 0;

  os::Alarm remark_alarm_;
  ProgramAlarm grace_alarm_;
  std::optional<int> first_failure_;
  std::vector<std::string> complaints_;
  bool begun_ = false;
  bool server_failed_ = false;
  bool in_grace_ = false;
  bool stopping_ = false;
  bool done_ = false;
  bool broken_ = false;
};

}  // namespace weft::scenarios
