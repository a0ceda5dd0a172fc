// Keeps the data of a receive or a read from its buffer until the program polls the completion.
//
// A real card may write it that late too. A program that looks sooner then always sees old bytes,
// and not just once in a while. Where the delay could be seen in any other way, it ends at once.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "hostif/process/sanitizer/reports.h"

namespace weft::process::sanitizer {

class HeldData {
 public:
  explicit HeldData(Kernel& kernel) : kernel_(kernel) {}

  void Add(const AddressSpace& space, LocatedReport request);
  // False if the write is not for a buffer that is held back.
  bool Take(Pin& pin, uint64_t offset, ByteView bytes);
  // Of each buffer that overlaps the range.
  void Deliver(const AddressSpace& space, Range range);
  // To programs that wait for the data by looking at their memory.
  void DeliverOverdue();
  // Says so if data was kept from a program for long.
  void RemarkOnLongest();

 private:
  using Key = std::pair<const AddressSpace*, uint64_t>;
  struct Write {
    Pin* pin;
    uint64_t offset;
    std::vector<uint8_t> bytes;
  };
  struct Held {
    Range range() const { return request.report.request.range; }

    LocatedReport request;
    std::vector<Write> writes;
    // At the first write: the time, and how much processor time the process had used.
    std::chrono::nanoseconds since;
    std::chrono::nanoseconds processor_time;
  };
  using Buffers = std::map<Key, Held>;

  Buffers::iterator FirstOverlapping(const AddressSpace& space, Range range);
  Buffers::iterator Deliver(Buffers::iterator buffer);

  Kernel& kernel_;
  Buffers buffers_;
  // Those of them that hold data, and how much.
  std::vector<Key> filled_;
  uint64_t bytes_ = 0;
  std::chrono::nanoseconds next_look_{};
  // The virtual clock polls no host that is idle.
  Timer look_{kernel_.simulation, [this] { DeliverOverdue(); }};
  std::optional<std::pair<std::chrono::nanoseconds, LocatedReport>> longest_;
};

}  // namespace weft::process::sanitizer
