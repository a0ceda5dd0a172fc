// What process hosts need this machine to allow, beside a seccomp filter.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weft::process {

// Each tries it on a child, and says what is wrong and how to mend it.

// Devices read and write programs' memory.
std::optional<std::string> WhyNoMemoryAccess();
// Stacks of hangs, spins on the virtual clock, and calls that move pinned pages.
std::optional<std::string> WhyNoTracing();

// The file that would make the system's libibverbs load that provider, if it is not there.
std::optional<std::string> MissingProviderFile(std::string_view provider);

}  // namespace weft::process
