#include "hostif/guest/initramfs.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "hostif/guest/custom_kernel.h"
#include "hostif/os/files.h"

namespace weft::guest {
namespace {

namespace fs = std::filesystem;

// An archive in cpio's "newc" format. Linux unpacks several that follow one another.
class Archive {
 public:
  explicit Archive(std::string earlier) : bytes_(std::move(earlier)) { Align(); }

  void Add(std::string_view name, mode_t mode, std::string_view contents = {}) {
    // Inode, mode, owner, group, links, time, size, four device numbers, name's size, checksum.
    bytes_ += fmt::format("070701{0:08x}{1:08x}{0:016x}{2:08x}{0:08x}{3:08x}{0:032x}{4:08x}{0:08x}",
                          0, mode, 1, contents.size(), name.size() + 1);
    bytes_.append(name).append(1, '\0');
    Align();
    bytes_ += contents;
    Align();
  }

  const std::string& Finish() {
    Add("TRAILER!!!", 0);
    return bytes_;
  }

 private:
  void Align() { bytes_.resize((bytes_.size() + 3) / 4 * 4); }

  std::string bytes_;
};

std::string HostsFile(const os::HostSettings& host) {
  std::string lines = "127.0.0.1 localhost\n::1 localhost\n";
  for (const os::KnownHost& known : host.known_hosts) {
    lines += fmt::format("{} {}\n", ToString(known.address), known.name);
  }
  return lines;
}

std::string ModuleFiles(const GuestConfig& config) {
  std::string lines;
  for (const std::string& path : config.module_files)
    lines += fmt::format("{} {}\n", ModuleName(path), path);
  return lines;
}

std::string InterfacesFile(const GuestConfig& config, std::span<const PciAddress> functions) {
  const os::HostSettings& host = config.host;
  std::string lines;
  for (size_t i = 0; i < host.interfaces.size(); ++i) {
    const os::Interface& interface = host.interfaces[i];
    const PciAddress device =
        i < functions.size() ? functions[i] : PciAddress{.slot = kFirstDeviceSlot};
    lines += fmt::format("{} {} {} {}/{} {} {} {}\n", ToString(device),
                         ToString(i == 0 && config.sideband != nullptr ? kSidebandCard : device), i,
                         ToString(interface.address), interface.prefix_length, interface.mtu,
                         interface.vlan.value_or(0),
                         interface.gateway ? ToString(*interface.gateway) : "");
  }
  return lines;
}

}  // namespace

ErrorOr<Done> WriteInitramfs(const Image& image, const GuestConfig& config,
                             std::span<const PciAddress> functions,
                             const std::string& writable_directory, const std::string& path) {
  constexpr mode_t kProgram = S_IFREG | 0755;
  constexpr mode_t kText = S_IFREG | 0644;
  std::string modules;
  for (const std::string& module : config.drivers) modules += module + "\n";
  for (const std::string& module : config.modules) modules += module + "\n";

  // Any other kernel takes BusyBox from the stable one's, and brings its own modules.
  const bool stock = config.own_kernel.empty() && config.kernel != Kernel::kDebug;
  const std::string kernel = KernelDirectory(image, config);
  std::string common = os::ContentsOf((stock ? kernel : image.directory) + "/initramfs");
  if (common.empty()) {
    return image.directory + " is damaged. Remove it and run again.";
  }
  Archive archive(std::move(common));
  archive.Add("init", kProgram, os::ContentsOf(image.init));
  archive.Add("weft", S_IFDIR | 0755);
  archive.Add("weft/agent", kProgram, os::ContentsOf(image.agent));
  archive.Add("weft/probe", kProgram, os::ContentsOf(image.Script("probe.sh")));
  archive.Add("weft/hostname", kText, config.host.name + "\n");
  archive.Add("weft/hosts", kText, HostsFile(config.host));
  archive.Add("weft/directory", kText, writable_directory);
  archive.Add("weft/modules", kText, modules);
  archive.Add("weft/module-files", kText, ModuleFiles(config));
  if (!stock) {
    archive.Add("own-boot", S_IFDIR | 0755);
    std::error_code ignored;
    for (const fs::directory_entry& file : fs::directory_iterator(kernel + "/boot", ignored))
      archive.Add(("own-boot" / file.path().filename()).string(), kText,
                  os::ContentsOf(file.path()));
  }
  if (config.unbound) archive.Add("weft/unbound", kText);
  if (config.awaits_carrier) archive.Add("weft/awaits-carrier", kText);
  archive.Add("weft/interfaces", kText, InterfacesFile(config, functions));

  std::ofstream file(path, std::ios::binary);
  if (file << archive.Finish() << std::flush) return Done{};
  return fmt::format("cannot write {}: {}", path, strerror(errno));
}

}  // namespace weft::guest
