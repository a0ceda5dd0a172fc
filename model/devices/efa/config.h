// How one device is built and set up.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "model/devices/efa/timing.h"
#include "model/net/address.h"
#include "model/pci/link.h"

namespace weft::efa {

// Fixed sizes, which the device advertises.
struct Capabilities {
  static constexpr uint32_t kMinSendDepth = 16;
  static constexpr uint32_t kSendDepth = 1024;
  // Send entries that may be written between two doorbells.
  static constexpr uint32_t kSendBatch = 16;
  static constexpr uint32_t kReceiveDepth = 32768;
  static constexpr uint32_t kCqDepth = 32768;
  // libfabric reads CQs itself on every device but efa0, and takes each for a single ring.
  static constexpr uint32_t kSubCqs = 1;
  static constexpr uint32_t kInlineBytes = 32;
  static constexpr uint32_t kSendSegments = 2;
  static constexpr uint32_t kReceiveSegments = 3;
  static constexpr uint32_t kRdmaSegments = 1;
  static constexpr uint32_t kSendBytes = 8928;
  static constexpr uint32_t kRdmaBytes = 1 << 30;
  static constexpr uint32_t kRegionPages = 1 << 24;
  static constexpr uint64_t kPageSizes = 1 << 12 | 1 << 21;
  static constexpr uint32_t kAddressBits = 64;
  static constexpr uint32_t kEqs = 8;
  static constexpr uint32_t kEqDepth = 4096;
  static constexpr uint32_t kVectors = 1 + kEqs;
};

inline constexpr uint16_t kVendorId = 0x1d0f;
inline constexpr uint16_t kDeviceId = 0xefa1;
inline constexpr uint32_t kMaxQueues = 4096;

// How many of each can exist at once.
struct WEFT_BLOCK(EfaLimits) Limits {
  // Queue pairs, up to 4096.
  uint32_t qps WEFT_PARAMETER(0, kMaxQueues) = 256;
  // Completion queues, up to 4096.
  uint32_t cqs WEFT_PARAMETER(0, kMaxQueues) = 512;
  // Doorbell regions, up to 4096. Each open context takes one.
  uint32_t uars WEFT_PARAMETER(0, kMaxQueues) = 255;
  // Protection domains, up to 4096.
  uint32_t pds WEFT_PARAMETER(0, kMaxQueues) = 256;
  // Address handles, up to 65535.
  uint32_t ahs WEFT_PARAMETER(0, 0xffff) = 1024;
  // Memory keys. The default is the most.
  uint32_t keys WEFT_PARAMETER(0, Limits().keys) = 1 << 18;
  // Pages in all registered regions, up to twice the default.
  uint32_t pages WEFT_PARAMETER(0, 1 << 25) = 1 << 24;
  // Address bits that the device can drive.
  uint32_t dma_bits WEFT_PARAMETER(16, 64) = 64;
};

struct NicConfig {
  net::MacAddress mac;
  // The IPv4 address between which and its peers' the packets travel.
  net::IpAddress address;
  // The Ethernet MTU.
  uint32_t mtu = 9000;
  Limits limits;
  Timing timing;
  SrdConfig srd;
  pci::LinkConfig pcie;

  net::IpAddress gid() const { return net::IpAddress::LinkLocal(mac); }
  // A send is one packet.
  uint32_t max_send_bytes() const {
    constexpr uint32_t kHeaders = 72;
    return std::min(Capabilities::kSendBytes, (mtu - kHeaders) & ~3U);
  }
  // Reads and writes are cut into packets of this much data.
  uint32_t rdma_packet_bytes() const {
    constexpr uint32_t kHeaders = 92;
    return std::bit_floor(mtu - kHeaders);
  }
};

}  // namespace weft::efa
