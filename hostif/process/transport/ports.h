// Who has which port of a protocol, by Linux's rules.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "hostif/os/pruner.h"
#include "hostif/process/ip/ip.h"
#include "model/core/random.h"

namespace weft::process::transport {

struct Endpoint {
  // All zeros stands for any address, and IPv4's zeros for any of IPv4.
  net::IpAddress address;
  uint16_t port = 0;

  bool any() const { return address == net::IpAddress{} || address == net::IpAddress::V4(0); }
  auto operator<=>(const Endpoint&) const = default;
};

// The port is taken for as long as this lasts.
struct Binding {
  bool Covers(const net::IpAddress& address) const;

  Endpoint local;
  bool v6_only = false;
  bool reuse_address = false;
  bool reuse_port = false;
  bool listening = false;
  // Of a connected datagram socket, which takes only its peer's packets.
  Endpoint peer;
  // Looks whether its socket has been closed, and if so lets go of this.
  std::function<bool()> still_open;
  // Empty unless it takes packets that belong to no connection.
  std::function<void(const ip::Packet&)> receive;
  std::function<void(Errno)> undelivered;
};

class Ports {
 public:
  explicit Ports(Random random) : random_(random) {}

  // Chooses the port if it is zero. False if it is in use.
  bool Bind(const std::shared_ptr<Binding>& binding);
  // For one that shares the port of another by right.
  void Add(const std::shared_ptr<Binding>& binding);
  bool Conflicts(const Binding& binding);
  // An ephemeral port for which `usable` holds, or zero.
  uint16_t Choose(const std::function<bool(uint16_t)>& usable);

  // Those that would take such a packet, the best first.
  std::vector<std::shared_ptr<Binding>> Receivers(const Endpoint& local, const Endpoint& remote);
  std::vector<std::shared_ptr<Binding>> At(uint16_t port);

 private:
  Random random_;
  std::map<uint16_t, std::vector<std::weak_ptr<Binding>>> bindings_;
  os::Pruner pruner_;
};

}  // namespace weft::process::transport
