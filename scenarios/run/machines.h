// What lies outside the simulation: processes, guests, the user's own virtual machines, and TAPs.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "hostif/ethernet/sideband.h"
#include "hostif/machine/machine.h"
#include "hostif/process/hosts.h"
#include "hostif/vfio_user/server.h"
#include "scenarios/plan/plan.h"
#include "scenarios/run/site.h"
#include "scenarios/run/world.h"

namespace weft::scenarios {

class Machines {
 public:
  Machines(const Plan& plan, Site& site, World& world) : plan_(plan), site_(site), world_(world) {}

  // Before time first moves. Says what went wrong, if anything did.
  std::optional<std::string> Build(const std::string& log_directory, bool virtual_clock);
  // Null unless programs read simulated time.
  process::clock::Timekeeper* timekeeper() const {
    return process_hosts_ != nullptr ? process_hosts_->timekeeper() : nullptr;
  }
  // `on_failure` is for a host that dies before it is ready.
  void Start(std::function<void(const std::string& reason)> on_failure);
  size_t starting() const { return starting_; }
  bool Poll();
  // Switches a guest off and on, even one that has died. False if the host is no guest.
  bool Reboot(uint32_t host);

  // "process host", "guest"...
  std::string_view KindOf(uint32_t host) const;
  // False of a simulated host, and of the user's own virtual machine.
  bool CanRun(uint32_t host) const { return machines_.contains(host); }
  bool dead(uint32_t host) const { return CanRun(host) && machines_.at(host).dead; }
  // Whether any program has been started.
  bool used() const { return used_; }

  // The command is told where it runs, through its environment.
  std::unique_ptr<machine::Program> Run(uint32_t host, machine::Command command,
                                        machine::ProgramEvents events);
  // Puts each host's address in place of its {NAME}. ${NAME} and other braces stay.
  std::string FillInAddresses(std::string_view text) const;

 private:
  struct Entry {
    std::unique_ptr<machine::Machine> machine;
    bool ready = false;
    bool dead = false;
  };

  // The nodes of the network that are its devices.
  std::vector<uint32_t> PortsOf(uint32_t host) const;
  machine::Interface InterfaceOf(uint32_t port) const;

  machine::HostSettings SettingsOf(uint32_t host) const;
  void AddProcessHost(uint32_t host);
  void AddGuest(uint32_t host, const std::string& log_directory);
  void AddAttached(uint32_t host);
  void PowerOn(uint32_t host);

  std::optional<std::string> AddTap(uint32_t port);

  const Plan& plan_;
  Site& site_;
  World& world_;
  std::unique_ptr<process::Hosts> process_hosts_;
  std::map<uint32_t, Entry> machines_;
  std::deque<vfio_user::Server> attached_;

  std::deque<ethernet::Sideband> taps_;
  size_t starting_ = 0;
  std::function<void(const std::string&)> on_failure_;
  bool used_ = false;
};

}  // namespace weft::scenarios
