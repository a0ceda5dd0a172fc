// How a switch chooses among equally short paths.
#include <algorithm>

#include "fabric/switch/switch.h"

namespace weft::fabric {

uint64_t Switch::HashOfAddresses(const net::EthernetHeader& ethernet) const {
  return Mix(Mix(hash_salt_ ^ ethernet.source.number()) ^ ethernet.destination.number());
}

// Flows of a port with no carrier move at once, and others stay. Routes are updated later.
std::optional<uint32_t> Switch::ChooseByState(Routes::Ports candidates, uint64_t hash,
                                              uint32_t hashed, const net::Frame& frame) {
  const auto alive = [this](uint32_t port) { return ports_[port]->mac.carrier(); };
  uint32_t first_choice = hashed;
  if (config_.load_balancing == LoadBalancing::kAdaptive) {
    first_choice = ShortestQueue(candidates).value_or(first_choice);
  } else if (config_.load_balancing == LoadBalancing::kFlowlet && candidates.size() > 1) {
    first_choice = PortOfFlowlet(candidates, hash).value_or(first_choice);
  }
  if (alive(first_choice)) return first_choice;
  if (const auto living = static_cast<uint64_t>(std::ranges::count_if(candidates, alive))) {
    uint64_t skip = (hash & UINT32_MAX) % living;
    for (const uint32_t port : candidates) {
      if (alive(port) && skip-- == 0) return port;
    }
  }
  DropAtDeadPort(first_choice, frame);
  return std::nullopt;
}

// By the time until a frame would leave, which counts the one on the wire. Ties are drawn by lot.
std::optional<uint32_t> Switch::ShortestQueue(Routes::Ports candidates) {
  std::optional<uint32_t> best;
  Time shortest;
  uint32_t ties = 0;
  for (const uint32_t candidate : candidates) {
    const SwitchPort& port = *ports_[candidate];
    if (!port.mac.carrier()) continue;
    const Time wait = port.mac.rate().TimeFor(port.queues.total_bytes()) + port.mac.busy_for();
    if (!best || wait < shortest) {
      shortest = wait;
      ties = 0;
    }
    if (wait == shortest && random_.Below(++ties) == 0) best = candidate;
  }
  return best;
}

std::optional<uint32_t> Switch::PortOfFlowlet(Routes::Ports candidates, uint64_t hash) {
  constexpr size_t kFlowlets = 8192;
  flowlets_.resize(kFlowlets);
  Flowlet& flowlet = flowlets_[hash % kFlowlets];
  const Time& now = plane_.simulation.now();
  if (!flowlet.port || now - flowlet.last_packet >= config_.flowlet_gap ||
      std::ranges::find(candidates, *flowlet.port) == candidates.end() ||
      !ports_[*flowlet.port]->mac.carrier()) {
    flowlet.port = ShortestQueue(candidates);
  }
  flowlet.last_packet = now;
  return flowlet.port;
}

}  // namespace weft::fabric
