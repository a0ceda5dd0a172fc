#include "scenarios/report/statistics.h"

#include <algorithm>
#include <numeric>

namespace weft::scenarios {
namespace {

Distribution DistributionOf(std::vector<double> values) {
  if (values.empty()) return {};
  std::ranges::sort(values);
  const auto percentile = [&](size_t p) { return values[(values.size() * p - 1) / 100]; };
  return {std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size()),
          percentile(50), percentile(95), percentile(99), values.back()};
}

}  // namespace

std::vector<MeasuredFlow> MeasuredFlows(const Outcome& outcome) {
  std::vector<MeasuredFlow> measured;
  for (const FlowOutcome& flow : outcome.flows.all()) {
    if (flow.result.ok() && flow.result.start >= outcome.warm_up)
      measured.push_back({flow.planned_bytes, flow.result.duration, flow.slowdown()});
  }
  std::ranges::sort(measured, {}, &MeasuredFlow::bytes);
  return measured;
}

FlowStatistics StatisticsOf(std::span<const MeasuredFlow> flows) {
  if (flows.empty()) return {};
  std::vector<double> times;
  std::vector<double> slowdowns;
  for (const MeasuredFlow& flow : flows) {
    times.push_back(InNanoseconds(flow.duration));
    if (flow.slowdown != 0) slowdowns.push_back(flow.slowdown);
  }
  return {flows.size(), flows.front().bytes, flows.back().bytes, DistributionOf(std::move(times)),
          DistributionOf(std::move(slowdowns))};
}

std::vector<FlowStatistics> StatisticsBySize(std::span<const MeasuredFlow> flows) {
  constexpr size_t kRanges = 20;
  const size_t each = (flows.size() + kRanges - 1) / kRanges;
  std::vector<FlowStatistics> ranges;
  while (!flows.empty()) {
    // Flows of one size stay together.
    size_t count = std::min(each, flows.size());
    while (count < flows.size() && flows[count].bytes == flows[count - 1].bytes) ++count;
    ranges.push_back(StatisticsOf(flows.first(count)));
    flows = flows.subspan(count);
  }
  return ranges;
}

}  // namespace weft::scenarios
