#include "scenarios/run/session.h"

#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <utility>

#include "hostif/os/room.h"
#include "hostif/process/scheduler/scheduler.h"
#include "scenarios/clock/virtual_clock.h"
#include "scenarios/plan/catalog.h"
#include "scenarios/report/run_files.h"
#include "scenarios/report/stacks.h"
#include "scenarios/run/division.h"
#include "scenarios/run/output.h"
#include "scenarios/run/slow_qps.h"

namespace weft::scenarios {
namespace {

constexpr std::chrono::milliseconds kTick{500};
// Where there is no terminal, as in a batch job's log, progress is a line after each of these.
constexpr std::chrono::minutes kProgressPeriod{1};
// A run that is cut short after this much silence gets findings on what its QPs waited for.
constexpr std::chrono::milliseconds kSilence{400};
// For programs to obey a signal, before they are killed.
constexpr std::chrono::seconds kStopPatience{2};
// Time counts picoseconds in 64 bits, which last for 213 days.
constexpr int kMaxDays = 100;

}  // namespace

Session::Session(const Plan& plan, const RunOptions& options, RunResources& resources, Ranks& ranks)
    : plan_(plan),
      options_(options),
      resources_(resources),
      // `weft ctl` may add any fault at any time.
      world_(plan,
             Divide(plan, ranks.size(), /*in_step=*/options.serving || !options.fabric.empty()),
             &ranks),
      machines_(plan, resources, world_),
      programs_(plan, resources, world_, machines_),
      findings_(resources.console),
      until_timer_(world_.simulation(), [this] { End(Ending::kUntil); }),
      simulated_timeout_(world_.simulation(), [this] { CheckSimulatedTimeout(); }),
      signal_watch_(resources.loop.io(), resources.signals.descriptor()),
      ticker_(resources.loop.io()),
      deadline_(resources.loop.io()),
      outcome_{.scenario = plan.name,
               .seed = plan.seed,
               .hpcc_results = plan.hpcc_results,
               .warm_up = plan.warm_up,
               .settings = plan.settings} {}

std::unique_ptr<Clock> Session::MakeClock() {
  Simulation& simulation = world_.simulation();
  const auto poll = [this] { return machines_.Poll(); };
  const bool open = options_.serving || plan_.has_taps();
  if (process::scheduler::Scheduler* thread_scheduler = machines_.thread_scheduler()) {
    return std::make_unique<VirtualClock>(simulation, resources_.loop, *thread_scheduler, open);
  }
  if (!options_.paced && !open && !plan_.has_program_hosts()) {
    // A slice cuts windows short. But counters and signals are looked at only between slices.
    constexpr size_t kManyHosts = 4096;
    const bool brief = !plan_.until.thresholds.empty() || plan_.ports.size() > kManyHosts;
    return std::make_unique<FreeClock>(simulation, resources_.loop, Microseconds(brief ? 5 : 40));
  }
  return std::make_unique<PacedClock>(
      simulation, resources_.loop,
      PacedClock::Hosts{.poll = poll,
                        .silent_doorbells = plan_.machines == MachineKind::kProcesses});
}

std::optional<Outcome> Session::Run() {
  Prepare();
  clock_ = MakeClock();
  clock_->RunUntil([this] {
    CheckLimits();
    AwaitDebugger();
    AgreeOnEnding();
    return phase_ != Phase::kStarting ||
           (flows_ != Flows::kConnecting && machines_.starting() == 0);
  });
  if (phase_ == Phase::kStarting) Begin();
  clock_->RunUntil([this] { return phase_ == Phase::kRebuilding || Over(); });
  if (!ended()) return std::nullopt;
  return Conclude();
}

std::optional<process::scheduler::Options> Session::SchedulerOptions() {
  if (!options_.virtual_clock) return std::nullopt;
  return process::scheduler::Options{
      .fabric_directory = resources_.registration ? resources_.registration->directory() : "",
      .delays = plan_.delays,
      .event_log = options_.events ? PathOf(kEventLogFile) : "",
      .debugging = options_.debugging,
      .served = options_.serving || plan_.has_taps(),
      .say = [this](const std::string& text) { resources_.console.Say(text); },
      .interrupted = [this] { return resources_.signals.Pending(); }};
}

void Session::Prepare() {
  Simulation& simulation = world_.simulation();
  if (options_.log.topics != 0) {
    log_.emplace(simulation, options_.log, resources_.out ? PathOf(kDeviceLogFile) : "",
                 [this](std::string line) { resources_.console.Log(std::move(line)); });
    if (const auto problem = simulation.ranks().From(0, log_->Flush()))
      return End(Ending::kError, *problem);
  }
  if (const auto problem =
          machines_.Build(KernelLogDirectory(), {SchedulerOptions(), options_.sanitize})) {
    return End(Ending::kError, *problem);
  }
  if (options_.capture) {
    const auto problem = simulation.ranks().From(
        0, world_.network().StartCapture(
               {.path = resources_.out ? PathOf(kCaptureFile) : "",
                .links = plan_.captured_links,
                .snap_length = static_cast<uint32_t>(plan_.snap_length.count())}));
    if (problem) return End(Ending::kError, *problem);
  }
  until_finding_ = simulation.findings().added().Subscribe([this](const Finding& finding) {
    if (std::ranges::count(plan_.until.findings, finding.kind) != 0) End(Ending::kUntil);
  });
  simulation.RunFor({});  // Elaborates.

  AwaitSignal();
  Tick();
  if (resources_.registration)
    control_server_.emplace(resources_, world_, machines_, [this] { End(Ending::kFinished); });
  if (plan_.machines == MachineKind::kProcesses) {
    for (const auto& [host, attach_socket] : resources_.attach_sockets) {
      AwaitVirtualMachine(attach_watches_.emplace_back(resources_.loop.io(), attach_socket.get()),
                          attach_socket.get(), host);
    }
  }

  stall_watch_.emplace(plan_, world_, [this] {
    flows_ = Flows::kStalled;
    if (!origin_) End(Ending::kStalled);
    world_.simulation().Interrupt();
  });
  world_.workload().Prepare(plan_.flows, [this] {
    flows_ = Flows::kConnected;
    stall_watch_->Pause();
    world_.simulation().Interrupt();
  });
  WatchActivity(/*of_guests=*/true);
  machines_.Start([this](const std::string& reason) { End(Ending::kError, reason); });
}

void Session::Begin() {
  phase_ = Phase::kRunning;
  resources_.console.ClearProgress();
  origin_ = world_.simulation().now();
  progress_.emplace(world_);
  outcome_.probe = activity_.Take(world_.simulation().ranks());
  WatchActivity(/*of_guests=*/false);
  if (options_.strict) machines_.rdma_use().WatchCards();
  if (!options_.out.empty()) StartRecording();
  world_.Start();
  if (plan_.until.time) until_timer_.After(*plan_.until.time);
  if (plan_.simulated_timeout) simulated_timeout_.After(*plan_.simulated_timeout);
  stall_watch_->Start();
  world_.workload().Start([this](const Time& when) {
    flows_ = Flows::kDone;
    flows_done_ = when;
    stall_watch_->Pause();
    world_.simulation().Interrupt();
  });
  // Faults that fire at once do so before any program looks.
  world_.simulation().RunFor({});
  programs_.Start();
  if (plan_.has_program_hosts()) quiet_watch_.emplace(plan_, world_);

  resources_.streams.StartTimeout();
  if (options_.timeout) deadline_.Set(*options_.timeout, [this] { TimeOut(); });
  if (options_.serving) {
    const std::string name = resources_.registration.value().name();
    resources_.console.Say(
        plan_.machines == MachineKind::kAttached
            ? fmt::format("fabric {} now serves virtual machines; `weft ctl status` "
                          "shows the address to give each",
                          name)
            : fmt::format("fabric {} is ready", name));
  }
  if (control_server_) control_server_->Open();
}

// A guest's driver is at work before the hosts are ready.
void Session::WatchActivity(bool of_guests) {
  if (options_.out.empty() || plan_.ports.size() > ActivityCounts::kMaxHosts) return;
  for (uint32_t host = 0; host < plan_.ports.size(); ++host) {
    const bool guest = plan_.machines == MachineKind::kGuests && plan_.RunsPrograms(host);
    nic::Adapter* nic = world_.nic(host);
    if (nic != nullptr && guest == of_guests)
      activity_.Watch(world_.simulation(), host, world_.name(host), *nic);
    if (guest && of_guests)
      activity_.WatchInterrupts(host, world_.name(host), world_.device(host).functions());
  }
}

void Session::StartRecording() {
  recorder_.emplace(
      world_.simulation(), world_.network(),
      Gauges::Sources{[this](uint32_t host) { return world_.bytes_sent(host); },
                      [this] { return world_.injector().TakeFirings(); }, plan_.warm_up},
      options_.trace);
  if (plan_.series)
    series_.emplace(world_.simulation(), plan_, world_.network(), world_.workload().hosts());
  for (uint32_t host = 0; host < plan_.ports.size(); ++host) {
    nic::Adapter* nic = world_.nic(host);
    if (nic != nullptr) recorder_->Watch(host, *nic);
  }
}

// Even a run whose hosts never were ready has a topology to show.
void Session::FinishRecording() {
  if (!recorder_) StartRecording();
  Recorder::Record record = recorder_.value().Finish(outcome_.simulated);
  outcome_.history = std::move(record.history);
  for (LinkHistory& link : outcome_.history.links) {
    for (const uint32_t node : link.nodes) {
      if (node < plan_.ports.size())
        link.rate = std::min(link.rate, plan_.ports[node]->max_rate().value_or(link.rate));
    }
  }
  outcome_.trace = std::move(record.trace);
  if (!record.omission.empty()) resources_.console.Say(record.omission);
  if (!series_) return;
  outcome_.series = series_->Finish();
  if (const std::optional<Time>& end = series_->cut_short()) {
    resources_.console.Say(fmt::format(
        "series.csv ends at {}, with its limit of {} rows: choose fewer ports and flows, or a "
        "longer interval",
        ToString(*end), SeriesRecorder::kMaxRows));
  }
}

// Simulated time stands still, but registers still answer.
void Session::AwaitDebugger() {
  while (resources_.debug_pause && resources_.debug_pause->in_force() && !ended()) {
    resources_.loop.RunReady(kTick);
    CheckLimits();
  }
}

void Session::CheckLimits() {
  if (os::HasShortage()) End(Ending::kError);
  if (resources_.streams.timed_out()) TimeOut();
}

void Session::AgreeOnEnding() {
  Ranks& ranks = world_.simulation().ranks();
  if (ranks.size() == 1) return;
  const auto own = std::tuple(outcome_.ended_by, outcome_.signal, outcome_.complaints);
  const std::optional<std::string> shortage = os::DescribeShortage();
  if (shortage) throw RankLost(*shortage);
  for (const auto& ending : ranks.AllGather(ended() ? std::optional(own) : std::nullopt)) {
    if (!ending || ended()) continue;
    End(std::get<Ending>(*ending));
    std::tie(outcome_.ended_by, outcome_.signal, outcome_.complaints) = *ending;
  }
}

bool Session::Over() {
  CheckLimits();
  AwaitDebugger();
  AgreeOnEnding();
  if (ended()) return true;
  // There, they come at the same place in the programs' output in each run.
  if (options_.virtual_clock) findings_.PrintSettled(world_.simulation().findings().all());
  if (recorder_) recorder_->Poll(world_.injector().has_new_firings());
  for (const Until::Threshold& threshold : plan_.until.thresholds) {
    if (static_cast<double>(world_.Read(threshold.counter)) >= threshold.at_least)
      End(Ending::kUntil);
  }
  if (world_.simulation().now().to_seconds() > kMaxDays * 24 * 3600) {
    End(Ending::kError, fmt::format("simulated time has passed its limit of {} days", kMaxDays));
  }
  if (programs_.broken()) End(Ending::kFailure);

  // With nothing to wait for but a time, that time is the run's length.
  const bool only_waits = plan_.flows.empty() && plan_.programs.empty();
  if (options_.serving || only_waits || !programs_.done()) return ended();
  if (flows_ == Flows::kDone || (plan_.flows_in_background && !plan_.programs.empty()))
    End(Ending::kFinished);
  if (flows_ == Flows::kStalled && !plan_.until.time) End(Ending::kStalled);
  return ended();
}

Outcome Session::Conclude() {
  Simulation& simulation = world_.simulation();
  ticker_.Cancel();
  stall_watch_.reset();
  // Whatever else seems to have gone wrong may follow from it.
  const std::optional<std::string> shortage = os::DescribeShortage();
  if (shortage) {
    outcome_.ended_by = Ending::kError;
    outcome_.complaints = {*shortage};
  }
  const bool cut_short = outcome_.ended_by == Ending::kTimeout || outcome_.signal != 0;
  ExplainPrograms(cut_short);
  const bool flows_ended_it =
      outcome_.ended_by == Ending::kFinished && !options_.serving && plan_.programs.empty();
  const Time end = flows_ended_it && flows_done_ ? *flows_done_ : simulation.now();
  outcome_.simulated = end - origin_.value_or(simulation.now());
  RecordSlowQps(world_, outcome_.simulated);
  if (simulation.ranks().From(0, outcome_.ended_by) != Ending::kError)
    world_.injector().ReportUnfired();
  // A command that only starts others, through `weft on`, needs no device itself.
  if (options_.strict && !(control_server_ && control_server_->opened_device()))
    programs_.ReportUnusedDevices();
  // A program that failed has not passed in vain.
  if (options_.strict && !cut_short && !programs_.any_failed())
    machines_.rdma_use().ReportFallbacks();
  control_server_.reset();

  // What happens while programs are being stopped is no part of the result.
  outcome_.flows = world_.ReadFlows();
  if (simulation.coordinates()) outcome_.traffic = world_.ReadTraffic(outcome_.flows);
  if (!options_.out.empty() || !plan_.expectations.empty())
    outcome_.counters = world_.ReadCounters();
  outcome_.findings = simulation.findings().all();
  outcome_.activity = origin_ ? activity_.Take(simulation.ranks()) : std::vector<Activity>();
  for (const faults::RunningFault& fault : world_.injector().faults()) {
    outcome_.faults.push_back({fault.text(), fault.fired()});
  }
  if (!options_.out.empty()) FinishRecording();
  process::scheduler::Scheduler* scheduler = machines_.thread_scheduler();
  for (const auto& problem : {world_.network().FinishCapture(), log_ ? log_->Flush() : std::nullopt,
                              scheduler != nullptr ? scheduler->events().Finish() : std::nullopt}) {
    if (!problem || std::ranges::count(outcome_.complaints, *problem) != 0) continue;
    outcome_.ended_by = Ending::kError;
    if (!shortage) outcome_.complaints.push_back(*problem);
  }

  programs_.Stop(outcome_.signal == SIGINT ? SIGINT : SIGTERM);
  bool waited = false;
  cut_short ? deadline_.Set(kStopPatience, [&waited] { waited = true; }) : deadline_.Cancel();
  ProgramAlarm patience(resources_, simulation, machines_);
  patience.Set(kStopPatience, ProgramAlarm::Kind::kLimit, [&waited] { waited = true; });
  clock_->RunUntil([&, signals = resources_.signals.count()] {
    return waited || resources_.signals.count() != signals || !programs_.any_running();
  });
  deadline_.Cancel();
  programs_.Finish(outcome_);
  findings_.Finish(outcome_.findings);
  for (const std::string& text : DescribeThreads(outcome_.threads)) resources_.console.Say(text);
  if (machines_.timed_traffic() && !options_.virtual_clock) {
    resources_.console.Say(
        "a program timed its traffic by the wall clock, and so measured this machine. With --clock "
        "virtual it measures the modelled hardware.");
  }
  return std::move(outcome_);
}

void Session::ExplainPrograms(bool cut_short) {
  process::Hosts* hosts = machines_.process_hosts();
  const bool hung = programs_stalled_ || outcome_.ended_by == Ending::kTimeout;
  const bool quiet =
      programs_stalled_ || (cut_short && quiet_watch_ && quiet_watch_->IsQuiet(kSilence));
  const std::vector<process::Hang> hangs =
      hosts != nullptr && (hung || quiet) ? hosts->InspectHangs() : std::vector<process::Hang>();
  if (quiet) RecordWaits(world_, WithHosts(world_, quiet_watch_.value().waits(), hosts, hangs));
  if (hosts == nullptr) return;
  if (hung || programs_.any_misbehaved()) hosts->ExplainFailure();
  std::vector<ThreadGroup> threads = hosts->crashes();
  for (const process::Hang& hang : hung ? std::span(hangs) : std::span<const process::Hang>())
    threads.insert(threads.end(), hang.threads.begin(), hang.threads.end());
  outcome_.threads = FoldThreads(threads);
}

// The first reason counts.
void Session::End(Ending ending, std::string complaint) {
  if (std::exchange(phase_, Phase::kEnded) == Phase::kEnded) return;
  // The C and C++ libraries open files without noting a shortage.
  if (ending == Ending::kError) os::NoteIfNoDescriptorIsFree(STDERR_FILENO);
  outcome_.ended_by = ending;
  if (!complaint.empty()) outcome_.complaints.push_back(std::move(complaint));
  world_.simulation().Interrupt();
}

void Session::TimeOut() {
  End(Ending::kTimeout,
      fmt::format("timed out after {}{}", ToString(Simulated(options_.timeout.value())),
                  host_faults_.Describe()));
}

void Session::CheckSimulatedTimeout() {
  const process::scheduler::Scheduler* scheduler = machines_.thread_scheduler();
  const Time& limit = plan_.simulated_timeout.value();
  const Time end =
      origin_.value() + limit + (scheduler != nullptr ? scheduler->delayed_for() : Time());
  if (end > world_.simulation().now()) return simulated_timeout_.At(end);
  programs_stalled_ = !ended() && quiet_watch_;
  End(Ending::kTimeout, fmt::format("timed out after {} of simulated time{}", ToString(limit),
                                    host_faults_.Describe()));
}

std::string Session::PathOf(const char* file) const {
  return resources_.out.value().staging() + "/" + file;
}

std::string Session::KernelLogDirectory() const {
  if (const std::optional<std::string> elsewhere = KernelLogsElsewhere(options_)) return *elsewhere;
  return resources_.out ? resources_.out->staging() : "";
}

void Session::AwaitSignal() {
  signal_watch_.WhenReadable([this] {
    AwaitSignal();
    const int signal = resources_.signals.Take();
    if (signal == 0 || ended()) return;
    const process::scheduler::Scheduler* scheduler = machines_.thread_scheduler();
    if (signal == SIGINT && scheduler != nullptr && scheduler->debugged()) return;
    // That is how a served fabric is meant to end.
    if (options_.serving && origin_) return End(Ending::kSignal);
    outcome_.signal = signal;
    End(Ending::kSignal, fmt::format("stopped by SIG{}", sigabbrev_np(signal)));
  });
}

void Session::AwaitVirtualMachine(os::Watch& watch, int attach_socket, uint32_t host) {
  watch.WhenReadable([this, &watch, attach_socket, host] {
    if (!machines_.used()) {
      if (!ended()) phase_ = Phase::kRebuilding;
      return;
    }
    const os::Descriptor refused(accept4(attach_socket, nullptr, nullptr, 0));
    resources_.console.Say(fmt::format(
        "a virtual machine cannot attach to {}: `weft on` has made this a fabric of process hosts",
        world_.name(host)));
    AwaitVirtualMachine(watch, attach_socket, host);
  });
}

void Session::Tick() {
  const bool may_rest = options_.serving || options_.debugging;
  if (quiet_watch_ && !may_rest && !ended() && programs_.any_running()) WatchPrograms();
  if (!options_.virtual_clock) findings_.Tick(world_.simulation().findings().all());
  if (const auto problem = log_ ? log_->Flush() : std::nullopt) End(Ending::kError, *problem);
  if (options_.capture && resources_.out) {
    const std::string capture = PathOf(kCaptureFile);
    if (const int error = os::KeepRoomToGrow(capture))
      End(Ending::kError, fmt::format("cannot write the capture {}: {}", capture, strerror(error)));
  }

  // Programs have the terminal to themselves.
  const bool shared = origin_ && (options_.serving || !plan_.programs.empty());
  if (!shared && WallClock::now() - made_ > 2 * kTick) ShowProgress();
  ticker_.Set(kTick, [this] { Tick(); });
}

void Session::WatchPrograms() {
  QuietWatch& watch = quiet_watch_.value();
  if (host_faults_.any_to_resume()) watch.Excuse();
  const auto silence = watch.Look();
  if (plan_.programs_can_stall &&
      std::chrono::duration<double>(silence).count() >= plan_.stall_after.to_seconds()) {
    world_.simulation().findings().Record(
        kStalled, fabric::kWholeFabric, 0,
        "has programs that have got no further with a device for {}{}.",
        ToString(plan_.stall_after), host_faults_.Describe());
    programs_stalled_ = true;
    return End(Ending::kStalled);
  }
  for (const std::string& line : watch.Remarks(silence)) resources_.console.Say(line);
}

void Session::ShowProgress() {
  Console& console = resources_.console;
  const WallClock::time_point now = WallClock::now();
  if (!console.shows_progress() && now - progress_said_ < kProgressPeriod) return;
  progress_said_ = now;
  const std::string_view before =
      machines_.starting() != 0 ? "starting the hosts" : "connecting the flows";
  const std::string text =
      fmt::format("{} s: {}", std::chrono::duration_cast<std::chrono::seconds>(now - made_).count(),
                  progress_ ? progress_->Describe() : before);
  if (console.shows_progress()) return console.ShowProgress(text);
  if (progress_) console.Say(text);
}

}  // namespace weft::scenarios
