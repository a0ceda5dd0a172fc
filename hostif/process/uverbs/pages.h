// Pages of a context's file, which its program maps to share rings with the kernel or the device.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "hostif/process/uverbs/context.h"

namespace weft::process::uverbs {

// They start as zeros, whatever the program wrote there before.
class Pages {
 public:
  // The size of each range of the file that is in use, by its offset.
  using Ranges = std::map<uint64_t, uint64_t>;

  Pages(Ranges& taken, uint64_t offset, os::Mapping mapping)
      : taken_(taken), offset_(offset), mapping_(std::move(mapping)) {
    taken_.emplace(offset_, bytes().size());
    Discard();
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() {
    Discard();
    taken_.erase(offset_);
  }

  // Where the program maps them.
  uint64_t offset() const { return offset_; }
  ByteSpan bytes() const { return mapping_.bytes(); }

 private:
  void Discard() const { madvise(bytes().data(), bytes().size(), MADV_REMOVE); }

  Ranges& taken_;
  uint64_t offset_;
  os::Mapping mapping_;
};

// Hands out the file from `first_offset` on. It outlives its pages.
class PageAllocator {
 public:
  explicit PageAllocator(const Context& context, uint64_t first_offset = 0)
      : context_(context), first_offset_(first_offset) {}

  bool StartsPages(uint64_t offset) const { return taken_.contains(offset); }

  // At least one page, in the first gap that fits. Null if there is none.
  std::unique_ptr<Pages> Allocate(uint64_t bytes) {
    const uint64_t size = (std::max<uint64_t>(bytes, 1) + kPageBytes - 1) / kPageBytes * kPageBytes;
    uint64_t offset = first_offset_;
    for (const auto& [start, length] : taken_) {
      if (offset + size <= start) break;
      offset = start + length;
    }
    if (offset + size > Context::kFileBytes) return nullptr;
    os::Mapping mapping = context_.Map(offset, size);
    return mapping.valid() ? std::make_unique<Pages>(taken_, offset, std::move(mapping)) : nullptr;
  }

 private:
  const Context& context_;
  uint64_t first_offset_;
  Pages::Ranges taken_;
};

}  // namespace weft::process::uverbs
