// The entries of the admin queue, of its completion queue, and of the asynchronous queue. A field
// whose name ends in Out lies in the completion.
#pragma once

#include <cstdint>

#include "model/devices/efa/layout/bits.h"

namespace weft::efa {

enum class AdminOpcode : uint8_t {
  kCreateQp = 1,
  kModifyQp,
  kQueryQp,
  kDestroyQp,
  kCreateAh,
  kDestroyAh,
  kRegMr,
  kDeregMr,
  kCreateCq,
  kDestroyCq,
  kGetFeature,
  kSetFeature,
  kGetStats,
  kAllocPd,
  kDeallocPd,
  kAllocUar,
  kDeallocUar,
  kCreateEq,
  kDestroyEq,
};

struct AdminEntry {
  static constexpr uint32_t kBytes = 64;
  static constexpr Bits kId{0, 0, 12};
  static constexpr Bits kOpcode = U8(2);
  static constexpr Bits kPhase = Flag(3, 0);
  static constexpr Bits kHasBuffer = Flag(3, 1);
  static constexpr Bits kBufferIsIndirect = Flag(3, 2);
  static constexpr Bits kStatusOut = U8(2);
  static constexpr Bits kConsumerOut = U16(6);
  // Of the commands that destroy an object, and of those that return only its number.
  static constexpr Bits kNumber = U16(4);
  static constexpr Bits kHandle = U32(4);
  static constexpr Bits kNumberOut = U16(8);
};

// From version 0.3 of the interface, a driver may give the admin queue entries of this size. They
// start as an AdminEntry does, and the rest of the command follows their longer header.
struct LongAdminEntry {
  static constexpr uint32_t kBytes = 128;
  static constexpr uint32_t kCommonBytes = 4;
  static constexpr Bits kChecksum = U16(4);
  static constexpr Bits kPayloadVersion = U8(6);
  static constexpr uint32_t kPayload = 12;
};

// Fields of the entries below that came after Linux 6.12.
struct NewerFields {
  static constexpr Bits kChecksumOut = U16(4);
  static constexpr Bits kQpServiceLevel = U8(58);
  static constexpr Bits kCqLongRequestIds = Flag(5, 6);
  static constexpr Bits kMrLogPageSizeTop = Flag(48, 5);
  static constexpr Bits kDeviceGbpsOut = U16(56);
};

// Points to more of a command.
struct ControlBuffer {
  static constexpr uint32_t kBytes = 12;
  static constexpr Bits kLength = U32(0);
  static constexpr Bits kAddress = U64(4);
};

struct CreateQpEntry {
  static constexpr Bits kPd = U16(4);
  static constexpr Bits kType = U8(6);
  static constexpr Bits kFlags = U8(7);
  static constexpr Bits kReceiveRing = U64(16);
  static constexpr Bits kSendCq = U32(24);
  static constexpr Bits kReceiveCq = U32(28);
  static constexpr Bits kSendRingBytes = U32(40);
  static constexpr Bits kReceiveRingBytes = U32(48);
  static constexpr Bits kUar = U16(56);
  static constexpr Bits kHandleOut = U32(8);
  static constexpr Bits kNumberOut = U16(12);
  static constexpr Bits kSendSubCqOut = U16(16);
  static constexpr Bits kReceiveSubCqOut = U16(18);
  static constexpr Bits kSendDoorbellOut = U32(20);
  static constexpr Bits kReceiveDoorbellOut = U32(24);
  static constexpr Bits kSendRingOut = U32(28);
};

struct ModifyQpEntry {
  static constexpr Bits kHasState = Flag(4, 0);
  static constexpr Bits kHasQkey = Flag(4, 2);
  static constexpr Bits kHasPsn = Flag(4, 3);
  static constexpr Bits kHasRnrRetry = Flag(4, 5);
  static constexpr Bits kHandle = U32(8);
  static constexpr Bits kState = U32(12);
  static constexpr Bits kQkey = U32(20);
  static constexpr Bits kPsn = U32(24);
  static constexpr Bits kRnrRetry = U8(29);
};

struct QueryQpEntry {
  static constexpr Bits kStateOut = U32(8);
  static constexpr Bits kQkeyOut = U32(12);
  static constexpr Bits kPsnOut = U32(16);
  static constexpr Bits kDrainingOut = U8(20);
  static constexpr Bits kRnrRetryOut = U8(21);
};

struct AhEntry {
  static constexpr uint32_t kGid = 4;
  static constexpr Bits kPd = U16(20);
};

struct RegMrEntry {
  static constexpr Bits kPd = U16(4);
  // The pages themselves, or a ControlBuffer.
  static constexpr uint32_t kPages = 8;
  static constexpr uint32_t kInlinePages = 4;
  static constexpr Bits kLength = U64(40);
  static constexpr Bits kLogPageSize{48, 0, 5};
  static constexpr Bits kPhysical = Flag(48, 7);
  static constexpr Bits kLocalWrite = Flag(49, 0);
  static constexpr Bits kRemoteWrite = Flag(49, 1);
  static constexpr Bits kRemoteRead = Flag(49, 2);
  static constexpr Bits kStart = U64(56);
  static constexpr Bits kLkeyOut = U32(8);
  static constexpr Bits kRkeyOut = U32(12);
};

// An indirect list of pages is a chain of chunks. Each points to pieces of the list, and ends in a
// ControlBuffer for the next.
struct PageListChunk {
  static constexpr uint32_t kPointers = 510;
  static constexpr uint32_t kPieceBytes = 4096;
};

struct CreateCqEntry {
  static constexpr Bits kInterrupts = Flag(4, 5);
  static constexpr Bits kVirtual = Flag(4, 6);
  static constexpr Bits kEntryWords{5, 0, 5};
  static constexpr Bits kWithSourceGid = Flag(5, 5);
  static constexpr Bits kDepth = U16(6);
  static constexpr Bits kEq = U16(8);
  static constexpr Bits kRing = U64(12);
  static constexpr Bits kSubCqs = U16(24);
  static constexpr Bits kUar = U16(26);
  static constexpr Bits kDepthOut = U16(10);
  static constexpr Bits kDoorbellOut = U32(12);
  static constexpr Bits kHasDoorbellOut = Flag(16, 0);
};

struct CreateEqEntry {
  static constexpr Bits kDepth = U16(4);
  static constexpr Bits kVector = U8(6);
  static constexpr Bits kEntryWords{7, 0, 5};
  static constexpr Bits kRing = U64(8);
};

enum class StatsType : uint8_t { kBasic, kMessages, kRdmaRead, kRdmaWrite, kNetwork };

struct StatsEntry {
  static constexpr Bits kType = U8(16);
  static constexpr Bits kScope = U8(17);
  static constexpr uint8_t kCountersOut = 8;
};

enum class Feature : uint8_t {
  kDevice = 1,
  kAsyncEvents,
  kNetwork,
  kQueues,
  kHints,
  kHostInfo,
  kEventQueues,
};

struct FeatureEntry {
  static constexpr Bits kFeature = U8(17);
};

struct DeviceFeature {
  static constexpr Bits kFeaturesOut = U64(8);
  static constexpr Bits kPageSizesOut = U64(16);
  static constexpr Bits kAdminApiVersionOut = U32(28);
  static constexpr Bits kDoorbellBarOut = U16(36);
  static constexpr Bits kPhysicalAddressBitsOut = U8(38);
  static constexpr Bits kVirtualAddressBitsOut = U8(39);
  static constexpr Bits kRdmaReadOut = Flag(40, 0);
  static constexpr Bits kRnrRetryOut = Flag(40, 1);
  static constexpr Bits kRdmaWriteOut = Flag(40, 3);
  static constexpr Bits kMaxRdmaBytesOut = U32(44);
  static constexpr uint32_t kGuidOut = 48;  // Big-endian.
};

struct QueuesFeature {
  static constexpr Bits kQpsOut = U32(8);
  static constexpr Bits kSendDepthOut = U32(12);
  static constexpr Bits kInlineBytesOut = U32(16);
  static constexpr Bits kReceiveDepthOut = U32(20);
  static constexpr Bits kCqsOut = U32(24);
  static constexpr Bits kCqDepthOut = U32(28);
  static constexpr Bits kSubCqsOut = U16(32);
  static constexpr Bits kMinSendDepthOut = U16(34);
  static constexpr Bits kSendSegmentsOut = U16(36);
  static constexpr Bits kReceiveSegmentsOut = U16(38);
  static constexpr Bits kRegionsOut = U32(40);
  static constexpr Bits kRegionPagesOut = U32(44);
  static constexpr Bits kPdsOut = U32(48);
  static constexpr Bits kAhsOut = U32(52);
  static constexpr Bits kSendRingBytesOut = U32(56);
  static constexpr Bits kRdmaSegmentsOut = U16(60);
  static constexpr Bits kSendBatchOut = U16(62);
};

struct NetworkFeature {
  static constexpr uint32_t kGidOut = 8;
  static constexpr Bits kMtuOut = U32(24);
};

struct EventQueuesFeature {
  static constexpr Bits kEqsOut = U32(8);
  static constexpr Bits kDepthOut = U32(12);
  static constexpr Bits kCompletionEventsOut = Flag(16, 0);
};

struct HintsFeature {
  static constexpr Bits kReadTimeoutMsOut = U16(8);
};

struct AsyncEventsFeature {
  static constexpr Bits kEnabled = U32(24);
  static constexpr Bits kSupportedOut = U32(8);
  static constexpr Bits kEnabledOut = U32(12);
};

enum class AsyncGroup : uint8_t { kFatalError = 1, kWarning, kNotification, kKeepAlive };

struct AsyncEntry {
  static constexpr uint32_t kBytes = 64;
  static constexpr Bits kGroup = U16(0);
  static constexpr Bits kPhase = Flag(4, 0);
  static constexpr Bits kTimestamp = U64(8);
};

}  // namespace weft::efa
