// A scenario as the runner takes it: checked, with names resolved and quantities read. Data only.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "fabric/topology/graph.h"
#include "hostif/guest/guest.h"
#include "hostif/traffic/flows/flow_store.h"
#include "hostif/traffic/flows/host_costs.h"
#include "hostif/traffic/flows/trace.h"
#include "scenarios/devices/type.h"
#include "scenarios/faults/script.h"
#include "scenarios/report/outcome.h"

namespace weft::scenarios {

// What the hosts that run real programs are. One fabric has one sort.
enum class MachineKind : uint8_t {
  kProcesses,
  kGuests,
  kAttached,  // The user's own virtual machines.
};

struct HostPlan {
  bool runs_programs = false;
  // The first has the host's own node of the network as its port.
  std::vector<std::shared_ptr<DevicePlan>> devices;
  std::optional<uint16_t> vlan;
  traffic::HostCosts costs;
  std::optional<traffic::InterconnectConfig> interconnect;
  guest::GuestConfig guest;
  std::optional<Bytes> memlock;
  bool legacy_verbs_abi = false;
  bool privileged = false;
};

struct ProgramPlan {
  enum class Role : uint8_t {
    kForeground,  // The run waits for it, and judges it.
    kBackground,  // Neither.
    kServer,      // The run does not wait for it, but ends if it fails.
  };

  uint32_t host = 0;
  // With {HOST} still in them. A script is one argument, for sh -c.
  std::vector<std::string> arguments;
  bool script = false;
  Role role = Role::kForeground;
  bool takes_input = false;
  // It waits until a program of this host listens or, if there is a `ready` script, until that
  // succeeds on its own host.
  std::optional<uint32_t> after_listening;
  std::string ready;
  Time start;
  int status = 0;
};

struct FaultPlan {
  faults::Script script;
  std::string text;
};

// What an expectation looks at.
struct SimulatedTime {};
struct CounterValue {
  std::string owner;
  std::string name;
};
struct FindingCount {
  std::string kind;
};
struct FlowRange {
  size_t first = 0;
  size_t count = 0;
};
struct FlowValue {
  FlowRange flows;                     // It must hold for each.
  const FlowFigure* figure = nullptr;  // Null for the status.
};
struct TrafficValue {
  size_t traffic = 0;
  const TrafficFigure* figure = nullptr;
};
using Measure = std::variant<SimulatedTime, CounterValue, FindingCount, FlowValue, TrafficValue>;

struct TrafficPlan {
  std::string name;
  FlowRange flows;
  std::optional<size_t> trace;
  // Over its time, these give the bandwidths of nccl-tests.
  double algorithm_bytes = 0;
  double bus_bytes = 0;
};

struct SeriesPlan {
  Time interval;
  std::vector<fabric::Endpoint> ports;
  std::vector<bool> flows;  // Whether each is chosen.
};

struct Expectation {
  std::string text;
  Measure measure;
  std::optional<double> at_least;
  std::optional<double> at_most;
  std::string is;
};

// The run ends when any is met.
struct Until {
  struct Threshold {
    CounterValue counter;
    double at_least;
  };

  std::optional<Time> time;
  std::vector<std::string> findings;
  std::vector<Threshold> thresholds;
};

struct Plan {
  std::string name;
  uint64_t seed = 1;
  // The paths of the files that it was read from.
  std::vector<std::string> input_files;
  MachineKind machines = MachineKind::kProcesses;
  fabric::Topology topology;
  // Host N has the name of node N.
  std::vector<HostPlan> hosts;
  // The device at each node of the network's edge: those of the hosts, then the further cards and
  // the TAPs.
  std::vector<std::shared_ptr<DevicePlan>> ports;
  traffic::FlowStore flows;
  std::vector<traffic::Trace> traces;
  std::vector<TrafficPlan> traffic;
  // For the user: fields that are valid, but change nothing where they stand.
  std::vector<std::string> remarks;

  bool flows_in_background = false;
  std::vector<ProgramPlan> programs;
  std::vector<FaultPlan> faults;
  Until until;
  std::vector<Expectation> expectations;
  std::vector<uint32_t> captured_links;
  Bytes snap_length;
  std::optional<SeriesPlan> series;
  Time warm_up;
  bool hpcc_results = false;
  // If set, only these of the seed's delays apply.
  std::optional<std::set<uint32_t>> delays;
  std::optional<Time> simulated_timeout;
  // By node: a card's number in its topology file, or else its place among the cards.
  std::vector<uint32_t> card_numbers;
  Settings settings;
  Time stall_after = Seconds(1);
  // Programs may rest for as long as they like, unless the scenario gives `stall_after`.
  bool programs_can_stall = false;

  bool has_program_hosts() const { return std::ranges::any_of(hosts, &HostPlan::runs_programs); }
  bool has_taps() const {
    return std::ranges::any_of(ports, [](const auto& device) { return !device->host; });
  }
  // Whether the node is a port of a host that runs programs.
  bool RunsPrograms(uint32_t node) const {
    const std::optional<uint32_t> host = ports[node]->host;
    return host && hosts[*host].runs_programs;
  }
  // The nodes of a card's ports, from that of its first.
  std::vector<uint32_t> PortsOfCard(uint32_t card) const {
    std::vector<uint32_t> nodes;
    for (const std::shared_ptr<DevicePlan>& device : hosts[ports[card]->host.value()].devices) {
      if (!nodes.empty() && !device->second_port) break;
      if (!nodes.empty() || device == ports[card]) nodes.push_back(device->ports.front());
    }
    return nodes;
  }
  // The node of each of a host's cards.
  std::vector<uint32_t> CardsOf(uint32_t host) const {
    std::vector<uint32_t> nodes;
    for (const std::shared_ptr<DevicePlan>& device : hosts[host].devices) {
      if (!device->second_port) nodes.push_back(device->ports.front());
    }
    return nodes;
  }
  // Null if the device at that node is of another type.
  template <typename Type>
  Type* DeviceAt(uint32_t node) const {
    return dynamic_cast<Type*>(ports[node].get());
  }
};

}  // namespace weft::scenarios
