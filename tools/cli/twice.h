// `weft run --twice`: two runs, each in a process of its own, and the first thing in which they
// differ.
#pragma once

#include "tools/cli/invocation.h"

namespace weft::cli {

// Returns the status of the first run or, if that passed and the second differs, 1.
int RunTwice(const Invocation& call, bool has_programs);

}  // namespace weft::cli
