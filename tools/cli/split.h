// `weft run --jobs` and `--split`: chooses the ranks that share a run.
#pragma once

#include "scenarios/run/run.h"
#include "tools/cli/invocation.h"

namespace weft::cli {

// Returns the exit status.
int RunOnRanks(const Invocation& call, scenarios::Plan plan, const scenarios::RunOptions& options);

}  // namespace weft::cli
