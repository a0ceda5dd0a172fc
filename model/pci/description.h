// What a PCI function says about itself. Data only.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace weft::pci {

inline constexpr uint32_t kBars = 6;
inline constexpr uint32_t kConfigSpaceBytes = 4096;

struct Bar {
  uint64_t size = 0;  // A power of two. Zero if absent, or the upper half of a 64-bit BAR.
  bool wide = false;  // 64-bit
  bool prefetchable = false;
  // The range that drivers map so that the processor combines their writes.
  uint64_t combining_start = 0;
  uint64_t combining_end = 0;
};

struct MsixLayout {
  uint32_t vectors = 0;
  uint32_t bar = 0;
  uint32_t table_offset = 0;
  uint32_t pending_offset = 0;
};

struct Description {
  uint16_t vendor = 0;
  uint16_t device = 0;
  uint8_t revision = 0;
  uint32_t class_code = 0;
  uint16_t subsystem_vendor = 0;
  uint16_t subsystem = 0;
  std::array<Bar, kBars> bars{};
  // With no vectors, the function has one MSI instead.
  MsixLayout msix;
  // A vendor-specific capability, whose five registers read as zero.
  bool vendor_capability = false;
  // Its number, if it is one of several functions in a slot. They are listed in order.
  std::optional<uint8_t> function_number;
  // Its transactions may be meant for another device or for the interrupt controller, so the host
  // is offered those at addresses that are not memory too.
  bool peer_to_peer = false;
  // Where its capability for advanced error reporting lies in config space.
  uint32_t advanced_errors = 0x100;
  // Part of the root complex: it has no root port above it, and no slot.
  bool integrated = false;

  bool has_msi() const { return msix.vectors == 0; }
};

}  // namespace weft::pci
