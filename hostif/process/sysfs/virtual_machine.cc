#include "hostif/process/sysfs/virtual_machine.h"

#include <fmt/core.h>

#include <map>
#include <sstream>

#include "hostif/process/scheduler/shared_clock_page.h"

namespace weft::process::sysfs {
namespace {

constexpr char kProcessors[] = "/sys/devices/system/cpu";
constexpr char kNodes[] = "/sys/devices/system/node";
constexpr char kUuid[] = "/proc/sys/kernel/random/uuid";
// Its limits would show the real processors.
constexpr char kControlGroups[] = "/sys/fs/cgroup";

uint64_t MemoryKilobytes() { return sysconf(_SC_PHYS_PAGES) * kPageBytes / 1024; }

// The machine's own lines tell which huge pages there are.
std::string MemoryInfo() {
  std::string text;
  for (const char* field : {"MemTotal:", "MemFree:", "MemAvailable:"})
    text += fmt::format("{:15} {:8} kB\n", field, MemoryKilobytes());
  for (const char* field : {"Buffers:", "Cached:", "SwapCached:", "Active:", "Inactive:",
                            "SwapTotal:", "SwapFree:", "Shmem:"}) {
    text += fmt::format("{:15} {:8} kB\n", field, 0);
  }
  std::istringstream lines(MachineFile("/proc/meminfo"));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("Huge")) text += line + "\n";
  }
  return text;
}

}  // namespace

std::set<std::string> VirtualMachine::Prefixes() {
  return {"/proc/cpuinfo", "/proc/loadavg", "/proc/meminfo", "/proc/stat",  "/proc/uptime",
          kUuid,           kProcessors,     kNodes,          kControlGroups};
}

void VirtualMachine::Describe(Tree& tree) {
  const Processors all = processors();
  for (const char* name : {"online", "possible", "present"})
    tree.AddText(fmt::format("{}/{}", kProcessors, name), all.list);
  tree.AddText(fmt::format("{}/kernel_max", kProcessors),
               std::to_string(protocol::kMaxProcessors - 1));
  for (uint32_t number = 0; number < count_; ++number) DescribeProcessor(tree, number);

  for (const char* name : {"online", "possible", "has_cpu", "has_memory"})
    tree.AddText(fmt::format("{}/{}", kNodes, name), "0");
  const std::string node = fmt::format("{}/node0/", kNodes);
  tree.AddText(node + "cpulist", all.list);
  tree.AddText(node + "cpumap", all.mask);
  tree.AddText(node + "distance", "10");
  tree.AddText(
      node + "meminfo",
      fmt::format("Node 0 MemTotal: {0:14} kB\nNode 0 MemFree: {0:15} kB", MemoryKilobytes()));
  tree.AddDirectory(kControlGroups);

  tree.AddText("/proc/loadavg", "0.00 0.00 0.00 1/1 1");
  tree.AddLiveBytes("/proc/cpuinfo", [this] { return ProcessorInfo(); });
  tree.AddLiveBytes("/proc/meminfo", MemoryInfo);
  tree.AddLiveText("/proc/stat", [this] { return Statistics(); });
  tree.AddLiveText("/proc/uptime", [this] {
    const double seconds = scheduler::kUptimeSeconds + kernel_.simulation.now().to_seconds();
    return fmt::format("{:.2f} {:.2f}", seconds, seconds * count_);
  });
  tree.AddLiveText(kUuid, [this] { return NewUuid(random_); });
}

// Each is a core of one package.
void VirtualMachine::DescribeProcessor(Tree& tree, uint32_t number) const {
  const std::string at = fmt::format("{}/cpu{}/", kProcessors, number);
  const Processors own = ProcessorRange(number, number, count_);
  const Processors all = processors();
  tree.AddText(at + "topology/core_id", std::to_string(number));
  tree.AddText(at + "topology/physical_package_id", "0");
  tree.AddText(at + "topology/thread_siblings", own.mask);
  tree.AddText(at + "topology/thread_siblings_list", own.list);
  tree.AddText(at + "topology/core_siblings", all.mask);
  tree.AddText(at + "topology/core_siblings_list", all.list);
  tree.AddLink(at + "node0", fmt::format("{}/node0", kNodes));
}

// The machine's first processor, for each of the host's.
std::string VirtualMachine::ProcessorInfo() const {
  const std::string real = MachineFile("/proc/cpuinfo");
  const double megahertz = scheduler::kTscMegahertz;
  std::string text;
  for (uint32_t number = 0; number < count_; ++number) {
    const std::string own = std::to_string(number);
    const std::map<std::string, std::string> fields{
        {"processor", own},
        {"core id", own},
        {"apicid", own},
        {"initial apicid", own},
        {"physical id", "0"},
        {"siblings", std::to_string(count_)},
        {"cpu cores", std::to_string(count_)},
        {"cpu MHz", fmt::format("{:.3f}", megahertz)},
        {"bogomips", fmt::format("{:.2f}", 2 * megahertz)}};
    std::istringstream lines(real);
    for (std::string line; std::getline(lines, line) && !line.empty();) {
      const std::string name = line.substr(0, line.find('\t'));
      if (const auto field = fields.find(name); field != fields.end())
        line = line.substr(0, line.find(':')) + ": " + field->second;
      // Libraries take the rate of the TSC from there.
      if (name == "model name")
        line = fmt::format("{} @ {:.2f}GHz", line.substr(0, line.find(" @")), megahertz / 1000);
      text += line + "\n";
    }
    text += "\n";
  }
  return text;
}

// Computing takes no time, so all processors are idle.
std::string VirtualMachine::Statistics() const {
  const auto ticks = static_cast<uint64_t>(
      100 * (scheduler::kUptimeSeconds + kernel_.simulation.now().to_seconds()));
  std::string text = fmt::format("cpu  0 0 0 {} 0 0 0 0 0 0\n", ticks * count_);
  for (uint32_t number = 0; number < count_; ++number)
    text += fmt::format("cpu{} 0 0 0 {} 0 0 0 0 0 0\n", number, ticks);
  return text +
         fmt::format("intr 0\nctxt 0\nbtime {}\nprocesses 1\nprocs_running 1\nprocs_blocked 0",
                     scheduler::kRealtimeSeconds - scheduler::kUptimeSeconds);
}

}  // namespace weft::process::sysfs
