#include "scenarios/run/doors.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "hostif/vfio_user/server.h"
#include "scenarios/control/channel.h"
#include "scenarios/input/text.h"
#include "scenarios/report/files.h"

namespace weft::scenarios {
namespace {

using Words = std::vector<std::string>;

// libvirt does not know of these devices, so they keep clear of the slots that it hands out.
constexpr size_t kFirstSlotUnderLibvirt = 0x10;

std::string ForQemu(const std::string& host, const guest::GuestConfig& guest,
                    const Words& sockets) {
  Words arguments = vfio_user::QemuMemoryArguments(fmt::format("{}M", guest.memory_bytes >> 20));
  if (guest.iommu) {
    for (std::string& word : vfio_user::QemuIommuArguments()) arguments.push_back(word);
  }
  for (const std::string& socket : sockets) {
    for (std::string& word : vfio_user::QemuDeviceArguments(socket)) arguments.push_back(word);
  }
  return fmt::format("{}: {}\n", host, AsShellWords(arguments));
}

std::string InApostrophes(std::string_view value) {
  std::string text = "'";
  for (const char c : value) {
    const bool special = c == '&' || c == '<' || c == '\'';
    text += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return text + "'";
}

std::string ForLibvirt(const std::string& host, const Words& sockets) {
  std::string text = fmt::format(
      "{}:\n  <memoryBacking><source type='memfd'/><access mode='shared'/></memoryBacking>\n"
      "  <commandline xmlns='http://libvirt.org/schemas/domain/qemu/1.0'>\n",
      host);
  for (size_t slot = kFirstSlotUnderLibvirt; const std::string& socket : sockets) {
    for (const std::string& word : vfio_user::QemuDeviceArguments(socket, slot++))
      text += fmt::format("    <arg value={}/>\n", InApostrophes(word));
  }
  return text + "  </commandline>\n";
}

}  // namespace

std::optional<std::string> OpenDoors(const Plan& plan, bool libvirt, Site& site) {
  std::string text;
  for (uint32_t host = 0; host < plan.hosts.size(); ++host) {
    if (!plan.hosts[host].runs_programs) continue;
    std::vector<std::string_view> functions = {""};
    if (plan.hosts[host].device == DeviceKind::kNtb) functions.emplace_back("-dma");
    Words sockets;
    for (const std::string_view function : functions) {
      const std::string& path = sockets.emplace_back(
          fmt::format("{}/{}{}.sock", site.registration.value().directory(), host, function));
      if (!site.doors.emplace(host, control::Listen(path, SOCK_STREAM))->second.valid())
        return fmt::format("cannot listen at {}: {}", path, strerror(errno));
    }
    const std::string& name = plan.topology.hosts[host].name;
    text += libvirt ? ForLibvirt(name, sockets) : ForQemu(name, plan.hosts[host].guest, sockets);
  }
  if (text.empty()) return std::nullopt;
  site.console.Say(fmt::format("to attach a VM of your own to a host, give {} 10.1 or later:",
                               libvirt ? "this to a libvirt domain with QEMU" : "QEMU"));
  return PrintResult(text);
}

}  // namespace weft::scenarios
