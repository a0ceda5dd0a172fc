#include "scenarios/run/machines.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "hostif/guest/dropped_accesses.h"
#include "hostif/guest/guest.h"
#include "hostif/guest/kernel_log.h"
#include "hostif/guest/memory_watch.h"
#include "hostif/os/files.h"
#include "hostif/os/spawn.h"
#include "hostif/tap/tap.h"
#include "model/pci/causes.h"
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

std::optional<std::string> Machines::Build(const std::string& log_directory,
                                           process::Hosts::Options options) {
  if (plan_.machines == MachineKind::kProcesses && plan_.has_program_hosts()) {
    auto made =
        process::Hosts::Create(resources_.loop.io(), world_.simulation(), std::move(options));
    if (!made.ok()) return made.error();
    process_hosts_ = std::move(*made);
    std::error_code error;
    std::filesystem::create_symlink(
        os::OwnProgram(), resources_.registration.value().directory() + "/weft-ssh", error);
    if (error) return "cannot offer weft-ssh: " + error.message();
  }
  for (uint32_t node = 0; node < plan_.ports.size(); ++node) {
    if (!plan_.ports[node]->host) {
      if (auto problem = AddTap(node)) return problem;
    }
    if (!plan_.RunsPrograms(node)) continue;
    if (plan_.machines == MachineKind::kAttached) {
      AddAttached(node);  // The user's own virtual machine attaches to each card apart.
    } else if (node < plan_.hosts.size()) {
      plan_.machines == MachineKind::kGuests ? AddGuest(node, log_directory) : AddProcessHost(node);
    }
  }
  return std::nullopt;
}

os::Interface Machines::InterfaceOf(uint32_t port) const {
  const fabric::HostAddress& own = world_.network().addresses().host(port);
  const DevicePlan& device = *plan_.ports[port];
  return {.mac = own.mac,
          .address = own.ip,
          .prefix_length = own.prefix_length,
          .gateway = own.gateway,
          .mtu = device.mtu(),
          .vlan = device.host ? plan_.hosts[*device.host].vlan : std::nullopt};
}

os::HostSettings Machines::SettingsOf(uint32_t host) const {
  os::HostSettings settings{.name = world_.name(host)};
  for (const auto& device : plan_.hosts[host].devices)
    settings.interfaces.push_back(InterfaceOf(device->ports.front()));
  for (uint32_t other = 0; other < plan_.ports.size(); ++other) {
    settings.known_hosts.push_back(
        {world_.name(other), world_.network().addresses().host(other).ip});
  }
  return settings;
}

void Machines::AddProcessHost(uint32_t host) {
  const HostPlan& wanted = plan_.hosts[host];
  process::HostConfig config{.host = SettingsOf(host),
                             .locked_memory_limit = wanted.memlock,
                             .legacy_verbs_abi = wanted.legacy_verbs_abi,
                             .privileged = wanted.privileged,
                             .costs = wanted.costs,
                             .processors = wanted.guest.processors};
  for (const auto& planned : wanted.devices) {
    Device& device = world_.device(planned->ports.front());
    config.devices.push_back({device.driver(),
                              {.carrier = [&device] { return device.link_up(); },
                               .rate = [&device] { return device.rate(); },
                               .carrier_losses = [&device] { return device.link_downs(); },
                               .send = std::bind_front(&Device::SendFrame, &device),
                               .listen = std::bind_front(&Device::ListenForFrames, &device)}});
  }
  machines_[host].machine = process_hosts_->Add(config);
}

