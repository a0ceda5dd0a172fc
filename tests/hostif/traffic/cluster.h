// Simulated hosts on a network, with no scenario file around them.
#pragma once

#include <deque>
#include <vector>

#include "fabric/network.h"
#include "hostif/drivers/mlx5/traffic_host.h"
#include "hostif/traffic/flows/workload.h"
#include "model/devices/mlx5/counters.h"
#include "model/devices/mlx5/nic.h"
#include "scenarios/diagnosis/diagnosis.h"

namespace weft::traffic {

// Hosts 0 and 1 on one cable.
fabric::Topology BackToBack(const fabric::LinkConfig& link = {});

class Cluster {
 public:
  explicit Cluster(const fabric::Topology& topology, const mlx5::NicConfig& card = {},
                   const HostCosts& costs = {});

  // Connects the flows and runs them until all have ended, or a simulated minute has passed.
  // A cluster runs once.
  std::vector<FlowResult> Run(const std::vector<Flow>& flows);

  Simulation& simulation() { return simulation_; }
  mlx5::Nic& nic(uint32_t host) { return nics_[host]; }
  uint64_t counter(uint32_t host, mlx5::Counter id) {
    return nic(host).counters().values[static_cast<size_t>(id)];
  }

 private:
  Simulation simulation_;
  scenarios::Diagnosis diagnosis_{simulation_};
  fabric::Network network_;
  std::deque<mlx5::Nic> nics_;
  FlowStore flows_;
  Workload workload_;
};

}  // namespace weft::traffic
