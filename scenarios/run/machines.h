// What lies outside the simulation: processes, guests, the user's own virtual machines, and TAPs.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "hostif/os/machine.h"
#include "hostif/process/hosts.h"
#include "hostif/tap/sideband.h"
#include "hostif/vfio_user/server.h"
#include "scenarios/plan/plan.h"
#include "scenarios/run/driver_errors.h"
#include "scenarios/run/rdma_use.h"
#include "scenarios/run/resources.h"
#include "scenarios/run/world.h"

namespace weft::scenarios {

class Machines {
 public:
  enum class Power : uint8_t { kOn, kOff, kReturning };

  Machines(const Plan& plan, RunResources& resources, World& world)
      : plan_(plan), resources_(resources), world_(world), rdma_use_(plan, world) {}

  // Before time first moves. Says what went wrong, if anything did.
  std::optional<std::string> Build(const std::string& log_directory,
                                   process::Hosts::Options options);
  // Null if there are none.
  process::Hosts* process_hosts() const { return process_hosts_.get(); }
  // Null unless programs read simulated time.
  process::scheduler::Scheduler* thread_scheduler() const {
    return process_hosts_ != nullptr ? process_hosts_->thread_scheduler() : nullptr;
  }
  // `on_failure` is for a host that dies before it is ready.
  void Start(std::function<void(const std::string& reason)> on_failure);
  size_t starting() const { return starting_; }
  bool Poll();
  // Switches a guest off and on, even one that has died. False if the host is no guest.
  bool Reboot(uint32_t host);

  // For faults, on hosts that can run programs. The first is false if the host has run none since
  // it started.
  bool KillPrograms(uint32_t host);
  void FreezePrograms(uint32_t host, bool frozen);
  void Suspend(uint32_t host, bool asleep) { machines_.at(host).machine->Suspend(asleep); }
  // A host that was still starting no longer holds the others up.
  void CutPower(uint32_t host);
  void RestorePower(uint32_t host, std::function<void()> on_ready);
  Power power(uint32_t host) const { return CanRun(host) ? machines_.at(host).power : Power::kOn; }

  // "process host", "guest"...
  std::string_view KindOf(uint32_t host) const;
  // False of a simulated host, and of the user's own virtual machine.
  bool CanRun(uint32_t host) const { return machines_.contains(host); }
  bool dead(uint32_t host) const { return CanRun(host) && machines_.at(host).dead; }
  // Whether any program has been started.
  bool used() const { return used_; }
  RdmaUse& rdma_use() { return rdma_use_; }
  // Whether a program has read a clock before and after some of its traffic.
  bool timed_traffic() const { return timed_traffic_; }

  // The command is told where it runs, through its environment.
  std::unique_ptr<os::Program> Run(uint32_t host, os::Command command, os::ProgramEvents events);
  // Puts each host's address in place of its {NAME}. ${NAME} and other braces stay.
  std::string FillInAddresses(std::string_view text) const;

 private:
  struct Entry {
    std::unique_ptr<os::Machine> machine;
    bool ready = false;
    bool dead = false;
    bool used = false;  // Since it last had no power.
    Power power = Power::kOn;
    std::function<void()> on_return;
  };

  os::Interface InterfaceOf(uint32_t port) const;
  os::HostSettings SettingsOf(uint32_t host) const;
  void AddProcessHost(uint32_t host);
  void AddGuest(uint32_t host, const std::string& log_directory);
  void AddAttached(uint32_t port);
  void PowerOn(uint32_t host);
  void OnReady(Entry& entry);

  std::optional<std::string> AddTap(uint32_t port);

  const Plan& plan_;
  RunResources& resources_;
  World& world_;
  RdmaUse rdma_use_;
  DriverErrors driver_errors_{world_};
  bool timed_traffic_ = false;
  std::unique_ptr<process::Hosts> process_hosts_;
  std::map<uint32_t, Entry> machines_;
  std::deque<vfio_user::Server> attached_;

  std::deque<tap::Sideband> taps_;
  size_t starting_ = 0;
  std::function<void(const std::string&)> on_failure_;
  bool used_ = false;
};

}  // namespace weft::scenarios
