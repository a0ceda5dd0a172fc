#include "scenarios/run/programs.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <utility>

#include "hostif/os/shortage.h"
#include "hostif/os/spawn.h"
#include "hostif/process/requirements.h"
#include "scenarios/parse/escape.h"
#include "scenarios/parse/nearest.h"
#include "scenarios/plan/catalog.h"

namespace weft::scenarios {
namespace {

using Role = ProgramPlan::Role;

constexpr std::chrono::milliseconds kProbeInterval{100};
constexpr std::chrono::seconds kRemarkAfter{10};
// For one side of a pair to end by itself once the other has, and to say what it saw.
constexpr std::chrono::seconds kGrace{1};
constexpr std::chrono::seconds kGraceInGuests{3};
// A program that prints for ever must not hold the run up by that.
constexpr uint64_t kMaxOutputInGrace = 16 << 20;

os::Command Script(std::string text) {
  return {.arguments = {"/bin/sh", "-c", std::move(text)}, .environment = os::CurrentEnvironment()};
}

}  // namespace

Programs::Programs(const Plan& plan, RunResources& resources, World& world, Machines& machines)
    : plan_(plan),
      resources_(resources),
      world_(world),
      machines_(machines),
      awaited_(plan.hosts.size()),
      listening_(plan.hosts.size()),
      holds_(plan.hosts.size()),
      last_killed_by_(plan.hosts.size()),
      probe_alarm_(resources, world.simulation(), machines),
      remark_alarm_(resources.loop.io()),
      grace_alarm_(resources, world.simulation(), machines) {
  for (const ProgramPlan& program : plan.programs) {
    entries_.emplace_back(program);
    if (program.after_listening && program.ready.empty()) awaited_[*program.after_listening] = true;
  }
}

void Programs::Schedule(Entry& entry) {
  entry.due = entry.plan.start == Time();
  if (entry.due) return;
  const auto fall_due = [this, &entry] {
    entry.due = true;
    Review();
  };
  entry.start_timer.emplace(world_.simulation(), fall_due).After(entry.plan.start);
}

void Programs::Start() {
  begun_ = true;
  for (Entry& entry : entries_) Schedule(entry);
  Review();
  for (Entry& entry : entries_) {
    if (!entry.plan.ready.empty()) Probe(entry);
  }
  remark_alarm_.Set(kRemarkAfter, [this] { RemarkOnWaits(); });
}

void Programs::NoteKilled(uint32_t host, std::string_view fault) {
  last_killed_by_[host] = fault;
  for (Entry& entry : entries_) {
    if (entry.plan.host == host && entry.state == State::kRunning && entry.killed_by.empty())
      entry.killed_by = fault;
  }
}

void Programs::NotePowerCut(uint32_t host, std::string_view fault) {
  NoteKilled(host, fault);
  listening_[host] = false;
  for (size_t i = 0, count = entries_.size(); i < count; ++i) {
    Entry& entry = entries_[i];
    if (entry.plan.host != host || entry.state == State::kWaiting) continue;
    if (std::exchange(entry.replaced, true)) continue;
    Entry& again = entries_.emplace_back(entry.plan);
    again.repeat = true;
    again.server_ready = entry.server_ready;
  }
}

void Programs::NoteRestart(uint32_t host) {
  for (Entry& entry : entries_) {
    if (entry.plan.host == host && entry.repeat && entry.state == State::kWaiting) Schedule(entry);
  }
  Review();
}

void Programs::Hold(uint32_t host, std::optional<faults::Hosts::Cause> cause) {
  holds_[host] = cause;
  Review();
  world_.simulation().Interrupt();
}

bool Programs::Released(const Entry& entry) const {
  const uint32_t host = entry.plan.host;
  if (holds_[host] || machines_.power(host) != Machines::Power::kOn) return false;
  if (!entry.plan.ready.empty()) return entry.server_ready;
  return !entry.plan.after_listening || listening_[*entry.plan.after_listening];
}

size_t Programs::Count(Role role, State state) const {
  return std::ranges::count_if(entries_, [&](const Entry& entry) {
    return entry.plan.role == role && entry.state == state && !HeldForGood(entry.plan.host);
  });
}

// After anything has changed.
void Programs::Review() {
  if (!begun_ || stopping_ || os::HasShortage()) return;
  if (server_failed_) return EndAfterGrace(broken_, Count(Role::kForeground, State::kRunning) != 0);
  for (Entry& entry : entries_) {
    if (entry.state == State::kWaiting && entry.due && Released(entry)) Launch(entry);
  }
  GiveUpHopelessWaits();

  // Programs in the background hold the run up only if there is nothing else to it.
  const auto in_foreground = [](const Entry& entry) {
    return entry.plan.role == Role::kForeground;
  };
  const bool alone = plan_.flows.empty() && std::ranges::none_of(entries_, in_foreground);
  const Role awaited = alone ? Role::kBackground : Role::kForeground;
  if (Count(awaited, State::kWaiting) + Count(awaited, State::kRunning) == 0) {
    EndAfterGrace(done_, Count(Role::kServer, State::kRunning) != 0);
  }
}

void Programs::EndAfterGrace(bool& verdict, bool someone_finishing) {
  if (!someone_finishing) {
    verdict = true;
  } else if (!std::exchange(in_grace_, true)) {
    AllowGrace(verdict, OutputBytes());
  }
}

// The grace starts again if a program has spent it waiting for the reader of its output.
void Programs::AllowGrace(bool& verdict, uint64_t output_before) {
  const auto expire = [this, &verdict, output_before, start = Relay::Clock::now()] {
    const auto held_up = [start](const Entry& entry) {
      return entry.state == State::kRunning && entry.plan.role != Role::kBackground &&
             std::ranges::any_of(entry.relays, [start](const Relay& relay) {
               return relay.WaitedForReaderSince(start);
             });
    };
    if (std::ranges::any_of(entries_, held_up) && OutputBytes() - output_before < kMaxOutputInGrace)
      return AllowGrace(verdict, output_before);
    verdict = true;
  };
  grace_alarm_.Set(plan_.machines == MachineKind::kGuests ? kGraceInGuests : kGrace,
                   ProgramAlarm::Kind::kLimit, expire);
}

uint64_t Programs::OutputBytes() const {
  uint64_t bytes = 0;
  for (const Entry& entry : entries_) {
    for (const Relay& relay : entry.relays) bytes += relay.bytes_read();
  }
  return bytes;
}

void Programs::Launch(Entry& entry) {
  const ProgramPlan& plan = entry.plan;
  std::vector<std::string> arguments;
  for (const std::string& word : plan.arguments)
    arguments.push_back(machines_.FillInAddresses(word));
  entry.outcome = {.host = world_.name(plan.host),
                   .command = plan.script ? arguments[0] : AsShellWords(arguments)};

  os::Command command = Script(arguments[0]);
  if (!plan.script) command.arguments = std::move(arguments);
  command.input = plan.takes_input ? STDIN_FILENO : -1;
  command.output = STDOUT_FILENO;
  command.error = STDERR_FILENO;
  std::vector<os::Descriptor> inlets;
  for (int* stream : {&command.output, &command.error}) {
    if (plan_.programs.size() == 1) break;
    Relay& relay = entry.relays.emplace_back(resources_.loop.io(), resources_.console,
                                             entry.outcome.host, *stream);
    *stream = inlets.emplace_back(relay.TakeInlet()).get();
  }

  os::ProgramEvents events{.on_exit = [this, &entry](int status) { OnExit(entry, status); }};
  if (awaited_[plan.host]) {
    events.on_listening = [this, &entry] {
      if (!entry.replaced) listening_[entry.plan.host] = true;
      Review();
    };
  }
  entry.state = State::kRunning;
  ++running_;
  started_.push_back(&entry);
  entry.program = machines_.Run(plan.host, std::move(command), std::move(events));
}

void Programs::OnExit(Entry& entry, int status) {
  entry.state = State::kEnded;
  --running_;
  entry.outcome.status = status;
  entry.opened_device = entry.program->opened_device();
  entry.program.reset();
  for (Relay& relay : entry.relays) relay.Flush();
  // It may have failed because Weft could not serve it.
  if (os::HasShortage()) entry.outcome.stopped = true;
  // With another status, it ended by itself just before the fault.
  if (!entry.killed_by.empty() && status == os::StatusOfSignal(SIGKILL)) {
    entry.outcome.stopped = true;
    entry.outcome.fault = entry.killed_by;
    resources_.console.Say(fmt::format("{}: {} was {} by {}, and is not judged", entry.outcome.host,
                                       Quoted(entry.outcome.command),
                                       entry.frozen ? "left frozen" : "ended", entry.killed_by));
    return Review();
  }
  if (entry.outcome.stopped) return;
  if (status != 0 && !entry.opened_device) CheckProvider(entry);
  Judge(entry);
  Review();
}

// libibverbs passes over a device that none of its providers knows, and says nothing.
void Programs::CheckProvider(const Entry& entry) {
  const std::string_view provider = plan_.ports[entry.plan.host]->provider();
  const std::optional<std::string> file = process::MissingProviderFile(provider);
  if (provider.empty() || !file) return;
  world_.simulation().findings().Record(
      kNoProvider, entry.outcome.host, 0,
      "ran {}, which failed without opening a device. The kernel has one, but libibverbs lists it "
      "only if its provider is installed, and {} is missing.",
      Quoted(entry.outcome.command), *file);
}

void Programs::Judge(Entry& entry) {
  CommandOutcome& outcome = entry.outcome;
  const ProgramPlan& plan = entry.plan;
  if (plan.role == Role::kBackground || outcome.status == plan.status) return;
  outcome.failure = fmt::format("ended with status {}", outcome.status);
  if (plan.status != 0) outcome.failure += fmt::format(", not {}", plan.status);
  if (!first_failure_) first_failure_ = outcome.status != 0 ? outcome.status : kStatusUnexpected;
  // Of a lone command, the exit status says it all.
  if (plan_.programs.size() > 1 || plan.status != 0) {
    resources_.console.Say(
        fmt::format("{}: {} {}", outcome.host, Quoted(outcome.command), outcome.failure));
  }
  if (plan.role == Role::kServer && !in_grace_ && !done_) server_failed_ = true;
}

// On the server's host, whose files and sockets a guest does not share.
void Programs::Probe(Entry& entry) {
  const auto again = [this, &entry] {
    probe_alarm_.Set(kProbeInterval, ProgramAlarm::Kind::kPause, [this, &entry] { Probe(entry); });
  };
  if (machines_.power(entry.plan.after_listening.value()) != Machines::Power::kOn) return again();
  const auto on_exit = [this, &entry, again](int status) {
    probe_.reset();
    probe_status_ = status;
    entry.server_ready = status == 0;
    entry.server_ready ? Review() : again();
  };
  probe_ = machines_.Run(entry.plan.after_listening.value(),
                         Script(machines_.FillInAddresses(entry.plan.ready)), {.on_exit = on_exit});
}

void Programs::GiveUpHopelessWaits() {
  std::vector<bool> may_listen = listening_;
  const auto fault_of = [this](uint32_t host) {
    const std::optional<faults::Hosts::Cause>& hold = holds_[host];
    return hold && hold->endless ? hold->fault : last_killed_by_[host];
  };
  const auto may_run = [&](const Entry& entry) {
    const ProgramPlan& plan = entry.plan;
    if (HeldForGood(plan.host)) return false;
    if (entry.state != State::kWaiting) return entry.state == State::kRunning;
    if (!plan.after_listening || may_listen[*plan.after_listening]) return true;
    // A `ready` script may wait for a daemon, unless a fault has ended that too.
    return !plan.ready.empty() && (entry.server_ready || fault_of(*plan.after_listening).empty());
  };
  for (bool changed = true; std::exchange(changed, false);) {
    for (const Entry& entry : entries_) {
      if (may_listen[entry.plan.host] || !may_run(entry)) continue;
      changed = may_listen[entry.plan.host] = true;
    }
  }
  for (const Entry& entry : entries_) {
    if (broken_ || entry.state != State::kWaiting || may_run(entry)) continue;
    if (HeldForGood(entry.plan.host)) continue;
    const uint32_t server = entry.plan.after_listening.value();
    std::string why = fmt::format("but {} came first", fault_of(server));
    if (fault_of(server).empty()) {
      why = "whose command ended first";
      if (!entry.plan.script) why += "; for a server that becomes a daemon, use --ready";
    }
    complaints_.push_back(
        fmt::format("the command of {} never started: it waits for {} to listen, {}",
                    world_.name(entry.plan.host), world_.name(server), why));
    broken_ = true;
  }
}

void Programs::RemarkOnWaits() {
  const auto held = std::ranges::find_if(entries_, [this](const Entry& entry) {
    const uint32_t host = entry.plan.host;
    return entry.state == State::kWaiting && !Released(entry) && !holds_[host] &&
           machines_.power(host) == Machines::Power::kOn;
  });
  if (held == entries_.end()) return;
  const std::string& host = world_.name(held->plan.host);
  resources_.console.Say(
      held->plan.ready.empty()
          ? fmt::format("{} still waits for a program of {} to listen, with TCP or rdma_cm{}", host,
                        world_.name(*held->plan.after_listening),
                        held->plan.script ? "" : "; --ready gives another test")
          : fmt::format("{} still waits for --ready to succeed; its last status was {}", host,
                        probe_status_));
}

void Programs::Stop(int signal) {
  stopping_ = true;
  probe_.reset();
  probe_alarm_.Cancel();
  remark_alarm_.Cancel();
  for (Entry& entry : entries_) {
    if (entry.state != State::kRunning) continue;
    entry.outcome.stopped = true;
    const std::optional<faults::Hosts::Cause>& hold = holds_[entry.plan.host];
    entry.frozen = hold && entry.killed_by.empty();
    if (hold && entry.frozen) entry.killed_by = hold->fault;
    // A frozen program obeys no other signal.
    entry.program->Signal(hold ? SIGKILL : signal);
  }
}

void Programs::Finish(Outcome& outcome) {
  for (Entry* entry : started_) {
    if (entry->state == State::kRunning) OnExit(*entry, os::StatusOfSignal(SIGKILL));
    entry->relays.clear();
    outcome.commands.push_back(entry->outcome);
  }
  for (const Entry& entry : entries_) {
    const std::optional<faults::Hosts::Cause>& hold = holds_[entry.plan.host];
    if (entry.state != State::kWaiting || entry.repeat || !hold) continue;
    resources_.console.Say(fmt::format("{}: {} kept a command from starting",
                                       world_.name(entry.plan.host), hold->fault));
  }
  outcome.failed_status = first_failure_;
  outcome.complaints.insert(outcome.complaints.end(), complaints_.begin(), complaints_.end());
}

bool Programs::any_failed() const {
  return std::ranges::any_of(entries_, [](const Entry& entry) {
    return entry.outcome.status != 0 && entry.outcome.fault.empty();
  });
}

void Programs::ReportUnusedDevices() {
  for (size_t i = 0; i < started_.size(); ++i) {
    const Entry& entry = *started_[i];
    if (entry.plan.role == Role::kBackground || entry.state != State::kEnded) continue;
    if (entry.opened_device || !entry.outcome.fault.empty()) continue;
    // A command may have a guest's kernel use the card for it, as NVMe and NFS do.
    if (plan_.machines == MachineKind::kGuests &&
        world_.device(entry.plan.host).rdma_packets_sent() != 0) {
      continue;
    }
    world_.simulation().findings().Record(
        kNoDeviceOpened, entry.outcome.host, i,
        "ran {}, which opened no RDMA device. A test suite that finds none may skip its tests and "
        "pass.",
        Quoted(entry.outcome.command));
  }
}

}  // namespace weft::scenarios
