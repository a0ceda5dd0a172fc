#include "hostif/process/preload/addresses.h"

#include <cstring>

namespace weft::preload {
namespace {

namespace protocol = process::protocol;

constexpr auto kPlanes = static_cast<uint32_t>(Plane::kCount);

uint32_t Private(uint32_t host, Plane plane) {
  return Host()->block + host * kPlanes + static_cast<uint32_t>(plane);
}

}  // namespace

SocketAddress::SocketAddress(const sockaddr* address, socklen_t size) {
  if (address == nullptr || size < sizeof v4_ || Host() == nullptr) return;
  if (address->sa_family == AF_INET) memcpy(&v4_, address, sizeof v4_);
  if (address->sa_family == AF_INET6 && size >= sizeof v6_) memcpy(&v6_, address, sizeof v6_);
}

uint32_t SocketAddress::V4() const {
  if (any_.sa_family == AF_INET) return ntohl(v4_.sin_addr.s_addr);
  return v6() && !pure_v6() ? ntohl(v6_.sin6_addr.s6_addr32[3]) : 0;
}

bool SocketAddress::wildcard() const {
  if (pure_v6()) return IN6_IS_ADDR_UNSPECIFIED(&v6_.sin6_addr);
  return any_.sa_family != AF_UNSPEC && V4() == INADDR_ANY;
}

bool SocketAddress::localhost() const {
  return pure_v6() ? IN6_IS_ADDR_LOOPBACK(&v6_.sin6_addr) : V4() == INADDR_LOOPBACK;
}

bool SocketAddress::in_fabric() const { return (V4() & 0xffff'0000) == protocol::kFabricNetwork; }

SocketAddress SocketAddress::WithV4(uint32_t address) const {
  SocketAddress other = *this;
  if (v6()) {
    other.v6_.sin6_addr = {};
    other.v6_.sin6_addr.s6_addr32[2] = htonl(0xffff);
    other.v6_.sin6_addr.s6_addr32[3] = htonl(address);
  } else {
    other.v4_.sin_addr.s_addr = htonl(address);
  }
  return other;
}

SocketAddress SocketAddress::AsWildcard() const {
  SocketAddress other = WithV4(INADDR_ANY);
  if (v6()) other.v6_.sin6_addr = in6addr_any;
  return other;
}

SocketAddress SocketAddress::OnThisHost(Plane plane) const {
  return WithV4(Private(Host()->host, plane));
}

bool SocketAddress::MoveToItsHost(uint32_t* host) {
  for (uint32_t i = 0; i < Host()->address_count; ++i) {
    if (Host()->addresses[i].address != V4()) continue;
    *host = Host()->addresses[i].host;
    *this = WithV4(Private(*host, Plane::kFabric));
    return true;
  }
  return false;
}

bool SocketAddress::Reveal() {
  if (any_.sa_family == AF_UNSPEC || V4() - Host()->block >= protocol::kBlockSize) return false;
  const uint32_t host = (V4() - Host()->block) / kPlanes;
  const auto plane = static_cast<Plane>(V4() % kPlanes);
  *this = WithV4(INADDR_LOOPBACK);
  if (plane == Plane::kLocalhost6 && v6()) v6_.sin6_addr = in6addr_loopback;
  for (uint32_t i = 0; plane == Plane::kFabric && i < Host()->address_count; ++i) {
    if (Host()->addresses[i].host != host) continue;
    *this = WithV4(Host()->addresses[i].address);
    break;
  }
  return true;
}

void SocketAddress::CopyTo(sockaddr* address, socklen_t room) const {
  memcpy(address, &any_, room < size() ? room : size());
}

}  // namespace weft::preload
