// The three BARs: registers, send rings and doorbells.
#pragma once

#include <cstdint>

#include "model/devices/efa/layout/bits.h"

namespace weft::efa {

struct RegisterBar {
  static constexpr uint32_t kNumber = 0;
  static constexpr uint32_t kBytes = 16 << 10;

  static constexpr uint32_t kVersion = 0x00;
  static constexpr uint32_t kControllerVersion = 0x04;
  static constexpr uint32_t kCaps = 0x08;
  static constexpr uint32_t kAqBaseLow = 0x10;
  static constexpr uint32_t kAqBaseHigh = 0x14;
  static constexpr uint32_t kAqCaps = 0x18;
  static constexpr uint32_t kAcqBaseLow = 0x20;
  static constexpr uint32_t kAcqBaseHigh = 0x24;
  static constexpr uint32_t kAcqCaps = 0x28;
  static constexpr uint32_t kAqDoorbell = 0x2c;
  static constexpr uint32_t kAenqCaps = 0x34;
  static constexpr uint32_t kAenqBaseLow = 0x38;
  static constexpr uint32_t kAenqBaseHigh = 0x3c;
  static constexpr uint32_t kAenqDoorbell = 0x40;
  static constexpr uint32_t kInterruptMask = 0x4c;
  static constexpr uint32_t kControl = 0x54;
  static constexpr uint32_t kStatus = 0x58;
  static constexpr uint32_t kReadRequest = 0x5c;
  static constexpr uint32_t kReadResponseLow = 0x60;
  static constexpr uint32_t kReadResponseHigh = 0x64;
  static constexpr uint32_t kEqDoorbell = 0x68;
  static constexpr uint32_t kMsixTable = 0x2000;
  static constexpr uint32_t kMsixPending = 0x3000;
};

struct VersionRegister {
  static constexpr Bits kMinor{0, 0, 8};
  static constexpr Bits kMajor{0, 8, 8};
};

struct CapsRegister {
  static constexpr Bits kResetTimeout{0, 1, 5};  // In tenths of a second.
  static constexpr Bits kDmaWidth{0, 8, 8};
};

// Of the admin queue, its completion queue and the asynchronous queue.
struct QueueCapsRegister {
  static constexpr Bits kDepth{0, 0, 16};
  static constexpr Bits kEntryBytes{0, 16, 8};
  static constexpr Bits kVector{0, 24, 8};
};

struct ControlRegister {
  static constexpr Bits kReset = Flag(0, 0);
  static constexpr Bits kReason{0, 28, 4};  // Zero when a driver loads or unloads.
};

struct StatusRegister {
  static constexpr Bits kReady = Flag(0, 0);
  static constexpr Bits kResetInProgress = Flag(0, 3);
  static constexpr Bits kFatalError = Flag(0, 5);
};

struct EqDoorbell {
  static constexpr Bits kEq{0, 0, 16};
  static constexpr Bits kArm = Flag(0, 31);
};

// The driver never reads a register. It writes a request, and polls memory for the response.
struct ReadRequest {
  static constexpr Bits kId{0, 0, 16};
  static constexpr Bits kOffset{0, 16, 16};
};
struct ReadResponse {
  static constexpr uint32_t kBytes = 8;
  static constexpr Bits kRequest = U32(0);
  static constexpr Bits kValue = U32(4);
};

// Device memory, with room for the largest send ring of each QP.
struct SendRingBar {
  static constexpr uint32_t kNumber = 2;
  static constexpr uint32_t kBytesPerQp = 64 << 10;
};

// The device tells the driver where each doorbell lies, so this layout is our own. A UAR has a
// doorbell for every queue, and those of the queues that were made with it work.
struct DoorbellBar {
  static constexpr uint32_t kNumber = 4;
  static constexpr uint32_t kBytesPerUar = 64 << 10;
  static constexpr uint32_t kFirstCq = 32 << 10;
  // A QP's pair is its send and its receive doorbell. A CQ's doorbell is the second of its pair, so
  // that, as on the real device, it does not start a page.
  static constexpr uint32_t kPairBytes = 8;
  static constexpr uint32_t kSecond = 4;
};

struct QueueDoorbell {
  static constexpr Bits kProducer{0, 0, 16};
};

struct CqDoorbell {
  static constexpr Bits kConsumer{0, 0, 16};
  // cmd_sn: how many of the CQ's events the driver has taken.
  static constexpr Bits kSequence{0, 29, 2};
  static constexpr Bits kArm = Flag(0, 31);
};

}  // namespace weft::efa
