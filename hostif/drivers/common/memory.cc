#include "hostif/drivers/common/memory.h"

#include <algorithm>
#include <new>
#include <utility>

#include "model/core/units.h"

namespace weft::driver {
namespace {

constexpr uint64_t kFirstQueue = MiB(1).count();
constexpr uint64_t kFirstData = GiB(4).count();
constexpr uint64_t kFirstUnwatched = GiB(512).count();
constexpr uint64_t kFirstBlank = GiB(640).count();
constexpr uint64_t kSmallestChunk = KiB(16).count();
// Beyond this, a chunk is only as large as what it must hold.
constexpr uint64_t kLargestSpareChunk = MiB(64).count();

constexpr uint64_t WholeCacheLines(uint64_t size) {
  return (std::max<uint64_t>(size, 1) + 63) & ~63;
}

}  // namespace

Memory::Memory(std::function<void()> on_new_window)
    : on_new_window_(std::move(on_new_window)),
      queues_{.next = kFirstQueue, .end = kFirstQueue},
      data_{.next = kFirstData, .end = kFirstData},
      next_blank_(kFirstBlank),
      next_unwatched_(kFirstUnwatched) {}

Buffer Memory::Allocate(Arena& arena, uint64_t size) {
  const uint64_t taken = WholeCacheLines(size);
  if (taken > arena.end - arena.next) {
    const uint64_t so_far = arena.chunks.empty() ? 0 : arena.end - arena.chunks.front().first;
    const uint64_t chunk = std::max(taken, std::clamp(so_far, kSmallestChunk, kLargestSpareChunk));
    // Unlike new, calloc leaves large blocks untouched until they are used.
    auto* data = static_cast<uint8_t*>(std::calloc(chunk, 1));
    if (data == nullptr) throw std::bad_alloc();
    arena.chunks.push_back({arena.end, chunk, {data, &std::free}});
    arena.next = arena.end;
    arena.end += chunk;
    on_new_window_();
  }
  const Chunk& chunk = arena.chunks.back();
  const uint64_t address = std::exchange(arena.next, arena.next + taken);
  return {pci::DmaAddress{address}, size, chunk.data.get() + (address - chunk.first)};
}

Buffer Memory::AllocateQueue(uint64_t size) {
  const auto free = free_queues_.find(size);
  if (free == free_queues_.end() || free->second.empty()) return Allocate(queues_, size);
  const Buffer queue = free->second.back();
  free->second.pop_back();
  std::ranges::fill(queue.bytes(), 0);
  return queue;
}

Buffer Memory::AllocateBlank(uint64_t size) {
  return {pci::DmaAddress{std::exchange(next_blank_, next_blank_ + WholeCacheLines(size))}, size};
}

Buffer Memory::AllocateUnwatched(uint64_t size) {
  const uint64_t address = std::exchange(next_unwatched_, next_unwatched_ + WholeCacheLines(size));
  return {pci::DmaAddress{address}, size};
}

void Memory::Watch(const Buffer& buffer, uint64_t stride, std::function<void()> landed) {
  const auto first = static_cast<uint64_t>(buffer.address);
  watchers_[first + buffer.size - 1] = {first, stride, std::move(landed)};
}

void Memory::Unwatch(const Buffer& buffer) {
  watchers_.erase(static_cast<uint64_t>(buffer.address) + buffer.size - 1);
}

pci::MemoryWindow Memory::WindowAt(pci::DmaAddress address) const {
  using Kind = pci::MemoryWindow::Kind;
  const auto at = static_cast<uint64_t>(address);
  if (at >= kFirstBlank) return {.kind = Kind::kBlank, .first = kFirstBlank, .last = kEnd - 1};
  if (at >= kFirstUnwatched)
    return {
        .kind = Kind::kBlank, .first = kFirstUnwatched, .last = kFirstBlank - 1, .unwatched = true};
  const bool data = at >= kFirstData;
  for (const Chunk& chunk : (data ? data_ : queues_).chunks) {
    if (at - chunk.first < chunk.size) {
      return {Kind::kDirect, chunk.first, chunk.first + chunk.size - 1, chunk.data.get()};
    }
  }
  return {.kind = Kind::kIndirect, .first = at, .last = at};
}

void Memory::OnWritten(pci::DmaAddress address, uint32_t size) const {
  const auto start = static_cast<uint64_t>(address);
  const auto found = watchers_.lower_bound(start);
  if (found == watchers_.end() || start < found->second.first) return;
  const Watcher& watcher = found->second;
  const uint64_t offset = start - watcher.first;
  for (uint64_t n = offset / watcher.stride; n < (offset + size) / watcher.stride; ++n) {
    watcher.landed();
  }
}

}  // namespace weft::driver
