#include "scenarios/run/programs.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <utility>

#include "hostif/machine/spawn.h"
#include "scenarios/input/nearest.h"
#include "scenarios/input/text.h"
#include "scenarios/plan/catalog.h"

namespace weft::scenarios {
namespace {

using Role = ProgramPlan::Role;

constexpr std::chrono::milliseconds kProbeInterval{100};
constexpr std::chrono::seconds kRemarkAfter{10};
// For one side of a pair to end by itself once the other has, and to say what it saw.
constexpr std::chrono::seconds kGrace{1};
constexpr std::chrono::seconds kGraceInGuests{3};

machine::Command Script(std::string text) {
  return {.arguments = {"/bin/sh", "-c", std::move(text)},
          .environment = machine::CurrentEnvironment()};
}

// The part of rdma-core that drives a host's device.
std::string_view ProviderOf(const HostPlan& host) {
  if (host.device == DeviceKind::kNtb) return host.ntb.driver.stock_provider ? "rxe" : "ntrdma";
  return host.device == DeviceKind::kEfa ? "efa" : "mlx5";
}

}  // namespace

Programs::Programs(const Plan& plan, Site& site, World& world, Machines& machines)
    : plan_(plan),
      site_(site),
      world_(world),
      machines_(machines),
      awaited_(plan.hosts.size()),
      listening_(plan.hosts.size()),
      probe_alarm_(site.loop.io()),
      remark_alarm_(site.loop.io()),
      grace_alarm_(site.loop.io()) {
  for (const ProgramPlan& program : plan.programs) {
    entries_.emplace_back(program);
    if (program.after_listening && program.ready.empty()) awaited_[*program.after_listening] = true;
  }
}

void Programs::Start() {
  for (Entry& entry : entries_) {
    entry.due = entry.plan.start == Time();
    if (entry.due) continue;
    const auto fall_due = [this, &entry] {
      entry.due = true;
      Review();
    };
    entry.start_timer.emplace(world_.simulation(), fall_due).After(entry.plan.start);
  }
  Review();
  for (Entry& entry : entries_) {
    if (!entry.plan.ready.empty()) Probe(entry);
  }
  remark_alarm_.Set(kRemarkAfter, [this] { RemarkOnWaits(); });
}

bool Programs::Released(const Entry& entry) const {
  if (!entry.plan.ready.empty()) return entry.server_ready;
  return !entry.plan.after_listening || listening_[*entry.plan.after_listening];
}

size_t Programs::Count(Role role, State state) const {
  return std::ranges::count_if(entries_, [&](const Entry& entry) {
    return entry.plan.role == role && entry.state == state;
  });
}

// After anything has changed.
void Programs::Review() {
  if (stopping_) return;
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
    grace_alarm_.Set(plan_.machines == MachineKind::kGuests ? kGraceInGuests : kGrace,
                     [&verdict] { verdict = true; });
  }
}

