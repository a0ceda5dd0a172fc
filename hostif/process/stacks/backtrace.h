// A thread's stack as addresses. It can be put into words after its process has ended.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace weft::process {

struct CodeAddress {
  auto operator<=>(const CodeAddress&) const = default;

  // The path of the executable or library. Empty for code that comes from no file.
  std::string object;
  // Within the instruction that made the call.
  uint64_t offset = 0;
};

// The innermost frame comes first. Null if the stack is not known.
using Backtrace = std::shared_ptr<const std::vector<CodeAddress>>;

}  // namespace weft::process
