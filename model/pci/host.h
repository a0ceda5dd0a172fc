// What a host gives to a device: memory at bus addresses, and somewhere to send interrupts.
#pragma once

#include <cstdint>

#include "model/core/field.h"

namespace weft::pci {

enum class DmaAddress : uint64_t {};
constexpr uint64_t format_as(DmaAddress address) { return static_cast<uint64_t>(address); }
constexpr DmaAddress operator+(DmaAddress address, uint64_t offset) {
  return DmaAddress{static_cast<uint64_t>(address) + offset};
}

// A range of bus addresses, and how a device reaches it.
struct MemoryWindow {
  enum class Kind : uint8_t {
    kIndirect,  // Through Host::Read() and Host::Write(), which may refuse.
    kDirect,    // Mapped in this process, at `data`.
    kBlank,     // Keeps no contents: reads give blank payloads and writes vanish.
  };

  Kind kind = Kind::kIndirect;
  uint64_t first = 0;
  uint64_t last = UINT64_MAX;
  uint8_t* data = nullptr;
  bool writable = true;
  // Of a blank one: nobody waits for writes there, so they only take their time on the link.
  bool unwatched = false;
};

// Of an error message.
enum class Severity : uint8_t { kCorrectable, kNonFatal, kFatal };

// What a root port learns from its slot and its link.
enum class SlotEvent : uint8_t {
  kRemoved,
  kInserted,
  // Somebody wants to pull the card out. The host answers with Slot::SwitchOff().
  kAttentionButton,
};

class Host {
 public:
  virtual ~Host() = default;

  // The window that holds `address`. The device remembers it until Slot::ForgetWindows().
  virtual MemoryWindow WindowAt(DmaAddress /*address*/) { return {}; }
  // False if any of the range is not there for this device.
  virtual bool Read(DmaAddress /*address*/, ByteSpan /*bytes*/) { return false; }
  virtual bool Write(DmaAddress /*address*/, ByteView /*bytes*/) { return false; }
  // Every earlier write has landed.
  virtual void Interrupt(uint32_t vector) = 0;
  // A write to a direct or blank window has landed. A host that would spin on memory looks now.
  virtual void OnWritten(DmaAddress /*address*/, uint32_t /*size*/) {}
  virtual void OnErrorMessage(Severity /*severity*/) {}
  // False if the host has no hot-plug controller to hear of it.
  virtual bool OnSlotEvent(SlotEvent /*event*/) { return false; }
};

}  // namespace weft::pci