void Programs::Launch(Entry& entry) {
  const ProgramPlan& plan = entry.plan;
  std::vector<std::string> arguments;
  for (const std::string& word : plan.arguments)
    arguments.push_back(machines_.FillInAddresses(word));
  entry.outcome = {.host = world_.name(plan.host),
                   .command = plan.script ? arguments[0] : AsShellWords(arguments)};

  machine::Command command = Script(arguments[0]);
  if (!plan.script) command.arguments = std::move(arguments);
  command.input = plan.takes_input ? STDIN_FILENO : -1;
  command.output = STDOUT_FILENO;
  command.error = STDERR_FILENO;
  std::vector<machine::Descriptor> inlets;
  for (int* stream : {&command.output, &command.error}) {
    if (entries_.size() == 1) break;
    Relay& relay = entry.relays.emplace_back(site_.loop.io(), entry.outcome.host, *stream);
    *stream = inlets.emplace_back(relay.TakeInlet()).get();
  }

  machine::ProgramEvents events{.on_exit = [this, &entry](int status) { OnExit(entry, status); }};
  if (awaited_[plan.host]) {
    events.on_listening = [this, host = plan.host] {
      listening_[host] = true;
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
  if (entry.outcome.stopped) return;
  if (status != 0 && !entry.opened_device) CheckProvider(entry);
  Judge(entry);
  Review();
}

// libibverbs passes over a device that none of its providers knows, and says nothing.
void Programs::CheckProvider(const Entry& entry) {
  const std::string_view provider = ProviderOf(plan_.hosts[entry.plan.host]);
  const std::string file = fmt::format("/etc/libibverbs.d/{}.driver", provider);
  if (std::error_code ignored; std::filesystem::exists(file, ignored)) return;
  world_.simulation().findings().Record(
      kNoProvider, entry.outcome.host, 0,
      "ran {}, which failed without opening a device. The kernel has one, but libibverbs lists it "
      "only if its provider is installed, and {} is missing.",
      Quoted(entry.outcome.command), file);
}

void Programs::Judge(Entry& entry) {
  CommandOutcome& outcome = entry.outcome;
  const ProgramPlan& plan = entry.plan;
  if (plan.role == Role::kBackground || outcome.status == plan.status) return;
  outcome.failure = fmt::format("ended with status {}", outcome.status);
  if (plan.status != 0) outcome.failure += fmt::format(", not {}", plan.status);
  if (!first_failure_) first_failure_ = outcome.status != 0 ? outcome.status : kStatusUnexpected;
  // Of a lone command, the exit status says it all.
  if (entries_.size() > 1 || plan.status != 0) {
    site_.console.Say(
        fmt::format("{}: {} {}", outcome.host, Quoted(outcome.command), outcome.failure));
  }
  if (plan.role == Role::kServer && !in_grace_ && !done_) server_failed_ = true;
}

// On the server's host, whose files and sockets a guest does not share.
void Programs::Probe(Entry& entry) {
  const auto on_exit = [this, &entry](int status) {
    probe_.reset();
    probe_status_ = status;
    entry.server_ready = status == 0;
    if (entry.server_ready) return Review();
    probe_alarm_.Set(kProbeInterval, [this, &entry] { Probe(entry); });
  };
  probe_ = machines_.Run(entry.plan.after_listening.value(),
                         Script(machines_.FillInAddresses(entry.plan.ready)), {.on_exit = on_exit});
}

void Programs::GiveUpHopelessWaits() {
  std::vector<bool> may_listen = listening_;
  const auto may_run = [&](const Entry& entry) {
    const ProgramPlan& plan = entry.plan;
    if (entry.state != State::kWaiting) return entry.state == State::kRunning;
    return !plan.after_listening || !plan.ready.empty() || may_listen[*plan.after_listening];
  };
  for (bool changed = true; std::exchange(changed, false);) {
    for (const Entry& entry : entries_) {
      if (may_listen[entry.plan.host] || !may_run(entry)) continue;
      changed = may_listen[entry.plan.host] = true;
    }
  }
  for (const Entry& entry : entries_) {
    if (broken_ || entry.state != State::kWaiting || may_run(entry)) continue;
    complaints_.push_back(fmt::format(
        "the command of {} never started: it waits for {} to listen, whose command ended first{}",
        world_.name(entry.plan.host), world_.name(*entry.plan.after_listening),
        entry.plan.script ? "" : "; for a server that becomes a daemon, use --ready"));
    broken_ = true;
  }
}

void Programs::RemarkOnWaits() {
  const auto held = std::ranges::find_if(entries_, [this](const Entry& entry) {
    return entry.state == State::kWaiting && !Released(entry);
  });
  if (held == entries_.end()) return;
  const std::string& host = world_.name(held->plan.host);
  site_.console.Say(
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
    entry.program->Signal(signal);
  }
}

void Programs::Finish(Outcome& outcome) {
  for (Entry* entry : started_) {
    if (entry->state == State::kRunning) OnExit(*entry, machine::StatusOfSignal(SIGKILL));
    for (Relay& relay : entry->relays) {
      relay.Flush();
      if (relay.error() == 0) continue;
      outcome.ended_by = Ending::kError;
      outcome.complaints.push_back(fmt::format("cannot write the output of {}: {}",
                                               entry->outcome.host, strerror(relay.error())));
    }
    entry->relays.clear();
    outcome.commands.push_back(entry->outcome);
  }
  outcome.failed_status = first_failure_;
  outcome.complaints.insert(outcome.complaints.end(), complaints_.begin(), complaints_.end());
}

void Programs::ReportUnusedDevices() {
  for (size_t i = 0; i < started_.size(); ++i) {
    const Entry& entry = *started_[i];
    if (entry.plan.role == Role::kBackground || entry.state != State::kEnded) continue;
    if (entry.opened_device) continue;
    // A command may have a guest's kernel use the card for it, as NVMe and NFS do.
    if (plan_.machines == MachineKind::kGuests &&
        plan_.hosts[entry.plan.host].device == DeviceKind::kRoce &&
        world_.Read({entry.outcome.host, "tx_vport_rdma_unicast_packets"}) != 0) {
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
