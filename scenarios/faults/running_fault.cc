#include "scenarios/faults/running_fault.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "model/core/ranks.h"
#include "scenarios/devices/device.h"
#include "scenarios/faults/injector.h"

namespace weft::faults {
namespace {

// Periods end here, well before the clock's 64 bits of picoseconds do.
constexpr double kLastPeriodSeconds = 100 * 24 * 3600;

template <typename T, typename U>
bool Allows(const std::optional<T>& wanted, const U& actual) {
  return !wanted || *wanted == actual;
}

std::string Describe(const net::Frame& frame) {
  if (!frame.is_rdma()) return fmt::format(" on a frame from {}", ToString(frame.ethernet.source));
  return fmt::format(" on {} to QP {:#x} of {}, PSN {}", frame.transport.opcode.name(),
                     format_as(frame.transport.destination_qp), ToString(frame.ip.destination),
                     frame.transport.psn.value());
}

}  // namespace

RunningFault::Episode::Episode(RunningFault& fault, uint32_t host)
    : effect(fault.targets_, host,
             {fault.name_, fault.random_, [this, &fault] { fault.Fire(occasion); }}),
      begin(fault.targets_.simulation,
            [this, &script = fault.script_] {
              script.action.begin(effect);
              if (script.schedule.duration) end.After(*script.schedule.duration);
            }),
      end(fault.targets_.simulation, [this] { effect.End(); }) {}

RunningFault::RunningFault(Targets& targets, const Firings& firings, Script script,
                           std::string text, size_t number)
    : targets_(targets),
      firings_(firings),
      number_(number),
      script_(std::move(script)),
      text_(std::move(text)),
      name_(fmt::format("fault {}", number)),
      random_(targets.simulation.RandomStream(name_)),
      open_timer_(targets.simulation, [this] { Open(); }),
      close_timer_(targets.simulation, [this] { open_ = false; }) {}

void RunningFault::Start() {
  if (started_ || stopped_) return;
  started_ = targets_.simulation.now();
  // Without a timer, so as to see what happens in this very instant.
  if (script_.schedule.at == Time()) {
    Open();
  } else {
    open_timer_.After(script_.schedule.at);
  }
}

void RunningFault::Stop() {
  stopped_ = true;
  open_ = false;
  open_timer_.Cancel();
  close_timer_.Cancel();
  for (auto& [host, episode] : episodes_) episode.effect.End();
  episodes_.clear();
  tallies_.clear();
}

void RunningFault::Open() {
  const Schedule& schedule = script_.schedule;
  open_ = true;
  for (auto& [place, tally] : tallies_) {
    if (openings_ != 0) tally.matches = tally.burst_left = 0;
  }
  if (++openings_ != schedule.times && schedule.every &&
      targets_.simulation.now() < Seconds(kLastPeriodSeconds)) {
    open_timer_.After(*schedule.every);
  }
  if (schedule.duration && !script_.action.begin) close_timer_.After(*schedule.duration);
  if (std::holds_alternative<TimeTrigger>(script_.trigger))
    StartEffect(script_.host, std::nullopt, "");
}

RunningFault::Tally& RunningFault::TallyAt(fabric::Endpoint place) {
  if (script_.counts()) place = {};
  const auto known = tallies_.find({place.node, place.port});
  if (known != tallies_.end()) return known->second;
  const Random random =
      targets_.simulation.RandomStream(fmt::format("{} at {}/{}", name_, place.node, place.port));
  return tallies_.emplace(std::pair(place.node, place.port), Tally{random}).first->second;
}

bool RunningFault::OnPacket(const net::Frame& frame, fabric::Endpoint place,
                            net::PacketFault& verdict) {
  const auto& trigger = std::get<PacketTrigger>(script_.trigger);
  if (!open_) return false;
  const std::optional<uint32_t> sender =
      trigger.lanes.empty() ? place.node : HostAt(frame.ip.source, frame.ethernet.source, frame);
  if (!Matches(trigger, frame, sender)) return false;
  Tally& tally = TallyAt(place);
  if (!Selects(trigger.selection, tally)) return false;
  std::string occasion = std::exchange(tally.described, true) ? "" : Describe(frame);

  if (script_.action.on_packet) {
    Packet packet{.frame = frame, .verdict = verdict, .random = tally.random};
    const net::PacketFault before = verdict;
    script_.action.on_packet(packet);
    if (verdict.delay != before.delay || verdict.extra_copies != before.extra_copies) {
      targets_.simulation.Emit(net::PacketDisturbed{frame, name_, verdict.delay - before.delay,
                                                    verdict.extra_copies - before.extra_copies});
    }
    if (packet.loss) targets_.simulation.Emit(net::PacketLost{frame, name_, *packet.loss, name_});
    Fire(std::move(occasion));
    return true;
  }
  const std::optional<uint32_t> host = script_.host ? script_.host : sender;
  std::optional<net::QpNumber> qp;
  if (frame.is_rdma() && host == sender) {
    qp = frame.transport.source_qp;
  } else if (frame.is_rdma() &&
             host == HostAt(frame.ip.destination, frame.ethernet.destination, frame)) {
    qp = frame.transport.destination_qp;
  }
  StartEffect(host, qp, Describe(frame));
  return false;
}

bool RunningFault::OnCommand(uint32_t host, std::string_view name, nic::CommandFault& verdict) {
  const auto& trigger = std::get<CommandTrigger>(script_.trigger);
  const bool setting_up = !started_ && targets_.simulated[host] && script_.schedule.at == Time();
  if (!open_ && !setting_up) return false;
  if (!trigger.name.empty() && trigger.name != name) return false;
  if (!Selects(trigger.selection, TallyAt({host, 0}))) return false;
  std::string occasion = fmt::format(" on {} of {}", name, targets_.devices[host]->name());

  if (!script_.action.on_command) {
    StartEffect(script_.host.value_or(host), std::nullopt, std::move(occasion));
    return false;
  }
  script_.action.on_command(verdict);
  Fire(std::move(occasion));
  return true;
}

std::optional<uint32_t> RunningFault::HostAt(const net::IpAddress& ip, const net::MacAddress& mac,
                                             const net::Frame& frame) const {
  const fabric::AddressPlan& plan = targets_.network.addresses();
  if (frame.encapsulation != net::Encapsulation::kRaw) {
    if (const std::optional<uint32_t> host = plan.FindHost(ip)) return host;
  }
  const std::optional<fabric::Endpoint> port = plan.FindPort(mac);
  if (port && targets_.network.graph().is_host(port->node)) return port->node;
  return std::nullopt;
}

bool RunningFault::Matches(const PacketTrigger& trigger, const net::Frame& frame,
                           std::optional<uint32_t> sender) const {
  if (!Allows(trigger.from, sender)) return false;
  if (trigger.to && trigger.to != HostAt(frame.ip.destination, frame.ethernet.destination, frame)) {
    return false;
  }
  if (!frame.is_rdma()) {
    return trigger.any_protocol && !trigger.opcode && !trigger.destination_qp &&
           !trigger.source_qp && !trigger.psn_offset && !trigger.round;
  }
  const net::TransportHeaders& headers = frame.transport;
  return Allows(trigger.opcode, headers.opcode) &&
         Allows(trigger.destination_qp, headers.destination_qp) &&
         Allows(trigger.source_qp, headers.source_qp) &&
         Allows(trigger.psn_offset, frame.notes.psn_offset) &&
         Allows(trigger.round, frame.notes.retransmission_round);
}

bool RunningFault::Selects(const Selection& selection, Tally& tally) {
  ++tally.matches;
  ++all_matches_;
  bool starts = true;
  if (selection.probability) {
    starts = tally.burst_left == 0 && tally.random.Chance(*selection.probability);
  } else if (selection.every) {
    const uint64_t first = selection.nth.value_or(*selection.every);
    starts = tally.matches >= first && (tally.matches - first) % *selection.every == 0;
  } else if (selection.nth) {
    starts = tally.matches == *selection.nth;
  }
  if (starts) tally.burst_left = selection.burst;
  if (tally.burst_left == 0) return false;
  --tally.burst_left;
  return true;
}

// A trigger changes nothing while the last effect on that host is still in force.
void RunningFault::StartEffect(std::optional<uint32_t> host, std::optional<net::QpNumber> qp,
                               std::string occasion) {
  if (!script_.on_device) host = 0;
  if (!host) return;
  // What acts on links does so on every rank.
  Simulation& simulation = targets_.simulation;
  const bool common = !script_.on_device || script_.action.cuts_links;
  if (!common && !simulation.IsLocal(*host)) return;
  const Simulation::Scope scope(simulation, common ? kCommonShard : simulation.ShardOf(*host));
  Episode& episode = episodes_.try_emplace(*host, *this, *host).first->second;
  if (episode.begin.armed() || episode.effect.active()) return;
  episode.effect.qp = qp;
  episode.occasion = std::move(occasion);
  episode.begin.After(Time());
}

void RunningFault::OnFired(const std::string& occasion) {
  std::string when;  // Only the first is put into words.
  ++targets_.new_firings[number_ - 1];
  if (++fired_ == 1) {
    when = started_ ? "at " + ToString(targets_.simulation.now() - *started_) : "during set-up";
  }
  targets_.simulation.findings().Record(kInjectedFault, name_, 0, Subject{.fault = name_},
                                        "fired {}{}: {}", when, occasion, text_);
}

void RunningFault::ReportIfUnfired() {
  const uint64_t matches = targets_.simulation.ranks().Sum(all_matches_);
  const bool had_effects = targets_.simulation.ranks().Sum(episodes_.size()) != 0;
  if (fired_ != 0 || stopped_) return;
  targets_.simulation.findings().Record(kFaultNeverFired, name_, 0, "never fired, since {}: {}",
                                        WhyUnfired(matches, had_effects), text_);
}

std::string RunningFault::WhyUnfired(uint64_t matches, bool had_effects) const {
  if (!started_) return "the hosts were never ready";
  if (openings_ == 0) {
    return fmt::format("the run ended at {}", ToString(targets_.simulation.now() - *started_));
  }
  if (had_effects) return "its action found nothing to act on";
  const bool on_packets = std::holds_alternative<PacketTrigger>(script_.trigger);
  const std::string_view noun = on_packets ? "packet" : "command";
  if (matches != 0)
    return fmt::format("only {} {}{} matched", matches, noun, matches == 1 ? "" : "s");
  const bool saw_all =
      script_.schedule.from_power_on || std::ranges::count(targets_.simulated, false) == 0;
  return fmt::format("no {} matched{}", noun,
                     on_packets || saw_all
                         ? ""
                         : " once the hosts were ready (from_power_on counts earlier ones)");
}

}  // namespace weft::faults
