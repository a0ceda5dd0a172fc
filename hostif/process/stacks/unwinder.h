// Walks the stacks of one process, by the call frame information in its files.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "hostif/os/descriptor.h"
#include "hostif/process/stacks/backtrace.h"
#include "hostif/process/syscalls/procfs.h"

struct Dwfl;

namespace weft::process {

// Those that are known, by their numbers in DWARF.
struct Registers {
  static constexpr int kStackPointer = 7;

  uint64_t instruction_pointer = 0;
  std::array<std::optional<uint64_t>, 16> general;
};

class Unwinder {
 public:
  explicit Unwinder(pid_t process);

  // The thread must not be running.
  Backtrace Unwind(const Registers& registers);
  // For a stack that the process has walked by itself.
  Backtrace Locate(std::span<const uint64_t> return_addresses);
  // The reverse of that. It leaves out frames that lie in none of the process's files.
  std::vector<uint64_t> ReturnAddressesOf(const Backtrace& backtrace);

 private:
  void LoadModules();
  // Reads the process's modules again if it may have loaded another. True if it did so.
  bool LearnOf(std::span<const uint64_t> addresses);
  std::vector<uint64_t> Walk(const Registers& registers);
  Backtrace Intern(const std::vector<uint64_t>& addresses);
  bool ReadWord(uint64_t address, uint64_t& word);

  pid_t process_;
  os::Descriptor memory_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> modules_;
  std::set<uint64_t> pages_of_no_module_;
  std::map<std::vector<uint64_t>, Backtrace> known_;

  // During a walk.
  const Registers* registers_ = nullptr;
  std::optional<uint64_t> page_number_;
  std::array<uint64_t, kPageBytes / sizeof(uint64_t)> page_{};
};

}  // namespace weft::process
