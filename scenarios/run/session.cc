#include "scenarios/run/session.h"

#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "hostif/machine/room.h"
#include "scenarios/plan/catalog.h"
#include "scenarios/run/virtual_clock.h"

namespace weft::scenarios {
namespace {

constexpr std::chrono::milliseconds kTick{500};
// A run that is cut short after this much silence gets findings on what its QPs waited for.
constexpr std::chrono::milliseconds kSilence{400};
// For programs to obey a signal, before they are killed.
constexpr std::chrono::seconds kStopPatience{2};
// Time counts picoseconds in 64 bits, which last for 213 days.
constexpr int kMostDays = 100;

}  // namespace

Session::Session(const Plan& plan, const RunOptions& options, Site& site)
    : plan_(plan),
      options_(options),
      site_(site),
      world_(plan),
      machines_(plan, site, world_),
      programs_(plan, site, world_, machines_),
      findings_(site.console),
      until_timer_(world_.simulation(), [this] { End(Ending::kUntil); }),
      signal_watch_(site.loop.io(), site.signals.descriptor()),
      ticker_(site.loop.io()),
      deadline_(site.loop.io()),
      outcome_{.scenario = plan.name, .seed = plan.seed} {}

std::unique_ptr<Clock> Session::MakeClock() {
  Simulation& simulation = world_.simulation();
  const auto poll = [this] { return machines_.Poll(); };
  const bool open = options_.serving || plan_.has_taps();
  if (process::clock::Timekeeper* timekeeper = machines_.timekeeper()) {
    return std::make_unique<VirtualClock>(simulation, site_.loop,
                                          VirtualClock::Hosts{*timekeeper, poll, open});
  }
  if (!options_.paced && !open && !plan_.has_program_hosts())
    return std::make_unique<FreeClock>(simulation, site_.loop);
  return std::make_unique<PacedClock>(
      simulation, site_.loop,
      PacedClock::Hosts{.poll = poll,
                        .silent_doorbells = plan_.machines == MachineKind::kProcesses});
}

std::optional<Outcome> Session::Run() {
  Prepare();
  clock_ = MakeClock();
  clock_->RunUntil([this] {
    AwaitDebugger();
    return ended_ || attaching_ || (flows_ready_ && machines_.starting() == 0);
  });
  if (!ended_ && !attaching_) Begin();
  clock_->RunUntil([this] { return attaching_ || Over(); });
  if (!ended_) return std::nullopt;
  return Conclude();
}

void Session::Prepare() {
  Simulation& simulation = world_.simulation();
  if (options_.log.topics != 0) {
    log_.emplace(simulation, options_.log,
                 options_.out.empty() ? "" : options_.out + "/devices.log");
    if (const auto problem = log_->Flush()) return End(Ending::kError, *problem);
  }
  const bool logs_elsewhere = getenv("WEFT_KERNEL_LOGS") != nullptr;
  if (const auto problem =
          machines_.Build(logs_elsewhere ? "" : options_.out, options_.virtual_clock)) {
    return End(Ending::kError, *problem);
  }
  if (options_.capture) {
    const auto problem = world_.network().StartCapture(
        {.path = options_.out + "/capture.pcapng",
         .links = plan_.captured_links,
         .snap_length = static_cast<uint32_t>(plan_.snap_length.count())});
    if (problem) return End(Ending::kError, *problem);
  }
  simulation.findings().Listen([this](const Finding& finding) {
    if (std::ranges::count(plan_.until.findings, finding.kind) != 0) End(Ending::kUntil);
  });
  simulation.RunFor({});  // Elaborates.

  AwaitSignal();
  Tick();
  if (site_.registration)
    desk_.emplace(site_, world_, machines_, [this] { End(Ending::kFinished); });
  if (plan_.machines == MachineKind::kProcesses) {
    for (const auto& [host, door] : site_.doors) {
      AwaitVirtualMachine(door_watches_.emplace_back(site_.loop.io(), door.get()), door.get(),
                          host);
    }
  }

  stall_watch_.emplace(plan_, world_, [this] {
    stalled_ = true;
    if (!origin_) End(Ending::kStalled);
    world_.simulation().Interrupt();
  });
  world_.workload().Prepare(plan_.flows, [this] {
    flows_ready_ = true;
    stall_watch_->Pause();
    world_.simulation().Interrupt();
  });
  WatchActivity(/*of_guests=*/true);
  machines_.Start([this](const std::string& reason) { End(Ending::kError, reason); });
}

void Session::Begin() {
  site_.console.ClearProgress();
  origin_ = world_.simulation().now();
  outcome_.probe = activity_.Take();
  WatchActivity(/*of_guests=*/false);
  if (!options_.out.empty()) StartRecording();
  world_.Start();
  if (plan_.until.time) until_timer_.After(*plan_.until.time);
  stall_watch_->Start();
  world_.workload().Start([this] {
    flows_done_ = true;
    stall_watch_->Pause();
    world_.simulation().Interrupt();
  });
  // Faults that strike at once do so before any program looks.
  world_.simulation().RunFor({});
  programs_.Start();
  if (plan_.has_program_hosts()) quiet_watch_.emplace(plan_, world_);

  if (options_.timeout) {
    deadline_.Set(*options_.timeout, [this] {
      End(Ending::kTimeout, fmt::format("timed out after {}",
                                        ToString(Picoseconds(options_.timeout->count() * 1000))));
    });
  }
  if (options_.serving) {
    const std::string name = site_.registration.value().name();
    site_.console.Say(plan_.machines == MachineKind::kAttached
                          ? fmt::format("fabric {} now serves virtual machines; `weft ctl status` "
                                        "shows the address to give each",
                                        name)
                          : fmt::format("fabric {} is ready", name));
  }
  if (desk_) desk_->Open();
}

// A guest's driver is at work before the hosts are ready.
void Session::WatchActivity(bool of_guests) {
  if (options_.out.empty() || plan_.hosts.size() > ActivityCounts::kMostHosts) return;
  for (uint32_t host = 0; host < plan_.hosts.size(); ++host) {
    const bool guest = plan_.machines == MachineKind::kGuests && plan_.hosts[host].runs_programs;
    nic::Adapter* nic = world_.nic(host);
    if (nic != nullptr && guest == of_guests) activity_.Watch(world_.name(host), *nic);
  }
}

void Session::StartRecording() {
  const auto faults_fired = [this] {
    std::vector<uint64_t> fired;
    for (const faults::Outcome& fault : world_.injector().outcomes()) fired.push_back(fault.fired);
    return fired;
  };
  recorder_.emplace(
      world_.simulation(), world_.network(),
      Gauges::Sources{[this](uint32_t host) { return world_.BytesSent(host); }, faults_fired},
      options_.trace);
  for (uint32_t host = 0; host < plan_.hosts.size(); ++host) {
    if (nic::Adapter* nic = world_.nic(host)) recorder_->Watch(host, *nic);
  }
}

// Even a run whose hosts never were ready has a topology to show.
void Session::FinishRecording() {
  if (!recorder_) StartRecording();
  Recorder::Record record = recorder_.value().Finish();
  outcome_.history = std::move(record.history);
  outcome_.trace = std::move(record.trace);
  if (!record.omission.empty()) site_.console.Say(record.omission);
}

// Simulated time stands still, but registers still answer.
void Session::AwaitDebugger() {
  while (site_.standstill && site_.standstill->in_force() && !ended_) site_.loop.RunReady(kTick);
}

bool Session::Over() {
  AwaitDebugger();
  if (ended_) return true;
  if (recorder_) recorder_->Look(world_.injector().strikes());
  for (const Until::Threshold& threshold : plan_.until.thresholds) {
    if (static_cast<double>(world_.Read(threshold.counter)) >= threshold.at_least)
      End(Ending::kUntil);
  }
  if (world_.simulation().now().to_seconds() > kMostDays * 24 * 3600) {
    End(Ending::kError, fmt::format("simulated time has passed its limit of {} days", kMostDays));
  }
  if (programs_.broken()) End(Ending::kFailure);

  // With nothing to wait for but a time, that time is the run's length.
  const bool only_waits = plan_.flows.empty() && plan_.programs.empty();
  if (options_.serving || only_waits || !programs_.done()) return ended_;
  if (flows_done_ || (plan_.flows_in_background && !plan_.programs.empty())) End(Ending::kFinished);
  if (stalled_ && !plan_.until.time) End(Ending::kStalled);
  return ended_;
}

Outcome Session::Conclude() {
  Simulation& simulation = world_.simulation();
  ticker_.Cancel();
  stall_watch_.reset();
  const bool cut_short = outcome_.ended_by == Ending::kTimeout || outcome_.signal != 0;
  if (cut_short && quiet_watch_ && quiet_watch_->Look() >= kSilence)
    RecordWaits(world_, quiet_watch_->waits());
  if (outcome_.ended_by != Ending::kError) world_.injector().ReportUnfired();
  // A command that only starts others, through `weft on`, needs no device itself.
  if (options_.strict && !(desk_ && desk_->opened_device())) programs_.ReportUnusedDevices();
  desk_.reset();

  // What happens while programs are being stopped is no part of the result.
  outcome_.simulated = simulation.now() - origin_.value_or(simulation.now());
  outcome_.flows = world_.ReadFlows();
  if (!options_.out.empty() || !plan_.expectations.empty())
    outcome_.counters = world_.ReadCounters();
  outcome_.findings = simulation.findings().all();
  outcome_.activity = origin_ ? activity_.Take() : std::vector<Activity>();
  for (const faults::Outcome& fault : world_.injector().outcomes()) {
    outcome_.faults.push_back({fault.text, fault.fired});
  }
  if (!options_.out.empty()) FinishRecording();
  for (const auto& problem :
       {world_.network().FinishCapture(), log_ ? log_->Flush() : std::nullopt}) {
    if (!problem || std::ranges::count(outcome_.complaints, *problem) != 0) continue;
    outcome_.ended_by = Ending::kError;
    outcome_.complaints.push_back(*problem);
  }

  programs_.Stop(outcome_.signal == SIGINT ? SIGINT : SIGTERM);
  bool waited = false;
  deadline_.Set(kStopPatience, [&waited] { waited = true; });
  clock_->RunUntil([&, signals = signals_] {
    return waited || signals_ != signals || !programs_.any_running();
  });
  deadline_.Cancel();
  programs_.Finish(outcome_);
  findings_.Finish(outcome_.findings);
  return std::move(outcome_);
}

// The first reason counts.
void Session::End(Ending ending, std::string complaint) {
  if (std::exchange(ended_, true)) return;
  outcome_.ended_by = ending;
  if (!complaint.empty()) outcome_.complaints.push_back(std::move(complaint));
  world_.simulation().Interrupt();
}

void Session::AwaitSignal() {
  signal_watch_.WhenReadable([this] {
    AwaitSignal();
    const int signal = site_.signals.Take();
    if (signal == 0) return;
    ++signals_;
    if (ended_) return;
    // That is how a served fabric is meant to end.
    if (options_.serving && origin_) return End(Ending::kSignal);
    outcome_.signal = signal;
    End(Ending::kSignal, fmt::format("stopped by SIG{}", sigabbrev_np(signal)));
  });
}

void Session::AwaitVirtualMachine(machine::Watch& watch, int door, uint32_t host) {
  watch.WhenReadable([this, &watch, door, host] {
    attaching_ = !machines_.used();
    if (attaching_) return;
    const machine::Descriptor refused(accept4(door, nullptr, nullptr, 0));
    site_.console.Say(fmt::format(
        "a virtual machine cannot attach to {}: `weft on` has made this a fabric of process hosts",
        world_.name(host)));
    AwaitVirtualMachine(watch, door, host);
  });
}

void Session::Tick() {
  if (quiet_watch_ && !options_.serving && !ended_ && programs_.any_running()) WatchPrograms();
  findings_.Tick(world_.simulation().findings().all());
  if (const auto problem = log_ ? log_->Flush() : std::nullopt) End(Ending::kError, *problem);
  if (const std::string capture = options_.out + "/capture.pcapng"; options_.capture) {
    if (const int error = machine::KeepRoomToGrow(capture))
      End(Ending::kError, fmt::format("cannot write the capture {}: {}", capture, strerror(error)));
  }

  // Programs have the terminal to themselves.
  const bool shared = origin_ && (options_.serving || !plan_.programs.empty());
  if (!shared && WallClock::now() - made_ > 2 * kTick) site_.console.ShowProgress(Progress());
  ticker_.Set(kTick, [this] { Tick(); });
}

void Session::WatchPrograms() {
  QuietWatch& watch = quiet_watch_.value();
  const auto silence = watch.Look();
  if (plan_.programs_can_stall &&
      std::chrono::duration<double>(silence).count() >= plan_.stall_after.to_seconds()) {
    world_.simulation().findings().Record(
        kStalled, fabric::kWholeFabric, 0,
        "has programs that have got no further with a device for {}.", ToString(plan_.stall_after));
    RecordWaits(world_, watch.waits());
    return End(Ending::kStalled);
  }
  for (const std::string& line : watch.Remarks(silence)) site_.console.Say(line);
}

std::string Session::Progress() {
  const auto wall = std::chrono::duration_cast<std::chrono::seconds>(WallClock::now() - made_);
  if (!origin_) {
    return fmt::format("{} s: {}", wall.count(),
                       machines_.starting() != 0 ? "starting the hosts" : "connecting the flows");
  }
  const simulated::Workload& workload = world_.workload();
  return fmt::format("{} s: {} simulated, {} of {} flows ended, {} messages", wall.count(),
                     ToString(world_.simulation().now() - *origin_), workload.flows_ended(),
                     plan_.flows.size(), workload.messages_completed());
}

}  // namespace weft::scenarios
