// A function with no logic of its own, in the slot of a host that notes all that happens to it.
#pragma once

#include <fmt/format.h>

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "model/pci/function.h"
#include "model/pci/slot.h"

namespace weft::pci {

class Bench : private Device, private Host {
 public:
  // The host has memory of three kinds, each of this size.
  static constexpr uint64_t kRegionBytes = 0x10000;
  static constexpr DmaAddress kDirect{0};
  static constexpr DmaAddress kIndirect{kRegionBytes};
  static constexpr DmaAddress kBlank{2 * kRegionBytes};
  static constexpr DmaAddress kUnmapped{3 * kRegionBytes};
  static constexpr Description kDescription{
      .vendor = 0x1234,
      .device = 0x5678,
      .class_code = 0x020000,
      .bars = {{{.size = 0x4000, .wide = true, .prefetchable = true}}},
      .msix = {.vectors = 4, .table_offset = 0x2000, .pending_offset = 0x3000}};

  explicit Bench(const LinkConfig& link = {})
      : function(simulation, "device", kDescription, link, *this), slot(function, *this) {
    simulation.RunFor({});
    slot.EnableBusMastering();
    slot.EnableMsix(true);
    slot.MaskVector(0, false);
  }

  uint32_t ReadWord(uint32_t space, uint64_t offset) {
    uint32_t word = 0;
    slot.Read(space, offset, {reinterpret_cast<uint8_t*>(&word), sizeof word});
    return word;
  }
  void WriteWord(uint32_t space, uint64_t offset, uint32_t word) {
    slot.Write(space, offset, {reinterpret_cast<uint8_t*>(&word), sizeof word});
  }

  // What has happened since the last call, once all that is in flight has landed.
  std::string Story() {
    simulation.RunFor(Milliseconds(1));
    return fmt::to_string(fmt::join(std::exchange(log, {}), ", "));
  }

  Dma& dma() { return function.dma(); }

  Simulation simulation;
  Function function;
  Slot slot;
  std::vector<uint8_t> memory = std::vector<uint8_t>(2 * kRegionBytes);
  bool read_only = false;
  std::vector<std::string> log;

 private:
  void ReadBar(uint32_t /*bar*/, uint64_t offset, ByteSpan /*bytes*/) override {
    log.push_back(fmt::format("register {:#x} read", offset));
  }
  void WriteBar(uint32_t /*bar*/, uint64_t offset, ByteView /*bytes*/) override {
    log.push_back(fmt::format("register {:#x} written", offset));
  }
  void Reset() override { log.emplace_back("reset"); }

  MemoryWindow WindowAt(DmaAddress address) override {
    const uint64_t first = format_as(address) / kRegionBytes * kRegionBytes;
    MemoryWindow window{.first = first, .last = first + kRegionBytes - 1, .writable = !read_only};
    if (DmaAddress{first} == kBlank) window.kind = MemoryWindow::Kind::kBlank;
    if (DmaAddress{first} == kDirect) {
      window.kind = MemoryWindow::Kind::kDirect;
      window.data = memory.data();
    }
    return window;
  }
  bool Read(DmaAddress address, ByteSpan bytes) override {
    CopyBytes(Clip(ByteView(memory), format_as(address)), bytes);
    return address < kBlank;
  }
  bool Write(DmaAddress address, ByteView bytes) override {
    if (address >= kBlank) return false;
    CopyBytes(bytes, Clip(ByteSpan(memory), format_as(address)));
    OnWritten(address, static_cast<uint32_t>(bytes.size()));
    return true;
  }
  void OnWritten(DmaAddress address, uint32_t size) override {
    log.push_back(fmt::format("{} bytes at {:#x}", size, address));
  }
  void Interrupt(uint32_t vector) override { log.push_back(fmt::format("interrupt {}", vector)); }
  void OnErrorMessage(Severity severity) override {
    constexpr std::array kNames{"correctable", "non-fatal", "fatal"};
    log.emplace_back(kNames.at(static_cast<size_t>(severity)));
  }
};

}  // namespace weft::pci
