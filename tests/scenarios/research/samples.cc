#include "tests/scenarios/research/samples.h"

#include <fmt/core.h>

#include <algorithm>

#include "hostif/traffic/formats/chakra.pb.h"
#include "hostif/traffic/formats/flow_list.h"
#include "hostif/traffic/formats/trace_reader.h"
#include "scenarios/topology_files/topology_file.h"

namespace weft::scenarios {
namespace {

constexpr char kHpcc[] = R"(5 2 5
0 4
1 0 100Gbps 0.001ms 0
2 0 25Gbps 1000ns 0.000000
2 4 25Gbps 1000ns 0
3 4 100Gbps 1us 0.01
0 4 400Gbps 2us 0
3 0 25Gbps 1000ns 0

Notes may follow.
)";

constexpr char kSimAi[] = R"(8 2 2 2 9 H100
4 5 6 7
0 4 2880Gbps 0.000025ms 0
0 6 400Gbps 0.0005ms 0
1 4 2880Gbps 0.000025ms 0
1 7 400Gbps 0.0005ms 0
2 5 2880Gbps 0.000025ms 0
2 6 400Gbps 0.0005ms 0
3 5 2880Gbps 0.000025ms 0
3 7 400Gbps 0.0005ms 0
6 7 400Gbps 0.0005ms 0
)";

constexpr char kHtsim[] = R"(# Two pods.
Nodes 16
Tiers 3
Podsize 8

Tier 0
Downlink_speed_Gbps 200
Radix_Down 4
Radix_Up 2
Oversubscribed 2
Downlink_Latency_ns 1000
Switch_Latency_ns 50

Tier 1
Downlink_speed_Gbps 200
Radix_Down 2
Radix_Up 2
Downlink_Latency_ns 500

Tier 2
Downlink_speed_Gbps 400
Radix_Down 4
Bundle 2
Downlink_Latency_ns 1000
)";

constexpr char kCsv[] = R"(A title
# and a comment
name,from,to,size,operation,after
"first",0,1,"4,096",write,
second,1,2,64,send,first
)";

constexpr char kHpccFlows[] = R"(2
0 1 3 100 4096 0.000001
1 2 3 100 64 0
)";

constexpr char kGoal[] = R"(num_ranks 3
/* Rank 0 answers
   whoever asks. */
rank 0 {
  l1: recv 8b from -1 tag -1
  l2: calc 500 cpu 1
  l3: send 4096b to 2 tag 7 cpu 0 nic 0
  l2 requires l1
  l3 irequires l2
}
rank 1 { send 8b to 0 } // It needs no label.
rank 2 {
  l1: recv 4096b from 0 tag 7
}
)";

constexpr char kMatrix[] = R"(Nodes 3
Connections 3
0->1 id 1 msg start 2 size 4086
0->1 id 1 msg 2 start 2 size 4086
2->1 id 2 start 16.5 size 1000
)";

const traffic::TraceSetting kThreeHosts{.hosts = {10, 11, 12}};

Reading Refused(const std::string& text, const traffic::TextProblem& problem) {
  const bool inside = problem.line <= std::ranges::count(text, '\n') + 1 &&
                      problem.column <= text.size() + 1 && !problem.text.empty();
  return {fmt::format("{}:{}: {}", problem.line, problem.column, problem.text),
          inside ? "" : "a refusal has a reason and a place inside the file"};
}

Reading ReadTopology(const std::string& text) {
  auto file = ReadTopologyFile(text, std::nullopt, {});
  if (!file.ok()) return Refused(text, file.error());
  fabric::Topology& topology = file->cluster.topology;
  for (const fabric::Cluster::FurtherPort& port : file->cluster.ports)
    topology.hosts.push_back({port.name});
  const std::optional<fabric::TopologyError> wrong = fabric::Validate(topology);
  return {.broken = wrong && !wrong->message.starts_with("there are more") ? wrong->message : ""};
}

