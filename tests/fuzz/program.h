// A program as the kernel of a process host sees it: its memory, its files and its system calls.
//
// Its memory is a file and its /proc directory is made up, so no request can name anything real.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "hostif/process/syscalls/files.h"
#include "hostif/process/syscalls/result.h"
#include "model/core/simulation.h"
#include "tests/fuzz/bus.h"

namespace weft::fuzz {

class Program {
 public:
  static constexpr int kFiles = 8;

  Program(Simulation& simulation, Input& input);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  // On a page of its own, and not zeroed. Memory is used again when it runs out.
  Block Allocate(size_t size);
  Block Copy(ByteView bytes);

  // Returns the program's number for it. The oldest file makes room.
  int Keep(process::Result<os::Descriptor> file);
  void Close(int file) { files_[file] = {}; }
  int descriptor(int file) const { return files_[file].get(); }
  // Reads or writes what the program would map.
  void ReadFile(int file, uint64_t offset, ByteSpan bytes) const;
  void WriteFile(int file, uint64_t offset, ByteView bytes) const;
  // Takes what waits in a pipe.
  void Drain(int file) const;

  // Now and then it does not wait for the result, as if another thread went on. A file that comes
  // with the result is kept as given().
  std::optional<int64_t> Call(process::protocol::Request request,
                              const std::function<void(std::unique_ptr<process::Syscall>)>& serve);
  std::optional<int64_t> Call(process::Files& files, int file, process::protocol::Call call,
                              uint64_t address, uint64_t size);
  int given() const { return given_; }

  // Its memory goes first, as when it is killed.
  void LoseMemory();
  void CloseAll() { files_ = {}; }

 private:
  Simulation& simulation_;
  Input& input_;
  os::Descriptor memory_;
  os::Descriptor own_end_;
  std::shared_ptr<os::Descriptor> kernel_end_ = std::make_shared<os::Descriptor>();
  uint64_t calls_ = 0;
  uint64_t used_ = 0;
  std::array<os::Descriptor, kFiles> files_;
  int kept_ = 0;
  int given_ = -1;
};

}  // namespace weft::fuzz
