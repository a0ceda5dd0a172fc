#include "model/devices/mlx5/ethernet/offloads.h"

#include <optional>
#include <vector>

#include "model/net/checksum.h"
#include "model/net/frame.h"
#include "model/net/header_layout.h"

namespace weft::mlx5 {
namespace {

using net::EtherType;
using net::Ipv4Layout;
using net::Ipv6Layout;
using net::TcpLayout;
using net::UdpLayout;

// Where the headers of an IP packet lie in its frame.
struct Headers {
  bool v4 = false;
  size_t network = 0;
  size_t transport = 0;
  size_t end = 0;        // By the IP header, without padding.
  uint8_t protocol = 0;  // Zero in a fragment.

  bool tcp() const { return protocol == net::kProtocolTcp; }
  bool tcp_or_udp() const { return tcp() || protocol == net::kProtocolUdp; }
};

void SkipIpv6Options(ByteView frame, Headers& headers) {
  constexpr uint8_t kHopByHop = 0;
  constexpr uint8_t kDestinationOptions = 60;
  while ((headers.protocol == kHopByHop || headers.protocol == kDestinationOptions) &&
         headers.transport + 2 <= frame.size()) {
    headers.protocol = frame[headers.transport];
    headers.transport += (frame[headers.transport + 1] + size_t{1}) * 8;
  }
}

std::optional<Headers> FindHeaders(ByteView frame) {
  Headers headers{.network = net::kEthernetHeaderBytes};
  auto type = Get<EtherType>(frame, net::EthernetLayout::kType);
  if (type == EtherType::kVlan) {
    type = Get<EtherType>(frame, net::EthernetLayout::kTypeAfterVlan);
    headers.network += net::kVlanTagBytes;
  }
  const ByteView ip = Clip(frame, headers.network);
  if (type == EtherType::kIpv4) {
    headers.v4 = true;
    headers.transport = headers.network + Get<size_t>(ip, Ipv4Layout::kHeaderWords) * 4;
    headers.end = headers.network + Get(ip, Ipv4Layout::kTotalLength);
    if (!Get<bool>(ip, Ipv4Layout::kFragment))
      headers.protocol = Get<uint8_t>(ip, Ipv4Layout::kProtocol);
  } else if (type == EtherType::kIpv6) {
    headers.transport = headers.network + net::kIpv6HeaderBytes;
    headers.end = headers.transport + Get(ip, Ipv6Layout::kPayloadLength);
    headers.protocol = Get<uint8_t>(ip, Ipv6Layout::kNextHeader);
    SkipIpv6Options(frame, headers);
  }
  if (headers.transport < headers.network + net::kIpv4HeaderBytes ||
      headers.transport > frame.size()) {
    return std::nullopt;
  }
  return headers;
}

template <typename Byte>
std::span<Byte> Between(std::span<Byte> frame, size_t from, size_t to) {
  return Clip(frame, from, to > from ? to - from : 0);
}

uint16_t PseudoHeaderSum(ByteView frame, const Headers& headers) {
  const ByteView addresses = At(frame.subspan(headers.network),
                                headers.v4 ? Ipv4Layout::kAddresses : Ipv6Layout::kAddresses);
  return net::OnesComplementSum(
      addresses, headers.protocol + Between(frame, headers.transport, headers.end).size());
}

// Makes the headers of the whole packet those of its segment number `index`, at `offset`.
void AdjustHeaders(ByteSpan segment, const Headers& headers, uint32_t index, uint32_t offset,
                   bool last) {
  const ByteSpan ip = segment.subspan(headers.network);
  const ByteSpan transport = segment.subspan(headers.transport);
  if (headers.v4) {
    Set(ip, Ipv4Layout::kTotalLength, ip.size());
    Set(ip, Ipv4Layout::kIdentification, Get(ip, Ipv4Layout::kIdentification) + index);
  } else {
    Set(ip, Ipv6Layout::kPayloadLength, ip.size() - net::kIpv6HeaderBytes);
  }
  if (!headers.tcp()) {
    Set(transport, UdpLayout::kLength, transport.size());
    return;
  }
  Set(transport, TcpLayout::kSequence, Get(transport, TcpLayout::kSequence) + offset);
  if (index != 0) Set(transport, TcpLayout::kWindowReduced, false);
  if (!last) {
    Set(transport, TcpLayout::kPush, false);
    Set(transport, TcpLayout::kFinish, false);
  }
}

}  // namespace

void FillChecksums(ByteSpan frame, bool network, bool transport) {
  const std::optional<Headers> headers = FindHeaders(frame);
  if (!headers) return;
  if (network && headers->v4) {
    net::FillChecksum(Between(frame, headers->network, headers->transport), Ipv4Layout::kChecksum);
  }
  if (!transport || !headers->tcp_or_udp()) return;
  const ByteSpan data = Between(frame, headers->transport, headers->end);
  const Field field = headers->tcp() ? TcpLayout::kChecksum : UdpLayout::kChecksum;
  net::FillChecksum(data, field, PseudoHeaderSum(frame, *headers));
  // To UDP, zero means that there is none.
  if (!headers->tcp() && Get(data, field) == 0) Set(data, field, UINT16_MAX);
}

void FitTunnelHeaders(ByteSpan frame) {
  const std::optional<Headers> headers = FindHeaders(frame);
  if (!headers) return;
  const ByteSpan ip = frame.subspan(headers->network);
  if (headers->v4) {
    Set(ip, Ipv4Layout::kTotalLength, ip.size());
  } else {
    Set(ip, Ipv6Layout::kPayloadLength, ip.size() - net::kIpv6HeaderBytes);
  }
  if (headers->protocol == net::kProtocolUdp)
    Set(frame.subspan(headers->transport), UdpLayout::kLength, frame.size() - headers->transport);
  FillChecksums(frame, /*network=*/true, /*transport=*/false);
}

ChecksumVerdict VerifyChecksums(ByteView frame) {
  const std::optional<Headers> headers = FindHeaders(frame);
  if (!headers || headers->end > frame.size()) return {};
  const ByteView ip = Between(frame, headers->network, headers->transport);
  const ByteView data = Between(frame, headers->transport, headers->end);
  return {
      .network_ok = !headers->v4 || net::OnesComplementSum(ip) == UINT16_MAX,
      .transport_ok = headers->tcp_or_udp() &&
                      net::OnesComplementSum(data, PseudoHeaderSum(frame, *headers)) == UINT16_MAX};
}

HeaderTypes Classify(ByteView frame) {
  using L4 = HeaderTypes::L4;
  constexpr Field kTcpAckFlag{107, 1};
  const std::optional<Headers> headers = FindHeaders(frame);
  if (!headers) return {};
  const auto network = headers->v4 ? HeaderTypes::L3::kIpv4 : HeaderTypes::L3::kIpv6;
  if (!headers->tcp()) return {network, headers->tcp_or_udp() ? L4::kUdp : L4::kNone};
  const ByteView segment = Between(frame, headers->transport, headers->end);
  if (!Get<bool>(segment, kTcpAckFlag)) return {network, L4::kTcpWithoutAck};
  const bool has_data = segment.size() > Get<size_t>(segment, TcpLayout::kHeaderWords) * 4;
  return {network, has_data ? L4::kTcpAckWithData : L4::kTcpAck};
}

bool CutIntoSegments(ByteView frame, uint32_t mss, const std::function<void(ByteView)>& emit) {
  constexpr uint32_t kMinMss = 8;
  const std::optional<Headers> headers = FindHeaders(frame);
  if (!headers || !headers->tcp_or_udp() || mss < kMinMss) return false;
  const size_t data_at =
      headers->transport +
      (headers->tcp() ? Get<size_t>(frame.subspan(headers->transport), TcpLayout::kHeaderWords) * 4
                      : net::kUdpHeaderBytes);
  if (data_at >= frame.size()) return false;
  const ByteView data = frame.subspan(data_at);
  std::vector<uint8_t> segment;
  for (uint32_t index = 0, offset = 0; offset < data.size(); ++index, offset += mss) {
    const ByteView part = Clip(data, offset, mss);
    segment.assign(frame.data(), data.data());
    segment.insert(segment.end(), part.begin(), part.end());
    AdjustHeaders(segment, *headers, index, offset, offset + mss >= data.size());
    FillChecksums(segment, /*network=*/true, /*transport=*/true);
    emit(segment);
  }
  return true;
}

}  // namespace weft::mlx5
