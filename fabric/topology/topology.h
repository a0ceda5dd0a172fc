// What a network is made of: hosts, switches, routers and links, with their parameters. Data only.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/core/units.h"

namespace weft::fabric {

inline constexpr size_t kMaxHosts = 131'072;
inline constexpr size_t kMaxSwitches = 16'384;
inline constexpr size_t kMaxLinks = 524'288;
// Of one switch or router.
inline constexpr size_t kMaxPorts = 65'536;

// The bounds of parameters. Validate() enforces them.
inline constexpr Rate kSlowestLink = Gbps(0.001);
inline constexpr Rate kFastestLink = Gbps(100'000);
inline constexpr double kLongestLinkSeconds = 10;
inline constexpr uint32_t kSmallestMtu = 68;
inline constexpr uint32_t kLargestMtu = 16'384;
inline constexpr Bytes kSmallestBuffer = KiB(32);
inline constexpr Bytes kLargestBuffer = GiB(16);

struct LinkConfig {
  // Of each direction.
  Rate rate = Gbps(100);
  // One way. The default is two metres of cable, at 5 ns a metre.
  Time delay = Nanoseconds(10);
  // Of the switch ports at its ends, in place of their switch's.
  std::optional<uint32_t> mtu;
  // The chance that a frame is damaged on its way, and so lost.
  double error_rate = 0;

  bool operator==(const LinkConfig&) const = default;
};

// Random marking of ECN-capable packets, by the length of the queue that they leave. The defaults
// are those of the DCQCN simulations at 100 Gb/s that were published with HPCC.
struct EcnConfig {
  bool enabled = true;
  // Nothing is marked up to this length.
  Bytes min{400'000};
  // Everything is marked beyond this length.
  Bytes max{1'600'000};
  // The chance of a mark at `max`. It rises in a line from `min`.
  double probability = 0.2;
  // If set, the two lengths hold for a port of this rate, and others scale them by their own.
  std::optional<Rate> rate;
};

// Priority flow control.
struct PfcConfig {
  // Bit N makes priority N lossless. The default traffic class is priority 0.
  uint8_t priorities = 0;
  // A port pauses its peer once it holds this multiple of the free buffer. As in HPCC's switch.
  double alpha = 0.125;
  // Room for what arrives after a pause, for each port and priority, beside the shared buffer.
  // Unset, it is what the port's link needs.
  std::optional<Bytes> headroom;
  // A queue that stays paused for this long is emptied; zero means never. SONiC's default.
  Time watchdog = Milliseconds(200);
};

// How one of several equally short paths is chosen.
enum class LoadBalancing : uint8_t {
  kEcmp,      // By a hash of addresses and ports: a flow keeps to one path.
  kSpray,     // Afresh for each packet.
  kAdaptive,  // For each packet, the port with the shortest queue.
  kFlowlet,   // The same, but only for the first packet of a flow after a gap.
};

// Eight DSCP values to a priority, as a ConnectX maps them.
constexpr std::array<uint8_t, 64> DefaultDscpMap() {
  std::array<uint8_t, 64> map{};
  for (size_t dscp = 0; dscp < map.size(); ++dscp) map[dscp] = static_cast<uint8_t>(dscp / 8);
  return map;
}

// Of a switch or a router.
struct SwitchConfig {
  // Shared by all ports. That of a first-generation Spectrum, which has 32 ports of 100 Gb/s.
  Bytes buffer = MiB(16);
  // From a frame's last bit in to its first bit out, with nothing queued. The same chip's.
  Time latency = Nanoseconds(300);
  // The most bytes after the Ethernet header. The usual limit of jumbo frames.
  uint32_t mtu = 9216;
  // A lossy queue drops at its tail once it holds this multiple of the free buffer. Assumed.
  double lossy_alpha = 1;
  // And in any case a frame that would make it longer than this.
  std::optional<Bytes> queue_limit;
  // Where a packet of selective repeat would be dropped so, its headers go on, expedited.
  bool trimming = false;
  // The priority of an IP packet that has no VLAN tag.
  std::array<uint8_t, 64> dscp_to_priority = DefaultDscpMap();
  // Bit N serves priority N ahead of all lower ones; the others share a port equally. By default
  // congestion notifications (6) and network control (7).
  uint8_t strict_priorities = 0xc0;
  PfcConfig pfc;
  EcnConfig ecn;
  LoadBalancing load_balancing = LoadBalancing::kEcmp;
  // The silence that ends a flowlet. Assumed.
  Time flowlet_gap = Microseconds(50);
  // From a change of one of its links until the whole network routes accordingly. Assumed.
  Time reroute_delay = Milliseconds(1);
};

// A host has one Ethernet port, or else bridges.
struct HostSpec {
  std::string name;
  // A bridge's link is a PCI Express cable to another. A host with two has a link to itself.
  uint32_t bridges = 0;
};

struct SwitchSpec {
  std::string name;
  // A router forwards IP only, and each of its ports lies in another subnet.
  bool router = false;
  SwitchConfig config;
};

struct LinkSpec {
  std::array<std::string, 2> between;
  LinkConfig config;
};

// Everywhere else a host, switch or link is named by its index here.
struct Topology {
  std::vector<HostSpec> hosts;
  std::vector<SwitchSpec> switches;
  std::vector<LinkSpec> links;
};

struct TopologyError {
  enum class Part : uint8_t { kHost, kSwitch, kLink } part;
  size_t index;
  std::string message;
};

// The first mistake: a name that is unknown, reserved or used twice, a host with two links, a
// parameter out of bounds, or too many parts. Loops, parallel links and islands are no mistakes.
std::optional<TopologyError> Validate(const Topology& topology);
std::optional<std::string> Validate(const LinkConfig& config);
std::optional<std::string> Validate(const SwitchConfig& config);

}  // namespace weft::fabric