std::string WhatIsBroken(const std::vector<traffic::Flow>& flows) {
  for (const traffic::Flow& flow : flows) {
    if (std::min(flow.from, flow.to) < 10 || std::max(flow.from, flow.to) > 12) return "a host";
    if (flow.size > traffic::FlowLimits::kSize) return "a size";
    if (std::ranges::any_of(flow.after, [&](uint32_t other) { return other >= flows.size(); }))
      return "a flow's dependency";
  }
  return flows.empty() ? "there is a flow" : "";
}

std::string WhatIsBroken(const traffic::Trace& trace, const std::vector<traffic::Flow>& flows) {
  for (const traffic::Trace::Step& step : trace.steps) {
    for (const std::vector<uint32_t>& earlier : {step.after_end, step.after_start}) {
      if (!earlier.empty() && std::ranges::max(earlier) >= trace.steps.size())
        return "a dependency";
    }
    if (step.rank > 2 || step.flow >= flows.size()) return "a step";
  }
  return WhatIsBroken(flows);
}

Reading ReadGoal(const std::string& text) {
  std::vector<traffic::Flow> flows;
  const auto trace = traffic::ReadGoal(text, kThreeHosts, flows);
  if (trace.ok()) return {.broken = WhatIsBroken(*trace, flows)};
  return flows.empty() ? Refused(text, trace.error()) : Reading{.broken = "a refusal adds no flow"};
}

// Two ranks have the same file.
Reading ReadChakra(const std::string& bytes) {
  std::vector<traffic::Flow> flows;
  const auto trace = traffic::ReadChakra(std::vector{bytes, bytes}, kThreeHosts, flows);
  if (trace.ok()) return {.broken = WhatIsBroken(*trace, flows)};
  return {trace.error().text, flows.empty() && trace.error().rank < 2 ? "" : "a refusal is clean"};
}

Reading ReadList(const std::string& text) {
  std::vector<traffic::Flow> flows;
  const auto problem = traffic::AddFlowList({.text = text, .hosts = kThreeHosts.hosts}, flows);
  return problem ? Refused(text, *problem) : Reading{.broken = WhatIsBroken(flows)};
}

}  // namespace

// Each message here is shorter than 128 bytes, so its length takes one.
std::string ChakraFile(const std::vector<ChakraNode>& nodes) {
  std::string bytes(1, '\0');
  for (const ChakraNode& given : nodes) {
    chakra::Node node;
    node.set_id(given.id);
    node.set_type(given.type);
    node.set_microseconds(given.microseconds);
    for (const uint64_t id : given.dependencies) node.add_data_dependencies(id);
    for (const auto& [name, value] : given.attributes) {
      chakra::Attribute& attribute = *node.add_attribute();
      attribute.set_name(name);
      attribute.set_int64_value(value);
    }
    bytes += static_cast<char>(node.ByteSizeLong()) + node.SerializeAsString();
  }
  return bytes;
}

const std::vector<Sample>& Samples() {
  static const std::vector<Sample> kSamples{
      {"hpcc", kHpcc, ReadTopology},
      {"simai", kSimAi, ReadTopology},
      {"htsim", kHtsim, ReadTopology},
      {"goal", kGoal, ReadGoal},
      {"chakra",
       ChakraFile({{.id = 1, .type = 4, .microseconds = 5},
                   {2, 7, {{"comm_type", 0}, {"comm_size", 4096}}, {1}},
                   {3, 5, {{"comm_dst", 1}, {"comm_size", 64}, {"comm_tag", 3}}, {2}},
                   {4, 6, {{"comm_src", 0}, {"comm_tag", 3}}, {2}}}),
       ReadChakra},
      {"matrix", kMatrix, ReadList},
      {"csv", kCsv, ReadList},
      {"hpcc flows", kHpccFlows, ReadList}};
  return kSamples;
}

const Sample& SampleOf(const std::string& name) {
  return *std::ranges::find(Samples(), name, &Sample::name);
}

}  // namespace weft::scenarios
