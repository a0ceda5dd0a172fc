// Takes out of a bad run what it does not need in order to end the same way.
#pragma once

#include "scenarios/explore/trials.h"

namespace weft::scenarios::explore {

// First its faults, and then the delays of its seed.
Trial Shrink(Trials& trials, Trial trial);

}  // namespace weft::scenarios::explore
