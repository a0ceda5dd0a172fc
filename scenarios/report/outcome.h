// All that is known about a run when it has ended. Data only.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "hostif/traffic/flows/flow.h"
#include "model/core/findings.h"
#include "model/core/units.h"
#include "scenarios/report/history.h"

namespace weft::scenarios {

// Weft's own exit statuses.
inline constexpr int kStatusUnexpected = 1;
inline constexpr int kStatusWrongCall = 2;
inline constexpr int kStatusTimeout = 124;
inline constexpr int kStatusWeftFailed = 125;

enum class Ending : uint8_t { kFinished, kUntil, kStalled, kFailure, kTimeout, kSignal, kError };

constexpr std::string_view NameOf(Ending ending) {
  constexpr std::array<std::string_view, 7> kNames = {"finished", "until",  "stalled", "failure",
                                                      "timeout",  "signal", "error"};
  return kNames[static_cast<size_t>(ending)];
}

inline uint64_t WholeNanoseconds(const Time& time) { return (time.value() + 500) / 1000; }

struct CommandOutcome {
  std::string host;
  std::string command;
  int status = 0;
  bool stopped = false;
  // Why it fails the run, if it does.
  std::string failure;
  // The fault that ended it or left it frozen, if one did. It is then `stopped`.
  std::string fault;
};

struct FaultOutcome {
  std::string text;
  uint64_t fired = 0;
};

struct FlowOutcome {
  std::string name;
  std::string from;
  std::string to;
  uint64_t planned_bytes = 0;
  traffic::FlowResult result;
  // What it takes alone. Zero if it crosses no link, or that was not measured.
  Time ideal;
  // For HPCC's form: the numbers of its two cards, and its port.
  std::array<uint32_t, 2> numbers{};
  uint16_t port = 0;

  // Zero if there is none.
  double slowdown() const {
    return result.ok() && ideal.value() != 0 ? result.duration / ideal : 0;
  }
};

// There may be millions, so each is put together when it is asked for.
struct FlowOutcomes {
  bool empty() const { return count == 0; }
  size_t size() const { return count; }
  FlowOutcome operator[](size_t flow) const {
    FlowOutcome outcome = make(flow);
    if (!ideals.empty()) outcome.ideal = ideals[flow];
    return outcome;
  }
  auto all() const {
    return std::views::iota(size_t{0}, count) |
           std::views::transform([this](size_t flow) { return (*this)[flow]; });
  }

  size_t count = 0;
  std::function<FlowOutcome(size_t flow)> make;
  std::vector<Time> ideals = {};  // Once they are measured.
};

struct TrafficOutcome {
  // Of a collective: when its first flow started, and when its first and its last ended.
  struct Step {
    Time start;
    Time first_end;
    Time end;
  };

  std::string name;
  std::string_view status;
  uint64_t flows = 0;
  Time duration;
  // Zero unless it succeeded.
  double algorithm_gbps = 0;
  double bus_gbps = 0;
  std::vector<Step> steps;
};

// What made a run.
struct Settings {
  std::string scenario;
  std::vector<std::string> options;
};

struct ExpectationOutcome {
  std::string text;
  bool held = false;
  std::string actual;
};

// How often a host did one thing. It has a command's name, a packet's opcode or an interrupt's
// vector.
struct Activity {
  static auto Fields(auto& self) {
    return std::tie(self.host, self.command, self.packet, self.count, self.vector);
  }

  std::string host;
  std::string command;
  std::string packet;
  uint64_t count = 0;
  std::optional<uint32_t> vector = {};
};

struct Outcome {
  std::string scenario;
  uint64_t seed = 1;
  Time simulated;
  Ending ended_by = Ending::kFinished;
  // The signal that cut the run short, if one did.
  int signal = 0;
  std::vector<CommandOutcome> commands;
  // Of the command that failed first.
  std::optional<int> failed_status;
  std::vector<FaultOutcome> faults;
  FlowOutcomes flows;
  std::vector<TrafficOutcome> traffic;
  std::map<std::string, uint64_t, std::less<>> counters;
  std::vector<Finding> findings;
  // Of programs that crashed, or still ran when the run timed out or stalled.
  std::vector<ThreadGroup> threads;
  std::vector<Activity> activity;
  std::vector<Activity> probe;
  History history;
  // trace.json and series.csv, if they were asked for.
  std::string trace;
  std::string series;
  bool hpcc_results = false;
  Time warm_up;
  Settings settings;

  // The verdict.
  std::vector<ExpectationOutcome> expectations;
  // What fails the run beside commands and expectations, as sentences.
  std::vector<std::string> complaints;
  int exit_status = 0;
};

// What an expectation can name after "flow.NAME.", beside the status.
struct FlowFigure {
  std::string_view name;
  double (*of)(const FlowOutcome&);
};

#define WEFT_FIGURE(name, value)                                             \
  FlowFigure {                                                               \
    name, [](const FlowOutcome& flow) { return static_cast<double>(value); } \
  }
inline constexpr std::array kFlowFigures{
    WEFT_FIGURE("messages", flow.result.messages),
    WEFT_FIGURE("bytes", flow.result.bytes),
    WEFT_FIGURE("packets", flow.result.packets),
    WEFT_FIGURE("gbps", flow.result.gbps()),
    WEFT_FIGURE("mpps", flow.result.mpps()),
    WEFT_FIGURE("start_ns", WholeNanoseconds(flow.result.start)),
    WEFT_FIGURE("completion_ns", WholeNanoseconds(flow.result.duration)),
    WEFT_FIGURE("latency_ns.min", WholeNanoseconds(flow.result.latency.min)),
    WEFT_FIGURE("latency_ns.p50", WholeNanoseconds(flow.result.latency.p50)),
    WEFT_FIGURE("latency_ns.p99", WholeNanoseconds(flow.result.latency.p99)),
    WEFT_FIGURE("latency_ns.max", WholeNanoseconds(flow.result.latency.max)),
    WEFT_FIGURE("vendor_error", flow.result.vendor_error),
    WEFT_FIGURE("slowdown", flow.slowdown()),
    WEFT_FIGURE("latency_ns.p999", WholeNanoseconds(flow.result.latency.p999)),
};
#undef WEFT_FIGURE

// The same after "traffic.NAME.".
struct TrafficFigure {
  std::string_view name;
  double (*of)(const TrafficOutcome&);
};

inline constexpr auto kTrafficFigures = std::to_array<TrafficFigure>({
    {"completion_ns",
     [](const TrafficOutcome& traffic) {
       return static_cast<double>(WholeNanoseconds(traffic.duration));
     }},
    {"algorithm_gbps", [](const TrafficOutcome& traffic) { return traffic.algorithm_gbps; }},
    {"bus_gbps", [](const TrafficOutcome& traffic) { return traffic.bus_gbps; }},
});

}  // namespace weft::scenarios
