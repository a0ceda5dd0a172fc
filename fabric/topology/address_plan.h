// Who has which address. The same topology always gets the same plan.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fabric/topology/graph.h"
#include "model/net/address.h"

namespace weft::fabric {

struct HostAddress {
  net::MacAddress mac;
  net::IpAddress ip;
  uint8_t prefix_length = 0;
  // The way to the rest of the block, if the host's subnet has a router.
  std::optional<net::IpAddress> gateway;
  uint32_t subnet = 0;
};

// All addresses come from the block 198.18.0.0/15, which is set aside for benchmarks. A network
// that outgrows it, which takes over 32,768 hosts, has 100.64.0.0/10 instead.
//
// Without routers the whole block is one subnet, and host N has its address N + 1. Routers cut it
// into subnets: a /24 each while they fit, and otherwise as small as can be. The gateway has a
// subnet's last address.
class AddressPlan {
 public:
  explicit AddressPlan(const Graph& graph);

  const HostAddress& host(uint32_t host) const { return hosts_[host]; }
  // What a host would learn by ARP: the MAC address to which it sends packets for `to`. Nothing if
  // nobody would answer.
  std::optional<net::MacAddress> NextHop(uint32_t from, const net::IpAddress& to) const;
  std::optional<net::MacAddress> NextHop(uint32_t from, uint32_t to) const {
    return NextHop(from, hosts_[to].ip);
  }

  // By its IPv4, IPv6 or link-local address.
  std::optional<uint32_t> FindHost(const net::IpAddress& address) const;
  // The IPv6 address that routers know beside an IPv4 address: 2001:2:0:SUBNET::IPV4, in a /64.
  static net::IpAddress Ipv6(uint32_t subnet, const net::IpAddress& ipv4);

  // Of any port, a switch's too.
  static net::MacAddress MacOf(Endpoint port);
  // The port that MacOf() gives this address, if that port has a link.
  std::optional<Endpoint> FindPort(const net::MacAddress& mac) const;
  // Ports that reach each other without a router have the same segment.
  uint32_t SegmentOf(Endpoint port) const {
    return segment_of_link_[graph_.wires(port.node)[port.port].link];
  }
  // A host for which this router port is the gateway, or null.
  const HostAddress* ServedBy(Endpoint port) const;

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Segment {
    std::vector<uint32_t> hosts;
    std::optional<Endpoint> gateway;
  };

  void FindSegments();
  void CutIntoSubnets();
  void Assign(uint32_t host, uint32_t offset, uint8_t prefix_length, uint32_t subnet);

  const Graph& graph_;
  uint32_t block_;
  std::vector<HostAddress> hosts_;
  std::vector<uint32_t> host_at_offset_;
  std::vector<Segment> segments_;
  std::vector<uint32_t> segment_of_link_;
};

}  // namespace weft::fabric
