// From a scenario to a plan.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tests/scenarios/support.h"

namespace weft::scenarios {
namespace {

using Role = ProgramPlan::Role;

TEST(Plan, AScenarioWithoutHostsLiesOverTheDefaultFabric) {
  const Plan plan = PlanOf(R"(link { between: ["a", "s"] rate: "10G" })");
  ASSERT_EQ(plan.hosts.size(), 2);
  ASSERT_EQ(plan.topology.links.size(), 2);
  EXPECT_EQ(plan.topology.switches.at(0).name, "s");
  EXPECT_EQ(plan.topology.links[0].config.rate, Gbps(10));
  EXPECT_EQ(plan.topology.links[1].config.rate, Gbps(100));
}

TEST(Plan, BlocksAmendGeneratedParts) {
  const Plan plan = PlanOf(R"(star { hosts: 3 roce { mtu: 1500 } }
                              host { name: "h1" roce { pcie: "gen4x8" } }
                              host { name: "h2" roce { mtu: 4000 } }
                              link { between: ["s", "h2"] delay: "1us" })");
  ASSERT_EQ(plan.hosts.size(), 3);
  ASSERT_EQ(plan.topology.links.size(), 3);
  EXPECT_EQ(plan.ports[0]->mtu(), 1500);
  EXPECT_EQ(plan.ports[1]->mtu(), 1500);
  EXPECT_EQ(plan.ports[2]->mtu(), 4000);
  EXPECT_EQ(plan.topology.links[2].config.delay, Microseconds(1));
}

TEST(Plan, FurtherCardsAndTapsArePortsAndNotHosts) {
  const Plan plan = PlanOf(R"(host { name: "a" card { name: "a1" } } tap { name: "t" })");
  ASSERT_EQ(plan.hosts.size(), 1);
  ASSERT_EQ(plan.ports.size(), 3);
  EXPECT_EQ(plan.hosts[0].devices, (std::vector{plan.ports[0], plan.ports[1]}));
  EXPECT_EQ(plan.ports[1]->host, 0);
  EXPECT_EQ(plan.ports[2]->host, std::nullopt);
  EXPECT_TRUE(
      Holds(MistakesIn(R"(host { name: "a" } tap { name: "t" } flow { from: "a" to: "t" })"),
            "t is a TAP, not a host"));
}

TEST(Plan, ASettingEndsAScenarioThatHasNoUntil) {
  EXPECT_EQ(PlanOf("", {.settings = {"until.time=2ms"}}).until.time, Milliseconds(2));
  EXPECT_EQ(PlanOf(R"(until { time: "1ms" })", {.settings = {"until.time=2ms"}}).until.time,
            Milliseconds(2));
  EXPECT_EQ(MistakesIn("", {.settings = {"until.at_least=2"}}),
            R"(--set "until.at_least=2": until needs a time, a finding or a value)");
}

TEST(Plan, APairPassesOverTheHostsOfFlows) {
  const Plan plan = PlanOf(R"(star { hosts: 4 } flow { from: "h0" to: "h2" })",
                           {.command = {"tool", "-x"}, .pair = true});
  ASSERT_EQ(plan.programs.size(), 2);
  EXPECT_EQ(plan.programs[0].host, 1);
  EXPECT_EQ(plan.programs[0].role, Role::kServer);
  EXPECT_EQ(plan.programs[1].host, 3);
  EXPECT_EQ(plan.programs[1].after_listening, 1);
  EXPECT_EQ(plan.programs[1].arguments, (std::vector<std::string>{"tool", "-x", "{h1}"}));
  EXPECT_FALSE(plan.hosts[2].runs_programs);
}

TEST(Plan, IdleHostsStandReadyOnlyInASmallFabric) {
  EXPECT_TRUE(
      PlanOf("star { hosts: 8 }", {.guests = true, .command = {"x"}}).hosts[7].runs_programs);
  EXPECT_FALSE(
      PlanOf("star { hosts: 9 }", {.guests = true, .command = {"x"}}).hosts[7].runs_programs);
  EXPECT_FALSE(PlanOf(R"(star { hosts: 3 } flow { from: "h0" to: "h1" })").has_program_hosts());
}

TEST(Plan, ABridgesModulesFollowItsGuestsKernel) {
  const Plan plan =
      PlanOf(R"(host { name: "a" ntb {} } host { name: "b" ntb {} kernel: "backports" }
                              link { between: ["a", "b"] })",
             {.guests = true, .command = {"x"}});
  EXPECT_EQ(std::ranges::count(plan.ports[0]->guest_drivers(), "crc32_generic"), 1);
  EXPECT_EQ(std::ranges::count(plan.ports[1]->guest_drivers(), "crc32_generic"), 0);
}

TEST(Plan, ProcessHostsTakeTheirSettings) {
  const Plan plan =
      PlanOf(R"(host { name: "a" memlock: "64KiB" legacy_verbs_abi: true privileged: true })");
  EXPECT_EQ(plan.hosts[0].memlock, KiB(64));
  EXPECT_TRUE(plan.hosts[0].legacy_verbs_abi);
  EXPECT_TRUE(plan.hosts[0].privileged);
}

TEST(Plan, AFlowCanWaitForWholeTraffic) {
  const Plan plan = PlanOf(R"(star { hosts: 4 } traffic { pattern: INCAST }
                              flow { from: "h0" to: "h1" after: "incast" })");
  EXPECT_EQ(plan.flows[0].after, (std::vector<uint32_t>{1, 2, 3}));
}

TEST(Plan, MistakesOfMeaningArePlacedAndExplained) {
  const auto cases = std::to_array<std::pair<const char*, const char*>>({
      {"version: 2", "f:1:10: this scenario is of version 2"},
      {R"(flow { from: "a" to: "bb" })", R"(f:1:22: unknown host "bb"; did you mean "b"?)"},
      {R"(flow { to: "b" })", R"(f:1:1: the field "from" is missing)"},
      {R"(flow { from: "a" to: "b" depth: 0 })", "f:1:33: depth must be from 1 to 8192"},
      {R"(flow { from: "a" to: "b" qp { retry_count: 8 } })", "retry_count must be from 0 to 7"},
      {R"(flow { name: "x" from: "a" to: "b" after: "x" })", "f:1:43:"},
      {R"(host { name: "../a" })", R"(f:1:14: "../a" is no name)"},
      {R"(host { name: "a" } host { name: "a" })", "f:1:20:"},
      {R"(host { name: "a" roce { pcie: "gen9x1" } })", R"(f:1:31: "gen9x1" is no slot)"},
      {R"(link { between: ["a", "ss"] })", R"(f:1:23: unknown host or switch "ss")"},
      {"fat_tree { k: 3 }", "f:1:1:"},
      {"star { hosts: 4000000000 }", "131072"},
      {"star { hosts: 2000 } traffic { pattern: ALL_TO_ALL }", "1000000"},
      {R"(traffic { file: "/nowhere" })", "f:1:17: cannot read /nowhere"},
      {R"(expect { value: "a.packet_seq_er" equals: 1 })", R"(did you mean "packet_seq_err"?)"},
      {R"(expect { value: "s.droped_packets" equals: 1 })", R"(did you mean "dropped_packets"?)"},
      {R"(expect { value: "s.dropped_packets" })", "needs equals, at_least or at_most"},
      {R"(expect { finding: "bad-rky" })", R"(f:1:19: unknown finding "bad-rky"; did you mean)"},
      {R"(flow { from: "a" to: "b" } expect { value: "flow.flow0.status" is: "RETRY_EXC" })",
       R"(did you mean "RETRY_EXC_ERR"?)"},
      {R"(fault { packet { opcode: "RC_SEND_LSAT" } drop {} })", R"(did you mean "RC_SEND_LAST"?)"},
      {"until {}", "f:1:1: until needs a time"},
      {R"(host { name: "a" run { command: "x" after_listening: "a" } })", "would wait for ever"},
      {R"(host { name: "a" run { command: "x" } } flow { from: "a" to: "a" })", "runs programs"},
  });
  for (const auto& [text, mistake] : cases) EXPECT_TRUE(Holds(MistakesIn(text), mistake)) << text;
}

TEST(Plan, OneReadingShowsSeveralMistakesButNotWithoutEnd) {
  std::string text;
  for (int i = 0; i < 100; ++i)
    text += R"(flow { from: "a" to: "c" })"
            "\n";
  EXPECT_EQ(Load(From(text)).error().size(), 20);
}

TEST(Plan, AMistakeInAnOptionNamesTheOption) {
  EXPECT_TRUE(Holds(MistakesIn("", {.faults = {"drp {}"}}), R"(--fault:1:1: unknown field "drp")"));
  EXPECT_TRUE(Holds(MistakesIn(R"(host { name: "a" })", {.command = {"x"}, .pair = true}),
                    "the command needs two hosts"));
}

}  // namespace
}  // namespace weft::scenarios
