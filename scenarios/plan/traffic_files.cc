// The files of `traffic`: lists of flows, and traces.
#include <fmt/core.h>

#include <filesystem>
#include <utility>

#include "hostif/traffic/formats/flow_list.h"
#include "hostif/traffic/formats/trace_reader.h"
#include "scenarios/parse/quantity.h"
#include "scenarios/plan/draft.h"

namespace weft::scenarios {
namespace {

using traffic::ListFormat;

// Of all ranks' files together.
constexpr Bytes kLargestChakraTrace = GiB(1);

traffic::TraceSetting SettingOf(const Draft& draft, const Block& block,
                                const traffic::Traffic& traffic) {
  traffic::TraceSetting setting{traffic.hosts, traffic.flow, traffic.host_of, traffic.channels};
  if (traffic.flow.qps == 1 && !block.Has("qps") && !traffic.hosts.empty())
    setting.flow.qps = static_cast<uint32_t>(draft.plan.PortsOfCard(traffic.hosts[0]).size());
  setting.flow.after.clear();
  if (traffic.flow.pingpong) block.Refuse("pingpong", "a trace's messages are no ping-pongs");
  return setting;
}

// A file's flows know each other by their places in it. Those that wait for none of them wait for
// what the traffic waits for.
void Append(Plan& plan, const traffic::Traffic& traffic, std::vector<traffic::Flow>& flows,
            traffic::Trace* trace = nullptr) {
  const auto first = static_cast<uint32_t>(plan.flows.size());
  for (traffic::Flow& flow : flows) {
    for (uint32_t& earlier : flow.after) earlier += first;
    const bool inherits = flow.after.empty() && trace == nullptr;
    if (inherits) flow.after = traffic.flow.after;
    plan.flows.Add(flow);
    flow = {};
  }
  if (trace == nullptr) return;
  trace->after = traffic.flow.after;
  for (traffic::Trace::Step& step : trace->steps) step.flow += first;
  plan.traces.push_back(std::move(*trace));
}

void ReadChakra(Draft& draft, const Block& block, const traffic::Traffic& traffic) {
  constexpr std::string_view kFirst = ".0.et";
  std::string prefix = draft.PathOf(block, "file");
  if (prefix.ends_with(kFirst)) {
    prefix.resize(prefix.size() - kFirst.size());
  } else if (prefix.ends_with(".et")) {
    return block.Refuse("file", "name the file of a Chakra trace's first rank, PREFIX.0.et");
  }
  const auto path_of = [&prefix](size_t rank) { return fmt::format("{}.{}.et", prefix, rank); };
  std::vector<std::string> ranks;
  uint64_t total = 0;
  for (std::error_code ignored;
       ranks.empty() || (ranks.size() <= traffic.hosts.size() &&
                         std::filesystem::exists(path_of(ranks.size()), ignored));) {
    const std::string& path = draft.plan.input_files.emplace_back(path_of(ranks.size()));
    auto file = ReadBytes(path, traffic::kLongestTrafficText);
    if (!file.ok())
      return block.Refuse("file", fmt::format("cannot read {}: {}", path, file.error()));
    total += ranks.emplace_back(std::move(file->text)).size();
    if (total > kLargestChakraTrace.count()) {
      return block.Refuse("file", fmt::format("the trace is larger than the limit of {}",
                                              ToString(kLargestChakraTrace)));
    }
  }
  if (std::error_code ignored; ranks.size() <= traffic.hosts.size() &&
                               std::filesystem::exists(path_of(ranks.size() + 1), ignored))
    return block.Refuse("file", fmt::format("{} is missing", path_of(ranks.size())));
  std::vector<traffic::Flow> flows;
  auto trace = traffic::ReadChakra(ranks, SettingOf(draft, block, traffic), flows);
  if (!trace.ok()) return block.reader().RefuseAt(path_of(trace.error().rank), trace.error().text);
  Append(draft.plan, traffic, flows, &*trace);
}

traffic::FlowList ListOf(Draft& draft, const Block& block, const Source& source,
                         const traffic::Traffic& traffic) {
  traffic::FlowList list{.text = source.text, .hosts = traffic.hosts, .flow = traffic.flow};
  list.flow.after.clear();
  const fabric::Graph& graph = draft.graph.value();
  for (size_t i = 0; !block.Has("hosts") && i < draft.cards_by_number.size(); ++i)
    list.nodes.push_back(graph.Find(draft.cards_by_number[i]).value_or(traffic::FlowList::kSwitch));
  list.find_host = [&graph, &ports = draft.plan.ports](std::string_view name) {
    const std::optional<fabric::NodeId> node = graph.Find(name);
    const bool card =
        node && graph.is_host(*node) && ports[*node]->host && !ports[*node]->second_port;
    return card ? node : std::nullopt;
  };
  list.parse_size = ParseSize;
  list.allows_endless = draft.scenario.Has("until") || draft.plan.flows_in_background;
  list.remark = [&draft, &source](const std::string& text) {
    draft.plan.remarks.push_back(fmt::format("{}: {}", source.name, text));
  };
  return list;
}

}  // namespace

void ReadTrafficFile(Draft& draft, const Block& block, const traffic::Traffic& traffic) {
  std::optional<ListFormat> format;
  block.Take("format", format);
  if (format ? format == ListFormat::kChakra : block.Text("file").ends_with(".et"))
    return ReadChakra(draft, block, traffic);
  if (!format && block.Text("file").ends_with(".bin"))
    return block.Refuse("file",
                        "GOAL's binary form is not read: give the text that it was made from");
  const std::optional<Source> source = draft.ReadFile(block, "file", traffic::kLongestTrafficText);
  if (!source) return;
  std::vector<traffic::Flow> flows;
  if (format ? format == ListFormat::kGoal
             : source->name.ends_with(".goal") || traffic::IsGoal(source->text)) {
    auto trace = traffic::ReadGoal(source->text, SettingOf(draft, block, traffic), flows);
    if (!trace.ok()) return RefuseIn(block, *source, trace.error());
    return Append(draft.plan, traffic, flows, &*trace);
  }
  traffic::FlowList list = ListOf(draft, block, *source, traffic);
  list.format = format;
  if (const auto problem = AddFlowList(list, flows)) return RefuseIn(block, *source, *problem);
  if (flows.size() * traffic.flow.after.size() > traffic::FlowLimits::kDependencies) {
    return block.Refuse("after", fmt::format("the flows wait for more than {} others in all",
                                             traffic::FlowLimits::kDependencies));
  }
  Append(draft.plan, traffic, flows);
}

}  // namespace weft::scenarios
