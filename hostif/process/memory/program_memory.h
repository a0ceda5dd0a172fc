// The memory that programs have registered, and its place on the bus.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "hostif/process/memory/late_writes.h"
#include "hostif/process/memory/paged_memory.h"
#include "hostif/process/memory/pinned_pages.h"
#include "hostif/process/syscalls/result.h"
#include "hostif/process/syscalls/syscall.h"
#include "model/core/findings.h"
#include "model/pci/host.h"

namespace weft::process {

class ProgramMemory;

// The pages that a process had in a range. Devices can reach them for as long as this lasts.
class Pin {
 public:
  Pin(ProgramMemory& owner, std::shared_ptr<AddressSpace> space, FileId context, uint64_t start,
      uint64_t length, const std::vector<Area>& areas,
      const std::shared_ptr<void>& mapping = nullptr);
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin();

  pci::DmaAddress address() const { return address_; }
  // The smallest among its pages.
  uint64_t page_size() const { return page_size_; }
  // How many pages it touches, at their real size.
  uint64_t translation_entries() const;
  const AddressSpace& space() const { return *space_; }
  uint64_t start() const { return start_; }
  uint64_t length() const { return length_; }
  // It holds the data of messages, and no queue.
  void MarkAsRegion() { region_ = true; }
  // For the kernel's own look at it.
  [[nodiscard]] bool Read(uint64_t offset, ByteSpan bytes);
  [[nodiscard]] bool Write(uint64_t offset, ByteView bytes);
  // For a device that tells of its writes through pinned memory or events alone. Small writes can
  // then be gathered.
  void AllowWriteBehind() { write_behind_ = true; }
  // For a queue whose new entries the device learns of from a doorbell record alone. Never for
  // message data, which a program may change at any moment.
  void AllowReadAhead() { read_ahead_ = true; }
  // `handler` is called from within the access that finds the process gone, with its context.
  void OnLost(std::function<void()> handler) { on_lost_ = std::move(handler); }

 private:
  friend class ProgramMemory;

  // Calls `transfer(extent, space, address, part of bytes)` for each part, until one fails.
  template <typename Bytes, typename Transfer>
  bool Access(uint64_t offset, Bytes bytes, Transfer transfer);

  ProgramMemory& owner_;
  // Of the process that made it, and is charged for it.
  std::shared_ptr<AddressSpace> space_;
  FileId context_;
  uint64_t start_;
  uint64_t length_;
  uint64_t page_size_ = UINT64_MAX;
  Extents extents_;
  bool write_behind_ = false;
  bool read_ahead_ = false;
  bool region_ = false;
  // What the last access has met.
  const Extent* last_extent_ = nullptr;
  bool met_stale_ = false;
  pci::DmaAddress address_;
  std::function<void()> on_lost_;
};

// Hears of devices' accesses to regions, before they are made.
class RegionObserver {
 public:
  virtual ~RegionObserver() = default;
  virtual void OnRead(Pin& pin, uint64_t offset, uint64_t size) = 0;
  // True if it will make the write by itself.
  virtual bool OnWrite(Pin& pin, uint64_t offset, ByteView bytes) = 0;
  virtual void OnUnpin(Pin& pin) = 0;
};

struct PinnedRange {
  uint64_t start;
  uint64_t length;
  bool region;
};

struct ProgramMemoryConfig {
  std::string host;
  // Bus addresses are handed out from here up.
  uint64_t first_address;
  // If there is one, it binds every process.
  std::optional<uint64_t> locked_memory_limit;
  // Whether the caller has CAP_IPC_LOCK.
  std::function<bool(const Syscall&)> may_lock_any;
  Processes processes;
  Announce announce;
};

class ProgramMemory : public pci::Host {
 public:
  ProgramMemory(Findings& findings, RemoteMemory& remote_memory, ProgramMemoryConfig config);

  // With the checks and errors of Linux.
  Result<std::unique_ptr<Pin>> PinRange(const Syscall& syscall, uint64_t start, uint64_t length,
                                        bool writable);
  // Part of a memory file, which stands for a dma-buf. It counts against no limit.
  Result<std::unique_ptr<Pin>> PinFile(const Syscall& syscall, int descriptor, uint64_t offset,
                                       uint64_t length);
  // The pages that hold a range, for a device that pages on demand.
  Result<std::unique_ptr<PagedRange>> WatchRange(const Syscall& syscall, uint64_t start,
                                                 uint64_t length);
  PagedMemory& paged() { return paged_; }
  // Null for none.
  void SetObserver(RegionObserver* observer) { observer_ = observer; }
  std::shared_ptr<AddressSpace> SpaceOf(const Syscall& syscall) {
    return pages_.SpaceOf(syscall.pid(), syscall.memory());
  }
  // For the calls from kUnmapping to kEnding. False if the call touches no pinned page.
  bool PrepareFor(const Syscall& syscall);
  // Whether a device has written to a program since the last call.
  bool TakeActivity() { return std::exchange(written_, false); }
  // How often devices have read from programs.
  uint64_t reads() const { return reads_; }

  std::vector<PinnedRange> PinsOf(pid_t process) const;
  // Whether it writes, the program's address, and the bytes.
  TraceSource<bool, uint64_t, ByteView>& accesses() { return accesses_; }

  // From now on, `choose` is asked about each write. It gets the number of its cache lines.
  void DelayWrites(Simulation& simulation, std::function<WriteDelay(size_t lines)> choose);
  // For whatever must come after the writes so far.
  void LandWrites() {
    if (late_writes_) late_writes_->Flush();
  }

  bool Read(pci::DmaAddress address, ByteSpan bytes) override;
  bool Write(pci::DmaAddress address, ByteView bytes) override;
  void Interrupt(uint32_t /*vector*/) override {}

 private:
  friend class Pin;

  bool Land(pci::DmaAddress address, ByteView bytes);
  Errno CheckLimit(const Syscall& syscall, const AddressSpace& space, uint64_t pages) const;
  bool RemoveFromFiles(const Syscall& syscall);
  void PrepareForEnd(AddressSpace& space, bool keeps_descriptors);
  // Null unless one pin holds all of the range.
  Pin* PinAt(pci::DmaAddress address, uint64_t size);
  // Takes the outcome of a device's access, and returns what the device is to be told.
  bool Conclude(Pin& pin, uint64_t offset, uint64_t size, bool copied);

  Findings& findings_;
  RemoteMemory& remote_memory_;
  ProgramMemoryConfig config_;
  PinnedPages pages_;
  PagedMemory paged_{remote_memory_};
  RegionObserver* observer_ = nullptr;
  uint64_t next_address_;
  std::map<pci::DmaAddress, Pin*> pins_;
  // A cache of recent lookups, so that many idle queues do not slow a busy one.
  std::array<Pin*, 6> recent_{};
  std::optional<LateWrites> late_writes_;
  TraceSource<bool, uint64_t, ByteView> accesses_;
  bool written_ = false;
  uint64_t reads_ = 0;
};

}  // namespace weft::process
