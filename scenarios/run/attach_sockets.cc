#include "scenarios/run/attach_sockets.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>
#include <vector>

#include "hostif/os/unix_socket.h"
#include "hostif/vfio_user/server.h"
#include "scenarios/control/connection.h"
#include "scenarios/parse/escape.h"

namespace weft::scenarios {
namespace {

using Words = std::vector<std::string>;

struct Socket {
  std::string path;
  std::optional<uint8_t> function_number;
};
using Sockets = std::vector<Socket>;

// libvirt does not know of these devices, so they keep clear of the slots that it hands out.
constexpr size_t kFirstSlotUnderLibvirt = 0x10;
// QEMU finds a free slot for a lone function, but functions that share one have to name it.
constexpr size_t kSharedSlot = kFirstSlotUnderLibvirt + 1;

Words DeviceArguments(const Socket& socket, std::optional<size_t> slot_if_alone) {
  return vfio_user::QemuDeviceArguments(vfio_user::QemuDevice(
      socket.path, socket.function_number ? kSharedSlot : slot_if_alone, socket.function_number));
}

std::string ForQemu(const std::string& host, const guest::GuestConfig& guest,
                    const Sockets& sockets) {
  Words arguments = vfio_user::QemuMemoryArguments(fmt::format("{}M", guest.memory_bytes >> 20));
  if (guest.iommu) {
    for (std::string& word : vfio_user::QemuIommuArguments()) arguments.push_back(word);
  }
  for (const Socket& socket : sockets) {
    for (std::string& word : DeviceArguments(socket, {})) arguments.push_back(word);
  }
  return fmt::format("{}: {}\n", host, AsPrintableShellWords(arguments));
}

std::string ForLibvirt(const std::string& host, const Sockets& sockets) {
  std::string text = fmt::format(
      "{}:\n  <memoryBacking><source type='memfd'/><access mode='shared'/></memoryBacking>\n"
      "  <commandline xmlns='http://libvirt.org/schemas/domain/qemu/1.0'>\n",
      host);
  for (const Socket& socket : sockets) {
    for (const std::string& word : DeviceArguments(socket, kFirstSlotUnderLibvirt))
      text += fmt::format("    <arg value='{}'/>\n", AsXml(word, '\''));
  }
  return text + "  </commandline>\n";
}

}  // namespace

std::optional<std::string> OpenAttachSockets(const Plan& plan, bool libvirt,
                                             RunResources& resources) {
  std::string text;
  for (uint32_t node = 0; node < plan.ports.size(); ++node) {
    if (!plan.RunsPrograms(node)) continue;
    const DevicePlan& device = *plan.ports[node];
    Sockets sockets;
    for (const auto& [suffix, number] : device.type->functions) {
      const std::string path =
          fmt::format("{}/{}{}.sock", resources.registration.value().directory(), node, suffix);
      sockets.push_back({path, number});
      if (!resources.attach_sockets.emplace(node, os::ListenAt(path, SOCK_STREAM))->second.valid())
        return fmt::format("cannot listen at {}: {}", path, strerror(errno));
    }
    const std::string& name = plan.topology.hosts[node].name;
    text += libvirt ? ForLibvirt(name, sockets)
                    : ForQemu(name, plan.hosts[device.host.value()].guest, sockets);
  }
  if (text.empty()) return std::nullopt;
  resources.console.Say(fmt::format("to attach a VM of your own to a host, give {} 10.1 or later:",
                                    libvirt ? "this to a libvirt domain with QEMU" : "QEMU"));
  resources.console.Print(std::move(text));
  const std::set<std::string> failures = resources.console.TakeFailures();
  return failures.empty() ? std::nullopt : std::optional(*failures.begin());
}

}  // namespace weft::scenarios
