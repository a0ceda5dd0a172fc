// What every kind of queue has in a program's memory: a ring of entries, and a doorbell record.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "hostif/process/mlx5/provider.h"

namespace weft::process::mlx5 {

inline constexpr uint32_t kUserIndexMask = 0xff'ffff;

struct Rings {
  std::unique_ptr<Pin> buffer;  // Null for a QP that has no queue.
  std::unique_ptr<Record> record;
};

inline Result<Rings> PinRings(Provider& provider, const Caller& caller, uint64_t buffer,
                              uint64_t bytes, uint64_t record) {
  Rings rings;
  if (bytes != 0) {
    auto pin =
        provider.context().kernel().memory.PinRange(caller, buffer, bytes, /*writable=*/true);
    if (!pin.ok()) return pin.error();
    rings.buffer = std::move(*pin);
    rings.buffer->AllowBatching();
  }
  auto pinned = provider.doorbells().PinRecord(caller, record);
  if (!pinned.ok()) return pinned.error();
  rings.record = std::move(*pinned);
  return rings;
}

inline roce::PageList PagesOf(const Rings& rings) {
  return rings.buffer ? roce::PageList::Contiguous(rings.buffer->address()) : roce::PageList{};
}

// Takes a queue off one of the device's lists. After a reset of the card, its number may be
// another's.
template <typename Map, typename Object>
void Unlist(Map& map, typename Map::key_type number, Object* object) {
  const auto [first, end] = map.equal_range(number);
  const auto found = std::find_if(first, end, [&](auto& entry) { return entry.second == object; });
  if (found != end) map.erase(found);
}

}  // namespace weft::process::mlx5
