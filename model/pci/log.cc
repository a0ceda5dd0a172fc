#include "model/pci/log.h"

#include <fmt/core.h>
#include <linux/pci_regs.h>

#include <array>

#include "model/pci/config_space.h"

namespace weft::pci {
namespace {

constexpr uint32_t kExpress = ConfigSpace::kExpressCapability;
constexpr uint32_t kInterrupts = ConfigSpace::kMsixCapability;

constexpr auto kHeaderNames = std::to_array<RegisterName>({
    {"VENDOR_ID", PCI_VENDOR_ID, 2},
    {"DEVICE_ID", PCI_DEVICE_ID, 2},
    {"COMMAND", PCI_COMMAND, 2},
    {"STATUS", PCI_STATUS, 2},
    {"CLASS_REVISION", PCI_CLASS_REVISION, 4},
    {"CACHE_LINE_SIZE", PCI_CACHE_LINE_SIZE, 1},
    {"HEADER_TYPE", PCI_HEADER_TYPE, 1},
    {"BAR", PCI_BASE_ADDRESS_0, 4, kBars},
    {"SUBSYSTEM_VENDOR_ID", PCI_SUBSYSTEM_VENDOR_ID, 2},
    {"SUBSYSTEM_ID", PCI_SUBSYSTEM_ID, 2},
    {"ROM_ADDRESS", PCI_ROM_ADDRESS, 4},
    {"CAPABILITY_LIST", PCI_CAPABILITY_LIST, 1},
    {"INTERRUPT_LINE", PCI_INTERRUPT_LINE, 1},
    {"INTERRUPT_PIN", PCI_INTERRUPT_PIN, 1},
    {"PM_PMC", ConfigSpace::kPowerCapability + PCI_PM_PMC, 2},
    {"PM_CTRL", ConfigSpace::kPowerCapability + PCI_PM_CTRL, 2},
    {"EXP_FLAGS", kExpress + PCI_EXP_FLAGS, 2},
    {"EXP_DEVCAP", kExpress + PCI_EXP_DEVCAP, 4},
    {"EXP_DEVCTL", kExpress + PCI_EXP_DEVCTL, 2},
    {"EXP_DEVSTA", kExpress + PCI_EXP_DEVSTA, 2},
    {"EXP_LNKCAP", kExpress + PCI_EXP_LNKCAP, 4},
    {"EXP_LNKCTL", kExpress + PCI_EXP_LNKCTL, 2},
    {"EXP_LNKSTA", kExpress + PCI_EXP_LNKSTA, 2},
});
constexpr auto kMsixNames = std::to_array<RegisterName>({
    {"MSIX_FLAGS", kInterrupts + PCI_MSIX_FLAGS, 2},
    {"MSIX_TABLE", kInterrupts + PCI_MSIX_TABLE, 4},
    {"MSIX_PBA", kInterrupts + PCI_MSIX_PBA, 4},
});
constexpr auto kMsiNames = std::to_array<RegisterName>({
    {"MSI_FLAGS", kInterrupts + PCI_MSI_FLAGS, 2},
    {"MSI_ADDRESS", kInterrupts + PCI_MSI_ADDRESS_LO, 4},
});
constexpr auto kErrorNames = std::to_array<RegisterName>({
    {"ERR_UNCOR_STATUS", PCI_ERR_UNCOR_STATUS, 4},
    {"ERR_UNCOR_MASK", PCI_ERR_UNCOR_MASK, 4},
    {"ERR_UNCOR_SEVER", PCI_ERR_UNCOR_SEVER, 4},
    {"ERR_COR_STATUS", PCI_ERR_COR_STATUS, 4},
    {"ERR_COR_MASK", PCI_ERR_COR_MASK, 4},
    {"ERR_CAP", PCI_ERR_CAP, 4},
});
constexpr auto kVectorNames = std::to_array<RegisterName>({
    {"ADDRESS", PCI_MSIX_ENTRY_LOWER_ADDR, 8},
    {"DATA", PCI_MSIX_ENTRY_DATA, 4},
    {"MASK", PCI_MSIX_ENTRY_VECTOR_CTRL, 4},
});

}  // namespace

std::string ValueOf(ByteView bytes) {
  if (bytes.size() > sizeof(uint64_t)) return fmt::format("{} bytes", bytes.size());
  uint64_t value = 0;
  for (size_t i = bytes.size(); i-- > 0;) value = value << 8 | bytes[i];
  return fmt::format("0x{:0{}x}", value, 2 * bytes.size());
}

std::string DescribeAccess(std::span<const RegisterName> names, uint64_t offset, ByteView bytes) {
  for (const RegisterName& named : names) {
    const uint64_t within = offset - named.offset;
    if (within >= uint64_t{named.bytes} * named.count) continue;
    std::string text(named.name);
    if (named.count > 1) text += fmt::format("[{}]", within / named.bytes);
    if (within % named.bytes != 0) text += fmt::format("+{}", within % named.bytes);
    return text + " = " + ValueOf(bytes);
  }
  return "";
}

std::string DescribeConfigAccess(const Description& description, uint64_t offset, ByteView bytes) {
  if (offset >= ConfigSpace::kDeviceSpecific)
    return DescribeAccess(kErrorNames, offset - description.advanced_errors, bytes);
  if (offset < kInterrupts) {
    std::string text = DescribeAccess(kHeaderNames, offset, bytes);
    if (offset == PCI_COMMAND && !bytes.empty()) {
      text += fmt::format(" memory={:d} bus_master={:d}", (bytes[0] & PCI_COMMAND_MEMORY) != 0,
                          (bytes[0] & PCI_COMMAND_MASTER) != 0);
    }
    return text;
  }
  return description.has_msi() ? DescribeAccess(kMsiNames, offset, bytes)
                               : DescribeAccess(kMsixNames, offset, bytes);
}

std::string DescribeMsixAccess(const MsixLayout& layout, uint64_t offset, ByteView bytes) {
  const uint64_t within = offset - layout.table_offset;
  if (within / PCI_MSIX_ENTRY_SIZE >= layout.vectors) return "MSIX_PENDING = " + ValueOf(bytes);
  return fmt::format("MSIX[{}].{}", within / PCI_MSIX_ENTRY_SIZE,
                     DescribeAccess(kVectorNames, within % PCI_MSIX_ENTRY_SIZE, bytes));
}

}  // namespace weft::pci
