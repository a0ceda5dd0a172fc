// The bus addresses that a client has opened to its device, and the files behind them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "hostif/os/descriptor.h"
#include "hostif/vfio_user/protocol.h"
#include "model/core/field.h"
#include "model/pci/host.h"

namespace weft::vfio_user {

// A file that is sealed against shrinking, as QEMU's memfd is, is mapped once, however many ranges
// name it. Any other is read and written, since a mapping of it could fault.
class MemoryMap {
 public:
  static constexpr size_t kMaxFiles = 32;

  // These return an errno, or zero. A range may have no file, and then only the client can reach
  // it.
  int Add(const DmaMap& request, os::Descriptor file);
  // Removes every range within these bounds, which must cut none.
  int Remove(uint64_t address, uint64_t size);
  void Clear() { ranges_.clear(); }

  enum class Backing : uint8_t { kUnmapped, kForbidden, kFile, kClient };
  // Who holds the byte at `address`, for a read or a write.
  Backing BackingAt(uint64_t address, bool write) const;
  // The range that holds `address`, or the gap between two.
  pci::MemoryWindow WindowAt(uint64_t address) const;
  // These reach files only.
  bool Read(uint64_t address, ByteSpan bytes) const;
  bool Write(uint64_t address, ByteView bytes) const;

 private:
  struct File;
  struct Range {
    uint64_t first;
    uint64_t last;
    uint64_t offset;
    bool readable;
    bool writable;
    std::shared_ptr<const File> file;
  };

  int Attach(os::Descriptor descriptor, Range& range);
  const Range* Find(uint64_t address) const;
  template <typename Bytes, typename Transfer>
  bool ForEachPiece(uint64_t address, Bytes bytes, Transfer transfer) const;

  std::map<uint64_t, Range> ranges_;  // By their last address.
  std::vector<std::weak_ptr<const File>> files_;
};

}  // namespace weft::vfio_user
