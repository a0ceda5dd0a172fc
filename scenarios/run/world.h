// All that a run simulates: the network, the cards, the faults and the simulated hosts.
#pragma once

#include <cstdint>
#include <forward_list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "fabric/network.h"
#include "hostif/traffic/flows/workload.h"
#include "model/core/simulation.h"
#include "scenarios/devices/device.h"
#include "scenarios/diagnosis/diagnosis.h"
#include "scenarios/faults/injector.h"
#include "scenarios/plan/plan.h"
#include "scenarios/report/outcome.h"

namespace weft::scenarios {

// The cards of hosts that run programs are left for Machines to plug in. Each rank makes one, with
// the nodes of that rank alone.
class World {
 public:
  explicit World(const Plan& plan, Division division = {}, Ranks* ranks = nullptr);

  // All hosts are ready: the times of faults and security groups count from now.
  void Start();

  const Plan& plan() const { return plan_; }
  Simulation& simulation() { return simulation_; }
  const Diagnosis& diagnosis() const { return diagnosis_; }
  fabric::Network& network() { return network_; }
  // These are by node. The first must be on this rank. The second is null unless it is, and is a
  // network adapter.
  Device& device(uint32_t node) { return *at_port_[node]; }
  nic::Adapter* nic(uint32_t node) {
    return at_port_[node] != nullptr ? device(node).adapter() : nullptr;
  }
  uint64_t bytes_sent(uint32_t node) {
    return at_port_[node] != nullptr ? device(node).bytes_sent() : 0;
  }
  faults::Injector& injector() { return injector_; }
  traffic::Workload& workload() { return workload_; }

  const std::string& name(uint32_t host) const { return network_.graph().name(host); }
  std::string address(uint32_t host) const { return ToString(network_.addresses().host(host).ip); }

  // All ranks call the next three together. Only rank 0 gets all of the last two.

  // The plan has checked that it exists.
  uint64_t Read(const CounterValue& counter);
  // By "OWNER.NAME".
  std::map<std::string, uint64_t, std::less<>> ReadCounters();
  // Without their ideal times. They need the plan, but not the world.
  FlowOutcomes ReadFlows();

  std::vector<TrafficOutcome> ReadTraffic(const FlowOutcomes& flows) const;

 private:
  void Build(const DevicePlan& wanted);
  void AddDriver(uint32_t node);
  void JoinCards(uint32_t host);
  void ShareDeviceNames();

  const Plan& plan_;
  Simulation simulation_;
  Diagnosis diagnosis_{simulation_};
  fabric::Network network_;
  // All are built before their drivers, and the newest goes first. In any other order, SystemC
  // takes quadratic time to forget their ports.
  std::forward_list<std::unique_ptr<Device>> devices_;
  std::vector<Device*> at_port_;
  faults::Injector injector_;
  traffic::Workload workload_;
};

}  // namespace weft::scenarios
