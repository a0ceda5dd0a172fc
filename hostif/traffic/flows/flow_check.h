// Refuses flows that cannot run, before anything starts.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "hostif/traffic/flows/flow_store.h"

namespace weft::traffic {

struct FlowProblem {
  size_t flow = 0;         // Its place in the list.
  std::string_view field;  // The member of Flow or QpSettings that is at fault.
  std::string text;
};

// The first value that is out of range, total that is past FlowLimits, or circle of `after`.
std::optional<FlowProblem> CheckFlows(const FlowStore& flows);

}  // namespace weft::traffic
