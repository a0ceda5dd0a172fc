#include "fabric/switch/l2_switch.h"

#include <memory>
#include <utility>

namespace weft::fabric {
namespace {

// IEEE 802.1Q keeps 01:80:c2:00:00:0x, which LLDP and LACP use, on one link.
bool StaysOnItsLink(const net::MacAddress& destination) {
  return destination.number() >> 4 == 0x0180'c200'000;
}

}  // namespace

L2Switch::L2Switch(const sc_core::sc_module_name& name, ControlPlane& plane, NodeId node)
    : Switch(name, plane, node),
      segment_(wires_.empty() ? 0 : plane.addresses.SegmentOf({node, 0})) {}

void L2Switch::Forward(uint32_t ingress, net::FramePtr&& frame) {
  if (!plane_.graph.is_bridge(peer(ingress).node)) Learn(ingress, frame->ethernet.source);

  const std::optional<Endpoint> edge = Locate(frame->ethernet.destination);
  if (edge == Endpoint{node_, ingress} || StaysOnItsLink(frame->ethernet.destination)) {
    Ignore();
  } else if (!edge) {
    Flood(ingress, *frame);
  } else if (edge->node == node_) {
    Send(edge->port, std::move(frame));
  } else if (const auto ways = plane_.routes.NextPorts(Routes::Scope::kBridged, node_, edge->node);
             ways.empty()) {
    Drop(DropCause::kNoRoute, *frame);
  } else if (const std::optional<uint32_t> egress = ChoosePort(ways, PathHash(*frame), *frame)) {
    Send(*egress, std::move(frame));
  }
}

void L2Switch::Learn(uint32_t ingress, const net::MacAddress& source) {
  auto& learned = plane_.learned;
  const std::pair key(segment_, source);
  if (source == AddressPlan::MacOf(peer(ingress))) {
    if (!learned.empty()) learned.erase(key);
  } else if (!source.multicast() && (learned.size() < kMaxLearned || learned.contains(key))) {
    learned[key] = {node_, ingress};
  }
}

std::optional<Endpoint> L2Switch::Locate(const net::MacAddress& address) const {
  if (const auto seen = plane_.learned.find({segment_, address}); seen != plane_.learned.end()) {
    return seen->second;
  }
  const std::optional<Endpoint> owner = plane_.addresses.FindPort(address);
  if (!owner || plane_.graph.is_bridge(owner->node) ||
      plane_.addresses.SegmentOf(*owner) != segment_) {
    return std::nullopt;
  }
  return plane_.graph.wires(owner->node)[owner->port].peer;
}

void L2Switch::Flood(uint32_t ingress, const net::Frame& frame) {
  Count(Counter::kFloodedPackets);
  for (uint32_t egress = 0; egress < wires_.size(); ++egress) {
    if (egress == ingress || !port(egress).carrier()) continue;
    if (plane_.graph.is_bridge(peer(egress).node) && !plane_.routes.OnTree(wires_[egress].link)) {
      continue;
    }
    Send(egress, std::make_unique<net::Frame>(frame));
  }
}

}  // namespace weft::fabric
