// One action at work on one host or on its links, and all that it must undo when it ends.
#pragma once

#include <any>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <typeindex>
#include <vector>

#include "fabric/network.h"
#include "model/core/fault_point.h"
#include "model/core/random.h"
#include "model/core/timer.h"
#include "scenarios/faults/hosts.h"

namespace weft::scenarios {
class Device;
}  // namespace weft::scenarios

namespace weft::faults {

// All that faults act on.
struct Targets {
  Simulation& simulation;
  fabric::Network& network;
  // These two are by node. A device of another rank is null.
  std::vector<scenarios::Device*> devices;
  std::vector<bool> simulated;
  // Null if no host runs programs.
  Hosts* hosts = nullptr;
  // How many effects hold each device out of its slot.
  std::map<scenarios::Device*, uint32_t> removals;
  std::map<std::type_index, std::any> shared;
  // At the coordinator, until they are taken: how often each fault fired, by its index.
  std::map<size_t, uint64_t> new_firings;
};

class Effect {
 public:
  // The fault that it belongs to.
  struct Owner {
    std::string_view name;
    Random& random;
    std::function<void()> fire;
  };

  Effect(Targets& targets, uint32_t host, Owner owner)
      : targets_(targets), host_(host), owner_(std::move(owner)) {}

  std::string_view name() const { return owner_.name; }
  Simulation& simulation() const { return targets_.simulation; }
  fabric::Network& network() const { return targets_.network; }
  uint32_t host() const { return host_; }
  scenarios::Device& device() const { return *targets_.devices[host_]; }
  // Null unless host() belongs to a process host or a guest.
  Hosts* hosts() const;
  Random& random() const { return owner_.random; }
  // For effects of one action that must know of each other: the run's only object of that type.
  template <typename T>
  T& Shared() const {
    return std::any_cast<T&>(targets_.shared.try_emplace(typeid(T), T()).first->second);
  }

  // Counts one occurrence of the fault.
  void Fire() const { owner_.fire(); }
  // For a rule at a fault point. Fires if it `matches`, and ends after `count` times.
  std::optional<Hit> HitIf(bool matches, std::optional<uint32_t> count);

  // Each of these makes the effect last until End().
  void Keep(FaultHook hook);
  void UndoWith(std::function<void()> undo);
  void CutLinks(const std::vector<uint32_t>& links);
  void CutLinksOf(const std::vector<uint32_t>& nodes);
  void RemoveDevices(const std::vector<uint32_t>& nodes);
  // Replaces any step that has not run yet.
  void After(const Time& delay, std::function<void()> step);

  void RestoreLinks();
  // Returns those that no other effect holds out.
  std::vector<scenarios::Device*> ReinsertDevices();
  // It can then begin again.
  void End();
  bool active() const { return active_; }

  // That of the triggering packet on this host.
  std::optional<net::QpNumber> qp;

 private:
  Targets& targets_;
  uint32_t host_;
  Owner owner_;
  bool active_ = false;
  uint32_t hits_ = 0;
  std::vector<FaultHook> hooks_;
  std::function<void()> undo_;
  std::vector<uint32_t> cut_;
  std::vector<uint32_t> removed_;  // Nodes.
  std::function<void()> step_;
  Timer timer_{targets_.simulation, [this] { std::exchange(step_, {})(); }};
};

}  // namespace weft::faults
