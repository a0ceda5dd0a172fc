// The time that each flow takes alone, found by simulating it alone: on its own cards and its own
// path, with no congestion control and no jitter.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "fabric/network.h"
#include "scenarios/plan/plan.h"
#include "scenarios/report/outcome.h"

namespace weft::scenarios {

// Flows that differ only in size and count share a few simulations. Their times are interpolated
// between those, or for long flows extrapolated.
class IdealTimes {
 public:
  // It keeps no reference to the network.
  IdealTimes(const Plan& plan, const fabric::Network& network);

  // By flow, while no other simulation exists.
  std::vector<Time> Measure();

 private:
  // Flows that are alike.
  struct Family {
    // Two hosts with only the path between them, and one such flow.
    Plan alone;
    std::set<uint64_t> sizes;
    // In picoseconds, by size and count. Zero if the flow fails.
    std::map<std::pair<uint64_t, uint64_t>, double> times;
  };

  static double Simulate(Family& family, uint64_t size, uint64_t count);
  static double ForAnyCount(Family& family, uint64_t size, uint64_t count);
  static double ForAnySize(Family& family, uint64_t size, uint64_t count);

  const Plan& plan_;
  std::map<std::string, Family> families_;
  std::vector<Family*> family_of_flow_;  // Null if it crosses no link.
};

}  // namespace weft::scenarios
