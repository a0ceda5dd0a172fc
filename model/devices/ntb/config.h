// What a BIOS would set for a bridge, and what each stage of it and of the DMA engine costs.
#pragma once

#include <cstdint>

#include "model/core/parameter.h"
#include "model/core/units.h"
#include "model/pci/link.h"

namespace weft::ntb {

inline constexpr uint32_t kMinBarBits = 12;
inline constexpr uint32_t kMaxBarBits = 39;
inline constexpr uint32_t kMaxSplitBarBits = 29;

enum class Model : uint8_t { kBroadwell, kSkylake };
enum class Side : uint8_t { kUpstream, kDownstream };

struct WEFT_BLOCK(NtbTiming) Timing {
  // From both ends being enabled to the link being up. Assumed: what the standard allows a link
  // after a reset. Linux's ntb_transport hangs if its link is up before its probe has ended.
  Time training WEFT_PARAMETER({}, Seconds(10)) = Milliseconds(100);
  // One way, between a core or its cache and a function inside the processor. Fitted to the round
  // trip of a polled ping-pong.
  Time uncore_latency WEFT_PARAMETER({}, Milliseconds(1)) = Nanoseconds(70);
  // Through a bridge, between its two sides. Fitted to the same round trip.
  Time bridge_latency WEFT_PARAMETER({}, Milliseconds(1)) = Nanoseconds(45);
  // What one channel of the DMA engine can copy. Fitted to NTRDMA's bandwidth.
  Rate copy_rate WEFT_PARAMETER(Gbps(0.001)) = Gbps(40);
  // For a channel to take up one descriptor. Fitted to NTRDMA's bandwidth.
  Time per_descriptor WEFT_PARAMETER(Nanoseconds(1), Milliseconds(1)) = Nanoseconds(300);

  // Between the processor and its own functions: as wide as the widest cable.
  pci::LinkConfig uncore() const {
    return {.generation = 3, .lanes = 16, .latency = uncore_latency, .doorbell_latency = {}};
  }
};

struct BridgeConfig {
  Model model = Model::kBroadwell;
  Side side = Side::kUpstream;
  // Two 32-bit windows in place of the 64-bit one of BAR4/5. Skylake has none.
  bool split_bar = true;
  // The sizes of the windows, in address bits.
  uint32_t bar23_bits = 20;
  uint32_t bar45_bits = 20;  // Of BAR4, when split.
  uint32_t bar5_bits = 20;
  // MSI-X vectors, or else one MSI.
  bool msix = true;
  // The most that the cable's port can do: its generation and lanes.
  pci::LinkConfig port{.generation = 3, .lanes = 8};
  // It lies in a slot below a root port, and not in the processor.
  bool root_port = false;
  // The DMA engine then reaches the windows only through the host, which translates its addresses.
  bool behind_iommu = false;
  Timing timing;
};

}  // namespace weft::ntb
