#include "scenarios/plan/draft.h"

namespace weft::scenarios {

uint32_t Draft::HostOf(const Block& block) const {
  std::string name;
  block.Take("name", name);
  return graph.value().Find(name).value();
}

std::optional<uint32_t> Draft::FindHost(const Block& block, std::string_view field,
                                        const std::string& name, int index) const {
  const std::optional<fabric::NodeId> node = graph->Find(name);
  if (node && graph->is_host(*node)) return node;
  if (!block.hopeless()) block.Refuse(field, UnknownName("host", name, HostNames()), index);
  return std::nullopt;
}

std::optional<FlowRange> Draft::FindFlows(const Block& block, std::string_view field,
                                          std::string_view name, int index) const {
  if (const auto known = flow_names.find(name); known != flow_names.end()) return known->second;
  if (block.hopeless()) return std::nullopt;
  Names names;
  for (const auto& [known, range] : flow_names) names.push_back(known);
  block.Refuse(field, UnknownName("flow", name, names), index);
  return std::nullopt;
}

Names Draft::HostNames() const {
  Names names;
  for (const fabric::HostSpec& host : plan.topology.hosts) names.push_back(host.name);
  return names;
}

Names Draft::NodeNames() const {
  Names names = HostNames();
  for (const fabric::SwitchSpec& node : plan.topology.switches) names.push_back(node.name);
  return names;
}

}  // namespace weft::scenarios
