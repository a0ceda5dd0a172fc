#include "hostif/traffic/formats/trace_reader.h"

#include <fmt/core.h>

#include <utility>

namespace weft::traffic {

TraceBuilder::TraceBuilder(const TraceSetting& setting, std::vector<Flow>& flows)
    : setting_(setting),
      flows_(flows),
      first_(flows.size()),
      trace_{.name = setting.flow.name, .start = setting.flow.start, .after = setting.flow.after} {}

std::optional<std::string> TraceBuilder::Overflow() const {
  if (flows_.size() > FlowLimits::kFlowsOfFile)
    return fmt::format("each message is a flow, and a trace can have {}", FlowLimits::kFlowsOfFile);
  if (trace_.steps.size() > Trace::kMaxSteps)
    return fmt::format("a trace can have {} steps", Trace::kMaxSteps);
  if (dependencies_ > FlowLimits::kDependencies)
    return fmt::format("a trace can have {} dependencies", FlowLimits::kDependencies);
  return std::nullopt;
}

uint32_t TraceBuilder::Add(Trace::Step step, uint64_t bytes) {
  if (step.kind == Trace::Step::Kind::kSend || step.kind == Trace::Step::Kind::kTransfer) {
    step.flow = static_cast<uint32_t>(flows_.size());
    Flow& flow = flows_.emplace_back(setting_.flow);
    flow.name = fmt::format("{}-{}", setting_.flow.name, step.flow - first_);
    flow.from = setting_.hosts[step.rank];
    flow.to = setting_.hosts[step.peer];
    flow.SetTotalSize(bytes);
    flow.start = {};
    flow.after = std::vector<uint32_t>();
    flow.in_trace = true;
  }
  trace_.steps.push_back(std::move(step));
  return static_cast<uint32_t>(trace_.steps.size() - 1);
}

void TraceBuilder::Order(uint32_t later, uint32_t earlier, bool after_start) {
  Trace::Step& step = trace_.steps[later];
  (after_start ? step.after_start : step.after_end).push_back(earlier);
  ++dependencies_;
}

}  // namespace weft::traffic
