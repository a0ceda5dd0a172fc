// Completion and event entries. Data only.
//
// In both rings an entry's owner bit is the parity of the pass round the ring, from zero.
#pragma once

#include <cstdint>

#include "model/core/field.h"

namespace weft::mlx5 {

enum class CqeOpcode : uint8_t {
  kRequester = 0,
  kWriteWithImmediate = 1,
  kSend = 2,
  kSendWithImmediate = 3,
  kSendWithInvalidate = 4,
  kResize = 5,
  kSignatureError = 12,
  kRequesterError = 13,
  kResponderError = 14,
  kInvalid = 15,  // What a driver fills a new ring with.
};

enum class CqeSyndrome : uint8_t {
  kNone = 0x00,
  kLocalLength = 0x01,
  kLocalQpOperation = 0x02,
  kLocalProtection = 0x04,
  kFlushed = 0x05,
  kBind = 0x06,
  kBadResponse = 0x10,
  kLocalAccess = 0x11,
  kRemoteInvalidRequest = 0x12,
  kRemoteAccess = 0x13,
  kRemoteOperation = 0x14,
  kRetriesExceeded = 0x15,
  kRnrRetriesExceeded = 0x16,
  kRemoteAborted = 0x22,
};

enum class NetworkHeader : uint8_t { kGrh, kIpv6, kIpv4 };

// In a ring of 128-byte entries, this is the second half.
struct Cqe {
  static constexpr uint32_t kBytes = 64;
  static constexpr uint32_t kInsideBytes = 32;
  static constexpr Field kStridingWqe{2 * 8, 16};
  static constexpr Field kRssHash{12 * 8, 32};
  static constexpr Field kHashedIp{16 * 8 + 4, 2};
  static constexpr Field kHashedL4{16 * 8, 2};
  static constexpr Field kChecksum{20 * 8, 16};
  static constexpr Field kGrhPresent{24 * 8 + 3, 1};
  static constexpr Field kNetworkHeader{24 * 8 + 6, 2};
  static constexpr Field kSourceQp{25 * 8, 24};
  static constexpr Field kL4Ok{28 * 8 + 5, 1};
  static constexpr Field kL3Ok{28 * 8 + 6, 1};
  static constexpr Field kL2Ok{28 * 8 + 7, 1};
  static constexpr Field kL4Type{29 * 8 + 1, 3};
  static constexpr Field kL3Type{29 * 8 + 4, 2};
  static constexpr Field kVlanStripped{29 * 8 + 7, 1};
  static constexpr Field kVlanTag{30 * 8, 16};
  static constexpr Field kUserIndex{33 * 8, 24};
  static constexpr Field kImmediate{36 * 8, 32};  // Or the key invalidated; on QP 1, the P_Key.
  static constexpr Field kByteCount{44 * 8, 32};
  // On a striding queue, these two take the upper half of the byte count.
  static constexpr Field kFiller{44 * 8, 1};
  static constexpr Field kStrides{44 * 8 + 1, 15};
  static constexpr Field kTimestamp{48 * 8, 64};
  static constexpr Field kVendorSyndrome{54 * 8, 8};  // These two replace it in an error.
  static constexpr Field kSyndrome{55 * 8, 8};
  static constexpr Field kWqeOpcode{56 * 8, 8};
  static constexpr Field kQueue{57 * 8, 24};  // For an Ethernet frame, the tag of its flow.
  static constexpr Field kWqeCounter{60 * 8,
                                     16};  // A send's first basic block; a receive's number.
  static constexpr Field kOpcode{63 * 8, 4};
  // A short message may come in the entry: in its first 32 bytes, or in the 64 before it.
  static constexpr Field kDataBefore{63 * 8 + 4, 1};
  static constexpr Field kDataInside{63 * 8 + 5, 1};
  static constexpr Field kSolicited{63 * 8 + 6, 1};
  static constexpr Field kOwner{63 * 8 + 7, 1};
};

// A compressed block of N completions takes N entries. The first is their title, with both of the
// bits for data set and N as its byte count. The second holds one of these for each.
struct MiniCqe {
  static constexpr uint32_t kBytes = 8;
  static constexpr Field kRssHash{0, 32};
  static constexpr Field kChecksum{0, 16};
  static constexpr Field kStride{16, 16};
  static constexpr Field kByteCount{32, 32};
};

enum class EventType : uint8_t {
  kCompletion = 0x00,
  kCommunicationEstablished = 0x02,
  kCqError = 0x04,
  kQpFatal = 0x05,
  kPortChange = 0x09,
  kCommand = 0x0a,
  kPageFault = 0x0c,
  kQpInvalidRequest = 0x10,
  kQpAccessError = 0x11,
  kSrqFatal = 0x12,
  kLastReceiveTaken = 0x13,
  kSrqLimit = 0x14,
  kDctDrained = 0x1c,
};

constexpr uint64_t EventBit(EventType type) { return uint64_t{1} << static_cast<int>(type); }

struct Eqe {
  static constexpr uint32_t kBytes = 64;
  static constexpr uint8_t kPortDown = 1;
  static constexpr uint8_t kPortActive = 4;
  static constexpr uint8_t kCqOverrun = 1;
  static constexpr uint8_t kCqAccessViolation = 2;

  static constexpr uint8_t kOfReceiveQueue = 1;  // A kind of queue. A QP is zero.
  static constexpr Field kType{1 * 8, 8};
  static constexpr Field kSubtype{3 * 8, 8};
  static constexpr Field kCommandSlots{32 * 8, 32};
  static constexpr Field kFailedCq{33 * 8, 24};
  static constexpr Field kPort{40 * 8, 4};
  static constexpr Field kCqSyndrome{43 * 8, 8};
  static constexpr Field kQueueKind{52 * 8, 8};
  static constexpr Field kQueue{57 * 8, 24};  // The CQ of a completion, or the QP of its event.
  static constexpr Field kOwner{63 * 8 + 7, 1};
};

// The EQE of a page fault. It names a WQE, whose segments the driver reads, or a peer's range.
struct PageFaultEqe {
  static constexpr uint8_t kInWqe = 0;  // These two are subtypes.
  static constexpr uint8_t kInRange = 1;
  static constexpr Field kWqeIndex{38 * 8, 16};
  static constexpr Field kWqeToken{44 * 8, 32};
  static constexpr Field kKey{36 * 8, 32};
  static constexpr Field kLength{44 * 8, 32};
  static constexpr Field kAddress{48 * 8, 64};
  static constexpr Field kKind{56 * 8, 8};
  static constexpr Field kQueueOrToken{57 * 8, 24};
};

enum class PageFaultKind : uint8_t {
  kSharedReceive = 0,
  kSendOrWrite = 1,
  kReceive = 2,
  kReadOrAtomic = 3,
  kRemoteRead = 4,
  kRemoteWrite = 6,
};

}  // namespace weft::mlx5
