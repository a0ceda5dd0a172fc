#include "fabric/topology/address_plan.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace weft::fabric {
namespace {

constexpr uint32_t kBlock = 0xc612'0000;
constexpr uint8_t kBlockPrefixLength = 15;
constexpr uint32_t kBlockSize = 1U << (32 - kBlockPrefixLength);
constexpr uint32_t kLargeBlock = 0x6440'0000;
constexpr uint8_t kLargeBlockPrefixLength = 10;
// A locally administered prefix, then 16 bits of port and 16 of node, which count from 1. The
// node's further bits are added to the prefix.
constexpr uint64_t kMacPrefix = 0x0257;
// RFC 5180 sets 2001:2::/48 aside for benchmarks.
constexpr uint64_t kIpv6Prefix = 0x2001'0002'0000'0000;
constexpr uint32_t kUsualSubnetSize = 256;
// A subnet's own address, its gateway's and its broadcast address.
constexpr uint32_t kReservedAddresses = 3;

NodeId NodeOf(uint64_t mac) {
  return static_cast<NodeId>(((mac >> 32) - kMacPrefix) << 16 | (mac & 0xffff)) - 1;
}

}  // namespace

AddressPlan::AddressPlan(const Graph& graph)
    : graph_(graph), block_(kBlock), hosts_(graph.hosts()) {
  FindSegments();
  if (std::ranges::any_of(graph.topology().switches, &SwitchSpec::router)) {
    CutIntoSubnets();
    return;
  }
  if (graph.hosts() + kReservedAddresses > kBlockSize) block_ = kLargeBlock;
  for (uint32_t host = 0; host < graph.hosts(); ++host) {
    Assign(host, host + 1, block_ == kBlock ? kBlockPrefixLength : kLargeBlockPrefixLength, 0);
  }
}

void AddressPlan::FindSegments() {
  segment_of_link_.assign(graph_.topology().links.size(), kNone);
  std::vector<bool> crossed(graph_.nodes());
  const auto spread_from = [&](uint32_t first_link) {
    for (std::vector<uint32_t> links{first_link}; !links.empty();) {
      const uint32_t link = links.back();
      links.pop_back();
      segment_of_link_[link] = static_cast<uint32_t>(segments_.size());
      for (const Endpoint& end : graph_.ends(link)) {
        if (!graph_.is_bridge(end.node) || crossed[end.node]) continue;
        crossed[end.node] = true;
        for (const Graph::Wire& wire : graph_.wires(end.node)) links.push_back(wire.link);
      }
    }
    segments_.emplace_back();
  };

  for (NodeId node = 0; node < graph_.nodes(); ++node) {
    const auto wires = graph_.wires(node);
    if (graph_.is_host(node) && wires.empty()) segments_.push_back({.hosts = {node}});
    for (uint32_t port = 0; port < wires.size(); ++port) {
      if (segment_of_link_[wires[port].link] == kNone) spread_from(wires[port].link);
      Segment& segment = segments_[SegmentOf({node, port})];
      if (graph_.is_host(node)) segment.hosts.push_back(node);
      if (graph_.is_router(node) && !segment.gateway) segment.gateway = Endpoint{node, port};
    }
  }
}

void AddressPlan::CutIntoSubnets() {
  std::vector<const Segment*> subnets;
  for (const Segment& segment : segments_) {
    if (!segment.hosts.empty()) subnets.push_back(&segment);
  }
  uint32_t least = kUsualSubnetSize;
  const auto size_of = [&least](const Segment* segment) {
    return std::max(
        least, std::bit_ceil(static_cast<uint32_t>(segment->hosts.size()) + kReservedAddresses));
  };
  const auto fits = [&] {
    uint64_t total = 0;
    for (const Segment* segment : subnets) total += size_of(segment);
    return total <= kBlockSize;
  };
  if (!fits()) least = 0;
  // Tight subnets take at most four addresses for each host, so they fit in this one.
  if (!fits()) block_ = kLargeBlock;
  // With the largest first, each is aligned to its size.
  std::ranges::sort(subnets, {}, [&](const Segment* segment) {
    return std::pair(~size_of(segment), segment->hosts.front());
  });

  uint32_t start = 0;
  for (uint32_t subnet = 0; subnet < subnets.size(); ++subnet) {
    const Segment& segment = *subnets[subnet];
    const uint32_t size = size_of(&segment);
    uint32_t offset = start;
    for (const uint32_t host : segment.hosts) {
      Assign(host, ++offset, static_cast<uint8_t>(32 - std::countr_zero(size)), subnet);
      if (segment.gateway) hosts_[host].gateway = net::IpAddress::V4(block_ + start + size - 2);
    }
    start += size;
  }
}

