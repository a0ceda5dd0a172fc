// A small PCI function for tests: it copies host memory and then interrupts.
#pragma once

#include <cstdint>
#include <vector>

#include "model/pci/function.h"
#include "model/pci/register_file.h"

namespace weft::vfio_user {

class Copier : private pci::Device {
 public:
  static constexpr uint32_t kSource = 0x0;
  static constexpr uint32_t kTarget = 0x4;
  static constexpr uint32_t kSize = 0x8;
  static constexpr uint32_t kStart = 0xc;  // Takes the vector to raise.
  static constexpr uint32_t kFailures = 0x10;

  static constexpr pci::Description kDescription{
      .vendor = 0x1234,
      .device = 0x5678,
      .class_code = 0x088000,
      .bars = {pci::Bar{.size = 0x4000, .wide = true}},
      .msix = {.vectors = 4, .table_offset = 0x2000, .pending_offset = 0x3000}};

  explicit Copier(Simulation& simulation, const pci::Description& description = kDescription)
      : function_(simulation, "copier", description, {}, *this) {}

  pci::Function& function() { return function_; }
  int resets() const { return resets_; }

 private:
  static const pci::RegisterFile<Copier, 5> kRegisters;

  void ReadBar(uint32_t /*bar*/, uint64_t offset, ByteSpan bytes) override {
    kRegisters.Read(*this, offset, bytes);
  }
  void WriteBar(uint32_t /*bar*/, uint64_t offset, ByteView bytes) override {
    kRegisters.Write(*this, offset, bytes);
  }
  void Reset() override {
    source_ = target_ = size_ = failures_ = 0;
    ++resets_;
  }

  uint32_t source() const { return source_; }
  uint32_t target() const { return target_; }
  uint32_t failures() const { return failures_; }
  void set_source(uint32_t address) { source_ = address; }
  void set_target(uint32_t address) { target_ = address; }
  void set_size(uint32_t size) { size_ = size & 0xffff; }
  void Start(uint32_t vector) {
    pci::Dma& dma = function_.dma();
    std::vector<uint8_t> bytes(size_);
    if (!dma.Read(pci::DmaAddress{source_}, bytes) || !dma.Write(pci::DmaAddress{target_}, bytes)) {
      ++failures_;
    }
    dma.Interrupt(vector);
  }

  pci::Function function_;
  uint32_t source_ = 0;
  uint32_t target_ = 0;
  uint32_t size_ = 0;
  uint32_t failures_ = 0;
  int resets_ = 0;
};

inline const pci::RegisterFile<Copier, 5> Copier::kRegisters{
    std::endian::little,
    {{{"source", kSource, &Copier::source, &Copier::set_source},
      {"target", kTarget, &Copier::target, &Copier::set_target},
      {"size", kSize, nullptr, &Copier::set_size},
      {"start", kStart, nullptr, &Copier::Start},
      {"failures", kFailures, &Copier::failures}}}};

}  // namespace weft::vfio_user
