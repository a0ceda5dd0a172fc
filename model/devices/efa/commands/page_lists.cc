// REG_MR from the admin queue, with the three ways in which it lists a region's pages.
#include <algorithm>
#include <vector>

#include "model/devices/efa/card.h"

namespace weft::efa {
namespace {

constexpr size_t kPointerBytes = sizeof(uint64_t);

DmaAddress PointerAt(ByteView pointers, size_t index) {
  return Get<DmaAddress>(pointers.subspan(index * kPointerBytes), U64(0));
}

// Each of these fills `list`, and is false if it cannot.

bool ReadInline(ByteView place, ByteSpan list) {
  CopyBytes(place, list);
  return list.size() <= RegMrEntry::kInlinePages * kPointerBytes;
}

bool ReadDirect(pci::Dma& dma, ByteView buffer, ByteSpan list) {
  return Get(buffer, ControlBuffer::kLength) >= list.size() &&
         dma.Read(Get<DmaAddress>(buffer, ControlBuffer::kAddress), list);
}

bool ReadIndirect(pci::Dma& dma, ByteView buffer, ByteSpan list) {
  std::vector<uint8_t> chunk;
  while (!list.empty()) {
    const size_t pieces =
        std::min<size_t>(PageListChunk::kPointers, (list.size() + PageListChunk::kPieceBytes - 1) /
                                                       PageListChunk::kPieceBytes);
    std::vector<uint8_t> next(pieces * kPointerBytes + ControlBuffer::kBytes);
    if (!ReadDirect(dma, buffer, next)) return false;
    chunk = std::move(next);
    for (size_t i = 0; i < pieces; ++i) {
      if (!dma.Read(PointerAt(chunk, i), Clip(list, 0, PageListChunk::kPieceBytes))) return false;
      list = Clip(list, PageListChunk::kPieceBytes);
    }
    buffer = ByteView(chunk).last(ControlBuffer::kBytes);
  }
  return true;
}

bool ReadList(const Call& call, ByteSpan list) {
  const ByteView place = call.in.subspan(RegMrEntry::kPages);
  if (!Get<bool>(call.in, AdminEntry::kHasBuffer)) return ReadInline(place, list);
  const bool indirect = Get<bool>(call.in, AdminEntry::kBufferIsIndirect);
  return (indirect ? ReadIndirect : ReadDirect)(call.card.dma(), place, list);
}

}  // namespace

Status RegisterMemory(const Call& call) {
  using Entry = RegMrEntry;
  const uint32_t log_page_size = Get(call.in, Entry::kLogPageSize);
  const uint64_t page_size = uint64_t{1} << log_page_size;
  if (Get<bool>(call.in, Entry::kPhysical) || Get<bool>(call.in, NewerFields::kMrLogPageSizeTop) ||
      (page_size & Capabilities::kPageSizes) == 0) {
    return RefuseUnsupported(call,
                             "physical regions, or pages of other sizes than 4 KiB and 2 MiB");
  }
  RegMr command{.pd = Get<PdNumber>(call.in, Entry::kPd),
                .rights = {.local_write = Get<bool>(call.in, Entry::kLocalWrite),
                           .remote_read = Get<bool>(call.in, Entry::kRemoteRead),
                           .remote_write = Get<bool>(call.in, Entry::kRemoteWrite)},
                .start = Get<uint64_t>(call.in, Entry::kStart),
                .length = Get<uint64_t>(call.in, Entry::kLength)};
  command.pages = {.log_page_size = log_page_size, .offset = command.start % page_size};
  // The driver leaves the command's own count at zero.
  command.page_count =
      command.length / page_size +
      (command.pages.offset + command.length % page_size + page_size - 1) / page_size;

  // A list that is too long is refused unread.
  if (command.page_count <= Capabilities::kRegionPages) {
    std::vector<uint8_t> list(command.page_count * kPointerBytes);
    if (!ReadList(call, list)) {
      return call.card.Refuse(cause::kBadPageList,
                              "refused REG_MR: the list of its {} pages is too short, or cannot be "
                              "read.",
                              command.page_count);
    }
    command.pages.pages.resize(command.page_count);
    for (size_t i = 0; i < command.page_count; ++i) command.pages.pages[i] = PointerAt(list, i);
  }
  const Result<uint32_t> key = call.Run(command);
  if (!key.ok()) return key.error();
  Set(call.out, Entry::kLkeyOut, *key);
  Set(call.out, Entry::kRkeyOut, *key);
  return Status::kOk;
}

}  // namespace weft::efa