void AddressPlan::Assign(uint32_t host, uint32_t offset, uint8_t prefix_length, uint32_t subnet) {
  hosts_[host] = {.mac = MacOf({host, 0}),
                  .ip = net::IpAddress::V4(block_ + offset),
                  .prefix_length = prefix_length,
                  .subnet = subnet};
  if (offset >= host_at_offset_.size()) host_at_offset_.resize(offset + 1, kNone);
  host_at_offset_[offset] = host;
}

std::optional<net::MacAddress> AddressPlan::NextHop(uint32_t from, const net::IpAddress& to) const {
  const HostAddress& sender = hosts_[from];
  const std::optional<uint32_t> receiver = FindHost(to);
  if (receiver && hosts_[*receiver].subnet == sender.subnet) return hosts_[*receiver].mac;
  const bool on_link = to.is_v4() && (to.v4() ^ sender.ip.v4()) >> (32 - sender.prefix_length) == 0;
  if (!sender.gateway || (on_link && to != sender.gateway)) return std::nullopt;
  const std::optional<Endpoint>& gateway = segments_[SegmentOf({from, 0})].gateway;
  return gateway ? std::optional(MacOf(*gateway)) : std::nullopt;
}

std::optional<uint32_t> AddressPlan::FindHost(const net::IpAddress& address) const {
  if (address.link_local()) {
    const uint32_t host = NodeOf(((address.low() >> 48) ^ 0x0200) << 32 | (address.v4() & 0xffff));
    if (host < hosts_.size() && address == net::IpAddress::LinkLocal(hosts_[host].mac)) return host;
    return std::nullopt;
  }
  const uint32_t offset = address.v4() - block_;
  if (offset >= host_at_offset_.size() || host_at_offset_[offset] == kNone) return std::nullopt;
  const uint32_t host = host_at_offset_[offset];
  if (address.is_v4() || address == Ipv6(hosts_[host].subnet, hosts_[host].ip)) return host;
  return std::nullopt;
}

net::IpAddress AddressPlan::Ipv6(uint32_t subnet, const net::IpAddress& ipv4) {
  net::IpAddress address;
  Set(address.bytes, {.bit = 0, .width = 64}, kIpv6Prefix | subnet);
  Set(address.bytes, {.bit = 96, .width = 32}, ipv4.v4());
  return address;
}

net::MacAddress AddressPlan::MacOf(Endpoint port) {
  return net::MacAddress::FromNumber((kMacPrefix + ((port.node + 1) >> 16)) << 32 |
                                     uint64_t{port.port} << 16 | ((port.node + 1) & 0xffff));
}

std::optional<Endpoint> AddressPlan::FindPort(const net::MacAddress& mac) const {
  const uint64_t number = mac.number();
  const Endpoint port{NodeOf(number), static_cast<uint32_t>(number >> 16 & 0xffff)};
  if (port.node >= graph_.nodes() || port.port >= graph_.wires(port.node).size())
    return std::nullopt;
  return port;
}

const HostAddress* AddressPlan::ServedBy(Endpoint port) const {
  const Segment& segment = segments_[SegmentOf(port)];
  return segment.gateway == port && !segment.hosts.empty() ? &hosts_[segment.hosts.front()]
                                                           : nullptr;
}

}  // namespace weft::fabric
