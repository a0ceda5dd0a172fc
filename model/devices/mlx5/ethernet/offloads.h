// What the card does to Ethernet packets for its driver: checksums and segmentation.
#pragma once

#include <cstdint>
#include <functional>

#include "model/core/field.h"

namespace weft::mlx5 {

// Each takes a frame from its destination address on, and leaves alone what is not IP.

void FillChecksums(ByteSpan frame, bool network, bool transport);

// Sets the lengths and the IP checksum of the outermost headers, to cover the whole frame.
void FitTunnelHeaders(ByteSpan frame);

struct ChecksumVerdict {
  bool network_ok = false;
  bool transport_ok = false;  // Only of TCP and UDP.
};
ChecksumVerdict VerifyChecksums(ByteView frame);

// With the values that a CQE has. A fragment has no transport header.
struct HeaderTypes {
  enum class L3 : uint8_t { kNone, kIpv6, kIpv4 };
  enum class L4 : uint8_t { kNone, kTcpWithoutAck, kUdp, kTcpAck, kTcpAckWithData };

  L3 network = L3::kNone;
  L4 transport = L4::kNone;
};
HeaderTypes Classify(ByteView frame);

// Calls `emit` with frames of at most `mss` bytes of data. False if the frame cannot be cut.
bool CutIntoSegments(ByteView frame, uint32_t mss, const std::function<void(ByteView)>& emit);

}  // namespace weft::mlx5
