// Which faults an exploration tries, and in which order.
#include "scenarios/explore/candidates.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

namespace weft::scenarios::explore {
namespace {

TEST(Candidates, EveryKindOfFaultComesBeforeAnyKindComesTwice) {
  const fabric::Topology topology{.links = {{.between = {"a", "s"}}}};
  const Faults faults = SingleFaults({{.host = "a", .command = "CREATE_QP", .count = 2},
                                      {.host = "a", .command = "DESTROY_QP", .count = 2},
                                      {.host = "a", .packet = "RC_SEND_ONLY", .count = 9}},
                                     topology, /*program_hosts=*/{});
  const std::string send = R"(packet { from: "a" opcode: "RC_SEND_ONLY" )";
  const std::string pull = R"(link_down { between: ["a", "s"] })";
  const std::string refuse = "} fail_command { status: LIMIT_EXCEEDED }";
  EXPECT_EQ(faults, (Faults{send + "nth: 1 } drop {}", send + "nth: 1 } " + pull,
                            R"(command { host: "a" name: "CREATE_QP" nth: 1 )" + refuse,
                            send + "nth: 5 } qp_error {}", send + "nth: 5 } " + pull,
                            send + "nth: 5 } fatal_error {}", pull,
                            R"(command { host: "a" name: "CREATE_QP" nth: 2 )" + refuse,
                            send + "nth: 9 } drop {}", send + "nth: 9 } " + pull}));
}

TEST(Candidates, AnyHostIsCutOffButOnlyOneWithProgramsCrashes) {
  const fabric::Topology topology{.links = {{.between = {"a", "b"}}}};
  const Faults faults = SingleFaults({{.host = "a", .packet = "RC_SEND_ONLY", .count = 9},
                                      {.host = "b", .packet = "RC_ACKNOWLEDGE", .count = 9}},
                                     topology, /*program_hosts=*/{"a"});
  const auto count = [&faults](const char* action) {
    return std::ranges::count_if(
        faults, [&](const std::string& fault) { return fault.find(action) != std::string::npos; });
  };
  EXPECT_EQ(count("partition"), 2);
  for (const char* action : {"kill_programs", "freeze_programs", "power_off"})
    EXPECT_EQ(count(action), 1) << action;
}

TEST(Candidates, EachCommandOfAProbeFailsOnceAndEveryNameComesEarly) {
  const auto failing = [](const std::string& name, int nth) {
    return R"(from_power_on: true command { host: "a" name: ")" + name +
           "\" nth: " + std::to_string(nth) + " } fail_command {}";
  };
  EXPECT_EQ(ProbeFaults({{.host = "a", .command = "CREATE_EQ", .count = 3},
                         {.host = "a", .command = "INIT_HCA", .count = 1},
                         {.host = "a", .packet = "UD_SEND_ONLY", .count = 2}}),
            (Faults{failing("CREATE_EQ", 1), failing("INIT_HCA", 1), failing("CREATE_EQ", 2),
                    failing("CREATE_EQ", 3)}));
}

TEST(Candidates, TheCommandsAllocationsAndInterruptsOfADriverTakeTurns) {
  const std::vector<Candidate> all = DriverFaults(
      {{.host = "a", .command = "CREATE_EQ", .count = 1}, {.host = "a", .count = 2, .vector = 0}},
      /*allocations=*/3);
  EXPECT_EQ(all, (std::vector<Candidate>{
                     {R"(command { host: "a" name: "CREATE_EQ" nth: 1 } fail_command {})"},
                     {.allocation = 1},
                     {R"(lose_interrupt { host: "a" vector: 0 nth: 1 })"},
                     {.allocation = 2},
                     {R"(lose_interrupt { host: "a" vector: 0 nth: 2 })"},
                     {.allocation = 3}}));
  const auto count = [&all](const std::set<std::string>& actions) {
    return std::ranges::count_if(all, [&](const Candidate& one) { return one.IsAmong(actions); });
  };
  EXPECT_EQ(count({}), 6);
  EXPECT_EQ(count({"fail_allocation"}), 3);
  EXPECT_EQ(count({"fail_command", "lose_interrupt"}), 3);
}

TEST(Candidates, MixturesDifferAndFollowFromTheSeed) {
  const Faults pool{"a", "b", "c", "d", "e", "f"};
  const std::vector<Faults> mixtures = Combinations(pool, 12, 7);
  EXPECT_EQ(std::set(mixtures.begin(), mixtures.end()).size(), 12U);
  for (const Faults& mixture : mixtures) EXPECT_TRUE(mixture.size() >= 2 && mixture.size() <= 4);
  EXPECT_EQ(mixtures, Combinations(pool, 12, 7));
  EXPECT_NE(mixtures, Combinations(pool, 12, 8));
}

TEST(Candidates, ASmallPoolGivesOnlyTheMixturesThatItHolds) {
  EXPECT_TRUE(Combinations({"a"}, 5, 1).empty());
  EXPECT_EQ(Combinations({"a", "b"}, 5, 1), (std::vector<Faults>{{"a", "b"}}));
}

}  // namespace
}  // namespace weft::scenarios::explore
