// An IPv4 and IPv6 router.
#pragma once

#include <cstdint>

#include "fabric/switch/switch.h"

namespace weft::fabric {

// It has a route to each host of the plan. On a port that is a subnet's gateway it answers ARP,
// neighbour discovery and ping. It sends no advertisements, which would add to guests' GID tables.
class Router final : public Switch {
 public:
  Router(const sc_core::sc_module_name& name, ControlPlane& plane, NodeId node)
      : Switch(name, plane, node) {}

 private:
  void Forward(uint32_t ingress, net::FramePtr&& frame) override;
  // For a frame that no router has routed yet.
  void Examine(uint32_t ingress, net::FramePtr&& frame);
  // True if the frame was an ARP request, a solicitation or a ping that the router has answered.
  bool Answer(uint32_t ingress, const net::Frame& frame);
  void LearnFromArp(uint32_t ingress, const net::Frame& frame);
  void Route(net::FramePtr&& frame);
  // Through `egress`, or else towards FrameNotes::last_switch.
  void Relay(net::FramePtr&& frame, std::optional<uint32_t> egress);
  // The next host or router on the frame's way, behind any bridges at `egress`.
  net::MacAddress NextHop(uint32_t egress, const net::Frame& frame, uint64_t hash);

  // Whether `address` is that of a host which only a router could reach from `ingress`.
  bool IsOnOtherSegment(uint32_t ingress, const net::IpAddress& address) const;
};

}  // namespace weft::fabric
