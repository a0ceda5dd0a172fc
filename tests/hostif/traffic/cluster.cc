#include "tests/hostif/traffic/cluster.h"

namespace weft::traffic {

fabric::Topology BackToBack(const fabric::LinkConfig& link) {
  return {.hosts = {{"a"}, {"b"}}, .links = {{{"a", "b"}, link}}};
}

Cluster::Cluster(const fabric::Topology& topology, const mlx5::NicConfig& card,
                 const HostCosts& costs)
    : network_(simulation_, topology),
      workload_(simulation_, [this](uint32_t host, const net::IpAddress& to) {
        return network_.addresses().NextHop(host, to);
      }) {
  mlx5::NicConfig config = card;
  for (uint32_t host = 0; host < topology.hosts.size(); ++host) {
    const fabric::HostAddress& address = network_.addresses().host(host);
    config.mac = address.mac;
    mlx5::Nic& nic = nics_.emplace_back(simulation_, topology.hosts[host].name, config);
    network_.Plug(host, nic.port(), nic.name());
    workload_.hosts().AddHost(host, MakeHost(simulation_, nic, address.ip, costs));
  }
}

std::vector<FlowResult> Cluster::Run(const std::vector<Flow>& flows) {
  flows_ = FlowStore(flows);
  workload_.Prepare(flows_, [this] {
    workload_.Start([this](const Time& /*when*/) { simulation_.Interrupt(); });
  });
  simulation_.RunFor(Seconds(60));
  std::vector<FlowResult> results;
  const auto gathered = workload_.GatherResults();
  results.reserve(flows.size());
  for (size_t i = 0; i < flows.size(); ++i) results.push_back((*gathered)[i]);
  return results;
}

}  // namespace weft::traffic
