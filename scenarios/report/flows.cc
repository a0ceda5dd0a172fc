// flows.csv, HPCC's form of it, and the result table.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "scenarios/parse/escape.h"
#include "scenarios/report/columns.h"
#include "scenarios/report/formats.h"

namespace weft::scenarios {
namespace {

constexpr size_t kMaxRows = 32;
constexpr size_t kRowsOfMany = 10;

Row RowOf(const FlowOutcome& flow) {
  const traffic::FlowResult& result = flow.result;
  return {Printable(flow.name),
          flow.from,
          flow.to,
          std::string(result.status),
          std::to_string(result.messages),
          ToString(Bytes(result.bytes)),
          ToString(result.duration),
          fmt::format("{:.2f}", result.gbps()),
          fmt::format("{:.3f}", result.mpps()),
          ToString(result.latency.p50),
          ToString(result.latency.p99)};
}

std::string Summary(const Outcome& outcome) {
  std::vector<Time> times;
  size_t succeeded = 0;
  for (const FlowOutcome& flow : outcome.flows.all()) {
    succeeded += flow.result.ok() ? 1 : 0;
    if (flow.result.ok() && flow.result.start >= outcome.warm_up)
      times.push_back(flow.result.duration);
  }
  std::string counts = fmt::format("{} flows, {} OK", outcome.flows.size(), succeeded);
  if (outcome.warm_up != Time()) counts += fmt::format(", {} after the warm-up", times.size());
  if (times.empty()) return counts + '\n';
  std::sort(times.begin(), times.end());
  const auto percentile = [&](size_t p) { return ToString(times[(times.size() * p - 1) / 100]); };
  return fmt::format("{}; completion time: min {}, p50 {}, p99 {}, max {}\n", counts,
                     ToString(times.front()), percentile(50), percentile(99), percentile(100));
}

std::string Summary(const TrafficOutcome& traffic) {
  const std::string name = "traffic " + Printable(traffic.name);
  if (traffic.status != traffic::FlowResult::kOk)
    return fmt::format("{}: {}\n", name, traffic.status);
  return fmt::format("{}: {} in all, bus bandwidth {:.2f} Gb/s ({:.2f} GB/s)\n", name,
                     ToString(traffic.duration), traffic.bus_gbps, traffic.bus_gbps / 8);
}

}  // namespace

std::vector<FlowOutcome> WorstFlows(const FlowOutcomes& flows, size_t count) {
  std::set<std::tuple<bool, double, uint64_t, size_t>> ranked;
  for (size_t i = 0; const FlowOutcome& flow : flows.all()) {
    const std::tuple rank(flow.result.ok(), -flow.slowdown(),
                          ~uint64_t{flow.result.duration.value()}, i++);
    if (ranked.size() == count && rank > *ranked.rbegin()) continue;
    ranked.insert(rank);
    if (ranked.size() > count) ranked.erase(std::prev(ranked.end()));
  }
  std::vector<FlowOutcome> worst;
  worst.reserve(ranked.size());
  for (const auto& rank : ranked) worst.push_back(flows[std::get<3>(rank)]);
  return worst;
}

std::string FlowsCsv(const Outcome& outcome) {
  std::string csv = "name,from,to,status,size,start_ns,completion_ns,ideal_ns,slowdown\n";
  for (const FlowOutcome& flow : outcome.flows.all()) {
    csv += fmt::format("{},{},{},{},{},{},{},{},{}\n", AsCsvCell(flow.name), flow.from, flow.to,
                       flow.result.status, flow.planned_bytes, WholeNanoseconds(flow.result.start),
                       WholeNanoseconds(flow.result.duration), WholeNanoseconds(flow.ideal),
                       flow.slowdown() == 0 ? "" : fmt::format("{:.4f}", flow.slowdown()));
  }
  return csv;
}

// In the order of their ends, with the addresses and source ports that HPCC would give them.
std::string HpccResults(const Outcome& outcome) {
  constexpr uint32_t kFirstAddress = 0x0b00'0001;
  constexpr uint32_t kFirstPort = 10'000;
  std::map<std::array<uint32_t, 2>, uint32_t> flows_between;
  std::multimap<Time, std::string> lines;
  for (const FlowOutcome& flow : outcome.flows.all()) {
    const traffic::FlowResult& result = flow.result;
    const uint32_t port = kFirstPort + flows_between[flow.numbers]++;
    if (flow.slowdown() == 0 || result.start < outcome.warm_up) continue;
    lines.emplace(
        result.start + result.duration,
        fmt::format("{:08x} {:08x} {} {} {} {} {} {}\n", kFirstAddress + (flow.numbers[0] << 8),
                    kFirstAddress + (flow.numbers[1] << 8), port % 65536, flow.port,
                    flow.planned_bytes, WholeNanoseconds(result.start),
                    WholeNanoseconds(result.duration), WholeNanoseconds(flow.ideal)));
  }
  std::string text;
  for (const auto& [end, line] : lines) text += line;
  return text;
}

std::string FlowTable(const Outcome& outcome) {
  if (outcome.flows.empty()) return "";
  std::vector<FlowOutcome> shown;
  if (outcome.flows.size() > kMaxRows) {
    shown = WorstFlows(outcome.flows, kRowsOfMany);
  } else {
    for (const FlowOutcome& flow : outcome.flows.all()) shown.push_back(flow);
  }

  std::vector<Row> rows = {
      {"flow", "from", "to", "status", "messages", "bytes", "time", "Gb/s", "Mpps", "p50", "p99"}};
  for (const FlowOutcome& flow : shown) rows.push_back(RowOf(flow));
  std::string table = InColumns(rows, 4);
  if (shown.size() < outcome.flows.size()) {
    table += fmt::format("and {} more, no worse than these; --out writes them all\n",
                         outcome.flows.size() - shown.size());
  }
  for (size_t i = 0; i < std::min(outcome.traffic.size(), kMaxRows); ++i)
    table += Summary(outcome.traffic[i]);
  return outcome.flows.size() > 1 ? table + Summary(outcome) : table;
}

}  // namespace weft::scenarios
