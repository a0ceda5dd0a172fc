// Between the addresses that a program sees and those that its sockets really have.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>

#include "hostif/process/preload/client.h"

namespace weft::preload {

using process::protocol::Plane;

// A copy of an IPv4 or IPv6 socket address. Of any other, nothing is true.
class SocketAddress {
 public:
  SocketAddress() = default;
  SocketAddress(const sockaddr* address, socklen_t size);

  bool v6() const { return any_.sa_family == AF_INET6; }
  bool wildcard() const;
  bool localhost() const;
  bool in_fabric() const;
  bool link_local() const { return v6() && IN6_IS_ADDR_LINKLOCAL(&v6_.sin6_addr); }
  // Whether this is :: or ::1, which have no IPv4 form.
  bool pure_v6() const { return v6() && !IN6_IS_ADDR_V4MAPPED(&v6_.sin6_addr); }
  uint16_t port() const { return v4_.sin_port; }

  // The same family and port, with another address.
  SocketAddress WithV4(uint32_t address) const;
  SocketAddress AsWildcard() const;
  SocketAddress OnThisHost(Plane plane) const;
  // For an address in the fabric. False if no process host has it.
  bool MoveToItsHost(uint32_t* host);
  // Undoes the mapping. False if this is not a private address of the fabric.
  bool Reveal();

  const sockaddr* get() const { return &any_; }
  socklen_t size() const { return v6() ? sizeof v6_ : sizeof v4_; }
  // As getsockname() does.
  void CopyTo(sockaddr* address, socklen_t room) const;

 private:
  // Zero if it has none.
  uint32_t V4() const;

  union {
    sockaddr any_;
    sockaddr_in v4_;
    sockaddr_in6 v6_{};
  };
};

}  // namespace weft::preload