void Machines::AddGuest(uint32_t host, const std::string& log_directory) {
  guest::GuestConfig config = plan_.hosts[host].guest;
  config.host = SettingsOf(host);
  config.log_directory = log_directory;
  if (resources_.debug_pause) config.debug_pause = &*resources_.debug_pause;
  config.on_oops = [this, host](const std::string& headline,
                                const std::vector<std::string>& trace) {
    std::string text = headline;
    for (const std::string& line : trace) text += "\n  " + line;
    // Each leaked object has a headline of its own, and those of one place end alike.
    const bool leak = guest::IsLeak(headline) && !trace.empty();
    const std::string topic = leak ? text.substr(text.rfind("):") + 1) : headline;
    world_.simulation().findings().Record(leak ? kKernelLeak : kKernelOops, world_.name(host),
                                          std::hash<std::string>()(topic),
                                          "has a kernel that says: {}", text);
  };
  config.on_driver_error = std::bind_front(&DriverErrors::Note, &driver_errors_, host);
  const DevicePlan& first = *plan_.ports[host];
  config.on_out_of_memory = [this, host,
                             bytes = config.memory_bytes](const guest::KilledProgram& killed) {
    world_.simulation().findings().Record(
        kOutOfMemory, world_.name(host), 0,
        "has {} MiB of memory, and its kernel killed {} for lack of more. That had mapped {} MiB, "
        "and used {}. Give the host at least memory: \"{}GiB\".",
        bytes >> 20, killed.name, killed.mapped_bytes >> 20, killed.used_bytes >> 20,
        killed.AdvisedGibibytes(bytes));
  };
  config.on_dropped_access = [this](const guest::DroppedAccess& access) {
    world_.simulation().findings().Record(
        pci::kBadRegisterAccess, access.function.name(), pci::kConfigSpace + 1,
        "missed a {} at {:#x} of BAR{}, since it was in D3hot or its memory space was not enabled. "
        "QEMU gives zero for such a read, and hardware all ones.",
        access.verb, access.offset, access.bar);
  };
  config.drivers = first.guest_drivers();
  if (!first.type->ethernet_queues) config.sideband = world_.nic(host);
  std::vector<pci::Function*> functions;
  for (const auto& device : plan_.hosts[host].devices) {
    if (!device->type->rdma) continue;
    std::ranges::copy(world_.device(device->ports.front()).functions(),
                      std::back_inserter(functions));
  }
  machines_[host].machine =
      guest::MakeGuest(resources_.loop.io(), resources_.image, std::move(config), functions);
}

std::optional<std::string> Machines::AddTap(uint32_t port) {
  const std::string& name = world_.name(port);
  ErrorOr<os::Descriptor> tap = tap::OpenTap(name, InterfaceOf(port));
  if (!tap.ok()) return tap.error();
  const auto say = [this, &name](const std::string& text) {
    resources_.console.Say(name + ": " + text);
  };
  taps_.emplace_back(resources_.loop.io(), *world_.nic(port), say).Attach(std::move(*tap));
  return std::nullopt;
}

void Machines::AddAttached(uint32_t port) {
  auto attach_socket = resources_.attach_sockets.lower_bound(port);
  for (pci::Function* function : world_.device(port).functions()) {
    vfio_user::Server& server = attached_.emplace_back(resources_.loop.io(), *function);
    server.Serve(std::move(attach_socket++->second));
    server.SetViolationHandler([this, port](const std::string& what) {
      resources_.console.Say(fmt::format(
          "{}: its virtual machine broke the vfio-user protocol: {}.", world_.name(port), what));
    });
  }
}

void Machines::Start(std::function<void(const std::string&)> on_failure) {
  on_failure_ = std::move(on_failure);
  for (const auto& [host, entry] : machines_) {
    if (entry.power == Power::kOff) continue;
    ++starting_;
    PowerOn(host);
  }
}

bool Machines::KillPrograms(uint32_t host) {
  const Entry& entry = machines_.at(host);
  if (entry.used) entry.machine->KillPrograms();
  return entry.used;
}

void Machines::FreezePrograms(uint32_t host, bool frozen) {
  const Entry& entry = machines_.at(host);
  if (entry.used) entry.machine->FreezePrograms(frozen);
}

