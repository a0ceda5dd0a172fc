// The latest calls that took registered pages from their address, or rights from them.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "hostif/process/memory/remote_memory.h"
#include "hostif/process/stacks/backtrace.h"

namespace weft::process {

class MappingChanges {
 public:
  struct Change {
    std::weak_ptr<const AddressSpace> space;
    uint64_t start;
    uint64_t length;
    // Otherwise the address still has pages, though perhaps others or with fewer rights.
    bool unmapped;
    Backtrace backtrace;
  };

  void Add(Change change) {
    while (!latest_.empty() && latest_.front().space.expired()) latest_.pop_front();
    if (latest_.size() == kMaxKept) {
      latest_.pop_front();
      complete_since_ = oldest();
    }
    latest_.push_back(std::move(change));
    ++count_;
  }
  uint64_t count() const { return count_; }
  // They are numbered from zero.
  uint64_t oldest() const { return count_ - latest_.size(); }
  // From this number on, only changes of processes that have ended are missing.
  uint64_t complete_since() const { return complete_since_; }
  const Change& operator[](uint64_t number) const { return latest_[number - oldest()]; }

 private:
  static constexpr size_t kMaxKept = 4096;

  std::deque<Change> latest_;
  uint64_t count_ = 0;
  uint64_t complete_since_ = 0;
};

}  // namespace weft::process
