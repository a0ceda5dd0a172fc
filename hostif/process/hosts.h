// Process hosts: ordinary processes that use simulated devices through stock libibverbs.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "hostif/os/machine.h"
#include "hostif/os/settings.h"
#include "hostif/process/driver_probe.h"
#include "hostif/process/hang.h"
#include "hostif/process/scheduler/options.h"
#include "hostif/process/syscalls/network.h"
#include "hostif/traffic/flows/host_costs.h"
#include "model/core/result.h"
#include "model/core/simulation.h"
#include "model/core/units.h"
#include "model/net/address.h"

namespace boost::asio {
class io_context;
}  // namespace boost::asio

namespace weft::process {

namespace scheduler {
class Scheduler;
}  // namespace scheduler

inline constexpr size_t kMaxHosts = 1024;

// A device in a slot of the host, with its link.
struct PluggedDevice {
  DriverProbe probe;
  Medium medium;
};

struct HostConfig {
  os::HostSettings host;
  // One for each of the interfaces.
  std::vector<PluggedDevice> devices;
  // What one process may pin, as `ulimit -l` shows it. It binds root too. None is unlimited.
  std::optional<Bytes> locked_memory_limit;
  // Like a kernel before Linux 4.14, offer verbs through write() alone.
  bool legacy_verbs_abi = false;
  // Its programs have every capability, whoever runs them.
  bool privileged = false;
  // What programs' calls take on the virtual clock.
  traffic::HostCosts costs;
  // How many processors programs see there.
  uint32_t processors = 1;
};

// The process hosts of one fabric. They share a scratch directory, so this must outlive them.
class Hosts {
 public:
  struct Options {
    // Programs read simulated time if it is set.
    std::optional<scheduler::Options> virtual_clock;
    bool sanitize = false;
  };

  static ErrorOr<std::unique_ptr<Hosts>> Create(boost::asio::io_context& io, Simulation& simulation,
                                                Options options);
  virtual ~Hosts() = default;

  // Null unless programs read simulated time.
  virtual scheduler::Scheduler* thread_scheduler() = 0;

  // Add all hosts before any is started. Failures to start arrive at MachineEvents::on_died.
  virtual std::unique_ptr<os::Machine> Add(const HostConfig& config) = 0;
  // Call this after the hosts' polls have found work, and before the simulation does it. Whatever
  // any program closed before a doorbell rang is then gone.
  virtual void ReleaseClosedFiles() = 0;

  // For diagnosis.

  // It disturbs the programs, so it is only for a run that is ending.
  virtual std::vector<Hang> InspectHangs() = 0;
  // The threads of the processes that have crashed after opening a device.
  virtual const std::vector<ThreadGroup>& crashes() const = 0;
  // Records what matters only if the run has failed.
  virtual void ExplainFailure() = 0;
  // The max_send_wr that a program asked for. `device` is its place in findings.
  virtual std::optional<uint32_t> SendQueueDepth(std::string_view device, uint32_t qp) const = 0;
};

}  // namespace weft::process
