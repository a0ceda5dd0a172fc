// What NTB work needs of one processor: its bridge, and the DMA engine beside it.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>

#include "model/devices/ntb/bridge.h"
#include "model/devices/ntb/ioat.h"

namespace weft::ntb {

struct Uncore {
  // Findings call them "HOST/ntb0", "HOST/ioat0" and "HOST/ioat0.1" to "HOST/ioat0.7", with the
  // processor's `number`.
  Uncore(Simulation& simulation, const std::string& host, uint32_t number,
         const BridgeConfig& config)
      : owned_bridge(Bridge::Make(simulation, fmt::format("{}/ntb{}", host, number), config)) {
    const std::string name = fmt::format("{}/ioat{}", host, number);
    for (uint8_t function = 0; function < ioat::kFunctions; ++function) {
      engines.emplace_back(simulation, function == 0 ? name : fmt::format("{}.{}", name, function),
                           config, function);
    }
    Reach(bridge);
  }

  // In a host with two processors, each engine reaches the other's windows too.
  void Join(Uncore& other) {
    Reach(other.bridge);
    other.Reach(bridge);
  }
  void Reach(Bridge& neighbour) {
    if (bridge.config().behind_iommu) return;
    for (ioat::Engine& engine : engines) engine.AddNeighbour(neighbour);
  }

  std::unique_ptr<Bridge> owned_bridge;
  Bridge& bridge = *owned_bridge;
  std::deque<ioat::Engine> engines;
};

}  // namespace weft::ntb
