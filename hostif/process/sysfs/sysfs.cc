#include "hostif/process/sysfs/sysfs.h"

#include "hostif/process/sysfs/interfaces.h"
#include "hostif/process/sysfs/machine.h"
#include "hostif/process/sysfs/pci.h"
#include "hostif/process/sysfs/proc_net.h"
#include "hostif/process/sysfs/rdma.h"

namespace weft::process::sysfs {
namespace {

constexpr char kBootIdPath[] = "/proc/sys/kernel/random/boot_id";

// What programs read in /proc/sys/net, and cannot change.
constexpr std::pair<const char*, const char*> kFixedSysctls[] = {
    {"core/rmem_default", "212992"},
    {"core/rmem_max", "212992"},
    {"core/wmem_default", "212992"},
    {"core/wmem_max", "212992"},
    {"ipv4/igmp_max_memberships", "20"},
    {"ipv4/igmp_max_msf", "10"},
    {"ipv4/ip_default_ttl", "64"},
    {"ipv4/ip_forward", "0"},
    {"ipv4/ip_local_port_range", "32768\t60999"},
    {"ipv4/ip_unprivileged_port_start", "1024"},
    {"ipv4/tcp_congestion_control", "reno"},
    {"ipv4/tcp_fastopen", "0"},
    {"ipv4/tcp_fin_timeout", "60"},
    {"ipv4/tcp_max_syn_backlog", "4096"},
    {"ipv4/tcp_rmem", "4096\t131072\t6291456"},
    {"ipv4/tcp_sack", "0"},
    {"ipv4/tcp_timestamps", "0"},
    {"ipv4/tcp_window_scaling", "1"},
    {"ipv4/tcp_wmem", "4096\t16384\t4194304"},
    {"ipv6/bindv6only", "0"},
    {"ipv6/conf/all/disable_ipv6", "0"},
    {"ipv6/conf/default/hop_limit", "64"},
    {"ipv6/mld_max_msf", "64"}};

}  // namespace

std::set<std::string> HostPrefixes(const uverbs::Devices& devices) {
  std::set<std::string> prefixes{"/dev/infiniband",
                                 "/etc/hostname",
                                 "/etc/hosts",
                                 "/proc/bus/pci",
                                 "/proc/sys/kernel/hostname",
                                 kBootIdPath,
                                 "/proc/sys/net",
                                 "/sys/bus/pci",
                                 "/sys/class/infiniband",
                                 "/sys/class/infiniband_mad",
                                 "/sys/class/infiniband_verbs",
                                 "/sys/class/misc/rdma_cm",
                                 "/sys/class/net",
                                 "/sys/class/pci_bus",
                                 "/sys/dev/char/231:",
                                 "/sys/devices/virtual/misc/rdma_cm",
                                 "/sys/devices/virtual/net",
                                 RootBusDirectory()};
  prefixes.merge(ProcNetPaths());
  for (const auto& device : devices) {
    for (const uverbs::BoundFunction& bound : device->Functions()) {
      prefixes.insert("/sys/module/" + std::string(bound.module));
    }
  }
  return prefixes;
}

void DescribeHost(Tree& tree, const Kernel& kernel, const uverbs::Devices& devices, dev_t rdma_cm,
                  const Processors& processors) {
  tree.AddText("/etc/hostname", kernel.name);
  tree.AddLiveBytes("/etc/hosts", [&kernel] {
    return HostsFile(kernel.network.known_hosts(), MachineFile("/etc/hosts"));
  });
  tree.AddText("/proc/sys/kernel/hostname", kernel.name);
  for (const auto& [name, text] : kFixedSysctls) {
    tree.AddText(std::string("/proc/sys/net/") + name, text);
  }
  kernel.network.sysctls().KeepIn(tree.root());
  DescribePciBus(tree, devices, processors);
  DescribeInterfaces(tree, kernel.network, devices);
  DescribeProcNet(tree, kernel, devices);
  DescribeRdma(tree, devices, rdma_cm);
}

// Libraries tell machines apart by the id, and use shared memory within one.
void DescribeBoot(Tree& tree, Random entropy) {
  tree.Remove(kBootIdPath);
  tree.AddText(kBootIdPath, NewUuid(entropy));
  for (const Sysctl& sysctl : kSysctls) {
    tree.Remove(sysctl.path);
    tree.AddSetting(sysctl.path, sysctl.initial);
  }
}

void ListDevice(Tree& tree, const uverbs::Device& device, bool listed) {
  for (const auto& [path, target] : LinksTo(device)) {
    listed ? tree.AddLink(path, target) : tree.Remove(path);
  }
}

}  // namespace weft::process::sysfs
