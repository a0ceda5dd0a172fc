#include "fabric/switch/router.h"

#include <utility>

#include "fabric/switch/arp_icmp.h"

namespace weft::fabric {

[[gnu::flatten]] void Router::Forward(uint32_t ingress, net::FramePtr&& frame) {
  const NodeId last = frame->notes.last_switch;
  if (last == 0 || last == node_ || frame->ethernet.destination != port(ingress).mac())
    return Examine(ingress, std::move(frame));
  Relay(std::move(frame), std::nullopt);
}

[[gnu::noinline, gnu::flatten]] void Router::Examine(uint32_t ingress, net::FramePtr&& frame) {
  if (!frame->is_rdma() && Answer(ingress, *frame)) return;
  const bool routable = frame->is_ip() && !frame->ip.destination.link_local() &&
                        !frame->ip.source.link_local() && !frame->ip.destination.multicast();
  const bool for_router = frame->ethernet.destination == port(ingress).mac();
  if (routable && for_router) {
    Route(std::move(frame));
  } else if (frame->is_roce() && !routable &&
             (for_router || IsOnOtherSegment(ingress, frame->ip.destination))) {
    Drop(DropCause::kUnroutable, *frame);
  } else if (const std::optional<net::IpAddress> sought = SolicitedAddress(*frame);
             sought && sought->link_local() && IsOnOtherSegment(ingress, *sought)) {
    Drop(DropCause::kUnroutable, *frame);
  } else {
    Ignore();
  }
}

[[gnu::noinline]] bool Router::Answer(uint32_t ingress, const net::Frame& frame) {
  const HostAddress* served = plane_.addresses.ServedBy({node_, ingress});
  if (served == nullptr || !served->gateway) return false;
  LearnFromArp(ingress, frame);
  net::FramePtr reply = Respond({.mac = port(ingress).mac(),
                                 .ipv4 = *served->gateway,
                                 .ipv6 = AddressPlan::Ipv6(served->subnet, *served->gateway),
                                 .router = true},
                                frame);
  if (reply == nullptr) return false;
  reply->notes.ingress_port = kOwnFrame;
  reply->notes.size = reply->size();
  Send(ingress, std::move(reply));
  return true;
}

// A guest may change its MAC address, and then says so in ARP.
void Router::LearnFromArp(uint32_t ingress, const net::Frame& frame) {
  const std::optional<net::IpAddress> sender = ArpSender(frame);
  if (!sender || IsOnOtherSegment(ingress, *sender)) return;
  const std::optional<uint32_t> host = plane_.addresses.FindHost(*sender);
  if (!host) return;
  if (frame.ethernet.source == plane_.addresses.host(*host).mac) {
    plane_.neighbours.erase(*host);
  } else {
    plane_.neighbours[*host] = frame.ethernet.source;
  }
}

void Router::Route(net::FramePtr&& frame) {
  const Graph& graph = plane_.graph;
  const std::optional<uint32_t> host = plane_.addresses.FindHost(frame->ip.destination);
  if (!host || !graph.edge(*host)) {
    Drop(DropCause::kNoRoute, *frame);
    return;
  }
  const Endpoint edge = *graph.edge(*host);
  frame->notes.last_switch = edge.node;
  Relay(std::move(frame), edge.node == node_ ? std::optional(edge.port) : std::nullopt);
}

void Router::Relay(net::FramePtr&& frame, std::optional<uint32_t> egress) {
  if (frame->ip.hop_limit <= 1) return Drop(DropCause::kHopLimit, *frame);
  uint64_t hash = 0;
  if (!egress) {
    const Routes::Ports ways =
        plane_.routes.NextPorts(Routes::Scope::kRouted, node_, frame->notes.last_switch);
    if (ways.empty()) {
      Drop(DropCause::kNoRoute, *frame);
      return;
    }
    hash = PathHash(*frame);
    egress = ChoosePort(ways, hash, *frame);
    if (!egress) return;
  }
  --frame->ip.hop_limit;
  frame->ethernet.source = port(*egress).mac();
  const std::optional<net::MacAddress>& router = router_behind(*egress);
  frame->ethernet.destination = router ? *router : NextHop(*egress, *frame, hash);
  Send(*egress, std::move(frame));
}

[[gnu::noinline]] net::MacAddress Router::NextHop(uint32_t egress, const net::Frame& frame,
                                                  uint64_t hash) {
  const Graph& graph = plane_.graph;
  const NodeId last = frame.notes.last_switch;
  Endpoint next = peer(egress);
  while (graph.is_bridge(next.node) && next.node != last) {
    const Routes::Ports ways = plane_.routes.NextPorts(Routes::Scope::kRouted, next.node, last);
    next = graph.wires(next.node)[ways[hash % ways.size()]].peer;
  }
  if (graph.is_router(next.node)) return AddressPlan::MacOf(next);
  const NodeId host = graph.is_host(next.node)
                          ? next.node
                          : plane_.addresses.FindHost(frame.ip.destination).value();
  const auto changed = plane_.neighbours.find(host);
  return changed == plane_.neighbours.end() ? AddressPlan::MacOf({host, 0}) : changed->second;
}

[[gnu::noinline]] bool Router::IsOnOtherSegment(uint32_t ingress,
                                                const net::IpAddress& address) const {
  const std::optional<uint32_t> host = plane_.addresses.FindHost(address);
  return host && !plane_.graph.wires(*host).empty() &&
         plane_.addresses.SegmentOf({*host, 0}) != plane_.addresses.SegmentOf({node_, ingress});
}

}  // namespace weft::fabric
