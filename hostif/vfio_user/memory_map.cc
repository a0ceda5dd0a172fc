#include "hostif/vfio_user/memory_map.h"

#include <linux/vfio.h>
#include <sys/stat.h>

#include <cerrno>
#include <utility>

#include "hostif/os/line_vector.h"

namespace weft::vfio_user {
namespace {

// So that a client's files cannot use up the simulator's address space.
constexpr uint64_t kMaxMappedBytes = uint64_t{1} << 40;

}  // namespace

struct MemoryMap::File {
  dev_t device;
  ino_t inode;
  uint64_t size;
  os::Descriptor descriptor;
  os::Mapping mapping;
};

int MemoryMap::Add(const DmaMap& request, os::Descriptor file) {
  Range range{.first = request.address,
              .last = request.address + request.size - 1,
              .offset = request.offset,
              .readable = (request.flags & VFIO_DMA_MAP_FLAG_READ) != 0,
              .writable = (request.flags & VFIO_DMA_MAP_FLAG_WRITE) != 0};
  if (request.size == 0 || range.last < range.first) return EINVAL;
  const auto next = ranges_.lower_bound(range.first);
  if (next != ranges_.end() && next->second.first <= range.last) return EEXIST;
  if (ranges_.size() >= kMaxDmaMaps) return ENOSPC;
  if (file.valid()) {
    if (const int error = Attach(std::move(file), range); error != 0) return error;
  }
  ranges_.emplace(range.last, range);
  return 0;
}

int MemoryMap::Attach(os::Descriptor descriptor, Range& range) {
  // The seal first: only then is the size that follows sure to last.
  const int seals = fcntl(descriptor.get(), F_GET_SEALS);
  struct stat status{};
  if (fstat(descriptor.get(), &status) != 0 || !S_ISREG(status.st_mode)) return EINVAL;
  const auto size = static_cast<uint64_t>(status.st_size);
  if (range.offset >= size || range.last - range.first >= size - range.offset) return EINVAL;

  std::erase_if(files_, [](const auto& known) { return known.expired(); });
  for (const auto& weak : files_) {
    const auto known = weak.lock();
    if (known->device == status.st_dev && known->inode == status.st_ino && known->size == size) {
      range.file = known;
      return 0;
    }
  }
  if (files_.size() >= kMaxFiles) return ENOSPC;
  os::Mapping mapping;
  if (seals >= 0 && (seals & F_SEAL_SHRINK) != 0 && size <= kMaxMappedBytes) {
    mapping = os::Mapping(descriptor.get(), 0, size);
  }
  range.file = std::make_shared<File>(status.st_dev, status.st_ino, size, std::move(descriptor),
                                      std::move(mapping));
  files_.push_back(range.file);
  return 0;
}

int MemoryMap::Remove(uint64_t address, uint64_t size) {
  const uint64_t last = address + size - 1;
  if (size == 0 || last < address) return EINVAL;
  const Range* at_start = Find(address);
  const Range* at_end = Find(last);
  if (at_start != nullptr && at_start->first != address) return EINVAL;
  if (at_end != nullptr && at_end->last != last) return EINVAL;
  ranges_.erase(ranges_.lower_bound(address), ranges_.upper_bound(last));
  return 0;
}

const MemoryMap::Range* MemoryMap::Find(uint64_t address) const {
  const auto found = ranges_.lower_bound(address);
  return found != ranges_.end() && found->second.first <= address ? &found->second : nullptr;
}

MemoryMap::Backing MemoryMap::BackingAt(uint64_t address, bool write) const {
  const Range* range = Find(address);
  if (range == nullptr) return Backing::kUnmapped;
  if (!(write ? range->writable : range->readable)) return Backing::kForbidden;
  return range->file != nullptr ? Backing::kFile : Backing::kClient;
}

pci::MemoryWindow MemoryMap::WindowAt(uint64_t address) const {
  const Range* range = Find(address);
  if (range == nullptr) {
    const auto next = ranges_.lower_bound(address);
    return {.first = next == ranges_.begin() ? 0 : std::prev(next)->second.last + 1,
            .last = next == ranges_.end() ? UINT64_MAX : next->second.first - 1};
  }
  pci::MemoryWindow window{.first = range->first, .last = range->last};
  if (range->readable && range->file != nullptr && range->file->mapping.valid()) {
    window.kind = pci::MemoryWindow::Kind::kDirect;
    window.data = &range->file->mapping.bytes()[range->offset];
    window.writable = range->writable;
  }
  return window;
}

template <typename Bytes, typename Transfer>
bool MemoryMap::ForEachPiece(uint64_t address, Bytes bytes, Transfer transfer) const {
  if (!bytes.empty() && address + (bytes.size() - 1) < address) return false;
  while (!bytes.empty()) {
    const Range* range = Find(address);
    if (range == nullptr || range->file == nullptr) return false;
    const Bytes piece = Clip(bytes, 0, range->last - address + 1);
    if (!transfer(*range, static_cast<off_t>(range->offset + (address - range->first)), piece)) {
      return false;
    }
    address += piece.size();
    bytes = bytes.subspan(piece.size());
  }
  return true;
}

bool MemoryMap::Read(uint64_t address, ByteSpan bytes) const {
  return ForEachPiece(address, bytes, [](const Range& range, off_t offset, ByteSpan piece) {
    return range.readable &&
           std::cmp_equal(pread(range.file->descriptor.get(), piece.data(), piece.size(), offset),
                          piece.size());
  });
}

bool MemoryMap::Write(uint64_t address, ByteView bytes) const {
  return ForEachPiece(address, bytes, [](const Range& range, off_t offset, ByteView piece) {
    return range.writable && os::WriteByLine(range.file->descriptor.get(), offset, piece);
  });
}

}  // namespace weft::vfio_user
