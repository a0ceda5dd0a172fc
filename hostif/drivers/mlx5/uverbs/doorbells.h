// Finds the doorbells that a program has rung.
//
// Its doorbell pages are plain shared memory, which keeps only the last write. So a write there
// names one queue, but may hide others, and the queues' doorbell records say what happened. Records
// of queues that have been busy are read at once, and so are all others unless that was just done.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "hostif/os/descriptor.h"
#include "hostif/process/memory/program_memory.h"

namespace weft::process::mlx5 {

class Doorbells;

// A queue's doorbell record. Its second word is a QP's send counter, or a CQ's last request for an
// event.
class Record {
 public:
  static constexpr uint32_t kBytes = 8;
  // The offset of its doorbell in a UAR, and the number that is written there.
  using Queue = std::pair<uint32_t, uint32_t>;

  Record(const Record&) = delete;
  Record& operator=(const Record&) = delete;
  ~Record();

  pci::DmaAddress address() const { return page_->pin->address() + page_->offset + offset_; }
  // Calls `changed` with the word's bytes whenever a doorbell finds it changed, from zero at first.
  void Watch(Queue queue, std::function<void(ByteView word)> changed);
  void Unwatch();
  // Gives the word a value that no library writes, so that even a zero is a change.
  void Poison();

 private:
  friend class Doorbells;
  // Many records share one.
  struct Page {
    std::shared_ptr<Pin> pin;
    uint64_t offset = 0;  // In the pin.
    std::multimap<uint32_t, Record*> records;
    // If not zero, the page stays on the busy list for this many more reads without a change.
    uint32_t busy_reads = 0;
    // As it was last read, or empty. Comparing is much quicker than visiting each record.
    std::vector<uint8_t> bytes;
  };

  Record(Doorbells& doorbells, std::shared_ptr<Page> page, uint32_t offset);

  Doorbells& doorbells_;
  std::shared_ptr<Page> page_;
  uint32_t offset_;
  std::multimap<uint32_t, Record*>::iterator entry_;
  Queue queue_;
  uint32_t seen_ = 0;
  std::function<void(ByteView)> changed_;
};

class Doorbells {
 public:
  // On the virtual clock, the caller decides when all records are read.
  Doorbells(ProgramMemory& memory, bool virtual_clock)
      : memory_(memory), virtual_clock_(virtual_clock) {}

  // By its offset in the context's file.
  void AddUar(uint64_t offset, os::Mapping page) { uars_[offset] = std::move(page); }
  void RemoveUar(uint64_t offset) { uars_.erase(offset); }
  bool HasUar(uint64_t offset) const { return uars_.contains(offset); }
  Result<std::unique_ptr<Record>> PinRecord(const Syscall& syscall, uint64_t address);
  // In a pin of whole pages.
  std::unique_ptr<Record> RecordIn(std::shared_ptr<Pin> pin, uint64_t offset);

  // True if any was rung, or may yet be found. A thorough poll leaves none for later.
  bool Poll(bool thoroughly);

 private:
  friend class Record;
  // A process and an address of its own, or zero and a bus address.
  using Place = std::pair<pid_t, uint64_t>;

  bool TakeDoorbells();
  void MarkBusy(const std::shared_ptr<Record::Page>& page);
  void Sweep();
  // True if a record had changed.
  static bool Read(Record::Page& page);

  ProgramMemory& memory_;
  bool virtual_clock_;
  std::map<uint64_t, os::Mapping> uars_;
  std::map<Place, std::weak_ptr<Record::Page>> pages_;
  std::map<Record::Queue, Record*> watched_;
  std::vector<std::weak_ptr<Record::Page>> busy_;
  // A doorbell has rung since all pages were last read.
  bool sweep_owed_ = false;
  std::chrono::steady_clock::time_point next_sweep_;
};

}  // namespace weft::process::mlx5
