// A plan while it is being read, and the steps that read it, in their order.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fabric/graph.h"
#include "scenarios/input/block.h"
#include "scenarios/plan/load.h"
#include "scenarios/plan/plan.h"

namespace weft::scenarios {

enum class HostKind : uint8_t {
  kSimulated,
  kPrograms,
  kPort,  // A further card or a TAP, which runs nothing itself.
};

struct Draft {
  const Request& request;
  Block scenario;
  Plan plan;
  std::optional<fabric::Graph> graph;
  // Of each host, as far as it is decided.
  std::vector<std::optional<HostKind>> kinds;
  // The flows that each name of a flow or of traffic stands for.
  std::map<std::string, FlowRange, std::less<>> flow_names;

  // The host that a `host` block describes, once there is a graph.
  uint32_t HostOf(const Block& block) const;
  // The host that `name`, found in a field of `block`, stands for. Otherwise a mistake.
  std::optional<uint32_t> FindHost(const Block& block, std::string_view field,
                                   const std::string& name, int index = 0) const;
  std::optional<FlowRange> FindFlows(const Block& block, std::string_view field,
                                     std::string_view name, int index = 0) const;
  // Of hosts, or of hosts, switches and routers.
  Names HostNames() const;
  Names NodeNames() const;
};

void ReadSlot(const Block& block, pci::LinkConfig& link);
void ReadMemory(const Block& host, Bytes& memory);
void ReadRoce(const Block& block, roce::NicConfig& config);
void ReadEfa(const Block& block, efa::NicConfig& config);
// Of a host, or of a generated network. Without a block for one, the kind of device stays.
void ReadDevice(const Block& block, HostPlan& host);
void ReadCpu(const Block& block, simulated::HostCosts& costs);
void ReadSwitch(const Block& block, fabric::SwitchConfig& config);

// Of a host, a switch or the like.
std::string ReadName(const Block& block);
// Adds the further cards and the TAPs, after all hosts. Returns the block of each.
std::map<size_t, Block> ReadCardsAndTaps(Draft& draft,
                                         const std::vector<std::pair<size_t, Block>>& hosts);

// Makes the graph, unless there is a mistake.
void ReadNetwork(Draft& draft);
void ReadSecurityGroups(Draft& draft);
// Hosts with further cards, a plain one or a VLAN are there for programs.
void ReserveStations(Draft& draft);

// Decides the kind of each host that the scenario or the command line gives something to run.
void ReadPrograms(Draft& draft);
void ReadFlows(Draft& draft);
// Decides the kinds of the rest.
void SettleHostKinds(Draft& draft);
void ReadBridges(Draft& draft);

void CheckPlainCards(const Draft& draft);
void ReadGuests(Draft& draft);
// `until` and `expect`.
void ReadConditions(Draft& draft);

}  // namespace weft::scenarios
