// Finds the fields of a flow or of traffic that change nothing where they stand.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "hostif/traffic/flows/flow_store.h"
#include "scenarios/parse/block.h"

namespace weft::scenarios {

// Appends a line, with its place, for each such field of the block that made those flows. They are
// no mistakes, since one scenario may be run with several devices and operations.
void RemarkOnUnusedFields(const Block& block, const traffic::FlowStore& flows, size_t first,
                          size_t end, std::vector<std::string>& remarks);

}  // namespace weft::scenarios
