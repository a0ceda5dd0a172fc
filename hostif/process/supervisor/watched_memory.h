// The processes that use devices, and the ranges of their memory that may be pinned. Only calls
// that touch these need to wait for the simulator.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <vector>

#include "hostif/os/pruner.h"

namespace weft::process::supervisor {

class WatchedMemory {
 public:
  bool empty() const { return processes_.empty(); }
  bool Has(pid_t process) const { return processes_.contains(process); }
  std::vector<pid_t> processes() const;
  bool Overlaps(pid_t process, uint64_t start, uint64_t end) const;

  void Add(pid_t process, uint64_t start = 0, uint64_t end = 0);
  void Remove(pid_t process, uint64_t start, uint64_t end);
  void Remove(pid_t process) { processes_.erase(process); }

 private:
  // The start of each range, by its end. None overlap.
  using Ranges = std::map<uint64_t, uint64_t>;

  std::map<pid_t, Ranges> processes_;
  os::Pruner pruner_;
};

}  // namespace weft::process::supervisor
