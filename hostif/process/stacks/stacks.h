// The stacks of a fabric's programs: taken when they make a call, and put into words for a finding.
#pragma once

#include <sys/types.h>

#include <list>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "hostif/os/pruner.h"
#include "hostif/process/stacks/symbols.h"
#include "hostif/process/stacks/unwinder.h"

namespace weft::process {

class Stacks {
 public:
  // Of a thread that waits in a system call.
  Backtrace OfCaller(pid_t process, pid_t thread);
  Backtrace Locate(pid_t process, std::span<const uint64_t> return_addresses) {
    return Share(UnwinderOf(process).Locate(return_addresses));
  }
  std::vector<uint64_t> ReturnAddressesOf(pid_t process, const Backtrace& backtrace) {
    return backtrace ? UnwinderOf(process).ReturnAddressesOf(backtrace) : std::vector<uint64_t>();
  }
  // The id may belong to another program by now.
  void Forget(pid_t process);

  CallStack Describe(std::string title, const Backtrace& backtrace) {
    return {std::move(title), symbols_.FramesOfCall(backtrace)};
  }
  Symbols& symbols() { return symbols_; }

 private:
  struct ByFrames {
    bool operator()(const Backtrace& a, const Backtrace& b) const { return *a < *b; }
  };

  Unwinder& UnwinderOf(pid_t process);
  // Histories keep stacks after their processes end, so all runs of a program use one copy.
  Backtrace Share(Backtrace backtrace);

  // The one that was used last comes first.
  std::list<std::pair<pid_t, Unwinder>> unwinders_;
  std::set<Backtrace, ByFrames> shared_;
  os::Pruner pruner_;
  Symbols symbols_;
};

// The frames from the first that is not in a runtime library.
std::span<const CodeAddress> ProgramFramesOf(const Backtrace& backtrace);
// Equal for equal stacks, even of two processes.
uint64_t DigestOf(const Backtrace& backtrace);

}  // namespace weft::process
