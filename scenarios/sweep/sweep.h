// `weft sweep`: runs a grid, each run in a `weft run` of its own, and sums it up.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/ranks/rank_group.h"
#include "scenarios/sweep/grid.h"

namespace weft::scenarios::sweep {

struct Sweep {
  std::string name;
  Grid grid;
  // The weft command, and what each run gets beside its scenario, its seed and --out.
  std::string program;
  std::vector<std::string> options;
  // Runs at once. Default: one for each core, or under a launcher one for each rank.
  std::optional<uint32_t> jobs;
  RankGroup* ranks = nullptr;
  std::string out;
};

// Returns the exit status. Runs that `out` already holds are not repeated.
int Run(const Sweep& sweep);

}  // namespace weft::scenarios::sweep
