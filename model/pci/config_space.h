// The configuration space of a PCI Express endpoint with MSI-X or one MSI.
#pragma once

#include <array>
#include <cstdint>

#include "model/core/field.h"
#include "model/pci/description.h"
#include "model/pci/host.h"
#include "model/pci/link.h"

namespace weft::pci {

class ConfigSpace {
 public:
  static constexpr uint32_t kPowerCapability = 0x40;
  static constexpr uint32_t kExpressCapability = 0x60;
  static constexpr uint32_t kMsixCapability = 0x9c;
  static constexpr uint32_t kMsiCapability = kMsixCapability;  // A function has one of the two.
  static constexpr uint32_t kVendorCapability = 0xa8;
  // From here on the registers are the device's own.
  static constexpr uint32_t kDeviceSpecific = 0xc0;

  ConfigSpace(const Description& description, const LinkConfig& link);

  void Read(uint64_t offset, ByteSpan bytes) const;
  // Changes only writable bits. True if the write asks for a function-level reset.
  bool Write(uint64_t offset, ByteView bytes);
  void Reset() { bytes_ = at_reset_; }

  // Notes an error in the device's status. True if software wants a message for that severity.
  bool DetectError(Severity severity);

  // Otherwise it is in D3hot, where only config space works.
  bool in_d0() const;
  bool memory_space() const;
  bool bus_master() const;
  // Where the host has placed a BAR.
  uint64_t BarAddress(uint32_t bar) const;
  bool msi_enabled() const;
  bool msix_enabled() const;
  bool msix_masked() const;

 private:
  // The rest reads as zero here.
  using Image = std::array<uint8_t, 256>;

  void Define(uint32_t offset, uint32_t size, uint64_t value, uint64_t writable = 0);
  void DefineBars(const Description& description);
  void DefinePowerManagement();
  void DefineExpress(const LinkConfig& link);
  void DefineMsi();
  void DefineMsix(const MsixLayout& msix);
  void DefineVendorCapability();
  uint16_t Word(uint32_t offset) const { return bytes_[offset] | bytes_[offset + 1] << 8; }

  Image bytes_{};
  Image at_reset_{};
  Image writable_{};
};

}  // namespace weft::pci
