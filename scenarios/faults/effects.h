// What actions do to links and devices, and how that is undone.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "fabric/network.h"
#include "model/core/simulation.h"
#include "model/nic/adapter.h"
#include "model/ntb/bridge.h"
#include "scenarios/faults/script.h"

namespace weft::faults {

// All that faults act on, and what they must know of each other.
struct Stage {
  Simulation& simulation;
  fabric::Network& network;
  // By host.
  std::vector<nic::Adapter*> devices;
  std::vector<std::vector<ntb::Bridge*>> bridges;  // Where the device is null.
  std::vector<std::vector<pci::Function*>> functions;
  std::vector<bool> simulated;
  std::vector<uint32_t> removals;
  // Those in force, the oldest first.
  std::vector<const LinkSlow*> slowdowns;
  uint64_t strikes = 0;
};

// One action on one host, or on its links. It can begin again once it is over.
class Effect {
 public:
  virtual ~Effect() = default;

  // `qp` is that of the triggering packet on this host.
  virtual void Begin(std::optional<net::QpNumber> qp) = 0;
  // Does nothing unless active().
  void End();
  bool active() const { return active_; }

 protected:
  virtual void Undo() {}

  bool active_ = false;
};

// Of an action that is neither on a packet nor on a command. `fired` is called each time that it
// strikes something.
std::unique_ptr<Effect> MakeEffect(const Action& action, Stage& stage, uint32_t host,
                                   std::function<void()> fired);

// Whether the action falls on a host's device, rather than on links that it names.
bool NeedsHost(const Action& action);

}  // namespace weft::faults
