// Ethernet and IP addresses.
#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/core/field.h"

namespace weft::net {

struct MacAddress {
  std::array<uint8_t, 6> bytes{};

  static constexpr MacAddress FromNumber(uint64_t number) {
    const auto word = std::bit_cast<std::array<uint8_t, 8>>(__builtin_bswap64(number));
    return {{word[2], word[3], word[4], word[5], word[6], word[7]}};
  }
  static constexpr MacAddress Broadcast() { return FromNumber(0xffff'ffff'ffff); }

  constexpr uint64_t number() const { return Get<uint64_t>(bytes, {.bit = 0, .width = 48}); }
  // True of broadcast too.
  constexpr bool multicast() const { return (bytes[0] & 1) != 0; }
  // The modified EUI-64, which is also a RoCE port's GUID.
  constexpr uint64_t eui64() const {
    const uint64_t n = number() ^ 0x0200'0000'0000;
    return (n >> 24) << 40 | uint64_t{0xfffe} << 24 | (n & 0xff'ffff);
  }
  constexpr auto operator<=>(const MacAddress&) const = default;
};

// An IPv6 address, or an IPv4 address mapped into IPv6. This is also the form of a RoCE GID.
struct IpAddress {
  std::array<uint8_t, 16> bytes{};

  static constexpr IpAddress V4(uint32_t number) {
    IpAddress address;
    Set(address.bytes, {.bit = 80, .width = 16}, 0xffff);
    Set(address.bytes, {.bit = 96, .width = 32}, number);
    return address;
  }
  static constexpr IpAddress V6(ByteView bytes) {
    IpAddress address;
    CopyBytes(bytes, address.bytes);
    return address;
  }
  static constexpr IpAddress LinkLocal(const MacAddress& mac) {
    IpAddress address{{0xfe, 0x80}};
    Set(address.bytes, {.bit = 64, .width = 64}, mac.eui64());
    return address;
  }
  static std::optional<IpAddress> Parse(std::string_view text);

  constexpr uint64_t half(size_t which) const {
    return __builtin_bswap64(std::bit_cast<std::array<uint64_t, 2>>(bytes)[which]);
  }
  constexpr uint64_t high() const { return half(0); }
  constexpr uint64_t low() const { return half(1); }
  constexpr bool is_v4() const { return high() == 0 && low() >> 32 == 0xffff; }
  constexpr uint32_t v4() const { return static_cast<uint32_t>(low()); }
  constexpr bool link_local() const { return high() >> 54 == 0xfe80 >> 6; }
  constexpr bool multicast() const { return is_v4() ? v4() >> 28 == 0xe : bytes[0] == 0xff; }
  constexpr auto operator<=>(const IpAddress&) const = default;
};

std::string ToString(const MacAddress& address);
std::string ToString(const IpAddress& address);

}  // namespace weft::net
