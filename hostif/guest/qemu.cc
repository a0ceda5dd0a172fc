#include "hostif/guest/qemu.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string_view>

#include "hostif/guest/slots.h"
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

std::vector<std::string> Share(std::string_view tag, std::string_view path, bool writable,
                               size_t function) {
  return {"-fsdev",
          fmt::format("local,id={},path={},security_model=none,multidevs=remap,readonly={}", tag,
                      Escaped(path), writable ? "off" : "on"),
          "-device",
          fmt::format("virtio-9p-pci,fsdev={0},mount_tag={0},addr=1.{1}", tag, function)};
}

// Its 40 address bits are too few to place the largest windows of an NTB.
std::string EmulatedProcessor(const QemuPlan& plan) {
  return plan.largest_bar > uint64_t{1} << 30 ? "max,la57=off,phys-bits=46" : "max,la57=off";
}

std::string FirstLineWith(const std::string& path, std::string_view start) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(start)) return line;
  }
  return "";
}

std::string BootId() { return FirstLineWith("/proc/sys/kernel/random/boot_id", ""); }

std::string KvmFailureFile(const Image& image) { return image.directory + "/kvm-failed"; }

}  // namespace

std::vector<std::string> QemuCommand(const Image& image, const GuestConfig& config,
                                     const QemuPlan& plan) {
  std::vector<std::string> command{image.directory + "/qemu", "-nodefaults", "-no-user-config"};
  Append(command, {"-display", "none", "-nic", "none", "-no-reboot"});
  Append(command, {"-name", "guest=" + Escaped(config.host.name)});
  Append(command, {"-machine", "q35,sata=off,smbus=off,i8042=off,vmport=off,smm=off"});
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
  if (plan.monitor_socket >= 0) {
    Append(command, {"-chardev", fmt::format("socket,id=monitor,fd={}", plan.monitor_socket)});
    Append(command, {"-mon", "chardev=monitor,mode=control", "-S"});
  }
  if (!plan.debugger_socket.empty()) {
    Append(command,
           {"-chardev", "socket,id=gdb,server=on,wait=off,path=" + Escaped(plan.debugger_socket)});
    Append(command, {"-gdb", "chardev:gdb"});
  }
  Append(command, {"-chardev", "file,id=log,append=on,path=" + Escaped(plan.kernel_log)});
  Append(command, {"-serial", "chardev:log"});

  Append(command, {"-chardev", fmt::format("socket,id=agent,fd={}", plan.agent_socket)});
  Append(command, {"-device", "virtio-serial-pci,max_ports=2,addr=1.0,multifunction=on"});
  Append(command, {"-device", "virtserialport,chardev=agent,nr=1"});
  Append(command, Share("root", "/", /*writable=*/false, 1));
  Append(command, Share("modules", kernel_files + "/modules", /*writable=*/false, 2));
  if (!plan.writable_directory.empty()) {
    Append(command, Share("work", plan.writable_directory, /*writable=*/true, 3));
  }
  for (size_t i = 0, slot = kFirstDeviceSlot - 1; i < plan.device_sockets.size(); ++i) {
    const std::optional<uint8_t> function = plan.function_numbers[i];
    if (function.value_or(0) == 0) ++slot;
    Append(command, vfio_user::QemuDeviceArguments(plan.device_sockets[i], slot, plan.has_windows,
                                                   function));
  }
  if (config.sideband != nullptr) {
    const os::Interface& interface = config.host.interfaces.at(0);
    Append(command, {"-netdev", fmt::format("socket,id=sideband,fd={}", plan.sideband_socket)});
    Append(command,
           {"-device", fmt::format("virtio-net-pci,netdev=sideband,mac={},addr={:x},romfile=",
                                   ToString(interface.mac), kSidebandSlot)});
  }
  return command;
}

bool KvmIsWorthTrying(const Image& image) {
  if (const char* choice = getenv("WEFT_ACCELERATOR"); choice != nullptr && *choice != '\0') {
    return std::string_view(choice) == "kvm";
  }
  const std::string flags = FirstLineWith("/proc/cpuinfo", "flags") + " ";
  const bool hardware =
      flags.find(" vmx ") != std::string::npos || flags.find(" svm ") != std::string::npos;
  return hardware && access("/dev/kvm", R_OK | W_OK) == 0 &&
         FirstLineWith(KvmFailureFile(image), "") != BootId();
}

void RememberThatKvmFailed(const Image& image) {
  std::ofstream(KvmFailureFile(image)) << BootId() << '\n';
}

}  // namespace weft::guest
