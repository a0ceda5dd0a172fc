// A command of the RoCE NIC, for a careless driver or a user of DEVX to fill in.
#pragma once

#include <array>
#include <cstdint>

#include "model/devices/mlx5/layout/command.h"

namespace weft::fuzz {

enum Opcode : uint16_t {
  kQueryHcaCap = 0x100,
  kCreateMkey = 0x200,
  kResumeFromPageFault = 0x204,
  kAllocMemic = 0x205,
  kCreateEq = 0x301,
  kCreateCq = 0x400,
  kModifyCq = 0x403,
  kCreateQp = 0x500,
  kResetToInit = 0x502,
  kInitToRtr = 0x503,
  kRtrToRts = 0x504,
  kCreatePsv = 0x600,
  kCreateXrcSrq = 0x705,
  kCreateDct = 0x710,
  kModifyVport = 0x755,
  kSetRoceAddress = 0x761,
  kAllocQCounter = 0x771,
  kSetRateLimit = 0x780,
  kAllocPd = 0x800,
  kAllocUar = 0x802,
  kAccessRegister = 0x805,
  kAttachToGroup = 0x806,
  kAllocXrcd = 0x80e,
  kAllocTransportDomain = 0x816,
  kCreateTir = 0x900,
  kCreateSq = 0x904,
  kCreateRq = 0x908,
  kCreateRmp = 0x90c,
  kCreateTis = 0x912,
  kCreateRqt = 0x916,
  kSetFlowTableRoot = 0x92f,
  kCreateFlowTable = 0x930,
  kCreateFlowGroup = 0x933,
  kSetFlowEntry = 0x936,
  kAllocFlowCounter = 0x939,
  kCreateGeneralObject = 0xa00,
  kCreateUctx = 0xa04,
  kCreateUmem = 0xa08,
};

// Every opcode lies within 16 of one of these.
constexpr auto kFamilies =
    std::to_array<uint16_t>({0x100, 0x200, 0x300, 0x400, 0x500, 0x700, 0x710, 0x750, 0x760, 0x770,
                             0x780, 0x800, 0x810, 0x820, 0x900, 0x910, 0x92f, 0xa00});

// A field or a section, within a section.
template <typename Part>
constexpr Part operator/(Section outer, Part inner) {
  return {outer.bit + inner.bit, inner.width};
}

struct Command {
  explicit Command(uint16_t opcode, uint32_t object = 0) {
    With(mlx5::CommandHeader::kOpcode, opcode).With(mlx5::CommandHeader::kObject, object);
  }
  template <typename T>
  Command& With(Field field, T value) {
    Set(bytes, field, value);
    return *this;
  }
  Command& With(Section section, ByteView value) {
    CopyBytes(value, MutableAt(bytes, section));
    return *this;
  }

  std::array<uint8_t, 2 * mlx5::Mailbox::kDataBytes> bytes{};
  uint32_t object = 0;  // That it named or made.
};
}  // namespace weft::fuzz
