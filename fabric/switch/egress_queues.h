// The eight queues of a switch port, and the choice among them.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#include "fabric/switch/prefetch.h"
#include "model/core/fifo.h"
#include "model/net/frame.h"
#include "model/net/port.h"

namespace weft::fabric {

class EgressQueues {
 public:
  struct Entry {
    net::FramePtr frame;
    uint32_t bytes = 0;
    // The port whose account it is on, if it is lossless.
    uint32_t ingress = 0;
  };

  // The priorities that have a frame.
  net::PriorityMask waiting() const { return waiting_; }
  uint64_t bytes(uint8_t priority) const { return queues_[priority].bytes; }
  const Fifo<Entry>& entries(uint8_t priority) const { return queues_[priority].entries; }

  uint64_t total_bytes() const { return total_bytes_; }
  // The most that have waited since the last call.
  uint64_t TakePeakBytes() { return std::exchange(peak_bytes_, total_bytes_); }

  void Push(uint8_t priority, Entry entry) {
    Queue& queue = queues_[priority];
    queue.bytes += entry.bytes;
    total_bytes_ += entry.bytes;
    peak_bytes_ = std::max(peak_bytes_, total_bytes_);
    queue.entries.Push(std::move(entry));
    waiting_ |= 1 << priority;
  }

  // The highest of the `ready` priorities if that is strict. Otherwise the one that has sent least,
  // by start-time fair queueing. `ready` is not empty.
  uint8_t Choose(net::PriorityMask ready, net::PriorityMask strict) const {
    auto chosen = static_cast<uint8_t>(std::bit_width(ready) - 1);
    if (std::has_single_bit(ready)) return chosen;
    for (uint8_t priority = chosen + 1; priority-- > 0;) {
      if ((ready >> priority & 1) == 0) continue;
      if (Start(priority) < Start(chosen)) chosen = priority;
      if ((strict >> priority & 1) != 0) break;
    }
    return chosen;
  }

  // For a frame that leaves as it comes.
  void Pass(uint32_t bytes) { peak_bytes_ = std::max<uint64_t>(peak_bytes_, bytes); }

  Entry Pop(uint8_t priority) {
    Queue& queue = queues_[priority];
    Entry entry = queue.entries.Pop();
    queue.bytes -= entry.bytes;
    total_bytes_ -= entry.bytes;
    if (queue.entries.empty()) {
      waiting_ &= ~(1 << priority);
    } else {
      PrefetchLines(queue.entries.front().frame.get(), 2);
    }
    return entry;
  }
  // Counts `bytes` against the share of a priority that is not strict.
  void Charge(uint8_t priority, uint32_t bytes) {
    round_ = Start(priority);
    queues_[priority].finish = round_ + bytes;
  }

 private:
  struct Queue {
    Fifo<Entry> entries;
    uint64_t bytes = 0;
    uint64_t finish = 0;
  };

  // A queue saves up no credit while it is idle or paused.
  uint64_t Start(uint8_t priority) const { return std::max(round_, queues_[priority].finish); }

  net::PriorityMask waiting_ = 0;
  uint64_t round_ = 0;
  uint64_t total_bytes_ = 0;
  uint64_t peak_bytes_ = 0;
  std::array<Queue, net::kPriorities> queues_;
};

}  // namespace weft::fabric
