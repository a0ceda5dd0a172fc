#include "hostif/process/memory/late_writes.h"

#include "model/pci/cache_line.h"

namespace weft::process {
namespace {

// A host's buffers hold no more. The device would have to wait, and cannot here.
constexpr size_t kMaxHeldBytes = 64 << 10;

}  // namespace

bool LateWrites::Write(pci::DmaAddress address, ByteView bytes) {
  if (held_bytes_ > kMaxHeldBytes) Flush();
  size_t landed = 0;
  if (held_.empty()) {
    const size_t first = pci::BytesInFirstLine(format_as(address), bytes.size());
    const WriteDelay delay =
        choose_(1 + (bytes.size() - first + pci::kCacheLineBytes - 1) / pci::kCacheLineBytes);
    if (delay.span == Time()) return land_(address, bytes);
    timer_.After(delay.span);
    if (delay.lines_landed != 0) landed = first + (delay.lines_landed - 1) * pci::kCacheLineBytes;
  }
  held_.emplace_back(pci::DmaAddress{format_as(address) + landed},
                     std::vector(bytes.begin() + static_cast<ptrdiff_t>(landed), bytes.end()));
  held_bytes_ += bytes.size() - landed;
  return landed == 0 || land_(address, bytes.first(landed));
}

void LateWrites::Flush() {
  timer_.Cancel();
  held_bytes_ = 0;
  for (const auto& [address, bytes] : std::exchange(held_, {})) land_(address, bytes);
}

}  // namespace weft::process
