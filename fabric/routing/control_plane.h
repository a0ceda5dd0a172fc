// What all switches of a network know in common.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "fabric/routing/routes.h"
#include "fabric/topology/address_plan.h"
#include "fabric/topology/graph.h"
#include "model/core/message.h"
#include "model/net/address.h"

namespace weft::fabric {

class Switch;
struct ControlPlane;

// In switch/long_pause.cc.
void OnLongPause(ControlPlane& plane, Endpoint port);

struct ControlPlane {
  ControlPlane(Simulation& simulation, Topology topology)
      : simulation(simulation),
        graph(std::move(topology)),
        addresses(graph),
        routes(graph),
        devices(graph.hosts()),
        switches(graph.topology().switches.size()) {}

  Simulation& simulation;
  const Graph graph;
  const AddressPlan addresses;
  Routes routes;
  // These two stay empty among simulated hosts, and so couple no shards.
  // Where bridges have seen MAC addresses that the plan does not have, or has elsewhere: by segment
  // and address, the bridge port at the edge.
  std::map<std::pair<uint32_t, net::MacAddress>, Endpoint> learned;
  // By host, the MAC address that it last gave in ARP, if that is not the plan's.
  std::map<uint32_t, net::MacAddress> neighbours;
  // By host, the name of its device in findings.
  std::vector<std::string> devices;
  // In the order of their nodes, and null on other ranks. Only the common shard goes by this, when
  // a switch has asked it to trace a long pause.
  std::vector<Switch*> switches;
  MessageType<Endpoint> long_pauses{simulation,
                                    [this](Endpoint port) { OnLongPause(*this, port); }};
};

}  // namespace weft::fabric
