// The simulator's half of --sanitize, for one host: it watches what devices do to programs' memory,
// and answers the preload.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>

#include "hostif/os/pruner.h"
#include "hostif/process/memory/mapping_changes.h"
#include "hostif/process/sanitizer/held_data.h"

namespace weft::process::sanitizer {

class Sanitizer : public RegionObserver {
 public:
  Sanitizer(Kernel& kernel, const MappingChanges& changes);
  ~Sanitizer() override { kernel_.memory.SetObserver(nullptr); }

  // Makes the file that programs know as kCountersPath.
  Errno CreateCounters(const std::string& path);
  // For protocol::Call::kSanitizer.
  int64_t Answer(const Syscall& syscall);
  // When all writes so far have reached the programs.
  void Poll();
  void PublishMappingChanges();
  HeldData& held_data() { return held_; }

  void OnRead(Pin& pin, uint64_t offset, uint64_t size) override;
  bool OnWrite(Pin& pin, uint64_t offset, ByteView bytes) override;
  void OnUnpin(Pin& pin) override;

 private:
  struct LoggedWrite {
    const AddressSpace* space;
    Range range;
    uint64_t number;
  };
  using Place = std::pair<const AddressSpace*, uint64_t>;

  void Publish(uint64_t Counters::* counter, uint64_t value);
  Writes ListWrites(const AddressSpace& space, uint64_t since) const;
  int64_t NextMappingChange(const Syscall& syscall, const AddressSpace& space,
                            uint64_t number) const;
  void CheckNotFreed(const Pin& pin, Range used, bool written) const;

  Kernel& kernel_;
  const MappingChanges& changes_;
  os::Mapping counters_;
  HeldData held_{kernel_};
  // The latest writes. One that continues the last is joined to it.
  std::deque<LoggedWrite> writes_;
  uint64_t writes_made_ = 0;
  uint64_t last_forgotten_ = 0;
  struct Freed {
    std::weak_ptr<const AddressSpace> space;
    LocatedReport report;
  };
  std::map<Place, Freed> freed_;
  os::Pruner pruner_;
};

}  // namespace weft::process::sanitizer
