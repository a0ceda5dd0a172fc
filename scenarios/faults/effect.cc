#include "scenarios/faults/effect.h"

#include <algorithm>
#include <utility>

#include "fabric/events.h"
#include "scenarios/devices/device.h"

namespace weft::faults {

Hosts* Effect::hosts() const {
  Hosts* hosts = targets_.hosts;
  return hosts != nullptr && !hosts->NodesOf(host_).empty() ? hosts : nullptr;
}

std::optional<Hit> Effect::HitIf(bool matches, std::optional<uint32_t> count) {
  if (!matches) return std::nullopt;
  Fire();
  if (++hits_ == count) End();
  return Hit{owner_.name};
}

void Effect::Keep(FaultHook hook) {
  active_ = true;
  hooks_.push_back(std::move(hook));
}

void Effect::UndoWith(std::function<void()> undo) {
  active_ = true;
  undo_ = std::move(undo);
}

void Effect::CutLinks(const std::vector<uint32_t>& links) {
  active_ = true;
  cut_ = links;
  for (const uint32_t link : links) {
    targets_.simulation.Emit(
        fabric::LinkCut{network().graph().topology().links[link], owner_.name});
    network().CutLink(link);
  }
}

void Effect::CutLinksOf(const std::vector<uint32_t>& nodes) {
  std::vector<uint32_t> links;
  for (const uint32_t node : nodes) {
    for (const auto& wire : network().graph().wires(node)) links.push_back(wire.link);
  }
  CutLinks(links);
}

void Effect::RemoveDevices(const std::vector<uint32_t>& nodes) {
  active_ = true;
  for (const uint32_t node : nodes) {
    scenarios::Device* device = targets_.devices[node];
    if (device == nullptr) continue;
    removed_.push_back(node);
    const Simulation::Scope scope(simulation(), simulation().ShardOf(node));
    if (targets_.removals[device]++ == 0)
      std::ranges::for_each(device->functions(), &pci::Function::Remove);
  }
}

std::vector<scenarios::Device*> Effect::ReinsertDevices() {
  std::vector<scenarios::Device*> back;
  for (const uint32_t node : std::exchange(removed_, {})) {
    scenarios::Device* device = targets_.devices[node];
    if (--targets_.removals[device] != 0) continue;
    const Simulation::Scope scope(simulation(), simulation().ShardOf(node));
    std::ranges::for_each(device->functions(), &pci::Function::Reinsert);
    back.push_back(device);
  }
  return back;
}

void Effect::RestoreLinks() {
  for (const uint32_t link : std::exchange(cut_, {})) network().MendLink(link);
}

void Effect::After(const Time& delay, std::function<void()> step) {
  active_ = true;
  step_ = std::move(step);
  timer_.After(delay);
}

void Effect::End() {
  active_ = false;
  hits_ = 0;
  hooks_.clear();
  timer_.Cancel();
  if (undo_) std::exchange(undo_, {})();
  ReinsertDevices();
  RestoreLinks();
}

}  // namespace weft::faults
