#include "hostif/guest/qemu.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string_view>

#include "hostif/vfio_user/server.h"

namespace weft::guest {
namespace {

// A panic ends QEMU. The rest spares an emulated processor work that a short-lived guest has no use
// for, and keeps a busy host from looking like broken timers.
constexpr char kKernelArguments[] =
    "console=ttyS0 panic=-1 mitigations=off init_on_alloc=0 cryptomgr.notests audit=0 "
    "noreplace-smp no_timer_check tsc=reliable nowatchdog";

// An unmapping counts at once, and not at the next flush, so a late access is always refused.
constexpr char kIommuArguments[] = " intel_iommu=on iommu.strict=1";

// In QEMU's lists of options, a comma is written twice.
std::string Escaped(std::string_view value) {
  std::string escaped;
  for (const char c : value) escaped.append(c == ',' ? 2 : 1, c);
  return escaped;
}

void Append(std::vector<std::string>& command, const std::vector<std::string>& more) {
  command.insert(command.end(), more.begin(), more.end());
}

// Linux cannot restore a 9p share after a suspend. A virtio device below a root port can keep its
// state instead.
std::string Virtio(std::string_view device, size_t function) {
  return fmt::format("{},bus={},addr=0.{},x-pcie-pm-no-soft-reset=on", device, IdOf(kSharesPort),
                     function);
}

std::string RootPortAt(PciAddress at) {
  return fmt::format("pcie-root-port,id={},addr={:x}.{},chassis=1,slot={},io-reserve=0", IdOf(at),
                     at.slot, at.function, at.slot);
}

// Its link is that of the card. With a power controller, QEMU would delete the device of a slot
// that is switched off.
std::string RootPortOf(const QemuPlan::Function& function) {
  constexpr std::array kSpeeds{"2_5", "5", "8", "16", "32"};
  return fmt::format("{},power_controller_present=off,x-speed={},x-width={}",
                     RootPortAt(function.place.root_port.value()),
                     kSpeeds.at(function.link->generation - 1),
                     std::bit_ceil(function.link->lanes));
}

std::vector<std::string> Share(std::string_view tag, std::string_view path, bool writable,
                               size_t function) {
  return {"-fsdev",
          fmt::format("local,id={},path={},security_model=none,multidevs=remap,readonly={}", tag,
                      Escaped(path), writable ? "off" : "on"),
          "-device", Virtio(fmt::format("virtio-9p-pci,fsdev={0},mount_tag={0}", tag), function)};
}

// Its 40 address bits are too few to place the largest windows of an NTB.
std::string EmulatedProcessor(const QemuPlan& plan) {
  for (const QemuPlan::Function& function : plan.functions) {
    for (const pci::Bar& bar : function.description->bars) {
      if (bar.size > uint64_t{1} << 30) return "max,la57=off,phys-bits=46";
    }
  }
  return "max,la57=off";
}

bool IsBridge(const QemuPlan::Function& function) {
  constexpr uint32_t kBridgeClass = 0x06;
  return function.description->class_code >> 16 == kBridgeClass;
}

nlohmann::ordered_json QemuDeviceOf(const QemuPlan& plan, const QemuPlan::Function& function) {
  const auto& [address, root_port] = function.place;
  nlohmann::ordered_json device =
      vfio_user::QemuDevice(function.socket, address.slot, function.description->function_number);
  if (root_port) device["bus"] = IdOf(*root_port);
  const auto bridges = std::ranges::count_if(plan.functions, IsBridge);
  // QEMU then sends posted writes many to a message, which suits a bridge's memory windows and
  // delays a lone doorbell.
  if (bridges == 1) device["x-send-queued"] = true;
  // QEMU queues posted writes without limit, and for each function apart. So a guest with both ends
  // of a cable could close a window at one end, long before its stores had left the other.
  if (bridges > 1 && IsBridge(function)) device["x-no-posted-writes"] = true;
  return device;
}

std::string FirstLineWith(const std::string& path, std::string_view start) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(start)) return line;
  }
  return "";
}

std::string BootId() { return FirstLineWith("/proc/sys/kernel/random/boot_id", ""); }

std::string KvmFailureFile(const std::string& directory) { return directory + "/kvm-failed"; }

}  // namespace

