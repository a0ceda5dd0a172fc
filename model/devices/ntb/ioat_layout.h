// The I/OAT engine's registers and descriptors. Data only.
#pragma once

#include <cstdint>

namespace weft::ntb::ioat {

// A processor has this many channels, each in a PCI function of its own.
inline constexpr uint8_t kFunctions = 8;
inline constexpr uint8_t kLogMostBytes = 20;  // Of one descriptor.
inline constexpr uint8_t kVersion = 0x32;

// BAR0.
struct Mmio {
  static constexpr uint32_t kChanCnt = 0x00;
  static constexpr uint32_t kXferCap = 0x01;
  static constexpr uint32_t kIntrCtrl = 0x03;
  static constexpr uint32_t kVer = 0x08;
  static constexpr uint32_t kIntrDelay = 0x0c;
  static constexpr uint32_t kDmaCap = 0x10;

  static constexpr uint32_t kMsixTable = 0x2000;
  static constexpr uint32_t kMsixPending = 0x3000;
  static constexpr uint32_t kBytes = 0x4000;

  static constexpr uint8_t kMasterInterruptEnable = 0x01;  // Of INTRCTRL.
};

// From the start of the channel's registers.
struct ChannelMmio {
  static constexpr uint32_t kBase = 0x80;  // In BAR0.

  static constexpr uint32_t kChanCtrl = 0x00;
  static constexpr uint32_t kChanCmd = 0x04;
  static constexpr uint32_t kDmaCount = 0x06;
  static constexpr uint32_t kChanSts = 0x08;
  static constexpr uint32_t kChainAddr = 0x10;
  static constexpr uint32_t kChanCmp = 0x18;
  static constexpr uint32_t kChanErr = 0x28;
  static constexpr uint32_t kChanErrMask = 0x2c;
  static constexpr uint32_t kDcaCtrl = 0x30;
};

struct ChanCtrl {
  static constexpr uint16_t kErrorCompletion = 0x04;
  static constexpr uint16_t kErrorInterrupt = 0x10;
};

struct ChanCmd {
  static constexpr uint8_t kSuspend = 0x04;
  static constexpr uint8_t kAbort = 0x08;
  static constexpr uint8_t kResume = 0x10;
  static constexpr uint8_t kReset = 0x20;
};

// The low bits of CHANSTS. The rest is the address of the last descriptor that was finished.
enum class State : uint8_t { kActive, kIdle, kSuspended, kHalted };

// The bits of CHANERR.
enum class Error : uint32_t {
  kNextAddress = 0x0004,
  kNextAlignment = 0x0008,
  kReadData = 0x0100,
  kWriteData = 0x0200,
  kControl = 0x0400,
  kLength = 0x0800,
};

// Little-endian, as the hosts are, and aligned to its size.
struct Descriptor {
  static constexpr uint32_t kInterrupt = 1 << 0;
  static constexpr uint32_t kWriteCompletion = 1 << 3;
  static constexpr uint32_t kNull = 1 << 5;
  static constexpr uint32_t kOperationShift = 24;  // Zero is a copy.

  uint32_t size;
  uint32_t control;
  uint64_t source;
  uint64_t destination;
  uint64_t next;
  uint64_t reserved[4];
};
static_assert(sizeof(Descriptor) == 64);

}  // namespace weft::ntb::ioat
