// The messages of the vfio-user protocol, in host byte order. Data only.
//
// Questions about a region or an interrupt carry the structures of <linux/vfio.h>.
#pragma once

#include <cstdint>

namespace weft::vfio_user {

enum class Request : uint16_t {
  kVersion = 1,
  kDmaMap = 2,
  kDmaUnmap = 3,
  kGetDeviceInfo = 4,
  kGetRegionInfo = 5,
  kGetIrqInfo = 7,
  kSetIrqs = 8,
  kRegionRead = 9,
  kRegionWrite = 10,
  kDmaRead = 11,  // These two go from the server to the client.
  kDmaWrite = 12,
  kReset = 13,
  kRegionWriteMulti = 15,
};

struct Header {
  static constexpr uint32_t kTypeMask = 0xf;
  static constexpr uint32_t kReply = 0x1;
  static constexpr uint32_t kNoReply = 0x10;
  static constexpr uint32_t kError = 0x20;

  uint16_t id;
  Request request;
  uint32_t size;  // With this header.
  uint32_t flags;
  uint32_t error;  // An errno.
};

// Followed by capabilities, as a JSON string.
struct Version {
  uint16_t major;
  uint16_t minor;
};

struct DmaMap {
  uint32_t argsz;
  uint32_t flags;   // VFIO_DMA_MAP_FLAG_*
  uint64_t offset;  // In the file that comes with the message.
  uint64_t address;
  uint64_t size;
};

struct DmaUnmap {
  uint32_t argsz;
  uint32_t flags;  // VFIO_DMA_UNMAP_FLAG_*
  uint64_t address;
  uint64_t size;
};

struct DeviceInfo {
  uint32_t argsz;
  uint32_t flags;  // VFIO_DEVICE_FLAGS_*
  uint32_t regions;
  uint32_t irqs;
};

// The eventfds come with the message.
struct IrqSet {
  uint32_t argsz;
  uint32_t flags;  // VFIO_IRQ_SET_*
  uint32_t index;
  uint32_t start;
  uint32_t count;
};

// Followed by the data, in a write and in the reply to a read.
struct RegionAccess {
  uint64_t offset;
  uint32_t region;
  uint32_t count;
};

// Followed by the data, in a write and in the reply to a read.
struct DmaTransfer {
  uint64_t address;
  uint64_t count;
};

// kRegionWriteMulti is a 64-bit count and that many of these.
struct SmallWrite {
  RegionAccess access;
  uint8_t data[8];
};

// The limits that the server announces.
inline constexpr uint32_t kMaxDataBytes = 64 << 10;
inline constexpr uint32_t kMaxDescriptors = 16;
// Behind an IOMMU each page is a map of its own. QEMU refuses to be told of more than 65,535, but
// does not keep to that.
inline constexpr uint32_t kMaxDmaMaps = 1 << 20;
inline constexpr uint32_t kMaxMessageBytes = sizeof(Header) + sizeof(RegionAccess) + kMaxDataBytes;

}  // namespace weft::vfio_user
