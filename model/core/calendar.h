// What is due in one shard: its timers and its messages, each in order. Private to model/core.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "model/core/timer.h"

namespace weft {

// Times here are picoseconds.
inline constexpr uint64_t kNever = UINT64_MAX;

// A binary heap. An entry has a `when` and an `order`, and is told of each Place() that it takes.
template <typename Entry>
class EventHeap {
 public:
  uint64_t next() const { return entries_.empty() ? kNever : entries_.front().when; }
  const Entry& first() const { return entries_.front(); }
  const std::vector<Entry>& entries() const { return entries_; }

  void Add(Entry entry) {
    entries_.emplace_back();
    Rise(entries_.size() - 1, entry);
  }
  // The gap sinks to the bottom first, which takes no branch that is hard to predict.
  void Replace(size_t slot, const Entry& entry) {
    const size_t size = entries_.size();
    size_t child = 2 * slot + 1;
    for (; child + 1 < size; child = 2 * slot + 1) {
      child += Before(entries_[child + 1], entries_[child]) ? 1 : 0;
      Put(std::exchange(slot, child), entries_[child]);
    }
    if (child < size) Put(std::exchange(slot, child), entries_[child]);
    Rise(slot, entry);
  }
  void Remove(size_t slot) {
    const Entry last = entries_.back();
    entries_.pop_back();
    if (slot < entries_.size()) Replace(slot, last);
  }

 private:
  static bool Before(const Entry& one, const Entry& other) {
    return (__uint128_t{one.when} << 64 | one.order) <
           (__uint128_t{other.when} << 64 | other.order);
  }
  void Rise(size_t slot, const Entry& entry) {
    for (; slot > 0 && Before(entry, entries_[(slot - 1) / 2]); slot = (slot - 1) / 2)
      Put(slot, entries_[(slot - 1) / 2]);
    Put(slot, entry);
  }
  void Put(size_t slot, const Entry& entry) {
    entries_[slot] = entry;
    entry.Place(slot);
  }

  std::vector<Entry> entries_;
};

struct alignas(64) Calendar {
  struct ArmedTimer {
    void Place(size_t slot) const { timer->slot_ = static_cast<uint32_t>(slot); }

    uint64_t when;
    uint64_t order;
    Timer* timer;
  };
  struct Message {
    void Place(size_t /*slot*/) const {}

    uint64_t when;
    uint64_t order;  // The sender's shard, and then its count of events.
    void* item;
    uint64_t label;  // Its tag, above the number of its handler.

    uint64_t tag() const { return label >> 16; }
    uint16_t handler() const { return static_cast<uint16_t>(label); }
  };

  uint64_t next() const { return std::min(timers.next(), messages.next()); }

  EventHeap<ArmedTimer> timers;
  EventHeap<Message> messages;
  // Of the next timer that it arms, or message that it sends.
  uint64_t order = 0;
  uint32_t shard = 0;
  uint32_t rank : 31 = 0;
  uint32_t side : 1 = 0;
};

}  // namespace weft
