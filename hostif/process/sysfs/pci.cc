#include "hostif/process/sysfs/pci.h"

#include <fmt/core.h>
#include <linux/pci_regs.h>

#include <algorithm>
#include <array>
#include <set>

#include "hostif/process/syscalls/bytes.h"
#include "hostif/process/sysfs/machine.h"
#include "model/pci/function.h"

namespace weft::process::sysfs {
namespace {

// A PCI domain that no real machine has, so that links to the machine's own devices still work.
constexpr std::string_view kBus = "0e00:00";
constexpr uint32_t kFunctionsInSlot = 8;
// How far a device's further functions lie from its first.
constexpr uint32_t kSlotsApart = 16;

// Linux lists the BARs, the expansion ROM and the BARs of SR-IOV.
constexpr uint32_t kResources = 13;
// Its flags of a resource.
constexpr uint64_t kMemory = 0x200;
constexpr uint64_t kPrefetchable = 0x2000;
constexpr uint64_t kAlignedToSize = 0x4'0000;
constexpr uint64_t kWide = 0x10'0000;

// Weft's drivers reach a BAR by its number, and most never place it. The host then chooses its
// address, as firmware would.
class AddressSpace {
 public:
  uint64_t Place(const pci::Bar& bar) {
    if (bar.size == 0) return 0;
    uint64_t& next = bar.wide ? next_wide_ : next_narrow_;
    const uint64_t address = (next + bar.size - 1) & ~(bar.size - 1);
    next = address + bar.size;
    return bar.wide || next <= UINT32_MAX ? address : 0;
  }

 private:
  uint64_t next_narrow_ = 0x8000'0000;
  uint64_t next_wide_ = uint64_t{1} << 40;
};

// A function at its place on the bus.
struct Placed {
  uint64_t BarAddress(uint32_t bar) const {
    if (function->description().bars[bar].size == 0) return 0;
    const uint64_t drivers = function->config().BarAddress(bar);
    return drivers != 0 ? drivers : chosen[bar];
  }

