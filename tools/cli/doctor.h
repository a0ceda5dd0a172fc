// weft doctor: what Weft needs of this machine, and how to mend each lack.
#pragma once

namespace weft::cli {

// Returns the exit status.
int Doctor();

}  // namespace weft::cli
