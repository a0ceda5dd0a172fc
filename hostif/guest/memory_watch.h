// Reads a guest's kernel log for the programs that its kernel has killed for lack of memory.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "hostif/guest/kernel_log.h"

namespace weft::guest {

struct KilledProgram {
  // A size for the guest, in GiB, in which the program would have fitted so far. It is at least
  // twice the present one, since the program was still growing.
  uint64_t AdvisedGibibytes(uint64_t guest_bytes) const;

  std::string name;
  uint64_t mapped_bytes = 0;
  uint64_t used_bytes = 0;
};

class MemoryWatch {
 public:
  using Report = std::function<void(const KilledProgram&)>;

  MemoryWatch(const KernelLog& log, Report report)
      : path_(log.path), report_(std::move(report)), offset_(log.start) {}

  // Reports those of the whole lines that are new.
  void Read();

 private:
  std::string path_;
  Report report_;
  int64_t offset_;
};

}  // namespace weft::guest
