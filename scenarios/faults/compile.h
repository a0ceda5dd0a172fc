// Checks a fault of a scenario against its network.
#pragma once

#include "scenarios/faults/script.h"

namespace weft::faults {

// `ports` are the devices by node. The script is not to be used unless the block is faultless().
Script Compile(const scenarios::Block& fault, const fabric::Graph& graph,
               std::span<const std::shared_ptr<scenarios::DevicePlan>> ports,
               const HasPrograms& has_programs, bool guests);

}  // namespace weft::faults
