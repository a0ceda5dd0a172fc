// How far a run of flows has come, and how long the rest may take.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "scenarios/run/world.h"

namespace weft::scenarios {

// It goes by this rank's hosts alone, so asking costs the others nothing.
class Progress {
 public:
  // The hosts are ready.
  explicit Progress(World& world);

  // "1.2 ms simulated, 10 of 1024 flows ended, 35% done, about 40 s left".
  std::string Describe();

 private:
  // Of the data to send, or of `until`'s time if more of that has passed.
  double ShareDone();

  World& world_;
  const Time origin_ = world_.simulation().now();
  const std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::optional<double> planned_bytes_;
};

}  // namespace weft::scenarios
