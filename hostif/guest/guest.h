// A QEMU guest that sees this machine's files and drives simulated devices with stock drivers.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "hostif/guest/image.h"
#include "hostif/os/machine.h"
#include "hostif/os/settings.h"

namespace boost::asio {
class io_context;
}  // namespace boost::asio

namespace weft::nic {
class Adapter;
}  // namespace weft::nic

namespace weft::pci {
class Function;
}  // namespace weft::pci

namespace weft::guest {

class DebugPause;
struct DroppedAccess;
struct KilledProgram;

inline constexpr uint64_t kMinMemoryBytes = uint64_t{256} << 20;

struct GuestConfig {
  os::HostSettings host;
  // Taken from this machine only as the guest touches it.
  uint64_t memory_bytes = uint64_t{2} << 30;
  uint32_t processors = 1;
  bool iommu = false;

  Kernel kernel = Kernel::kStable;
  // The whole path of an image or a build tree, in its place.
  std::string own_kernel;
  // After Weft's own, each with a space before it.
  std::string kernel_arguments;
  // Whole paths. They are loaded first, and stand in for the kernel's modules of the same names.
  std::vector<std::string> module_files;
  // For a first device without Ethernet queues, or without a function to plug in: its interface is
  // then a virtio card on this adapter's sideband.
  nic::Adapter* sideband = nullptr;
  // Loaded in order, the drivers first, each as "NAME [PARAMETER=VALUE]...".
  std::vector<std::string> modules;
  std::vector<std::string> drivers;
  // Whether it is ready only when its first interface has a carrier, which depends on another
  // guest.
  bool awaits_carrier = false;
  // Whether it unbinds its driver before it is ready, for probe.sh.
  bool unbound = false;
  // Where to keep the kernel's log, as HOST.kernel.log. If empty, nowhere.
  std::string log_directory;
  // Gets errors that drivers log about their devices, once the guest is ready.
  std::function<void(const std::string& message)> on_driver_error;
  // Gets each report of a bug that the kernel prints, before the exit of the program that met it.
  std::function<void(const std::string& headline, const std::vector<std::string>& trace)> on_oops;
  std::function<void(const KilledProgram&)> on_out_of_memory;
  std::function<void(const DroppedAccess&)> on_dropped_access = [](const DroppedAccess&) {};
  // `debug_pause` is set if any guest of the fabric has a debugger, and `debugged` if this one
  // does.
  DebugPause* debug_pause = nullptr;
  bool debugged = false;
};

// Plugs each function into a slot of its own: `functions[i]` has `config.host.interfaces[i]`. The
// simulator's working directory is the one that the guest can write to. Failures to start arrive at
// MachineEvents::on_died. To start a guest again, dead or alive, is to switch it off and on.
std::unique_ptr<os::Machine> MakeGuest(boost::asio::io_context& io, Image image, GuestConfig config,
                                       const std::vector<pci::Function*>& functions);

}  // namespace weft::guest
