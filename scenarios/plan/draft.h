// A plan while it is being read, and the steps that read it, in their order.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fabric/topology/cluster.h"
#include "fabric/topology/graph.h"
#include "hostif/traffic/flows/patterns.h"
#include "hostif/traffic/formats/text_problem.h"
#include "model/pci/link.h"
#include "scenarios/parse/block.h"
#include "scenarios/plan/load.h"
#include "scenarios/plan/plan.h"

namespace weft::scenarios {

enum class HostKind : uint8_t { kSimulated, kPrograms };

struct Draft {
  const Request& request;
  Block scenario;
  Plan plan;
  std::optional<fabric::Graph> graph;
  // Of each host, as far as it is decided.
  std::vector<std::optional<HostKind>> kinds;
  // The flows that each name of a flow or of traffic stands for, but for those called NAME-N after
  // their traffic and their place in it.
  std::map<std::string, FlowRange, std::less<>> flow_names;
  // Of a generated network, or one from a file.
  std::vector<fabric::Cluster::FurtherPort> further_ports;
  std::vector<std::string> cards_by_number;

  // Of the file that a field names, from the scenario's folder. It becomes one of the run's inputs.
  std::string PathOf(const Block& block, std::string_view field);
  // That file's text. Otherwise a mistake.
  std::optional<Source> ReadFile(const Block& block, std::string_view field, Bytes limit);
  // The host that a `host` block describes, once there is a graph.
  uint32_t HostOf(const Block& block) const;
  // The host that `name`, found in a field of `block`, stands for. Otherwise a mistake.
  std::optional<uint32_t> FindHost(const Block& block, std::string_view field,
                                   const std::string& name, int index = 0) const;
  // The same for a host or a further card.
  std::optional<uint32_t> FindCard(const Block& block, std::string_view field,
                                   const std::string& name, int index = 0) const;
  std::optional<FlowRange> FlowsCalled(std::string_view name) const;
  std::optional<FlowRange> FindFlows(const Block& block, std::string_view field,
                                     std::string_view name, int index = 0) const;
  // Of hosts, cards, TAPs, switches and routers.
  Names NodeNames() const;
};

void RefuseIn(const Block& block, const Source& source, const traffic::TextProblem& problem);

// For the types of device. ReadPcie() takes a card's `pcie` and `pcie_timing`, and ReadSlot() the
// first alone.
void ReadPcie(const Block& block, pci::LinkConfig& link);
void ReadSlot(const Block& block, pci::LinkConfig& link);
void ReadMemory(const Block& host, Bytes& memory);

void ReadSwitch(const Block& block, fabric::SwitchConfig& config);
void ReadCable(const Block& block, std::string_view rate, std::string_view delay,
               fabric::LinkConfig& link);
// Fills the plan's topology and hosts from a generator or a file, if the scenario has one.
void ReadShape(Draft& draft, const HostPlan& host);
// Of a host, or of each host of a generated network. Without a block for one, its device stays.
// A device takes a model that fills `link`, unless the block names another.
void ReadHardware(const Block& block, HostPlan& host, std::optional<Rate> link = {});
void ReadInterconnect(const Block& block, HostPlan& host);
// Of a host, a switch or the like.
std::string ReadName(const Block& block);
// Gives each device its ports, and adds the further cards and the TAPs after all hosts. Returns the
// block of each of those.
std::map<size_t, Block> ReadPorts(Draft& draft, const std::map<size_t, Block>& hosts);

// Makes the graph, unless there is a mistake.
void ReadNetwork(Draft& draft);
// Decides the kind of each host that the scenario or the command line gives something to run.
void ReadPrograms(Draft& draft);
void ReadFlows(Draft& draft);
// Appends the flows of the block's file, and its trace if it is one.
void ReadTrafficFile(Draft& draft, const Block& block, const traffic::Traffic& traffic);
// `series`, `warm_up` and `hpcc_results`.
void ReadResults(Draft& draft);
// Decides the kinds of the rest.
void SettleHostKinds(Draft& draft);
void ReadGuests(Draft& draft);
// `until` and `expect`.
void ReadConditions(Draft& draft);

}  // namespace weft::scenarios
