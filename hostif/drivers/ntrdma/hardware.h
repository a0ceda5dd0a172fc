// The bridge and the DMA engine in their slots: all that the driver touches, and their set-up.
//
// The last BAR is the flat window, in which an offset is a physical address of the peer. On
// Broadwell BAR2 is the control window, which leads to the peer's registers. Skylake has registers
// in BAR0 that stand for the peer's.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>

#include "hostif/drivers/ntrdma/physical_memory.h"
#include "model/devices/ntb/uncore.h"
#include "model/pci/slot.h"

namespace weft::ntrdma {

// The doorbells in use, beside the bridge's own.
inline constexpr uint32_t kMessageDoorbell = 0;
inline constexpr uint32_t kHandshakeDoorbell = 5;

class Hardware : private pci::Host {
 public:
  // `on_interrupt` is called for any vector of any function, from within the function.
  Hardware(ntb::Uncore& uncore, Bytes memory, std::function<void()> on_interrupt);

  // What the BIOS and the bridge's driver do. It lets the link train, with the flat window closed.
  void SetUp();
  // Whether the bridge is there, and has been reset since.
  bool NeedsSetUp();
  bool LinkIsUp();
  void OpenFlatWindow(bool open);
  void ClearDoorbells();
  uint32_t Scratchpad(uint32_t index);
  void SetScratchpad(uint32_t index, uint32_t value);

  // Stores by the processor, through the windows.
  void SetPeerScratchpad(uint32_t index, uint32_t value);
  void RingPeer(uint32_t doorbell);
  template <typename T>
  void StoreInPeer(uint64_t address, T value) {
    Put(bridge_, flat_bar_, address, value);
  }

  // The same places as bus addresses, for the DMA engine.
  struct Store {
    uint64_t address;
    uint32_t value;
    uint32_t size;
  };
  Store StoreThatRings(uint32_t doorbell) const;
  uint64_t PeerAddress(uint64_t address) const;
  uint64_t flat_window_bytes() const { return bridge_.description().bars[flat_bar_].size; }

  template <typename T>
  void SetEngineRegister(uint32_t offset, T value) {
    Put(engines_.front(), 0, offset, value);
  }
  // Reads a register, which flushes the posted writes in both directions.
  void FlushEngine();

  PhysicalMemory& memory() { return memory_; }

 private:
  template <typename T>
  static void Put(pci::Slot& slot, uint32_t space, uint64_t offset, T value) {
    slot.Write(space, offset, {reinterpret_cast<const uint8_t*>(&value), sizeof value});
  }
  template <typename T>
  T Get(uint32_t space, uint64_t offset) {
    T value{};
    bridge_.Read(space, offset, {reinterpret_cast<uint8_t*>(&value), sizeof value});
    return value;
  }
  void SetUpBroadwell();
  void SetUpSkylake();
  // Of a register that BAR4/5 has once, or twice if split.
  void SetFlatRegister(uint32_t space, uint32_t offset, uint64_t value);
  uint64_t FlatLinkAddress() const;
  bool split() const { return flat_bar_ == 5; }

  pci::MemoryWindow WindowAt(pci::DmaAddress address) override { return memory_.WindowAt(address); }
  bool Read(pci::DmaAddress address, ByteSpan bytes) override {
    return memory_.Read(address, bytes);
  }
  bool Write(pci::DmaAddress address, ByteView bytes) override {
    return memory_.Write(address, bytes);
  }
  void Interrupt(uint32_t /*vector*/) override { on_interrupt_(); }

  pci::Slot bridge_;
  std::deque<pci::Slot> engines_;  // Only the first is used.
  bool skylake_;
  uint32_t flat_bar_;
  PhysicalMemory memory_;
  std::function<void()> on_interrupt_;
};

}  // namespace weft::ntrdma
