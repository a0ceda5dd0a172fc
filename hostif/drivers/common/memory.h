// The memory that an in-process driver owns, and its place on the bus.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "model/core/field.h"
#include "model/pci/host.h"

namespace weft::driver {

// Zeroed, contiguous on the bus, and there for as long as its Memory is.
struct Buffer {
  pci::DmaAddress address{};
  uint64_t size = 0;
  uint8_t* data = nullptr;  // Null if blank.

  // Empty if blank.
  ByteSpan bytes() const { return {data, data == nullptr ? 0 : size}; }
  Buffer Slice(uint64_t offset, uint64_t length) const {
    return {address + offset, length, data == nullptr ? nullptr : data + offset};
  }
};

// Queues lie below 4 GiB and message data above, so a device with 32 address bits comes up and then
// cannot reach the data, as on a large machine with no IOMMU.
class Memory {
 public:
  // Bus addresses from here up are not the driver's.
  static constexpr uint64_t kEnd = uint64_t{1} << 40;

  // `on_new_window` is called when the map of the bus changes.
  explicit Memory(std::function<void()> on_new_window);

  // Each kind has room for more than a host can use: 4, 508 and 512 GiB.
  Buffer AllocateQueue(uint64_t size);
  Buffer AllocateData(uint64_t size) { return Allocate(data_, size); }
  // A later queue of the same size takes its place.
  void FreeQueue(const Buffer& queue) { free_queues_[queue.size].push_back(queue); }
  // Addresses only: what is written there vanishes.
  Buffer AllocateBlank(uint64_t size);
  // The same, for what is never watched. There are 128 GiB of these among the 512.
  Buffer AllocateUnwatched(uint64_t size);

  // Calls `landed` when the device has written to the last byte of any `stride` bytes of `buffer`:
  // the moment at which a processor spinning on that byte would see it.
  void Watch(const Buffer& buffer, uint64_t stride, std::function<void()> landed);
  void Unwatch(const Buffer& buffer);

  // For the driver's pci::Host.
  pci::MemoryWindow WindowAt(pci::DmaAddress address) const;
  void OnWritten(pci::DmaAddress address, uint32_t size) const;

 private:
  struct Chunk {
    uint64_t first;
    uint64_t size;
    std::unique_ptr<uint8_t, decltype(&std::free)> data;
  };
  // Each chunk is as large as all before it, so an idle host is small and a busy one has few
  // windows.
  struct Arena {
    uint64_t next;  // The first free address.
    uint64_t end;   // Of the last chunk.
    std::vector<Chunk> chunks;
  };
  struct Watcher {
    uint64_t first;
    uint64_t stride;
    std::function<void()> landed;
  };

  Buffer Allocate(Arena& arena, uint64_t size);

  std::function<void()> on_new_window_;
  Arena queues_;
  Arena data_;
  std::map<uint64_t, std::vector<Buffer>> free_queues_;  // By size.
  uint64_t next_blank_;
  uint64_t next_unwatched_;
  std::map<uint64_t, Watcher> watchers_;  // By their last address.
};

}  // namespace weft::driver
