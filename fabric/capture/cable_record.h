// What a capture says about each transaction on an NTB's cable. tools/wireshark reads it.
#pragma once

#include <cstdint>

#include "model/pci/cable.h"

namespace weft::fabric {

// Little-endian. The data of a write or of a completion follows it.
struct CableRecord {
  enum class Type : uint8_t { kWrite = 1, kRead, kCompletion, kLinkUp, kLinkDown };

  Type type;
  pci::Landing::Target target = pci::Landing::Target::kNowhere;
  uint8_t generation = 0;  // These two are of a link that has come up.
  uint8_t lanes = 0;
  uint32_t size = 0;
  uint64_t link_address = 0;
  uint64_t target_address = 0;
};
static_assert(sizeof(CableRecord) == 24);

}  // namespace weft::fabric
