// How an outcome is judged and written.
#include "scenarios/run/verdict.h"

#include "scenarios/report/formats.h"
#include "tests/scenarios/support.h"

namespace weft::scenarios {
namespace {

constexpr std::string_view kTwoFlows = R"(flow { name: "x" from: "a" to: "b" }
                                          flow { name: "y" from: "b" to: "a" })";

// The last flow is the second, and all before it are like the first.
Outcome WithFlows(std::string_view second_status = "OK", const std::string& second_name = "y",
                  size_t count = 2) {
  const traffic::FlowResult good{
      .status = "OK", .messages = 2, .bytes = 1000, .duration = Nanoseconds(100)};
  const FlowOutcome first{"x", "a", "b", 1000, good, Nanoseconds(80)};
  FlowOutcome second{second_name, "b", "a", 1000, good, {}};
  second.result.status = second_status;
  return {.flows = {count, [=](size_t flow) { return flow + 1 < count ? first : second; }},
          .counters = {{"a.packet_seq_err", 3}}};
}

Outcome Judged(Outcome outcome, std::vector<std::string> expectations = {}, bool strict = false) {
  Judge(PlanOf(kTwoFlows, {.expectations = std::move(expectations)}), strict, outcome);
  return outcome;
}

TEST(Verdict, BoundsAreInclusive) {
  const Outcome outcome =
      Judged(WithFlows(), {R"(value: "a.packet_seq_err" at_least: 3 at_most: 3)",
                           R"(value: "flow.x.gbps" at_most: 79.9)"});
  EXPECT_TRUE(outcome.expectations[0].held);
  EXPECT_FALSE(outcome.expectations[1].held);
  EXPECT_EQ(outcome.expectations[1].actual, "80");
  EXPECT_EQ(outcome.exit_status, 1);
}

TEST(Verdict, OfManyFlowsItNamesTheFirstThatFails) {
  const Outcome outcome = Judged(WithFlows("CORRUPT"), {R"(value: "flow.*.status" is: "OK")"});
  EXPECT_EQ(outcome.expectations[0].actual, "CORRUPT in flow y");
  EXPECT_EQ(outcome.exit_status, 1);
}

TEST(Verdict, AFailedFlowFailsARunThatAskedForNoTrouble) {
  Outcome failed = WithFlows("RETRY_EXC_ERR");
  EXPECT_EQ(Judged(failed).complaints, std::vector<std::string>{"1 of 2 flows failed"});
  failed.faults.push_back({"drop {}", 1});
  EXPECT_EQ(Judged(failed).exit_status, 0);
  EXPECT_EQ(Judged(failed, {}, /*strict=*/true).exit_status, 1);
}

TEST(Verdict, AStallFailsTheRunUnlessTroubleIsExpected) {
  Outcome stalled = WithFlows("UNFINISHED");
  stalled.ended_by = Ending::kStalled;
  stalled.findings.push_back(
      {.kind = "stalled", .where = "flow y", .text = "stands still.", .count = 1});
  EXPECT_EQ(Judged(stalled, {R"(value: "a.packet_seq_err" equals: 3)"}).exit_status, 1);
  EXPECT_EQ(Judged(stalled, {R"(finding: "stalled")"}).exit_status, 0);
}

TEST(Verdict, ForbiddingAFindingExpectsNoTrouble) {
  Outcome stalled = WithFlows("UNFINISHED");
  stalled.ended_by = Ending::kStalled;
  EXPECT_EQ(Judged(stalled, {R"(finding: "bad-rkey" equals: 0)"}).exit_status, 1);
  EXPECT_EQ(Judged(stalled, {R"(value: "flow.x.status" is: "OK")"}).exit_status, 1);
}

TEST(Verdict, StrictRunsLetPassOnlyWhatWasAskedFor) {
  Outcome outcome = WithFlows();
  outcome.findings = {{.kind = "injected-fault", .where = "a", .text = "", .count = 1},
                      {.kind = "bad-rkey", .where = "a", .text = "", .count = 2}};
  EXPECT_EQ(Judged(outcome).exit_status, 0);
  EXPECT_EQ(Judged(outcome, {}, /*strict=*/true).complaints,
            std::vector<std::string>{"--strict: the finding bad-rkey was not expected"});
  EXPECT_EQ(Judged(outcome, {R"(finding: "bad-rkey" equals: 2)"}, /*strict=*/true).exit_status, 0);
}

TEST(Verdict, ExitStatusesHaveTheirOrder) {
  Outcome outcome = WithFlows("CORRUPT");
  outcome.failed_status = 7;
  EXPECT_EQ(Judged(outcome).exit_status, 7);
  outcome.signal = 2;
  EXPECT_EQ(Judged(outcome).exit_status, 130);
  outcome.ended_by = Ending::kTimeout;
  EXPECT_EQ(Judged(outcome).exit_status, 124);
  outcome.ended_by = Ending::kError;
  EXPECT_EQ(Judged(outcome).exit_status, 125);
}

TEST(Formats, CsvQuotesNamesAndLeavesOutWhatIsUnknown) {
  EXPECT_EQ(FlowsCsv(WithFlows("OK", "y,\"z")),
            "name,from,to,status,size,start_ns,completion_ns,ideal_ns,slowdown\n"
            "x,a,b,OK,1000,0,100,80,1.2500\n\"y,\"\"z\",b,a,OK,1000,0,100,0,\n");
}

TEST(Formats, UsersTextStaysText) {
  Outcome outcome;
  outcome.commands.push_back({.host = "a", .command = "<\"\x1b\xff&", .failure = "it <failed>"});
  EXPECT_TRUE(Holds(ReportJson(outcome), R"("command": "<\"\u001b\ufffd&")"));
  EXPECT_TRUE(Holds(JunitXml(outcome), R"(name="a: &lt;&quot;\x1b\xff&amp;")"));
  EXPECT_TRUE(Holds(JunitXml(outcome), R"(tests="2" failures="1")"));
}

TEST(Formats, ATableOfManyFlowsShowsFailuresFirst) {
  const std::string table = FlowTable(WithFlows("CORRUPT", "y", 100));
  EXPECT_EQ(table[table.find('\n') + 1], 'y');
  EXPECT_TRUE(Holds(table, "and 90 more"));
  EXPECT_TRUE(Holds(table, "100 flows, 99 OK"));
}

}  // namespace
}  // namespace weft::scenarios
