#include "scenarios/record/series.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "model/core/ranks.h"
#include "scenarios/parse/escape.h"

namespace weft::scenarios {

using traffic::End;

SeriesRecorder::Sampler::Sampler(SeriesRecorder& recorder)
    : timer(recorder.simulation_, [this, &recorder] {
        std::vector<Sample> samples;
        recorder.Take(*this, samples);
        if (samples.empty()) return;
        recorder.samples_.Report(std::move(samples));
        recorder.Wake(*this);
      }) {}

SeriesRecorder::SeriesRecorder(Simulation& simulation, const Plan& plan, fabric::Network& network,
                               traffic::SimulatedHosts& hosts)
    : simulation_(simulation),
      plan_(plan),
      chosen_(plan.series.value()),
      network_(network),
      hosts_(hosts),
      text_("time_ns,kind,name,queue_bytes,bytes,marks,pauses,rate_gbps,window_bytes\n") {
  const fabric::Graph& graph = network.graph();
  std::map<std::string, uint32_t> parallel;
  std::optional<fabric::NodeId> watched;
  for (uint32_t number = 0; number < chosen_.ports.size(); ++number) {
    const auto [node, port] = chosen_.ports[number];
    std::string& name = port_names_.emplace_back(graph.name(node) + '>' +
                                                 graph.name(graph.wires(node)[port].peer.node));
    if (const uint32_t count = ++parallel[name]; count > 1) name += fmt::format("/{}", count);
    if (!simulation.IsLocal(node)) continue;
    Sampler& sampler = SamplerOf(node);
    sampler.ports[number] = network.Sample({node, port});
    if (std::exchange(watched, node) == node) continue;
    for (uint32_t ingress = 0; ingress < graph.wires(node).size(); ++ingress) {
      subscriptions_.push_back(
          network.PortAt({node, ingress})
              ->arrivals()
              .Subscribe([this, &sampler](const net::Frame& /*frame*/) { Wake(sampler); }));
    }
  }
  subscriptions_.push_back(hosts.starts().Subscribe([this](uint32_t flow, End end) {
    if (!chosen_.flows[flow]) return;
    SamplerOf(flow, end).flows.try_emplace({flow, end});
    Wake(SamplerOf(flow, end));
  }));
  subscriptions_.push_back(hosts.ends().Subscribe([this](uint32_t flow, End end) {
    if (chosen_.flows[flow])
      SamplerOf(flow, end).flows[{flow, end}].final = hosts_.Sample(flow, end);
  }));
}

SeriesRecorder::Sampler& SeriesRecorder::SamplerOf(uint32_t node) {
  const Simulation::Scope scope(simulation_, simulation_.ShardOf(node));
  return samplers_.try_emplace(simulation_.ShardOf(node), *this).first->second;
}

SeriesRecorder::Sampler& SeriesRecorder::SamplerOf(uint32_t flow, End end) {
  return SamplerOf(end == traffic::kFrom ? plan_.flows.from(flow) : plan_.flows.to(flow));
}

void SeriesRecorder::Wake(Sampler& sampler) {
  if (sampler.timer.armed()) return;
  const uint64_t interval = chosen_.interval.value();
  sampler.timer.At(origin_ +
                   Picoseconds(((simulation_.now() - origin_).value() / interval + 1) * interval));
}

void SeriesRecorder::Take(Sampler& sampler, std::vector<Sample>& samples) {
  for (auto& [number, before] : sampler.ports) {
    const fabric::PortSample now = network_.Sample(chosen_.ports[number]);
    const fabric::PortSample last = std::exchange(before, now);
    if (now.sent_bytes == last.sent_bytes && now.queue == 0 && last.queue == 0) continue;
    samples.push_back({.of_flow = false,
                       .number = number,
                       .port = {now.queue, now.sent_bytes - last.sent_bytes, now.marks - last.marks,
                                now.pauses_sent - last.pauses_sent}});
  }
  for (auto next = sampler.flows.begin(); next != sampler.flows.end();) {
    const auto [flow, end] = next->first;
    FlowEnd& state = next->second;
    const traffic::FlowSample now = state.final ? *state.final : hosts_.Sample(flow, end).value();
    const traffic::FlowSample last = std::exchange(state.last, now);
    samples.push_back(
        {.of_flow = true,
         .number = flow,
         .end = end,
         .flow = {now.bytes - std::min(now.bytes, last.bytes),
                  now.marks - std::min(now.marks, last.marks), now.rate, now.window}});
    next = state.final ? sampler.flows.erase(next) : std::next(next);
  }
}

void SeriesRecorder::OnSamples(const std::vector<Sample>& samples) {
  if (simulation_.now() - origin_ != pending_time_) WritePending();
  pending_time_ = simulation_.now() - origin_;
  if (!cut_short_) pending_.insert(pending_.end(), samples.begin(), samples.end());
}

// A flow's row is that of its `from`. The data of a read is slowed at the other end.
void SeriesRecorder::WritePending() {
  const auto key = [](const Sample& one) { return std::tuple(one.of_flow, one.number, one.end); };
  std::ranges::sort(pending_, {}, key);
  for (size_t i = 0; i < pending_.size(); ++i) {
    const Sample& sample = pending_[i];
    if (const fabric::PortSample& port = sample.port; !sample.of_flow) {
      AddRow("port", port_names_[sample.number],
             fmt::format(
                 "{},{},{},{},{:.4f},", port.queue, port.sent_bytes, port.marks, port.pauses_sent,
                 8.0 * static_cast<double>(port.sent_bytes) / InNanoseconds(chosen_.interval)));
    }
    if (!sample.of_flow || sample.end != traffic::kFrom) continue;
    traffic::FlowSample flow = sample.flow;
    if (i + 1 < pending_.size() && pending_[i + 1].number == sample.number) {
      const traffic::FlowSample& far = pending_[i + 1].flow;
      const traffic::Operation operation = plan_.flows.kind(sample.number).operation;
      flow.marks += far.marks;
      if (operation == traffic::Operation::kRead || operation == traffic::Operation::kAtomic)
        flow.rate = std::min(flow.rate, far.rate);
    }
    AddRow("flow", AsCsvCell(plan_.flows.name(sample.number)),
           fmt::format(",{},{},,{},{}", flow.bytes, flow.marks,
                       std::isfinite(flow.rate) ? fmt::format("{:.4f}", flow.rate / 1e9) : "",
                       std::isfinite(flow.window) ? fmt::format("{:.0f}", flow.window) : ""));
  }
  pending_.clear();
}

void SeriesRecorder::AddRow(std::string_view kind, std::string_view name,
                            std::string_view figures) {
  if (pending_time_ <= plan_.warm_up || cut_short_) return;
  if (rows_++ == kMaxRows) {
    cut_short_ = pending_time_;
  } else {
    text_ += fmt::format("{},{},{},{}\n", WholeNanoseconds(pending_time_), kind, name, figures);
  }
}

std::string SeriesRecorder::Finish() {
  std::vector<Sample> own;
  for (auto& [shard, sampler] : samplers_) Take(sampler, own);
  subscriptions_.clear();
  samplers_.clear();
  WritePending();
  for (const std::vector<Sample>& part : simulation_.ranks().Gather(std::move(own)))
    OnSamples(part);
  WritePending();
  return std::move(text_);
}

}  // namespace weft::scenarios
