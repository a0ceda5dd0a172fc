#include "tests/fuzz/packets.h"

#include "model/net/checksum.h"
#include "model/net/frame.h"
#include "model/net/header_layout.h"

namespace weft::fuzz {
namespace {

using net::EtherType;

void FillArp(ByteSpan arp, const Station& from, const Station& to, Input& input) {
  Set(arp, {0, 64}, 0x0001'0800'0604'0001 + input.Below(2));
  Set(arp, {64, 48}, from.mac.number());
  Set(arp, {112, 32}, from.address.v4());
  Set(arp, {192, 32}, to.address.v4());
}

void FillPause(ByteSpan control, Input& input) {
  Set(control, net::PauseLayout::kOpcode, net::PauseLayout::kPriorityPause);
  Set(control, net::PauseLayout::kEnabled, input.Below(256));
  Set(control, net::PauseLayout::Quanta(0), input.Number());
}

// Returns the protocol's number.
uint8_t FillTransport(ByteSpan header, bool v4, const Station& to, Input& input) {
  constexpr uint8_t kIcmp = 1;
  switch (input.Below(3)) {
    case 0:
      Set(header, net::TcpLayout::kHeaderWords, 5);
      return net::kProtocolTcp;
    case 1:
      Set(header, net::UdpLayout::kDestinationPort,
          input.OneOf<uint16_t>({53, net::kRoceV2Port, net::kEfaPort}));
      Set(header, net::UdpLayout::kLength, header.size());
      Set(header, {64, 8}, input.Below(256));
      return net::kProtocolUdp;
    default:
      // A ping or a neighbour solicitation.
      header[0] = v4 ? 8 : input.OneOf({128, 135});
      CopyBytes(to.address.bytes, Clip(header, 8));
      return v4 ? kIcmp : net::kProtocolIcmpv6;
  }
}

void FillIpv4(ByteSpan ip, const Station& from, const Station& to, Input& input) {
  using Ip = net::Ipv4Layout;
  ip[0] = 0x45;
  Set(ip, Ip::kTotalLength, ip.size());
  Set(ip, Ip::kHopLimit, input.OneOf({64, 1}));
  Set(ip, Ip::kProtocol, FillTransport(ip.subspan(net::kIpv4HeaderBytes), true, to, input));
  Set(ip, Ip::kSource, from.address.v4());
  Set(ip, Ip::kDestination, to.address.v4());
  input.MaybeDamage(8, ip.first(net::kIpv4HeaderBytes), std::endian::big);
  net::FillChecksum(ip.first(net::kIpv4HeaderBytes), Ip::kChecksum);
}

void FillIpv6(ByteSpan ip, const Station& from, const Station& to, Input& input) {
  using Ip = net::Ipv6Layout;
  Set(ip, Ip::kVersion, 6);
  Set(ip, Ip::kPayloadLength, ip.size() - net::kIpv6HeaderBytes);
  Set(ip, Ip::kHopLimit, input.OneOf({255, 1}));
  Set(ip, Ip::kNextHeader, FillTransport(ip.subspan(net::kIpv6HeaderBytes), false, to, input));
  CopyBytes(from.address.bytes, MutableAt(ip, Ip::kSource));
  CopyBytes(to.address.bytes, MutableAt(ip, Ip::kDestination));
}

}  // namespace

std::vector<uint8_t> SomeFrame(const Station& from, const Station& to, Input& input) {
  using Ethernet = net::EthernetLayout;
  using enum EtherType;
  const EtherType type = input.OneOf({kIpv4, kIpv4, kIpv4, kIpv6, kIpv6, kArp, kMacControl});
  const bool tagged = input.OneIn(8);
  const size_t header = net::kEthernetHeaderBytes + (tagged ? net::kVlanTagBytes : 0);
  std::vector<uint8_t> frame(header + 64 + input.Below(input.OneOf({64, 1400, 10'000})));
  Set(frame, Ethernet::kDestination,
      type == kMacControl ? net::PauseLayout::kDestination : to.mac.number());
  Set(frame, Ethernet::kSource, from.mac.number());
  Set(frame, Ethernet::kType, kVlan);
  Set(frame, tagged ? Ethernet::kTypeAfterVlan : Ethernet::kType, type);

  const ByteSpan packet = ByteSpan(frame).subspan(header);
  if (type == kArp) FillArp(packet, from, to, input);
  if (type == kMacControl) FillPause(packet, input);
  if (type == kIpv4) FillIpv4(packet, from, to, input);
  if (type == kIpv6) FillIpv6(packet, from, to, input);
  return frame;
}

}  // namespace weft::fuzz