  pci::Function* function;
  std::string module;
  uint32_t number;  // The slot, and the function in it.
  std::array<uint64_t, pci::kBars> chosen{};
};

uint32_t FirstNumberOf(const uverbs::Device& device) {
  return kFunctionsInSlot + device.identity().index;
}

std::string NameOf(uint32_t number) {
  return fmt::format("{:02x}.{}", number / kFunctionsInSlot, number % kFunctionsInSlot);
}

std::string AddressOf(uint32_t number) { return fmt::format("{}:{}", kBus, NameOf(number)); }

uint64_t TypeBits(const pci::Bar& bar) {
  return (bar.wide ? PCI_BASE_ADDRESS_MEM_TYPE_64 : 0) |
         (bar.prefetchable ? PCI_BASE_ADDRESS_MEM_PREFETCH : 0);
}

std::string Config(const Placed& placed) {
  std::string config(pci::kConfigSpaceBytes, '\xff');
  if (placed.function->removed()) return config;
  const ByteSpan bytes(reinterpret_cast<uint8_t*>(config.data()), config.size());
  constexpr uint32_t kStandard = pci::ConfigSpace::kDeviceSpecific;
  placed.function->config().Read(0, bytes.first(kStandard));
  placed.function->Read(pci::kConfigSpace, kStandard, bytes.subspan(kStandard));
  for (uint32_t i = 0; i < pci::kBars; ++i) {
    const pci::Bar& bar = placed.function->description().bars[i];
    if (bar.size == 0) continue;
    const uint64_t value = placed.BarAddress(i) | TypeBits(bar);
    CopyBytes(BytesOf(value), bytes.subspan(PCI_BASE_ADDRESS_0 + 4 * i, bar.wide ? 8 : 4));
  }
  return config;
}

std::string Resources(const Placed& placed) {
  std::string text;
  for (uint32_t i = 0; i < kResources; ++i) {
    const pci::Bar bar = i < pci::kBars ? placed.function->description().bars[i] : pci::Bar();
    if (bar.size == 0) {
      text += fmt::format("{0:#018x} {0:#018x} {0:#018x}\n", 0);
      continue;
    }
    const uint64_t start = placed.BarAddress(i);
    text += fmt::format("{:#018x} {:#018x} {:#018x}\n", start, start + bar.size - 1,
                        TypeBits(bar) | kMemory | kAlignedToSize | (bar.wide ? kWide : 0) |
                            (bar.prefetchable ? kPrefetchable : 0));
  }
  return text;
}

// A line of /proc/bus/pci/devices. The seventh address and size are those of the expansion ROM.
std::string Summary(const Placed& placed) {
  const pci::Description& pci = placed.function->description();
  std::string line = fmt::format("{:04x}\t{:04x}{:04x}\t0", placed.number, pci.vendor, pci.device);
  for (uint32_t i = 0; i < pci::kBars; ++i) {
    line += fmt::format("\t{:16x}", placed.BarAddress(i) | TypeBits(pci.bars[i]));
  }
  line += fmt::format("\t{:16x}", 0);
  for (const pci::Bar& bar : pci.bars) line += fmt::format("\t{:16x}", bar.size);
  return line + fmt::format("\t{:16x}\t{}\n", 0, placed.module);
}

// The link's capabilities and its status give the speed and the width in the same bits.
uint16_t LinkRegister(const pci::Function& function, uint32_t offset) {
  uint16_t value = UINT16_MAX;
  if (!function.removed()) {
    function.config().Read(pci::ConfigSpace::kExpressCapability + offset, MutableBytesOf(value));
  }
  return value;
}

std::string SpeedIn(uint16_t link) {
  constexpr std::array kGigatransfers{2.5, 5.0, 8.0, 16.0, 32.0, 64.0};
  const size_t index = (link & PCI_EXP_LNKSTA_CLS) - 1;
  if (index >= kGigatransfers.size()) return "Unknown";
  return fmt::format("{:.1f} GT/s PCIe", kGigatransfers[index]);
}

std::string WidthIn(uint16_t link) {
  return std::to_string((link & PCI_EXP_LNKSTA_NLW) >> PCI_EXP_LNKSTA_NLW_SHIFT);
}

void DescribeIdentity(Tree& tree, const std::string& at, const Placed& placed) {
  const pci::Description& pci = placed.function->description();
  const std::string alias =
      fmt::format("pci:v{:08X}d{:08X}sv{:08X}sd{:08X}bc{:02X}sc{:02X}i{:02X}", pci.vendor,
                  pci.device, pci.subsystem_vendor, pci.subsystem, pci.class_code >> 16,
                  pci.class_code >> 8 & 0xff, pci.class_code & 0xff);
  tree.AddText(at + "/vendor", fmt::format("{:#06x}", pci.vendor));
  tree.AddText(at + "/device", fmt::format("{:#06x}", pci.device));
  tree.AddText(at + "/subsystem_vendor", fmt::format("{:#06x}", pci.subsystem_vendor));
  tree.AddText(at + "/subsystem_device", fmt::format("{:#06x}", pci.subsystem));
  tree.AddText(at + "/class", fmt::format("{:#08x}", pci.class_code));
  tree.AddText(at + "/revision", fmt::format("{:#04x}", pci.revision));
  tree.AddText(at + "/modalias", alias);
  tree.AddText(at + "/uevent",
               fmt::format("DRIVER={}\nPCI_CLASS={:X}\nPCI_ID={:04X}:{:04X}\n"
                           "PCI_SUBSYS_ID={:04X}:{:04X}\nPCI_SLOT_NAME={}\nMODALIAS={}",
                           placed.module, pci.class_code, pci.vendor, pci.device,
                           pci.subsystem_vendor, pci.subsystem, AddressOf(placed.number), alias));
}

void DescribeFunction(Tree& tree, const Placed& placed, const Processors& processors) {
  const std::string address = AddressOf(placed.number);
  const std::string at = RootBusDirectory() + "/" + address;
  const std::string driver = "/sys/bus/pci/drivers/" + placed.module;
  tree.AddLink("/sys/bus/pci/devices/" + address, at);
  tree.AddLink(driver + "/" + address, at);
  tree.AddLink(at + "/driver", driver);
  tree.AddLink(at + "/subsystem", "/sys/bus/pci");
  DescribeIdentity(tree, at, placed);

  const auto config = [placed] { return Config(placed); };
  tree.AddLiveBytes(at + "/config", config);
  tree.AddLiveBytes(fmt::format("/proc/bus/pci/{}/{}", kBus, NameOf(placed.number)), config);
  tree.AddLiveBytes(at + "/resource", [placed] { return Resources(placed); });
  pci::Function& function = *placed.function;
  for (const auto& [prefix, offset] :
       {std::pair<std::string, uint32_t>{"/max", PCI_EXP_LNKCAP}, {"/current", PCI_EXP_LNKSTA}}) {
    const auto link = [&function, from = offset] { return LinkRegister(function, from); };
    tree.AddLiveText(at + prefix + "_link_speed", [link] { return SpeedIn(link()); });
    tree.AddLiveText(at + prefix + "_link_width", [link] { return WidthIn(link()); });
  }
  for (const char* name : {"/dma_mask_bits", "/consistent_dma_mask_bits"}) {
    tree.AddText(at + name, std::to_string(function.link().config().dma_bits));
  }

  // The bus belongs to no NUMA node, so every processor is near it.
  tree.AddText(at + "/numa_node", "-1");
  tree.AddText(at + "/local_cpus", processors.mask);
  tree.AddText(at + "/local_cpulist", processors.list);
  // The function has no interrupt pin.
  for (const char* name : {"/irq", "/ari_enabled", "/broken_parity_status"}) {
    tree.AddText(at + name, "0");
  }
  tree.AddText(at + "/power_state", "D0");
  for (const char* name : {"/enable", "/msi_bus", "/d3cold_allowed"}) tree.AddText(at + name, "1");
  tree.AddText(at + "/reset_method", function.description().integrated ? "flr" : "flr bus");
  tree.AddText(at + "/driver_override", "(null)");
}

void DescribeDriver(Tree& tree, const std::string& name) {
  const std::string driver = "/sys/bus/pci/drivers/" + name;
  const std::string module = "/sys/module/" + name;
  tree.AddLink(driver + "/module", module);
  tree.AddLink(module + "/drivers/pci:" + name, driver);
  tree.AddText(module + "/initstate", "live");
}

void DescribeRootBus(Tree& tree, const Processors& processors) {
  const std::string at = fmt::format("{}/pci_bus/{}", RootBusDirectory(), kBus);
  tree.AddLink(fmt::format("/sys/class/pci_bus/{}", kBus), at);
  tree.AddLink(at + "/device", RootBusDirectory());
  tree.AddLink(at + "/subsystem", "/sys/class/pci_bus");
  tree.AddText(at + "/cpuaffinity", processors.mask);
  tree.AddText(at + "/cpulistaffinity", processors.list);
  for (const char* name : {"devices", "drivers", "slots"}) {
    tree.AddDirectory(std::string("/sys/bus/pci/") + name);
  }
}

}  // namespace

std::string RootBusDirectory() { return fmt::format("/sys/devices/pci{}", kBus); }

std::string PciAddressOf(const uverbs::Device& device) { return AddressOf(FirstNumberOf(device)); }

std::string PciDirectoryOf(const uverbs::Device& device) {
  return RootBusDirectory() + "/" + PciAddressOf(device);
}

void DescribePciBus(Tree& tree, const uverbs::Devices& devices, const Processors& processors) {
  DescribeRootBus(tree, processors);
  AddressSpace addresses;
  std::vector<Placed> all;
  std::set<std::string> modules;
  for (const auto& device : devices) {
    uint32_t number = FirstNumberOf(*device);
    for (const uverbs::BoundFunction& bound : device->Functions()) {
      if (bound.function.description().function_number == 0) number -= number % kFunctionsInSlot;
      Placed placed{&bound.function, std::string(bound.module), number};
      std::ranges::transform(bound.function.description().bars, placed.chosen.begin(),
                             [&](const pci::Bar& bar) { return addresses.Place(bar); });
      DescribeFunction(tree, placed, processors);
      if (modules.insert(placed.module).second) DescribeDriver(tree, placed.module);
      all.push_back(std::move(placed));
      number += bound.function.description().function_number ? 1 : kSlotsApart * kFunctionsInSlot;
    }
  }
  tree.AddLiveBytes("/proc/bus/pci/devices", [all = std::move(all)] {
    std::string text;
    for (const Placed& placed : all) text += Summary(placed);
    return text;
  });
}

}  // namespace weft::process::sysfs
