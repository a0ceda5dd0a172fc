#include "scenarios/plan/draft.h"

#include <filesystem>

namespace weft::scenarios {

void RefuseIn(const Block& block, const Source& source, const traffic::TextProblem& problem) {
  block.reader().RefuseAt(fmt::format("{}:{}:{}", source.name, problem.line, problem.column),
                          problem.text);
}

std::string Draft::PathOf(const Block& block, std::string_view field) {
  const std::string name = request.scenario ? request.scenario->name : "";
  // A scenario that is piped in has no folder of its own.
  const bool piped = name == "/dev/stdin" || name.starts_with("/dev/fd/");
  const std::filesystem::path beside(piped ? "" : name);
  return plan.input_files.emplace_back(beside.parent_path() / block.Text(field));
}

std::optional<Source> Draft::ReadFile(const Block& block, std::string_view field, Bytes limit) {
  const std::string path = PathOf(block, field);
  Expected<Source, std::string> source = ReadSource(path, limit);
  if (source.ok()) return std::move(*source);
  block.Refuse(field, fmt::format("cannot read {}: {}", path, source.error()));
  return std::nullopt;
}

std::optional<uint32_t> Draft::FindCard(const Block& block, std::string_view field,
                                        const std::string& name, int index) const {
  const std::optional<fabric::NodeId> node = graph->Find(name);
  if (!node || !graph->is_host(*node) || !plan.ports[*node]->host)
    return FindHost(block, field, name, index);
  if (!plan.ports[*node]->second_port) return node;
  block.Refuse(field,
               fmt::format("{} is a further port: name its card, whose flows use all ports", name),
               index);
  return std::nullopt;
}

uint32_t Draft::HostOf(const Block& block) const {
  return graph.value().Find(block.Text("name")).value();
}

std::optional<uint32_t> Draft::FindHost(const Block& block, std::string_view field,
                                        const std::string& name, int index) const {
  const std::optional<fabric::NodeId> node = graph->Find(name);
  if (node && *node < plan.hosts.size()) return node;
  if (node && graph->is_host(*node)) {
    block.Refuse(field, fmt::format("{} is {}, not a host", name, plan.ports[*node]->type->noun),
                 index);
  } else if (!block.hopeless()) {
    Names names = NodeNames();
    names.resize(plan.hosts.size());
    block.Refuse(field, UnknownName("host", name, names), index);
  }
  return std::nullopt;
}

std::optional<FlowRange> Draft::FlowsCalled(std::string_view name) const {
  if (const auto known = flow_names.find(name); known != flow_names.end()) return known->second;
  const auto parts = traffic::SplitFlowName(name);
  const auto traffic = parts ? flow_names.find(parts->first) : flow_names.end();
  if (traffic == flow_names.end() || parts->second >= traffic->second.count) return std::nullopt;
  const size_t flow = traffic->second.first + parts->second;
  return plan.flows.name(flow) == name ? std::optional(FlowRange{flow, 1}) : std::nullopt;
}

std::optional<FlowRange> Draft::FindFlows(const Block& block, std::string_view field,
                                          std::string_view name, int index) const {
  if (const std::optional<FlowRange> known = FlowsCalled(name)) return known;
  if (block.hopeless()) return std::nullopt;
  Names names;
  for (const auto& [known, range] : flow_names) names.push_back(known);
  block.Refuse(field, UnknownName("flow", name, names), index);
  return std::nullopt;
}

Names Draft::NodeNames() const {
  Names names;
  for (const fabric::HostSpec& host : plan.topology.hosts) names.push_back(host.name);
  for (const fabric::SwitchSpec& node : plan.topology.switches) names.push_back(node.name);
  return names;
}

}  // namespace weft::scenarios
