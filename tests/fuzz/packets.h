// Well-formed Ethernet frames of the kinds that devices and routers look into.
#pragma once

#include <cstdint>
#include <vector>

#include "model/net/address.h"
#include "tests/fuzz/input.h"

namespace weft::fuzz {

struct Station {
  net::MacAddress mac;
  net::IpAddress address;
};

// TCP, UDP or ICMP over IPv4 or IPv6, ARP or a pause frame, with or without a VLAN tag.
std::vector<uint8_t> SomeFrame(const Station& from, const Station& to, Input& input);

}  // namespace weft::fuzz
