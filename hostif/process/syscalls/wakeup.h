// How a host's kernel says that its programs may have something new to see.
#pragma once

#include <functional>

namespace weft::process {

// Called for each DMA write, and before each event. The virtual clock wakes threads for it.
using Announce = std::function<void()>;

}  // namespace weft::process
