// Where a guest's devices lie on its PCI buses.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>

#include "model/pci/description.h"

namespace weft::guest {

struct PciAddress {
  uint32_t bus = 0;
  uint32_t slot = 0;
  uint32_t function = 0;
};

// As Linux writes it.
inline std::string ToString(PciAddress at) {
  return fmt::format("0000:{:02x}:{:02x}.{}", at.bus, at.slot, at.function);
}
// What QEMU calls the device there.
inline std::string IdOf(PciAddress at) {
  return fmt::format("pci-{:x}-{:x}-{}", at.bus, at.slot, at.function);
}

inline constexpr uint32_t kFirstDeviceSlot = 0x04;
inline constexpr uint32_t kMaxDevices = 16;
// The root port of the guest's shares and agent. It comes last, so the cards' buses start at 1.
inline constexpr PciAddress kSharesPort{.slot = 0x1d};
// For RootPort. The guest does not see it, since its slot has no function 0.
inline constexpr PciAddress kTokenPort{.slot = 0x1e, .function = 1};
inline constexpr PciAddress kSidebandCard{.slot = 0x03};

struct Place {
  PciAddress address;
  // None for an integrated function.
  std::optional<PciAddress> root_port = {};

  PciAddress on_root_bus() const { return root_port.value_or(address); }
};

// Devices, or their root ports, sit side by side on the root bus, and the BIOS numbers the buses
// below in that order. So a driver numbers its devices in their order too.
class BusLayout {
 public:
  Place Add(const pci::Description& function) {
    const uint32_t number = function.function_number.value_or(0);
    const PciAddress next{.slot = number == 0 ? ++slot_ : slot_, .function = number};
    return function.integrated ? Place{next} : Place{{.bus = ++bus_}, next};
  }

 private:
  uint32_t slot_ = kFirstDeviceSlot - 1;
  uint32_t bus_ = 0;
};

}  // namespace weft::guest
