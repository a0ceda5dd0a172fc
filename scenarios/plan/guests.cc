// What guests boot and load: the scenario's choice, and each host's.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "scenarios/parse/nearest.h"
#include "scenarios/plan/draft.h"

namespace weft::scenarios {
namespace {

namespace fs = std::filesystem;

// In the order of guest::Kernel.
constexpr auto kKernelNames = std::to_array<std::string_view>({"stable", "backports", "debug"});
constexpr uint32_t kMaxProcessors = 64;
// What the programs of a process host see on the virtual clock.
constexpr uint32_t kVirtualProcessors = 8;
// Linux takes 2,047 bytes, and Weft has arguments of its own.
constexpr size_t kLongestAppend = 1800;

// The whole path of a file that a field names, which must be there.
std::string Locate(Draft& draft, const Block& block, std::string_view field,
                   const std::string& name, int index = 0) {
  const std::optional<Source>& source = draft.request.scenario;
  std::string path =
      (fs::absolute(source ? source->name : ".").parent_path() / name).lexically_normal();
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  draft.plan.input_files.push_back(path);
  if (access(path.c_str(), R_OK) != 0) {
    block.Refuse(field, fmt::format("cannot read {}: {}", Quoted(path), strerror(errno)), index);
  } else if (path.find('\n') != std::string::npos) {
    block.Refuse(field, "this path cannot have a line break", index);
  }
  return path;
}

void ReadKernel(Draft& draft, const Block& block, guest::GuestConfig& config) {
  std::string name = config.own_kernel;
  if (name.empty()) name = kKernelNames[static_cast<size_t>(config.kernel)];
  block.Take("kernel", name);
  const auto* known = std::ranges::find(kKernelNames, name);
  config.kernel = guest::Kernel::kStable;
  config.own_kernel.clear();
  if (known != kKernelNames.end()) {
    config.kernel = static_cast<guest::Kernel>(known - kKernelNames.begin());
  } else if (name.find('/') != std::string::npos) {
    config.own_kernel = Locate(draft, block, "kernel", name);
  } else {
    block.Refuse("kernel", UnknownName("kernel", name, {kKernelNames.begin(), kKernelNames.end()}) +
                               " (a path has a slash in it)");
  }
}

// Adds to what `config` has.
void ReadGuest(Draft& draft, const Block& block, guest::GuestConfig& config) {
  ReadKernel(draft, block, config);
  block.Take("processors", config.processors, 1, kMaxProcessors);
  block.Take("iommu", config.iommu);
  std::string more;
  block.Take("append", more);
  if (!more.empty()) config.kernel_arguments += ' ' + more;
  if (!more.empty() && config.kernel_arguments.size() > kLongestAppend)
    block.Refuse("append", fmt::format("the limit is {} bytes", kLongestAppend));
  for (int index = 0; const std::string& name : block.Texts("module_files")) {
    const std::string& path =
        config.module_files.emplace_back(Locate(draft, block, "module_files", name, index));
    std::error_code ignored;
    if (fs::is_regular_file(path, ignored) && !path.ends_with(".ko"))
      block.Refuse("module_files", Quoted(name) + " is neither a .ko file nor a directory", index);
    ++index;
  }
}

}  // namespace

void ReadGuests(Draft& draft) {
  guest::GuestConfig common;
  if (draft.plan.machines != MachineKind::kGuests) common.processors = kVirtualProcessors;
  ReadGuest(draft, draft.scenario, common);
  if (!draft.scenario.faultless()) return;
  for (HostPlan& host : draft.plan.hosts) {
    host.guest.kernel = common.kernel;
    host.guest.own_kernel = common.own_kernel;
    host.guest.processors = common.processors;
    host.guest.iommu = common.iommu;
    host.guest.kernel_arguments = common.kernel_arguments;
    host.guest.module_files = common.module_files;
  }
  for (const Block& block : draft.scenario.Entries("host")) {
    guest::GuestConfig& config = draft.plan.hosts[draft.HostOf(block)].guest;
    ReadGuest(draft, block, config);
    block.Take("unbound", config.unbound);
    Bytes memory(config.memory_bytes);
    ReadMemory(block, memory);
    config.memory_bytes = memory.count();
  }
}

}  // namespace weft::scenarios
