#include "scenarios/run/host_faults.h"

#include <algorithm>

namespace weft::scenarios {
namespace {

// One fault can hold a host twice, through two of its cards.
void EraseOne(std::vector<faults::Hosts::Cause>& causes, const faults::Hosts::Cause& cause) {
  causes.erase(std::ranges::find(causes, cause));
}

}  // namespace

HostFaults::HostFaults(World& world, Machines& machines, Programs& programs)
    : world_(world), machines_(machines), programs_(programs) {
  world.injector().Attach(*this);
}

std::vector<uint32_t> HostFaults::NodesOf(uint32_t node) const {
  std::vector<uint32_t> nodes;
  if (!machines_.CanRun(HostOf(node))) return nodes;
  for (const auto& device : world_.plan().hosts[HostOf(node)].devices)
    nodes.insert(nodes.end(), device->ports.begin(), device->ports.end());
  return nodes;
}

bool HostFaults::KillPrograms(uint32_t node, std::string_view fault) {
  if (!machines_.KillPrograms(HostOf(node))) return false;
  programs_.NoteKilled(HostOf(node), fault);
  return true;
}

void HostFaults::Freeze(uint32_t node, const Cause& cause) {
  const uint32_t host = HostOf(node);
  states_[host].freezes.push_back(cause);
  cause.suspends ? machines_.Suspend(host, true) : machines_.FreezePrograms(host, true);
  UpdateHold(host);
}

void HostFaults::Thaw(uint32_t node, const Cause& cause) {
  const uint32_t host = HostOf(node);
  EraseOne(states_[host].freezes, cause);
  if (std::ranges::count(states_[host].freezes, cause.suspends, &Cause::suspends) == 0)
    cause.suspends ? machines_.Suspend(host, false) : machines_.FreezePrograms(host, false);
  UpdateHold(host);
}

void HostFaults::PowerOff(uint32_t node, const Cause& cause) {
  const uint32_t host = HostOf(node);
  states_[host].power_cuts.push_back(cause);
  if (states_[host].power_cuts.size() == 1) {
    machines_.CutPower(host);
    programs_.NotePowerCut(host, cause.fault);
  }
  UpdateHold(host);
}

void HostFaults::PowerOn(uint32_t node, const Cause& cause) {
  const uint32_t host = HostOf(node);
  EraseOne(states_[host].power_cuts, cause);
  if (states_[host].power_cuts.empty())
    machines_.RestorePower(host, [this, host] { programs_.NoteRestart(host); });
  UpdateHold(host);
}

std::string_view HostFaults::FrozenBy(uint32_t node) const {
  const auto state = states_.find(HostOf(node));
  if (state == states_.end() || state->second.freezes.empty()) return {};
  return state->second.freezes.front().fault;
}

std::optional<HostFaults::Cause> HostFaults::HoldOf(uint32_t host) const {
  std::optional<Cause> hold;
  const State& state = states_.at(host);
  for (const std::vector<Cause>* causes : {&state.power_cuts, &state.freezes}) {
    for (const Cause& cause : *causes) {
      if (!hold || (cause.endless && !hold->endless)) hold = cause;
    }
  }
  return hold;
}

bool HostFaults::any_to_resume() const {
  return std::ranges::any_of(states_, [this](const auto& entry) {
    const std::optional<Cause> hold = HoldOf(entry.first);
    return hold ? !hold->endless : machines_.power(entry.first) == Machines::Power::kReturning;
  });
}

std::string HostFaults::Describe() const {
  std::string text;
  for (const auto& [host, state] : states_) {
    if (!state.power_cuts.empty()) {
      text += fmt::format("; {} has cut the power of {}", state.power_cuts.front().fault,
                          world_.name(host));
    } else if (!state.freezes.empty()) {
      text += fmt::format("; {} has frozen the programs of {}", state.freezes.front().fault,
                          world_.name(host));
    }
  }
  return text;
}

}  // namespace weft::scenarios
