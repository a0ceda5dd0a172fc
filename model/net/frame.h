// An Ethernet frame in flight: typed headers and a shared payload.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "model/core/payload.h"
#include "model/net/address.h"
#include "model/net/feedback.h"
#include "model/net/transport.h"

namespace weft::net {

enum class EtherType : uint16_t {
  kIpv4 = 0x0800,
  kArp = 0x0806,
  kVlan = 0x8100,
  kIpv6 = 0x86dd,
  kMacControl = 0x8808,
  kRoceV1 = 0x8915,
};

inline constexpr uint16_t kRoceV2Port = 4791;
// Our own choice, from the dynamic range.
inline constexpr uint16_t kEfaPort = 0xefa1;
inline constexpr uint32_t kEthernetHeaderBytes = 14;
inline constexpr uint32_t kVlanTagBytes = 4;
inline constexpr uint32_t kIpv4HeaderBytes = 20;
inline constexpr uint32_t kIpv6HeaderBytes = 40;  // A GRH too.
inline constexpr uint32_t kUdpHeaderBytes = 8;
inline constexpr uint32_t kIcrcBytes = 4;
inline constexpr uint32_t kFcsBytes = 4;
inline constexpr uint32_t kShortestFrameBytes = 60;
inline constexpr uint32_t kPreambleAndGapBytes = 20;
inline constexpr uint8_t kProtocolTcp = 6;
inline constexpr uint8_t kProtocolUdp = 17;
inline constexpr uint8_t kProtocolIcmpv6 = 58;
inline constexpr uint8_t kPriorities = 8;

struct EthernetHeader {
  MacAddress destination;
  MacAddress source;
  std::optional<uint16_t> vlan;  // The tag's priority (top three bits) and id (low twelve).
  EtherType type{};
};

enum class Ecn : uint8_t { kNotCapable, kCapable1, kCapable0, kCongested };

// IPv4, IPv6 or a GRH, as the Ethernet type says.
struct IpHeader {
  IpAddress source;
  IpAddress destination;
  uint8_t traffic_class = 0;
  uint8_t hop_limit = 64;
  uint8_t protocol = kProtocolUdp;
  uint16_t identification = 0;  // IPv4
  uint32_t flow_label = 0;      // IPv6 and GRH
  // Of UDP or TCP; zero for other protocols and for fragments.
  uint16_t source_port = 0;
  uint16_t destination_port = 0;

  uint8_t dscp() const { return traffic_class >> 2; }
  Ecn ecn() const { return static_cast<Ecn>(traffic_class & 3); }
  void set_ecn(Ecn ecn) { traffic_class = (traffic_class & 0xfc) | static_cast<uint8_t>(ecn); }
};

enum class Encapsulation : uint8_t {
  // The payload is all that follows the Ethernet header.
  kRaw,
  // The same, and `ip` repeats its IP header. A change to the traffic class or hop limit there
  // reaches the wire.
  kIp,
  // The payload is the message data, without pad or ICRC.
  kRoceV1,
  kRoceV2,
  // As RoCE v2, on a UDP port of its own.
  kEfa,
};

// What the simulator knows about a frame that the wire does not carry.
struct FrameNotes {
  // Which transmission of this PSN it is: 0 for the first, N in the sender's Nth retry in a row.
  uint8_t retransmission_round = 0;
  // An RNR NAK is for a page fault, and not for want of a receive.
  bool page_fault = false;
  // At the switch that holds the frame now.
  uint8_t priority = 0;
  // The PSN, counted from the first one of its connection.
  uint32_t psn_offset = 0;

  // Counts the frames that have left its sender, from one.
  uint32_t departure = 0;
  // Where it entered that switch.
  uint32_t ingress_port = 0;

  // So that not every hop works them out: its size(), and the switch of its destination once a
  // router has looked that up. The port of an adapter sets the first, and clears the second.
  uint32_t size = 0;
  uint32_t last_switch = 0;
};

struct Frame final {
  EthernetHeader ethernet;
  Encapsulation encapsulation = Encapsulation::kRaw;
  Payload payload;
  OptionalFeedback feedback;  // Only in RoCE.
  // A bit of the byte image that changed after the sender made its check sums, modulo the length.
  std::optional<uint32_t> flipped_bit;
  FrameNotes notes;
  IpHeader ip;
  // Last, since switches do not read it.
  TransportHeaders transport;

  // Whether it has transport headers.
  bool is_rdma() const { return encapsulation >= Encapsulation::kRoceV1; }
  bool is_roce() const { return is_rdma() && encapsulation != Encapsulation::kEfa; }
  // Whether a router can forward it.
  bool is_ip() const {
    return encapsulation == Encapsulation::kIp || encapsulation >= Encapsulation::kRoceV2;
  }

  bool marked() const { return is_ip() && ip.ecn() == Ecn::kCongested; }

  // What an MTU limits: all that follows the Ethernet header and tag.
  uint32_t network_size() const {
    if (!is_rdma()) return payload.size();
    const uint32_t padded = (payload.size() + 3) & ~3U;
    return (ethernet.type == EtherType::kIpv4 ? kIpv4HeaderBytes : kIpv6HeaderBytes) +
           (is_ip() ? kUdpHeaderBytes : 0) + transport.opcode.traits().header_bytes + padded +
           (feedback ? feedback->size() : 0) + kIcrcBytes;
  }
  // As a capture shows it: no padding or FCS.
  uint32_t size() const {
    return kEthernetHeaderBytes + (ethernet.vlan ? kVlanTagBytes : 0) + network_size();
  }
  // What it occupies of a link.
  uint32_t wire_size() const { return WireSize(size()); }
  static uint32_t WireSize(uint32_t size) {
    return std::max(size, kShortestFrameBytes) + kFcsBytes + kPreambleAndGapBytes;
  }

  // Gives it the class that cards use for CNPs, which keeps it out of the congested queue.
  void Expedite() {
    constexpr uint8_t kDscp = 48;
    constexpr uint16_t kPriority = 6;
    ip.traffic_class = kDscp << 2;
    if (std::optional<uint16_t>& tag = ethernet.vlan) tag = kPriority << 13 | (*tag & 0xfff);
  }

  // Frames are recycled, so that a packet costs no allocation.
  static void* operator new(size_t size);
  static void operator delete(void* memory);
};

using FramePtr = std::unique_ptr<Frame>;

}  // namespace weft::net
