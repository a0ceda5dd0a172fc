// The faults that are worth trying on a program, given what it did in a clean run.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabric/topology.h"
#include "scenarios/report/outcome.h"

namespace weft::scenarios::explore {

// Each is what stands between the braces of a `fault`.
using Faults = std::vector<std::string>;

// Every kind of fault comes early in the list, so that a small budget still tries each.
Faults SingleFaults(const std::vector<Activity>& activity, const fabric::Topology& topology);

// Fails each command of a probe: the first of every name, then the second, and so on.
Faults ProbeFaults(const std::vector<Activity>& probe);

// At most `count` different sets of two to four.
std::vector<Faults> Mixtures(const Faults& pool, size_t count, uint64_t seed);

}  // namespace weft::scenarios::explore
