// A type of device that the rest of the tree has never heard of runs from a scenario.
#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "scenarios/plan/load.h"
#include "scenarios/run/run.h"

namespace weft::scenarios {
namespace {

using testing::HasSubstr;

constexpr char kFabric[] = R"(
    host { name: "a" beacon { period: "100us" } }
    host { name: "b" beacon { } }
    host { name: "c" }
    link { between: ["a", "b"] }
)";

Expected<Plan, Mistakes> LoadWith(const std::string& more) {
  return Load({.scenario = Source{"toy", kFabric + more}});
}

TEST(ToyDevice, RunsWithItsOwnCounterFindingAndFault) {
  const auto plan = LoadWith(R"(
      fault { at: "250us" skip_beacon { host: "a" count: 3 } }
      until { time: "1050us" }
      expect { value: "a.beacons_sent" equals: 7 }
      expect { finding: "beacon-skipped" equals: 3 })");
  ASSERT_TRUE(plan.ok()) << plan.error().front();
  const std::string out = testing::TempDir() + "toy";
  scenarios::RankGroup alone;
  ASSERT_EQ(scenarios::Run(*plan, {.out = out}, alone), 0);

  const auto report = nlohmann::json::parse(std::ifstream(out + "/report.json"));
  EXPECT_EQ(report["counters"]["b.beacons_heard"], 7);
  const auto& finding = report["findings"].back();
  EXPECT_EQ(finding["kind"], "beacon-skipped");
  EXPECT_EQ(finding["device"], "beacon0");
  EXPECT_EQ(finding["fault"], "fault 1");
}

TEST(ToyDevice, ItsNamesAndBoundsAreChecked) {
  const auto mistake = [](const std::string& more) { return LoadWith(more).error().at(0); };
  EXPECT_THAT(mistake(R"(expect { value: "a.beacons_snt" equals: 1 })"),
              HasSubstr(R"(did you mean "beacons_sent"?)"));
  EXPECT_THAT(mistake(R"(host { name: "d" beacon { period: "1ns" } })"),
              HasSubstr("period must be at least"));
  EXPECT_THAT(mistake(R"(fault { skip_beacon { host: "c" } })"),
              HasSubstr("this action needs a host with a beacon"));
  EXPECT_THAT(mistake(R"(flow { from: "a" to: "b" })"), HasSubstr("a beacon carries no flows"));
}

}  // namespace
}  // namespace weft::scenarios
