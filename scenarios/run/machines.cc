#include "scenarios/run/machines.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "hostif/ethernet/tap.h"
#include "hostif/guest/guest.h"
#include "hostif/machine/files.h"
#include "hostif/machine/spawn.h"
#include "scenarios/control/protocol.h"
#include "scenarios/plan/catalog.h"

namespace weft::scenarios {
namespace {

void AddToPath(std::vector<std::string>& environment, const std::string& directory) {
  for (std::string& variable : environment) {
    if (variable.starts_with("PATH=")) variable += ":" + directory;
  }
}

}  // namespace

std::optional<std::string> Machines::Build(const std::string& log_directory, bool virtual_clock) {
  if (plan_.machines == MachineKind::kProcesses && plan_.has_program_hosts()) {
    auto made = process::Hosts::Create(site_.loop.io(), world_.simulation(), virtual_clock);
    if (!made.ok()) return std::string(made.status().message());
    process_hosts_ = *std::move(made);
  }
  for (uint32_t host = 0; host < plan_.hosts.size(); ++host) {
    if (plan_.hosts[host].tap) {
      if (auto problem = AddTap(host)) return problem;
    }
    if (!plan_.hosts[host].runs_programs) continue;
    // The user's own virtual machine attaches to each card apart.
    if (plan_.hosts[host].card_of && plan_.machines != MachineKind::kAttached) continue;
    switch (plan_.machines) {
      case MachineKind::kProcesses:
        AddProcessHost(host);
        break;
      case MachineKind::kGuests:
        AddGuest(host, log_directory);
        break;
      case MachineKind::kAttached:
        AddAttached(host);
        break;
    }
  }
  return std::nullopt;
}

std::vector<uint32_t> Machines::PortsOf(uint32_t host) const {
  std::vector<uint32_t> ports = plan_.hosts[host].cards;
  ports.insert(ports.begin(), host);
  return ports;
}

machine::Interface Machines::InterfaceOf(uint32_t port) const {
  const fabric::HostAddress& own = world_.network().addresses().host(port);
  return {.mac = own.mac,
          .address = own.ip,
          .prefix_length = own.prefix_length,
          .gateway = own.gateway,
          .mtu = plan_.hosts[port].mtu(),
          .vlan = plan_.hosts[port].vlan};
}

machine::HostSettings Machines::SettingsOf(uint32_t host) const {
  machine::HostSettings settings{.name = world_.name(host)};
  for (const uint32_t port : PortsOf(host)) settings.interfaces.push_back(InterfaceOf(port));
  for (uint32_t other = 0; other < plan_.hosts.size(); ++other) {
    settings.known_hosts.push_back(
        {world_.name(other), world_.network().addresses().host(other).ip});
  }
  return settings;
}

void Machines::AddProcessHost(uint32_t host) {
  const fabric::AddressPlan& addresses = world_.network().addresses();
  const std::vector<uint32_t> ports = PortsOf(host);
  process::HostConfig config{
      .host = SettingsOf(host),
      .locked_memory_limit = plan_.hosts[host].memlock,
      .legacy_verbs_abi = plan_.hosts[host].legacy_verbs_abi,
      .costs = plan_.hosts[host].costs,
      .next_hop = [&addresses, ports](size_t interface, const net::IpAddress& to) {
        return addresses.NextHop(ports.at(interface), to);
      }};
  std::vector<nic::Adapter*> nics;
  for (const uint32_t port : ports) nics.push_back(world_.nic(port));
  machines_[host].machine = nics[0] != nullptr
                                ? process_hosts_->Add(std::move(config), nics)
                                : process_hosts_->Add(std::move(config), world_.uncore(host),
                                                      plan_.hosts[host].ntb.driver);
}

void Machines::AddGuest(uint32_t host, const std::string& log_directory) {
  guest::GuestConfig config = plan_.hosts[host].guest;
  config.host = SettingsOf(host);
  config.log_directory = log_directory;
  if (site_.standstill) config.standstill = &*site_.standstill;
  config.on_oops = [this, host](const std::string& headline,
                                const std::vector<std::string>& trace) {
    std::string text = headline;
    for (const std::string& line : trace) text += "\n  " + line;
    world_.simulation().findings().Record(kKernelOops, world_.name(host),
                                          std::hash<std::string>()(headline),
                                          "has a kernel that says: {}", text);
  };
  std::vector<pci::Function*> functions = world_.functions(host);
  for (const uint32_t card : plan_.hosts[host].cards)
    functions.push_back(&world_.nic(card)->function());
  if (plan_.hosts[host].device == DeviceKind::kEfa) {
    config.drivers = {"virtio_net", "efa"};
    config.sideband = world_.nic(host);
  } else if (plan_.hosts[host].device == DeviceKind::kEthernet) {
    config.drivers = {"virtio_net", "rdma_ucm"};
    config.sideband = world_.nic(host);
    functions.clear();
  }
  machines_[host].machine =
      guest::MakeGuest(site_.loop.io(), site_.image, std::move(config), functions);
}

std::optional<std::string> Machines::AddTap(uint32_t port) {
  const std::string& name = world_.name(port);
  absl::StatusOr<machine::Descriptor> tap = ethernet::OpenTap(name, InterfaceOf(port));
  if (!tap.ok()) return std::string(tap.status().message());
  const auto say = [this, &name](const std::string& text) {
    site_.console.Say(name + ": " + text);
  };
  taps_.emplace_back(site_.loop.io(), *world_.nic(port), say).Attach(*std::move(tap));
  return std::nullopt;
}

void Machines::AddAttached(uint32_t host) {
  auto door = site_.doors.lower_bound(host);
  for (pci::Function* function : world_.functions(host)) {
    vfio_user::Server& server = attached_.emplace_back(site_.loop.io(), *function);
    server.Serve(std::move(door++->second));
    server.SetViolationHandler([this, host](const std::string& what) {
      site_.console.Say(fmt::format("{}: its virtual machine broke the vfio-user protocol: {}.",
                                    world_.name(host), what));
    });
  }
}

void Machines::Start(std::function<void(const std::string&)> on_failure) {
  on_failure_ = std::move(on_failure);
  starting_ = machines_.size();
  for (const auto& [host, entry] : machines_) PowerOn(host);
}

bool Machines::Reboot(uint32_t host) {
  if (plan_.machines != MachineKind::kGuests || !CanRun(host)) return false;
  PowerOn(host);
  return true;
}

void Machines::PowerOn(uint32_t host) {
  Entry& entry = machines_.at(host);
  const std::string& name = world_.name(host);
  entry.dead = false;
  entry.machine->Start({
      .on_ready = [this, &entry] { starting_ -= std::exchange(entry.ready, true) ? 0 : 1; },
      .on_notice = [this,
                    &name](const std::string& text) { site_.console.Say(name + ": " + text); },
      .on_died =
          [this, &entry, &name](const std::string& reason) {
            entry.dead = true;
            if (!entry.ready) return on_failure_(fmt::format("{} did not start: {}", name, reason));
            world_.simulation().findings().Record(kHostDied, name, 0, "has stopped: {}", reason);
          },
  });
}

bool Machines::Poll() {
  bool active = false;
  for (auto& [host, entry] : machines_) active |= entry.machine->Poll();
  for (vfio_user::Server& server : attached_) active |= server.TakeActivity();

  for (ethernet::Sideband& tap : taps_) active |= tap.TakeActivity();
  return active;
}

std::string_view Machines::KindOf(uint32_t host) const {
  if (plan_.hosts[host].tap) return "a TAP";
  if (plan_.hosts[host].card_of) return "a card";

  if (!plan_.hosts[host].runs_programs) return "simulated";
  if (plan_.machines == MachineKind::kAttached) return "attached";
  return plan_.machines == MachineKind::kGuests ? "guest" : "process";
}

std::unique_ptr<machine::Program> Machines::Run(uint32_t host, machine::Command command,
                                                machine::ProgramEvents events) {
  used_ = true;
  machine::SetVariable(command.environment, control::kFabricVariable,
                       site_.registration.value().directory());
  machine::SetVariable(command.environment, control::kHostVariable, world_.name(host));
  // In a guest, whoever started Weft is root.
  if (plan_.machines == MachineKind::kGuests) AddToPath(command.environment, "/usr/sbin:/sbin");
  // The library's scenarios run it by name.
  if (const auto program = machine::FindRuntimeFile("scenarios/library/mistakes/weft-mistake");
      program.ok())
    AddToPath(command.environment, std::filesystem::path(*program).parent_path().string());
  return machines_.at(host).machine->Run(command, std::move(events));
}

std::string Machines::FillInAddresses(std::string_view text) const {
  const fabric::Graph& graph = world_.network().graph();
  std::string filled;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '{' && (at == 0 || text[at - 1] != '$')) {
      const size_t end = std::min(text.find_first_of("{}", at + 1), text.size());
      const std::optional<fabric::NodeId> node = graph.Find(text.substr(at + 1, end - at - 1));
      if (text.substr(end).starts_with('}') && node && graph.is_host(*node)) {
        filled += world_.address(*node);
        at = end;
        continue;
      }
    }
    filled += text[at];
  }
  return filled;
}

}  // namespace weft::scenarios
