// A host's network interfaces and its routes.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hostif/os/settings.h"
#include "hostif/process/syscalls/sysctls.h"
#include "model/core/trace_source.h"
#include "model/core/units.h"
#include "model/net/address.h"
#include "model/net/frame.h"

namespace weft::process {

// What Linux puts in packets, whatever a program asks for.
inline constexpr uint8_t kHopLimit = 64;

inline constexpr net::IpAddress kLocalhost = net::IpAddress::V4(0x7f00'0001);
inline constexpr net::IpAddress kLocalhost6{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

inline constexpr net::IpAddress kBroadcast = net::IpAddress::V4(0xffff'ffff);
// The groups that every interface is in.
inline constexpr net::IpAddress kAllHosts = net::IpAddress::V4(0xe000'0001);
inline constexpr net::IpAddress kAllNodes{{0xff, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

// Of either version.
bool IsUnspecified(const net::IpAddress& address);
bool IsLoopback(const net::IpAddress& address);
net::MacAddress MacOfGroup(const net::IpAddress& group);
// The Ethernet address from which it was made.
net::MacAddress MacOfLinkLocal(const net::IpAddress& address);

struct InterfaceAddress {
  net::IpAddress address;
  uint32_t prefix_length;

  int family() const;
  // The four or sixteen bytes of a socket address.
  ByteView bytes() const { return ByteView(address.bytes).last(address.is_v4() ? 4 : 16); }
  InterfaceAddress Mask() const;
  InterfaceAddress Subnet() const;
  InterfaceAddress Broadcast() const;
  bool Covers(const net::IpAddress& other) const;
};

// The link behind an interface.
struct Medium {
  std::function<bool()> carrier;
  std::function<Rate()> rate;
  // How often the carrier has gone.
  std::function<uint64_t()> carrier_losses;
  // Neither delivers a frame from within the call. `listen` takes null to stop.
  std::function<void(net::FramePtr)> send;
  std::function<void(std::function<void(net::FramePtr)>)> listen;
};

// What the host's IP layer has passed through an interface.
struct Traffic {
  struct Count {
    uint64_t packets = 0;
    uint64_t bytes = 0;

    void Add(uint32_t size) {
      ++packets;
      bytes += size;
    }
  };

  Count sent;
  Count received;
  uint64_t multicast = 0;
  uint64_t dropped_without_carrier = 0;
};

struct Interface : os::Interface {
  uint32_t index;
  std::string name;
  Medium medium;  // Empty for the loopback interface.
  // The IP layer keeps these two. Each group has the number of its members.
  mutable Traffic traffic = {};
  mutable std::map<net::IpAddress, uint32_t> groups = {};

  bool loopback() const { return !medium.carrier; }
  bool carrier() const;
  uint32_t megabits_per_second() const;
  uint32_t flags() const;          // IFF_
  uint16_t hardware_type() const;  // ARPHRD_
  InterfaceAddress v4() const { return {address, prefix_length}; }
  InterfaceAddress v6() const;
  // Its address of the same version.
  net::IpAddress SourceFor(const net::IpAddress& destination) const;
  bool IsBroadcast(const net::IpAddress& destination) const;
  // The Ethernet address of a destination that no neighbour has to answer for.
  std::optional<net::MacAddress> FixedMacOf(const net::IpAddress& destination) const;
};

class Network {
 public:
  explicit Network(std::vector<os::KnownHost> known_hosts);

  const Interface& Add(const os::Interface& settings, Medium medium);

  const std::deque<Interface>& interfaces() const { return interfaces_; }
  const std::vector<os::KnownHost>& known_hosts() const { return known_hosts_; }

  Sysctls& sysctls() { return sysctls_; }
  // A card's driver tells of them.
  TraceSource<Interface>& carrier_changes() { return carrier_changes_; }

  // These give null if there is none.
  const Interface* WithIndex(uint32_t index) const;
  const Interface* WithName(std::string_view name) const;
  const Interface* WithAddress(const net::IpAddress& address) const;
  const Interface* RouteTo(const net::IpAddress& destination) const;

 private:
  template <typename Test>
  const Interface* First(Test test) const;

  std::deque<Interface> interfaces_;
  std::vector<os::KnownHost> known_hosts_;
  Sysctls sysctls_;
  TraceSource<Interface> carrier_changes_;
};

}  // namespace weft::process
