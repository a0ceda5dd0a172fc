// The words of the finding `not-reproducible`.
#pragma once

#include <string>

#include "hostif/process/scheduler/shared_clock_page.h"

namespace weft::process::scheduler {

// Continues a host's name as a sentence.
std::string Explain(Unrepeatable why, const std::string& program);

}  // namespace weft::process::scheduler
