// A pause that does not end: the switch finds its source, and its watchdog empties the queue.
#include <algorithm>
#include <utility>

#include "fabric/switch/switch.h"
#include "model/core/ranks.h"

namespace weft::fabric {
namespace {

// Without a watchdog, a pause is looked into after this long.
constexpr double kLongPauseMilliseconds = 100;

}  // namespace

// The wait starts again whenever a held priority gets to move.
void Switch::SetHeld(SwitchPort& port, net::PriorityMask held) {
  if (held == port.held) return;
  const net::PriorityMask before = std::exchange(port.held, held);
  PauseTimers& timers = TimersOf(port);
  if (held == 0) {
    timers.watchdog.Cancel();
    timers.watchdog_due.reset();
  } else if (before == 0 || (before & ~held) != 0) {
    timers.watchdog.After(PauseLimit() - plane_.simulation.message_delay());
    timers.watchdog_due = plane_.simulation.now() + PauseLimit();
  }
}

Time Switch::PauseLimit() const {
  return config_.pfc.watchdog != Time() ? config_.pfc.watchdog
                                        : Milliseconds(kLongPauseMilliseconds);
}

std::optional<uint32_t> Switch::HeldPortWithFramesFrom(uint32_t ingress) const {
  for (const auto& port : ports_) {
    for (uint8_t priority = 0; port->held >> priority != 0; ++priority) {
      if ((port->held >> priority & 1) == 0) continue;
      const Fifo<EgressQueues::Entry>& entries = port->queues.entries(priority);
      for (size_t i = 0; i < entries.size(); ++i) {
        if (entries[i].frame->notes.ingress_port == ingress) return port->mac.index();
      }
    }
  }
  return std::nullopt;
}

// A switch pauses a peer for the frames that came from there, which wait at a port that is paused
// in its turn. That leads to a source of pauses, or round in a ring.
void Switch::TracePause(const ControlPlane& plane, NodeId node, LongPause& pause) {
  std::vector<Endpoint> trail;
  for (Endpoint held{node, pause.port};;) {
    if (const auto seen = std::ranges::find(trail, held); seen != trail.end()) {
      for (auto step = seen; step != trail.end(); ++step) pause.ring.push_back(step->node);
      std::ranges::rotate(pause.ring, std::ranges::min_element(pause.ring));
      return;
    }
    trail.push_back(held);
    const Endpoint pauser = plane.graph.wires(held.node)[held.port].peer;
    pause.source = pauser.node;
    if (plane.graph.is_host(pauser.node)) return;
    const Switch* local = plane.switches[pauser.node - plane.graph.hosts()];
    const std::optional<uint32_t> next = plane.simulation.ranks().From(
        plane.simulation.RankOf(pauser.node),
        local != nullptr ? local->HeldPortWithFramesFrom(pauser.port) : std::nullopt);
    if (!next) return;
    held = {pauser.node, *next};
  }
}

// The pause may have ended while the message was on its way.
void OnLongPause(ControlPlane& plane, Endpoint port) {
  Simulation& simulation = plane.simulation;
  Switch* local = plane.switches[port.node - plane.graph.hosts()];
  const bool due =
      local != nullptr && local->ports_[port.port]->timers->watchdog_due == simulation.now();
  if (!simulation.ranks().From(simulation.RankOf(port.node), due)) return;
  LongPause pause{.port = port.port};
  Switch::TracePause(plane, port.node, pause);
  const Simulation::Scope scope(simulation, simulation.ShardOf(port.node));
  if (local != nullptr) local->ActOnLongPause(std::move(pause));
}

void Switch::ActOnLongPause(LongPause pause) {
  SwitchPort& port = *ports_[pause.port];
  const bool watchdog = config_.pfc.watchdog != Time();
  pause.duration = PauseLimit();
  for (uint8_t priority = 0; !watchdog && priority < net::kPriorities; ++priority) {
    const Fifo<EgressQueues::Entry>& entries = port.queues.entries(priority);
    for (size_t i = 0; (port.held >> priority & 1) != 0 && i < entries.size(); ++i) {
      pause.held.push_back(entries[i].frame.get());
    }
  }
  plane_.simulation.Emit(AtSwitch{plane_, node_}, pause);
  if (!watchdog) return;
  port.stalled |= port.held;
  Flush(port, port.held, DropCause::kWatchdog);
}

}  // namespace weft::fabric
