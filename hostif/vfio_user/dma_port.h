// A function's way to its client's bus: through shared files, or else by DMA_READ and DMA_WRITE.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "hostif/vfio_user/connection.h"
#include "hostif/vfio_user/memory_map.h"
#include "model/pci/function.h"

namespace weft::vfio_user {

// A write by message is posted. Later writes to files, and interrupts, wait until the client has
// confirmed it. A read by message stops the simulator until it is answered.
class DmaPort {
 public:
  // A client that is silent for this long has its accesses refused, until it speaks again.
  static constexpr std::chrono::milliseconds kTimeout{10'000};

  DmaPort(pci::Function& function, const MemoryMap& memory, std::function<void(uint32_t)> signal);

  // Null when the client has gone.
  void Connect(Connection* connection);
  void OnReply(const Message& reply);
  void DropWaitingWrites() { waiting_.clear(); }
  void set_timeout(std::chrono::milliseconds timeout) { timeout_ = timeout; }

  // As pci::Host has them.
  pci::MemoryWindow WindowAt(uint64_t address) const;
  bool Read(uint64_t address, ByteSpan bytes);
  bool Write(uint64_t address, ByteView bytes);
  void Interrupt(uint32_t vector);

 private:
  enum class Route : uint8_t { kNone, kFile, kMessage };
  struct Waiting {
    uint64_t address;
    std::vector<uint8_t> data;  // Within a page.
    std::optional<uint32_t> vector;
  };
  struct Unconfirmed {
    uint16_t id;
    uint64_t address;
    uint32_t size;
  };
  struct PendingRead {
    uint16_t id;
    ByteSpan bytes;
    std::optional<bool> success;
  };

  bool busy() const { return !waiting_.empty() || !unconfirmed_.empty(); }
  Route RouteOf(uint64_t address, bool write) const;
  // How much of `size` bytes at `address` goes by one route, and in one message.
  size_t PieceAt(uint64_t address, size_t size) const;
  bool ReadByMessage(uint64_t address, ByteSpan bytes);
  bool MakeRoom();
  void SendWaiting();
  // Tells the function why, if it has to give up.
  bool Succeeded(Connection::Outcome outcome);
  Connection::Outcome Await(const std::function<bool()>& done);

  pci::Function& function_;
  const MemoryMap& memory_;
  std::function<void(uint32_t)> signal_;
  Connection* connection_ = nullptr;
  std::chrono::milliseconds timeout_ = kTimeout;
  std::deque<Waiting> waiting_;
  std::deque<Unconfirmed> unconfirmed_;
  std::optional<PendingRead> read_;
  bool silent_ = false;
};

}  // namespace weft::vfio_user
