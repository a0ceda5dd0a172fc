// Whole files, written so that a reader never sees half of one.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft::scenarios {

// These return what went wrong, if anything did.

std::optional<std::string> MakeOutputDirectory(const std::string& path);
// A file that was there stays as it is unless all of the new one could be written.
std::optional<std::string> ReplaceFile(const std::string& path, std::string_view text);

// The same for files that belong together, by path: all are replaced, or none.
using Files = std::vector<std::pair<std::string, std::string>>;
std::optional<std::string> ReplaceFiles(const Files& files);
// On standard output. A reader that has gone wants no more, which is no failure.
std::optional<std::string> PrintResult(std::string_view text);

}  // namespace weft::scenarios
