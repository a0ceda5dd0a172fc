// A ring in host memory that the device fills. Its phase bit is one on the first lap, and flips on
// each.
#pragma once

#include <cstdint>

#include "model/devices/efa/layout/bits.h"
#include "model/pci/dma.h"

namespace weft::efa {

struct Ring {
  static constexpr uint32_t PhaseAt(uint64_t index, uint32_t depth) {
    return (index / depth + 1) % 2;
  }

  // The depth must not be zero. False if the write is refused.
  bool Post(pci::Dma& dma, ByteSpan entry, Bits phase, pci::WriterId writer = {}) {
    Set(entry, phase, PhaseAt(produced, depth));
    return dma.WriteEntry(base + (produced++ % depth) * entry.size(), entry, writer, phase.byte);
  }

  pci::DmaAddress base{};
  uint32_t depth = 0;
  uint64_t produced = 0;
};

}  // namespace weft::efa
