// The entries of send, receive, completion and event queues.
#pragma once

#include <cstdint>

#include "model/devices/efa/layout/bits.h"

namespace weft::efa {

enum class Operation : uint8_t { kSend, kRead, kWrite };

// What verbs shows as vendor_err.
enum class CompletionStatus : uint8_t {
  kOk = 0,
  kFlushed = 1,
  kInternalError = 2,
  kUnsupportedOperation = 3,
  kInvalidAh = 4,
  kInvalidLkey = 5,
  kBadLength = 6,
  kRemoteBadAddress = 7,
  kRemoteAbort = 8,
  kRemoteBadQp = 9,
  kRemoteNotReady = 10,
  kRemoteBadLength = 11,
  kRemoteBadStatus = 12,
  kUnresponsive = 13,
  kRemoteUnknownPeer = 14,
  kUnreachable = 15,
};

struct SendEntry {
  static constexpr uint32_t kBytes = 64;
  static constexpr Bits kRequestId = U16(0);
  static constexpr Bits kOperation{2, 0, 4};
  static constexpr Bits kHasImmediate = Flag(2, 4);
  static constexpr Bits kInline = Flag(2, 5);
  static constexpr Bits kIsMeta = Flag(2, 7);
  static constexpr Bits kPhase = Flag(3, 0);  // Zero on the first lap.
  static constexpr Bits kFirst = Flag(3, 2);
  static constexpr Bits kLast = Flag(3, 3);
  static constexpr Bits kSignalled = Flag(3, 4);
  static constexpr Bits kDestinationQp = U16(4);
  static constexpr Bits kLength = U16(6);  // Inline bytes, or segments.
  static constexpr Bits kImmediate = U32(8);
  static constexpr Bits kAh = U16(12);
  static constexpr Bits kQkey = U32(16);
  // Inline data, a send's segments, or the remote and then the local segment of a read or write.
  static constexpr uint32_t kData = 32;
};

struct SendSegment {
  static constexpr uint32_t kBytes = 16;
  static constexpr Bits kLength = U32(0);
  static constexpr Bits kLkey{4, 0, 24};
  static constexpr Bits kRkey = U32(4);
  static constexpr Bits kAddress = U64(8);
};

// One for each segment of a receive.
struct ReceiveEntry {
  static constexpr uint32_t kBytes = 16;
  static constexpr Bits kAddress = U64(0);
  static constexpr Bits kRequestId = U16(8);
  static constexpr Bits kLength = U16(10);
  static constexpr Bits kLkey{12, 0, 24};
  static constexpr Bits kFirst = Flag(15, 6);
  static constexpr Bits kLast = Flag(15, 7);
};

struct CompletionEntry {
  static constexpr uint32_t kBytes = 16;
  static constexpr uint32_t kExtendedBytes = 32;
  static constexpr Bits kRequestId = U16(0);
  static constexpr Bits kStatus = U8(2);
  static constexpr Bits kPhase = Flag(3, 0);
  static constexpr Bits kQueue{3, 1, 2};
  static constexpr Bits kHasImmediate = Flag(3, 3);
  static constexpr Bits kOperation{3, 4, 3};
  static constexpr Bits kQp = U16(4);
  // Of a receive.
  static constexpr Bits kLength = U16(6);
  static constexpr Bits kAh = U16(8);
  static constexpr Bits kSourceQp = U16(10);
  static constexpr Bits kImmediate = U32(12);
  // In an extended entry: the rest of a write's length, or the GID of a sender that has no AH.
  static constexpr Bits kLengthHigh = U16(16);
  static constexpr uint32_t kSourceGid = 16;

  static constexpr uint32_t kSendQueue = 1;
  static constexpr uint32_t kReceiveQueue = 2;
  static constexpr uint32_t kNoAh = 0xffff;
};

struct EventEntry {
  static constexpr uint32_t kBytes = 16;
  static constexpr Bits kPhase = Flag(0, 0);
  static constexpr Bits kCq = U16(8);
};

}  // namespace weft::efa
