#include "model/pci/config_space.h"

#include <linux/pci_regs.h>

#include <algorithm>
#include <bit>

namespace weft::pci {
namespace {

constexpr uint32_t kPowerState = ConfigSpace::kPowerCapability + PCI_PM_CTRL;
constexpr uint8_t kD0 = 0;
constexpr uint8_t kD3Hot = 3;
constexpr uint32_t kDeviceStatus = ConfigSpace::kExpressCapability + PCI_EXP_DEVSTA;

// Sizes are coded as powers of two from 128 bytes.
uint32_t SizeCode(Bytes size) { return std::bit_width(size.count() >> 8); }

}  // namespace

ConfigSpace::ConfigSpace(const Description& description, const LinkConfig& link) {
  Define(PCI_VENDOR_ID, 2, description.vendor);
  Define(PCI_DEVICE_ID, 2, description.device);
  Define(PCI_COMMAND, 2, 0,
         PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_PARITY | PCI_COMMAND_SERR |
             PCI_COMMAND_INTX_DISABLE);
  Define(PCI_STATUS, 2, PCI_STATUS_CAP_LIST);
  Define(PCI_CLASS_REVISION, 4, description.class_code << 8 | description.revision);
  Define(PCI_CACHE_LINE_SIZE, 1, 0, 0xff);
  constexpr uint8_t kMultiFunction = 0x80;
  Define(PCI_HEADER_TYPE, 1, description.function_number ? kMultiFunction : 0);
  Define(PCI_SUBSYSTEM_VENDOR_ID, 2, description.subsystem_vendor);
  Define(PCI_SUBSYSTEM_ID, 2, description.subsystem);
  Define(PCI_CAPABILITY_LIST, 1, kPowerCapability);
  Define(PCI_INTERRUPT_LINE, 1, 0, 0xff);
  DefineBars(description);
  DefinePowerManagement();
  DefineExpress(link);
  description.has_msi() ? DefineMsi() : DefineMsix(description.msix);
  if (description.vendor_capability) DefineVendorCapability();
  Reset();
}

void ConfigSpace::Define(uint32_t offset, uint32_t size, uint64_t value, uint64_t writable) {
  for (uint32_t i = 0; i < size; ++i) {
    at_reset_[offset + i] = static_cast<uint8_t>(value >> (8 * i));
    writable_[offset + i] = static_cast<uint8_t>(writable >> (8 * i));
  }
}

void ConfigSpace::DefineBars(const Description& description) {
  for (uint32_t i = 0; i < kBars; ++i) {
    const Bar& bar = description.bars[i];
    if (bar.size == 0) continue;
    Define(PCI_BASE_ADDRESS_0 + 4 * i, bar.wide ? 8 : 4,
           (bar.wide ? PCI_BASE_ADDRESS_MEM_TYPE_64 : 0) |
               (bar.prefetchable ? PCI_BASE_ADDRESS_MEM_PREFETCH : 0),
           ~(bar.size - 1));
  }
}

// D0 and D3hot, with no wake-up. The function keeps its state through D3hot.
void ConfigSpace::DefinePowerManagement() {
  constexpr uint32_t kAt = kPowerCapability;
  constexpr uint32_t kVersion = 3;
  Define(kAt, 2, PCI_CAP_ID_PM | kExpressCapability << 8);
  Define(kAt + PCI_PM_PMC, 2, kVersion);
  Define(kAt + PCI_PM_CTRL, 2, PCI_PM_CTRL_NO_SOFT_RESET);
}

void ConfigSpace::DefineExpress(const LinkConfig& link) {
  constexpr uint32_t kAt = kExpressCapability;
  constexpr uint32_t kVersion = 2;
  const uint32_t speed_and_width = link.generation | link.lanes << PCI_EXP_LNKSTA_NLW_SHIFT;
  Define(kAt, 2, PCI_CAP_ID_EXP | kMsixCapability << 8);
  Define(kAt + PCI_EXP_FLAGS, 2, kVersion | PCI_EXP_TYPE_ENDPOINT << 4);
  Define(kAt + PCI_EXP_DEVCAP, 4,
         SizeCode(link.max_payload) | PCI_EXP_DEVCAP_EXT_TAG | PCI_EXP_DEVCAP_RBER |
             PCI_EXP_DEVCAP_FLR);
  Define(kAt + PCI_EXP_DEVCTL, 2,
         SizeCode(link.max_payload) << 5 | SizeCode(link.max_read_request) << 12,
         ~PCI_EXP_DEVCTL_BCR_FLR);
  Define(kAt + PCI_EXP_LNKCAP, 4, speed_and_width);
  Define(kAt + PCI_EXP_LNKCTL, 2, 0, PCI_EXP_LNKCTL_RCB | PCI_EXP_LNKCTL_CCC | PCI_EXP_LNKCTL_ES);
  Define(kAt + PCI_EXP_LNKSTA, 2, speed_and_width);
  Define(kAt + PCI_EXP_LNKCAP2, 4, ((1U << link.generation) - 1) << 1);
}

void ConfigSpace::DefineMsi() {
  constexpr uint32_t kAt = kMsiCapability;
  Define(kAt, 2, PCI_CAP_ID_MSI);
  Define(kAt + PCI_MSI_FLAGS, 2, 0, PCI_MSI_FLAGS_ENABLE);
  Define(kAt + PCI_MSI_ADDRESS_LO, 4, 0, ~3U);
  Define(kAt + PCI_MSI_DATA_32, 2, 0, UINT16_MAX);
}

void ConfigSpace::DefineMsix(const MsixLayout& msix) {
  constexpr uint32_t kAt = kMsixCapability;
  Define(kAt, 2, PCI_CAP_ID_MSIX);
  Define(kAt + PCI_MSIX_FLAGS, 2, msix.vectors - 1, PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL);
  Define(kAt + PCI_MSIX_TABLE, 4, msix.table_offset | msix.bar);
  Define(kAt + PCI_MSIX_PBA, 4, msix.pending_offset | msix.bar);
}

void ConfigSpace::DefineVendorCapability() {
  Define(kMsixCapability + PCI_CAP_LIST_NEXT, 1, kVendorCapability);
  Define(kVendorCapability, 2, PCI_CAP_ID_VNDR);
  Define(kVendorCapability + PCI_CAP_FLAGS, 1, kDeviceSpecific - kVendorCapability);
}

void ConfigSpace::Read(uint64_t offset, ByteSpan bytes) const {
  std::ranges::fill(bytes, 0);
  CopyBytes(Clip(ByteView(bytes_), offset), bytes);
}

bool ConfigSpace::Write(uint64_t offset, ByteView bytes) {
  constexpr uint32_t kResetByte = kExpressCapability + PCI_EXP_DEVCTL + 1;
  bool reset = false;
  for (size_t i = 0; i < bytes.size() && offset + i < bytes_.size(); ++i) {
    const size_t at = offset + i;
    bytes_[at] = (bytes_[at] & ~writable_[at]) | (bytes[i] & writable_[at]);
    reset |= at == kResetByte && (bytes[i] << 8 & PCI_EXP_DEVCTL_BCR_FLR) != 0;
    if (at == kDeviceStatus) bytes_[at] &= ~bytes[i];
    // A request for D1 or D2, which the function lacks, is ignored.
    if (const uint8_t state = bytes[i] & PCI_PM_CTRL_STATE_MASK;
        at == kPowerState && (state == kD0 || state == kD3Hot))
      bytes_[at] = at_reset_[at] | state;
  }
  return reset;
}

bool ConfigSpace::DetectError(Severity severity) {
  // The status and the control have a bit for each severity, in the same order.
  const auto bit = static_cast<uint8_t>(PCI_EXP_DEVSTA_CED << static_cast<int>(severity));
  bytes_[kDeviceStatus] |= bit;
  return (bytes_[kExpressCapability + PCI_EXP_DEVCTL] & bit) != 0 ||
         (severity != Severity::kCorrectable && (Word(PCI_COMMAND) & PCI_COMMAND_SERR) != 0);
}

bool ConfigSpace::in_d0() const { return (bytes_[kPowerState] & PCI_PM_CTRL_STATE_MASK) == kD0; }

bool ConfigSpace::memory_space() const { return (Word(PCI_COMMAND) & PCI_COMMAND_MEMORY) != 0; }

bool ConfigSpace::bus_master() const { return (Word(PCI_COMMAND) & PCI_COMMAND_MASTER) != 0; }

uint64_t ConfigSpace::BarAddress(uint32_t bar) const {
  const uint32_t at = PCI_BASE_ADDRESS_0 + 4 * bar;
  const bool wide = (bytes_[at] & PCI_BASE_ADDRESS_MEM_TYPE_64) != 0;
  uint64_t address = 0;
  for (uint32_t i = wide ? 8 : 4; i-- > 0;) address = address << 8 | bytes_[at + i];
  return address & PCI_BASE_ADDRESS_MEM_MASK;
}

bool ConfigSpace::msi_enabled() const {
  return (Word(kMsiCapability + PCI_MSI_FLAGS) & PCI_MSI_FLAGS_ENABLE) != 0;
}

bool ConfigSpace::msix_enabled() const {
  return (Word(kMsixCapability + PCI_MSIX_FLAGS) & PCI_MSIX_FLAGS_ENABLE) != 0;
}

bool ConfigSpace::msix_masked() const {
  return (Word(kMsixCapability + PCI_MSIX_FLAGS) & PCI_MSIX_FLAGS_MASKALL) != 0;
}

}  // namespace weft::pci
