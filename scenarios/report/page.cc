// report.html and sweep.html: the files of page/ around the data. The page's script draws it.
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "scenarios/parse/escape.h"
#include "scenarios/report/formats.h"
#include "scenarios/report/json.h"
#include "scenarios/report/page_files.h"
#include "scenarios/report/stacks.h"
#include "scenarios/report/statistics.h"

namespace weft::scenarios {
namespace {

// Of what there can be thousands, the page holds this many. report.json has them all.
constexpr size_t kMaxFindingsOfKind = 20;
constexpr size_t kMaxFlows = 100;
constexpr size_t kMaxCommands = 200;
constexpr size_t kMaxSteps = 2048;
constexpr size_t kMaxSettingsBytes = 32 << 10;

uint64_t Ns(const Time& time) { return WholeNanoseconds(time); }
Json Ns(const std::optional<Time>& time) { return time ? Json(Ns(*time)) : Json(); }

template <typename Range, typename Convert>
Json ArrayOf(const Range& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json Stack(const std::string& title, const std::vector<StackFrame>& frames) {
  const auto line = [](const StackFrame& frame) { return Describe(frame); };
  return Json::object({{"title", title}, {"frames", ArrayOf(frames, line)}});
}

Json Threads(const Outcome& outcome) {
  return ArrayOf(outcome.threads, [](const ThreadGroup& group) {
    Json stack = Stack(Heading(group), group.frames);
    stack["notable"] = group.uses_device;
    return stack;
  });
}

Json Findings(const Outcome& outcome) {
  const History& history = outcome.history;
  std::set<size_t> on_ladders;
  for (const Ladder& ladder : history.ladders)
    on_ladders.insert(ladder.findings.begin(), ladder.findings.end());
  std::map<std::string_view, size_t> of_kind;
  std::vector<Json> rows;
  std::set<std::string> owners;
  for (size_t i = 0; i < outcome.findings.size(); ++i) {
    const Finding& finding = outcome.findings[i];
    if (!finding.remark) owners.insert(finding.where.substr(0, finding.where.find('/')));
    if (++of_kind[finding.kind] > kMaxFindingsOfKind && !on_ladders.contains(i)) continue;
    rows.push_back(Json::object({{"id", i},
                                 {"kind", finding.kind},
                                 {"where", finding.where},
                                 {"text", finding.text},
                                 {"count", finding.count},
                                 {"remark", finding.remark},
                                 {"stacks", ArrayOf(finding.stacks,
                                                    [](const CallStack& stack) {
                                                      return Stack(stack.title, stack.frames);
                                                    })},
                                 {"at", Ns(finding.time)}}));
  }
  return Json::object({{"total", outcome.findings.size()}, {"rows", rows}, {"owners", owners}});
}

// Failures first.
Json Commands(const Outcome& outcome) {
  std::vector<CommandOutcome> shown;
  for (const bool failed : {true, false}) {
    for (const CommandOutcome& command : outcome.commands) {
      if (command.failure.empty() != failed && shown.size() < kMaxCommands)
        shown.push_back(command);
    }
  }
  const Json rows = ArrayOf(shown, [](const CommandOutcome& command) {
    return Json::object({{"host", command.host},
                         {"command", command.command},
                         {"status", command.status},
                         {"stopped", command.stopped},
                         {"fault", command.fault},
                         {"failure", command.failure}});
  });
  return Json::object({{"total", outcome.commands.size()}, {"rows", rows}});
}

// Points of a cumulative distribution, which lie closer together in its tail.
Json CompletionTimes(const std::vector<MeasuredFlow>& flows) {
  std::vector<uint64_t> times;
  times.reserve(flows.size());
  for (const MeasuredFlow& flow : flows) times.push_back(Ns(flow.duration));
  std::ranges::sort(times);
  std::set<size_t> ranks;
  for (size_t i = 0; i < times.size(); i += 1 + std::min(i, times.size() - 1 - i) / 20)
    ranks.insert(i);
  // The percentiles that the page's table gives.
  for (const size_t per_mille : {500, 990, 999}) {
    if (!times.empty()) ranks.insert((times.size() * per_mille - 1) / 1000);
  }
  return ArrayOf(ranks, [&times](size_t i) { return Json::array({times[i], i + 1}); });
}

Json Flows(const Outcome& outcome) {
  const FlowOutcomes& flows = outcome.flows;
  const Json rows = ArrayOf(WorstFlows(flows, kMaxFlows), [](const FlowOutcome& flow) {
    const traffic::FlowResult& result = flow.result;
    return Json::object({{"name", flow.name},
                         {"from", flow.from},
                         {"to", flow.to},
                         {"status", result.status},
                         {"messages", result.messages},
                         {"bytes", result.bytes},
                         {"time", Ns(result.duration)},
                         {"gbps", result.gbps()},
                         {"slowdown", flow.slowdown()},
                         {"p50", Ns(result.latency.p50)},
                         {"p99", Ns(result.latency.p99)}});
  });
  const std::vector<MeasuredFlow> measured = MeasuredFlows(outcome);
  const Json by_size = ArrayOf(StatisticsBySize(measured), [](const FlowStatistics& range) {
    const Distribution& slowdown = range.slowdown;
    return Json::array({range.min_size, range.max_size, slowdown.p50, slowdown.p95, slowdown.p99});
  });
  return Json::object({{"total", flows.size()},
                       {"rows", rows},
                       {"times", CompletionTimes(measured)},
                       {"bySize", by_size}});
}

Json Traffic(const std::vector<TrafficOutcome>& all) {
  const Json rows = ArrayOf(
      std::span(all).first(std::min(all.size(), kMaxFlows)), [](const TrafficOutcome& traffic) {
        const std::span steps(traffic.steps.data(), std::min(traffic.steps.size(), kMaxSteps));
        return Json::object({{"name", traffic.name},
                             {"status", traffic.status},
                             {"flows", traffic.flows},
                             {"time", Ns(traffic.duration)},
                             {"bus", traffic.bus_gbps},
                             {"steps", ArrayOf(steps, [](const TrafficOutcome::Step& step) {
                                return Json::array(
                                    {Ns(step.start), Ns(step.first_end), Ns(step.end)});
                              })}});
      });
  return Json::object({{"total", all.size()}, {"rows", rows}});
}

// By name, since owners are many and names are few. Zeros are left out.
Json Counters(const Outcome& outcome) {
  std::map<std::string_view, size_t> owners;
  for (const std::string& node : outcome.history.nodes) owners.emplace(node, owners.size());
  std::map<std::string_view, std::vector<uint64_t>> by_name;
  for (const auto& [path, value] : outcome.counters) {
    const size_t dot = path.rfind('.');
    const auto owner = owners.find(std::string_view(path).substr(0, dot));
    if (value == 0 || owner == owners.end()) continue;
    std::vector<uint64_t>& pairs = by_name[std::string_view(path).substr(dot + 1)];
    pairs.insert(pairs.end(), {owner->second, value});
  }
  return ArrayOf(by_name,
                 [](const auto& counter) { return Json::array({counter.first, counter.second}); });
}

Json Links(const History& history) {
  return ArrayOf(history.links, [](const LinkHistory& link) {
    return Json::array({link.nodes[0], link.nodes[1], link.rate.gbps(), link.bytes[0],
                        link.bytes[1], link.peak_queue[0], link.peak_queue[1], link.times_paused[0],
                        link.times_paused[1], link.times_down, link.up ? 1 : 0});
  });
}

Json Periods(const History& history) {
  return ArrayOf(history.periods, [](const Period& period) {
    return Json::array({period.first_interval, period.idle ? 1 : 0});
  });
}

Json AllSeries(const std::vector<Series>& all) {
  return ArrayOf(all, [](const Series& series) {
    return Json::object({{"name", series.name}, {"values", ArrayOf(series.values, [](float value) {
                                                   return static_cast<uint64_t>(value);
                                                 })}});
  });
}

Json Latencies(const History& history) {
  return ArrayOf(history.latencies, [](const LatencyCurve& curve) {
    const Json points = ArrayOf(curve.points, [](const LatencyCurve::Point& point) {
      return Json::array({Ns(point.latency), point.requests});
    });
    return Json::object({{"name", curve.operation}, {"points", points}});
  });
}

Json Ladders(const History& history) {
  return ArrayOf(history.ladders, [](const Ladder& ladder) {
    const Json rungs = ArrayOf(ladder.rungs, [](const Ladder::Rung& rung) {
      return Json::object({{"sent", Ns(rung.sent)},
                           {"arrived", Ns(rung.arrived)},
                           {"right", rung.from_first},
                           {"recovery", rung.recovery},
                           {"packets", rung.packets},
                           {"text", rung.text}});
    });
    return Json::object({{"title", ladder.title},
                         {"hosts", ladder.hosts},
                         {"rungs", rungs},
                         {"findings", ladder.findings}});
  });
}

Json DataOf(const Outcome& outcome) {
  const History& history = outcome.history;
  const Json expectations = ArrayOf(outcome.expectations, [](const ExpectationOutcome& one) {
    return Json::object({{"text", one.text}, {"held", one.held}, {"actual", one.actual}});
  });
  const Json faults = ArrayOf(outcome.faults, [](const FaultOutcome& fault) {
    return Json::object({{"text", fault.text}, {"fired", fault.fired}});
  });
  return Json::object({{"scenario", outcome.scenario},
                       {"seed", std::to_string(outcome.seed)},
                       {"simulated", Ns(outcome.simulated)},
                       {"endedBy", NameOf(outcome.ended_by)},
                       {"status", outcome.exit_status},
                       {"complaints", outcome.complaints},
                       {"commands", Commands(outcome)},
                       {"expectations", expectations},
                       {"faults", faults},
                       {"findings", Findings(outcome)},
                       {"threads", Threads(outcome)},
                       {"flows", Flows(outcome)},
                       {"traffic", Traffic(outcome.traffic)},
                       {"warmUp", Ns(outcome.warm_up)},
                       {"settings", outcome.settings.scenario.substr(0, kMaxSettingsBytes)},
                       {"settingsCut", outcome.settings.scenario.size() > kMaxSettingsBytes},
                       {"options", AsShellWords(outcome.settings.options)},
                       {"nodes", history.nodes},
                       {"hosts", history.hosts},
                       {"links", Links(history)},
                       {"interval", Ns(history.interval)},
                       {"periods", Periods(history)},
                       {"sent", AllSeries(history.sent)},
                       {"queued", AllSeries(history.queued)},
                       {"marked", AllSeries(history.marked)},
                       {"paused", AllSeries(history.paused)},
                       {"queueShares", history.queue_shares},
                       {"fired", AllSeries(history.fired)},
                       {"latencies", Latencies(history)},
                       {"ladders", Ladders(history)},
                       {"counters", Counters(outcome)}});
}

std::string Page(const Json& data, std::string_view script) {
  std::string html = kPageTop;
  html += std::string("<style>\n") + kPageStyle + "</style>\n";
  // With no "<" in it, nothing that a user wrote can end the element.
  html += R"(<script type="application/json" id="run">)";
  html += absl::StrReplaceAll(OneLine(data), {{"<", "\\u003c"}});
  html += "</script>\n<script type=\"module\">\n";
  return html.append(kPageParts).append(script).append("</script>\n");
}

}  // namespace

std::string ReportHtml(const Outcome& outcome) { return Page(DataOf(outcome), kReportScript); }
std::string SweepHtml(const Json& sweep) { return Page(sweep, kSweepScript); }

}  // namespace weft::scenarios
