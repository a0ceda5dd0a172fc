// Turns addresses in executables and libraries into functions, files and lines.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "hostif/process/stacks/backtrace.h"
#include "model/core/call_stack.h"

struct Dwfl;

namespace weft::process {

// Whether it is the C library, a sanitizer's runtime, part of rdma-core or one of Weft's preloads.
bool IsRuntimeLibrary(std::string_view object);

class Symbols {
 public:
  // Functions that were inlined have frames of their own. Frames that tell nothing are left out.
  std::vector<StackFrame> FramesOf(const Backtrace& backtrace);
  // The same, from the function of the runtime libraries that the program called.
  std::vector<StackFrame> FramesOfCall(const Backtrace& backtrace);

 private:
  using File = std::unique_ptr<Dwfl, void (*)(Dwfl*)>;

  const std::vector<StackFrame>& FramesAt(const CodeAddress& address);
  // A program may be built again while its fabric runs.
  void ForgetIfChanged(const std::string& object);
  Dwfl* Open(const std::string& object);

  std::map<std::string, std::filesystem::file_time_type> written_;
  std::map<std::string, File> files_;
  std::map<std::pair<std::string, uint64_t>, std::vector<StackFrame>> known_;
};

}  // namespace weft::process
