// The forms in which an outcome is written.
#pragma once

#include <string>

#include "scenarios/report/outcome.h"

namespace weft::scenarios {

// With more flows than this, only flows.csv lists them.
inline constexpr size_t kMaxFlowsInReport = 1'000'000;

// The JSON form of schema::Report.
std::string ReportJson(const Outcome& outcome);
// One page that needs no other file.
std::string ReportHtml(const Outcome& outcome);
// A test case for each command and expectation, and one for the run.
std::string JunitXml(const Outcome& outcome);
std::string FlowsCsv(const Outcome& outcome);
std::string HpccResults(const Outcome& outcome);
// For people. Of many flows it shows failures and the slowest, and sums up. Empty without flows.
std::string FlowTable(const Outcome& outcome);

// At most `count`: failures first, and then by slowdown where that is known, or else by time.
std::vector<FlowOutcome> WorstFlows(const FlowOutcomes& flows, size_t count);

}  // namespace weft::scenarios
