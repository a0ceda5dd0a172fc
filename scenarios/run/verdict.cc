#include "scenarios/run/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <variant>

#include "hostif/os/machine.h"
#include "hostif/traffic/flows/finding_kinds.h"
#include "scenarios/faults/injector.h"
#include "scenarios/plan/catalog.h"

namespace weft::scenarios {
namespace {

class Evaluator {
 public:
  Evaluator(const Expectation& expectation, const Outcome& outcome)
      : expectation_(expectation), outcome_(outcome) {}

  ExpectationOutcome operator()(const SimulatedTime& /*time*/) const {
    return Compare(static_cast<double>(WholeNanoseconds(outcome_.simulated)));
  }

  ExpectationOutcome operator()(const CounterValue& counter) const {
    return Compare(static_cast<double>(outcome_.counters.at(counter.owner + "." + counter.name)));
  }

  ExpectationOutcome operator()(const FindingCount& wanted) const {
    uint64_t count = 0;
    for (const Finding& finding : outcome_.findings) {
      if (finding.kind == wanted.kind) count += finding.count;
    }
    return Compare(static_cast<double>(count));
  }

  // Of several flows it shows the first that fails, or else the last.
  ExpectationOutcome operator()(const FlowValue& value) const {
    ExpectationOutcome result{.text = expectation_.text, .held = true, .actual = "no flow"};
    for (size_t i = 0; i < value.flows.count && result.held; ++i) {
      const FlowOutcome flow = outcome_.flows[value.flows.first + i];
      if (value.figure != nullptr) {
        result = Compare(value.figure->of(flow));
      } else {
        result.held = flow.result.status == expectation_.is;
        result.actual = flow.result.status;
      }
      if (value.flows.count > 1) result.actual += " in flow " + flow.name;
    }
    return result;
  }

  ExpectationOutcome operator()(const TrafficValue& value) const {
    const TrafficOutcome& traffic = outcome_.traffic.at(value.traffic);
    if (traffic.status == traffic::FlowResult::kOk) return Compare(value.figure->of(traffic));
    return {.text = expectation_.text, .actual = std::string(traffic.status)};
  }

 private:
  ExpectationOutcome Compare(double actual) const {
    const bool whole = actual == static_cast<double>(static_cast<int64_t>(actual));
    return {.text = expectation_.text,
            .held = actual >= expectation_.at_least.value_or(actual) &&
                    actual <= expectation_.at_most.value_or(actual),
            .actual = whole ? fmt::format("{:.0f}", actual) : fmt::format("{:.6g}", actual)};
  }

  const Expectation& expectation_;
  const Outcome& outcome_;
};

void ComplainOfFindings(const Plan& plan, bool strict, Outcome& outcome) {
  std::set<std::string_view> known(plan.until.findings.begin(), plan.until.findings.end());
  known.insert(faults::kInjectedFault.name);
  for (const Expectation& expectation : plan.expectations) {
    if (const auto* count = std::get_if<FindingCount>(&expectation.measure))
      known.insert(count->kind);
  }
  for (const Finding& finding : outcome.findings) {
    if (finding.remark || !known.insert(finding.kind).second) continue;
    if (finding.kind == kKernelOops.name || finding.kind == kKernelLeak.name) {
      outcome.complaints.push_back(fmt::format("the kernel of {} has met a bug", finding.where));
    } else if (finding.kind == traffic::kTraceDeadlock.name) {
      outcome.complaints.push_back(fmt::format("{} did not finish", finding.where));
    } else if (strict) {
      outcome.complaints.push_back(
          fmt::format("--strict: the finding {} was not expected", finding.kind));
    }
  }
}

// A scenario that asks for trouble, or says what it expects, is judged by that alone.
void ComplainOfFlows(const Plan& plan, bool strict, Outcome& outcome) {
  const auto expects_trouble = [](const Expectation& expectation) {
    if (std::holds_alternative<FindingCount>(expectation.measure))
      return expectation.at_most != 0.0;
    return !expectation.is.empty() && expectation.is != traffic::FlowResult::kOk;
  };
  const bool trouble_expected = std::ranges::any_of(plan.expectations, expects_trouble);
  if (outcome.ended_by == Ending::kStalled && !trouble_expected) {
    outcome.complaints.emplace_back("the run stalled");
  }

  const auto failed = std::ranges::count_if(outcome.flows.all(), [](const FlowOutcome& flow) {
    const std::string_view status = flow.result.status;
    return !flow.result.ok() && status != traffic::FlowResult::kUnfinished &&
           status != traffic::FlowResult::kNotStarted;
  });
  const bool excused = trouble_expected || outcome.ended_by == Ending::kUntil ||
                       (!strict && !(plan.expectations.empty() && outcome.faults.empty()));
  if (failed != 0 && !excused) {
    outcome.complaints.push_back(
        fmt::format("{} of {} flows failed", failed, outcome.flows.size()));
  }
}

int ExitStatus(const Outcome& outcome) {
  if (outcome.ended_by == Ending::kError) return kStatusWeftFailed;
  if (outcome.ended_by == Ending::kTimeout) return kStatusTimeout;
  if (outcome.signal != 0) return os::StatusOfSignal(outcome.signal);
  if (outcome.failed_status) return *outcome.failed_status;
  const bool held = std::ranges::all_of(outcome.expectations, &ExpectationOutcome::held);
  return held && outcome.complaints.empty() ? 0 : kStatusUnexpected;
}

}  // namespace

void Judge(const Plan& plan, bool strict, Outcome& outcome) {
  // If Weft itself has failed, there is nothing to judge.
  if (outcome.ended_by != Ending::kError) {
    for (const Expectation& expectation : plan.expectations) {
      outcome.expectations.push_back(
          std::visit(Evaluator(expectation, outcome), expectation.measure));
    }
    ComplainOfFlows(plan, strict, outcome);
    ComplainOfFindings(plan, strict, outcome);
  }
  outcome.exit_status = ExitStatus(outcome);
}

}  // namespace weft::scenarios
