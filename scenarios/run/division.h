// How a plan's fabric is divided into shards, and among ranks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/core/division.h"
#include "scenarios/plan/plan.h"

namespace weft::scenarios {

// Only fabrics of simulated hosts are. Real programs act on their cards at any time.
bool IsDivisible(const Plan& plan);

// Of such a plan: why its nodes must run in step, and so on one rank, if they must.
std::optional<std::string> FindCoupling(const Plan& plan);

// With `in_step`, as if it had a coupling. That and the number of ranks change no result.
Division Divide(const Plan& plan, uint32_t ranks = 1, bool in_step = false);

}  // namespace weft::scenarios
