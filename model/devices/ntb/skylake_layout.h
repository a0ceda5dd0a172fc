// Where the registers of Skylake's bridge lie, in so far as they differ from Broadwell's. Data
// only.
#pragma once

#include <cstdint>

namespace weft::ntb {

// BAR0. "IM" is the internal side, the host's; "EM" is the external side, the cable's. Window 1 is
// BAR2/3, and window 2 is BAR4/5.
struct SkylakeMmio {
  static constexpr uint32_t kNtbCntl = 0x0000;
  static constexpr uint32_t kImbar1Xbase = 0x0010;
  static constexpr uint32_t kImbar1Xlmt = 0x0018;
  static constexpr uint32_t kImbar2Xbase = 0x0020;
  static constexpr uint32_t kImbar2Xlmt = 0x0028;
  static constexpr uint32_t kImIntStatus = 0x0040;
  static constexpr uint32_t kImIntDisable = 0x0048;
  static constexpr uint32_t kIntVec = 0x00d0;
  static constexpr uint32_t kImDoorbell = 0x0100;
  static constexpr uint32_t kB2bSpad = 0x0180;
  static constexpr uint32_t kEmbar0Xbase = 0x4008;
  static constexpr uint32_t kEmbar1Xbase = 0x4010;
  static constexpr uint32_t kEmbar1Xlmt = 0x4018;
  static constexpr uint32_t kEmbar2Xbase = 0x4020;
  static constexpr uint32_t kEmbar2Xlmt = 0x4028;
  static constexpr uint32_t kEmIntStatus = 0x4040;
  static constexpr uint32_t kEmIntDisable = 0x4048;
  static constexpr uint32_t kEmSpad = 0x4080;
  static constexpr uint32_t kEmDoorbell = 0x4100;
  static constexpr uint32_t kSpciCmd = 0x4504;
  static constexpr uint32_t kEmbar0 = 0x4510;
  static constexpr uint32_t kEmbar1 = 0x4518;
  static constexpr uint32_t kEmbar2 = 0x4520;
};

struct SkylakeConfig {
  static constexpr uint32_t kImbar1Sz = 0xd0;
  static constexpr uint32_t kImbar2Sz = 0xd1;
  static constexpr uint32_t kEmbar1Sz = 0xd2;
  static constexpr uint32_t kEmbar2Sz = 0xd3;
};

// Linux never sets where the external BARs lie, nor the outgoing translations that lead to the
// peer's. So they are set at reset, alike on both sides. The values are assumed.
struct SkylakeLinkAddress {
  static constexpr uint64_t kEmbar0 = 0x1000'0000'0000'0000;
  static constexpr uint64_t kEmbar1 = 0x2000'0000'0000'0000;
  static constexpr uint64_t kEmbar2 = 0x4000'0000'0000'0000;
};

// The bits of IM_INT_STATUS: the doorbells, and then a change of the link.
struct SkylakeInterrupt {
  static constexpr uint32_t kDoorbells = 32;
  static constexpr uint32_t kSources = kDoorbells + 1;
  static constexpr uint64_t kLinkChange = uint64_t{1} << kDoorbells;
  static constexpr uint64_t kAll = (uint64_t{1} << kSources) - 1;
};

}  // namespace weft::ntb