std::vector<std::string> QemuCommand(const Image& image, const GuestConfig& config,
                                     const QemuPlan& plan) {
  std::vector<std::string> command{image.directory + "/qemu", "-nodefaults", "-no-user-config"};
  Append(command, {"-display", "none", "-nic", "none", "-no-reboot"});
  Append(command, {"-d", "invalid_mem"});  // For DroppedAccesses.
  Append(command, {"-name", "guest=" + Escaped(config.host.name)});
  Append(command, {"-machine", "q35,sata=off,smbus=off,i8042=off,vmport=off,smm=off"});
  // Slots belong to their root ports, as on a server, and not to ACPI.
  Append(command, {"-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off"});
  Append(command, {"-global", "ICH9-LPC.disable_s3=1"});  // Suspension says why.
  Append(command,
         {"-accel", plan.kvm ? "kvm" : "tcg", "-cpu", plan.kvm ? "host" : EmulatedProcessor(plan)});
  Append(command, {"-smp", std::to_string(config.processors)});
  Append(command, vfio_user::QemuMemoryArguments(fmt::format("{}M", config.memory_bytes >> 20)));
  const std::string kernel_files = config.own_kernel.empty()
                                       ? image.DirectoryOf(config.kernel)
                                       : image.DirectoryOfOwn(config.own_kernel);
  Append(command, {"-kernel", kernel_files + "/kernel", "-initrd", plan.initramfs});
  Append(command,
         {"-append", fmt::format("{}{}{}{}", kKernelArguments, config.debugged ? " nokaslr" : "",
                                 config.iommu ? kIommuArguments : "", config.kernel_arguments)});
  if (config.iommu) Append(command, vfio_user::QemuIommuArguments());
  Append(command, {"-chardev", fmt::format("socket,id=qmp,fd={}", plan.qmp_socket)});
  Append(command, {"-qmp", "chardev:qmp"});
  Append(command, {"-chardev", fmt::format("socket,id=qtest,fd={}", plan.qtest_socket)});
  Append(command, {"-object", "qtest,id=config,chardev=qtest,log=none"});
  if (config.debug_pause != nullptr) command.emplace_back("-S");
  if (!plan.debugger_socket.empty()) {
    Append(command,
           {"-chardev", "socket,id=gdb,server=on,wait=off,path=" + Escaped(plan.debugger_socket)});
    Append(command, {"-gdb", "chardev:gdb"});
  }
  Append(command, {"-chardev", "file,id=log,append=on,path=" + Escaped(plan.kernel_log)});
  Append(command, {"-serial", "chardev:log"});

  Append(command, {"-chardev", fmt::format("socket,id=agent,fd={}", plan.agent_socket)});
  Append(command, {"-device", RootPortAt(kSharesPort) + ",hotplug=off"});
  Append(command, {"-device", Virtio("virtio-serial-pci,max_ports=2,multifunction=on", 0)});
  Append(command, {"-device", "virtserialport,chardev=agent,nr=1"});
  Append(command, Share("root", "/", /*writable=*/false, 1));
  Append(command, Share("modules", kernel_files + "/modules", /*writable=*/false, 2));
  if (!plan.writable_directory.empty()) {
    Append(command, Share("work", plan.writable_directory, /*writable=*/true, 3));
  }
  Append(command, {"-device", RootPortAt(kTokenPort)});
  for (const QemuPlan::Function& function : plan.functions) {
    if (function.place.root_port) Append(command, {"-device", RootPortOf(function)});
    Append(command, vfio_user::QemuDeviceArguments(QemuDeviceOf(plan, function)));
  }
  if (config.sideband != nullptr) {
    const os::Interface& interface = config.host.interfaces.at(0);
    Append(command, {"-netdev", fmt::format("socket,id=sideband,fd={}", plan.sideband_socket)});
    Append(command,
           {"-device", fmt::format("virtio-net-pci,netdev=sideband,mac={},addr={:x},romfile=",
                                   ToString(interface.mac), kSidebandCard.slot)});
  }
  return command;
}

bool KvmIsWorthTrying(const Image& image) {
  if (const char* choice = getenv("WEFT_ACCELERATOR"); choice != nullptr && *choice != '\0') {
    return std::string_view(choice) == "kvm";
  }
  return !WhyNoKvm(image.directory);
}

std::optional<std::string> WhyNoKvm(const std::string& image_directory) {
  const std::string flags = FirstLineWith("/proc/cpuinfo", "flags") + " ";
  if (flags.find(" vmx ") == std::string::npos && flags.find(" svm ") == std::string::npos)
    return "the processor offers no virtualisation. Turn that on in the BIOS or the hypervisor";
  if (access("/dev/kvm", R_OK | W_OK) != 0)
    return "/dev/kvm cannot be opened. Join the group kvm, or pass the device to the container";
  if (FirstLineWith(KvmFailureFile(image_directory), "") == BootId())
    return "KVM has failed to run a guest since this machine started";
  return std::nullopt;
}

void RememberThatKvmFailed(const Image& image) {
  std::ofstream(KvmFailureFile(image.directory)) << BootId() << '\n';
}

}  // namespace weft::guest
