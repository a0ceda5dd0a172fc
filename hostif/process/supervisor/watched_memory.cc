#include "hostif/process/supervisor/watched_memory.h"

#include <cerrno>
#include <csignal>

namespace weft::process::supervisor {

std::vector<pid_t> WatchedMemory::processes() const {
  std::vector<pid_t> all;
  all.reserve(processes_.size());
  for (const auto& [process, ranges] : processes_) all.push_back(process);
  return all;
}

bool WatchedMemory::Overlaps(pid_t process, uint64_t start, uint64_t end) const {
  const auto found = processes_.find(process);
  if (found == processes_.end() || start >= end) return false;
  const auto next = found->second.upper_bound(start);
  return next != found->second.end() && next->second < end;
}

void WatchedMemory::Add(pid_t process, uint64_t start, uint64_t end) {
  // A process that is killed gives no notice.
  pruner_.Prune(processes_,
                [](const auto& entry) { return kill(entry.first, 0) != 0 && errno == ESRCH; });
  Remove(process, start, end);
  Ranges& ranges = processes_[process];
  if (start < end) ranges[end] = start;
}

void WatchedMemory::Remove(pid_t process, uint64_t start, uint64_t end) {
  while (Overlaps(process, start, end)) {
    Ranges& ranges = processes_[process];
    const auto range = ranges.extract(ranges.upper_bound(start));
    if (range.mapped() < start) ranges[start] = range.mapped();
    if (range.key() > end) ranges[range.key()] = end;
  }
}

}  // namespace weft::process::supervisor
