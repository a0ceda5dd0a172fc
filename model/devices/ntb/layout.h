// Where the registers of Broadwell's bridge lie, and what their bits mean. Data only.
#pragma once

#include <array>
#include <cstdint>

namespace weft::ntb {

inline constexpr uint16_t kIntel = 0x8086;

// BAR0. A "P" register is of the primary side, the host's; an "S" register is of the secondary
// side, the cable's. With split BARs each register of BAR4/5 is two of 32 bits.
struct Mmio {
  static constexpr uint32_t kPbar23Lmt = 0x00;
  static constexpr uint32_t kPbar45Lmt = 0x08;
  static constexpr uint32_t kPbar23Xlat = 0x10;
  static constexpr uint32_t kPbar45Xlat = 0x18;
  static constexpr uint32_t kSbar23Lmt = 0x20;
  static constexpr uint32_t kSbar45Lmt = 0x28;
  static constexpr uint32_t kSbar23Xlat = 0x30;
  static constexpr uint32_t kSbar45Xlat = 0x38;
  static constexpr uint32_t kSbar0Base = 0x40;
  static constexpr uint32_t kSbar23Base = 0x48;
  static constexpr uint32_t kSbar45Base = 0x50;
  static constexpr uint32_t kNtbCntl = 0x58;
  static constexpr uint32_t kSbdf = 0x5c;
  static constexpr uint32_t kPdoorbell = 0x60;
  static constexpr uint32_t kPdbMsk = 0x62;
  static constexpr uint32_t kSdoorbell = 0x64;
  static constexpr uint32_t kSdbMsk = 0x66;
  static constexpr uint32_t kUsMemMiss = 0x70;
  static constexpr uint32_t kSpad = 0x80;
  static constexpr uint32_t kB2bSpad = 0x100;
  static constexpr uint32_t kB2bDoorbell = 0x140;
  static constexpr uint32_t kB2bXlat = 0x144;
  static constexpr uint32_t kSpciCmd = 0x504;
  static constexpr uint32_t kSlinkStatus = 0x5a2;

  static constexpr uint32_t kMsixTable = 0x2000;
  static constexpr uint32_t kMsixPending = 0x3000;
  static constexpr uint32_t kBytes = 0x10000;
  // As much as the peer sees, through SBAR01.
  static constexpr uint32_t kSecondaryBytes = 0x8000;
};

// The bridge's own part of config space. Sizes are in address bits; zero turns a BAR off.
struct Config {
  static constexpr uint32_t kPbar23Sz = 0xd0;
  static constexpr uint32_t kPbar45Sz = 0xd1;
  static constexpr uint32_t kSbar23Sz = 0xd2;
  static constexpr uint32_t kSbar45Sz = 0xd3;
  static constexpr uint32_t kPpd = 0xd4;
  static constexpr uint32_t kPbar5Sz = 0xd5;
  static constexpr uint32_t kSbar5Sz = 0xd6;
  static constexpr uint32_t kAdvancedErrors = 0x148;
  static constexpr uint32_t kUncErrSts = 0x14c;
  static constexpr uint32_t kCorErrSts = 0x158;
  static constexpr uint32_t kLinkStatus = 0x1a2;
};

struct Ppd {
  static constexpr uint8_t kBackToBack = 0x01;
  static constexpr uint8_t kDownstream = 0x10;
  static constexpr uint8_t kSplitBar = 0x40;
};

struct NtbCntl {
  static constexpr uint32_t kLinkDisable = 0x2;
};

struct Doorbell {
  // The bridge rings this one itself, at each change of its link.
  static constexpr uint16_t kLinkChange = 1 << 15;
  // An erratum: this one is not passed on from B2BDOORBELL.
  static constexpr uint16_t kNotMirrored = 1 << 14;
  static constexpr uint32_t kVectors = 4;
  static constexpr uint32_t kBitsPerVector = 5;
};

inline constexpr uint32_t kScratchpads = 16;

// The BARs that are windows. BAR5 is one only when split from BAR4.
inline constexpr std::array<uint32_t, 3> kWindowBars{2, 4, 5};

}  // namespace weft::ntb
