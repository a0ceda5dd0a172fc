// Paths that hold virtual ids, or that another run with the same seed would use too.
#pragma once

#include "hostif/process/scheduler/preload/call.h"

namespace weft::preload {

// While it lasts, a call's path in /proc has real ids, and one in the fabric's directory is real.
class RealPath {
 public:
  RealPath(TrappedCall& call, size_t argument);
  RealPath(const RealPath&) = delete;

 private:
  char path_[1024];
};

// Returns the new end.
char* AppendNumber(char* end, uint32_t number);
// Returns when no other run with this seed has files of its own.
void ClaimNames(Thread& thread);

}  // namespace weft::preload
