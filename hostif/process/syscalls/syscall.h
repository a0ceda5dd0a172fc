// A thread that waits in a system call: its arguments, its memory and the way back to it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "hostif/os/descriptor.h"
#include "hostif/process/protocol.h"
#include "hostif/process/syscalls/bytes.h"
#include "hostif/process/syscalls/causes.h"
#include "hostif/process/syscalls/wakeup.h"

namespace weft::process {

using os::Descriptor;
using protocol::FileId;

FileId IdOf(int descriptor);

// These are false unless all was copied. `memory` is a process's /proc/PID/mem.
bool ReadMemory(int memory, uint64_t address, ByteSpan bytes);
bool WriteMemory(int memory, uint64_t address, ByteView bytes);

// To a supervisor, with a copy of the descriptor `given` if that is one.
void SendOrder(int socket, protocol::Order order, int given = -1);

// If it is destroyed before Return(), the call fails with EIO.
class Syscall {
 public:
  using Socket = std::weak_ptr<const Descriptor>;

  // `directory` is the thread's in /proc.
  Syscall(Socket supervisor, const protocol::Request& request, Descriptor directory);
  Syscall(const Syscall&) = delete;
  Syscall& operator=(const Syscall&) = delete;
  ~Syscall() { Return(-EIO); }

  const protocol::Request& request() const { return request_; }
  pid_t pid() const { return request_.process; }
  int proc_directory() const { return directory_.get(); }
  int memory() const { return memory_.get(); }
  // True from the loss of its memory on. What /proc then says of it must not be held against it.
  bool CallerHasEnded() const;

  [[nodiscard]] bool Read(uint64_t address, ByteSpan bytes) const {
    return ReadMemory(memory(), address, bytes);
  }
  [[nodiscard]] bool Write(uint64_t address, ByteView bytes) const {
    return WriteMemory(memory(), address, bytes);
  }
  // What the caller has open as `descriptor`.
  std::optional<FileId> FileAt(int64_t descriptor) const;
  Descriptor OpenFileAt(int64_t descriptor, int flags) const;
  // As /proc shows it: "/memfd:name (deleted)". Empty if it is not open.
  std::string NameOfFileAt(int64_t descriptor) const;
  // The same open file, for one that cannot be opened afresh. If invalid, errno says why.
  Descriptor DuplicateFileAt(int descriptor) const;

  // The pages are faulted in before the call returns, and no call takes them away unannounced.
  void NotePinned(uint64_t address, uint64_t size, bool writable) const;
  // The descriptor goes with the result. Its number is stored in `bytes` at `address`.
  void Give(Descriptor descriptor, uint64_t address = 0, uint64_t bytes = 0);
  // The descriptor takes the place of the one that the call is on, even if the call fails.
  void Replace(Descriptor descriptor);
  // A result, or a negated errno.
  void Return(int64_t result);
  // `deliver` gets what sends the answer, and must call that sooner or later.
  using Deliver = std::function<void(std::function<void()> send)>;
  void DeliverBy(Deliver deliver) { deliver_ = std::move(deliver); }

 private:
  Socket supervisor_;
  protocol::Request request_;
  Descriptor directory_;
  Descriptor memory_;
  protocol::Order reply_;
  Descriptor given_;
  Deliver deliver_;
};

}  // namespace weft::process