void Machines::CutPower(uint32_t host) {
  Entry& entry = machines_.at(host);
  entry.power = Power::kOff;
  entry.used = false;
  // Before Start(), none is counted yet.
  if (!std::exchange(entry.ready, true) && starting_ != 0) --starting_;
  entry.machine->PowerOff();
}

void Machines::RestorePower(uint32_t host, std::function<void()> on_ready) {
  Entry& entry = machines_.at(host);
  entry.power = Power::kReturning;
  entry.on_return = std::move(on_ready);
  PowerOn(host);
}

void Machines::OnReady(Entry& entry) {
  if (!std::exchange(entry.ready, true)) --starting_;
  if (std::exchange(entry.power, Power::kOn) == Power::kReturning) entry.on_return();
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
      .on_ready = [this, &entry] { OnReady(entry); },
      .on_notice = [this,
                    &name](const std::string& text) { resources_.console.Say(name + ": " + text); },
      .on_died =
          [this, &entry, &name](const std::string& reason) {
            entry.dead = true;
            if (!entry.ready || entry.power == Power::kReturning)
              return on_failure_(fmt::format("{} did not start: {}", name, reason));
            world_.simulation().findings().Record(kHostDied, name, 0, "has stopped: {}", reason);
          },
      .on_raw_qp = [this, host] { rdma_use_.NoteRawQp(host); },
      .on_device_opened = [this, host] { rdma_use_.NoteOpenedDevice(host); },
      .on_timed_traffic = [this] { timed_traffic_ = true; },
  });
}

bool Machines::Poll() {
  bool active = false;
  for (auto& [host, entry] : machines_) active |= entry.machine->Poll();
  if (active && process_hosts_ != nullptr) process_hosts_->ReleaseClosedFiles();
  for (vfio_user::Server& server : attached_) active |= server.TakeActivity();

  for (tap::Sideband& tap : taps_) active |= tap.TakeActivity();
  return active;
}

std::string_view Machines::KindOf(uint32_t host) const {
  if (host >= plan_.hosts.size()) return plan_.ports[host]->host ? "a card" : "a TAP";
  if (!plan_.hosts[host].runs_programs) return "simulated";
  if (plan_.machines == MachineKind::kAttached) return "attached";
  return plan_.machines == MachineKind::kGuests ? "guest" : "process";
}

std::unique_ptr<os::Program> Machines::Run(uint32_t host, os::Command command,
                                           os::ProgramEvents events) {
  used_ = machines_.at(host).used = true;
  const std::string fabric = thread_scheduler() != nullptr
                                 ? process::scheduler::kFabricLink
                                 : resources_.registration.value().directory();
  os::SetVariable(command.environment, control::kFabricVariable, fabric);
  os::SetVariable(command.environment, control::kHostVariable, world_.name(host));
  // In a guest, whoever started Weft is root.
  if (plan_.machines == MachineKind::kGuests) AddToPath(command.environment, "/usr/sbin:/sbin");
  if (process_hosts_ != nullptr) AddToPath(command.environment, fabric);
  // The library's scenarios run it by name.
  if (const auto program = os::FindRuntimeFile("scenarios/library/mistakes/weft-mistake");
      program.ok())
    AddToPath(command.environment, program->parent_path().string());
  const auto running = std::make_shared<const os::Program*>();
  events.on_exit = [this, host, running, mark = driver_errors_.Mark(),
                    on_exit = std::move(events.on_exit)](int status) {
    const bool stopped =
        status == os::StatusOfSignal(SIGKILL) || status == os::StatusOfSignal(SIGTERM);
    if (status != 0 && !stopped && *running != nullptr && (*running)->opened_device())
      driver_errors_.Explain(host, mark);
    if (on_exit) on_exit(status);
  };
  std::unique_ptr<os::Program> program =
      machines_.at(host).machine->Run(command, std::move(events));
  *running = program.get();
  return program;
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
