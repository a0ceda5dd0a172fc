// A served fabric takes any number of faults.
#include "scenarios/run/world.h"
#include "tests/scenarios/support.h"

namespace weft::scenarios {
namespace {

TEST(Injector, CountsAFaultThatFollowsVeryManyOthers) {
  const Plan plan = PlanOf(R"(host { name: "a" } host { name: "b" } link { between: ["a", "b"] }
                              fault { link_down { between: ["a", "b"] } })");
  World world(plan);
  faults::Injector& injector = world.injector();
  for (int added = 0; added < 66'000; ++added) injector.Add(plan.faults[0].script, "cleared");
  injector.Clear();
  world.Start();
  injector.Add(plan.faults[0].script, "last");
  world.simulation().RunFor(Seconds(1));
  EXPECT_EQ(injector.faults().back().fired(), 1);
  EXPECT_EQ(injector.TakeFirings(),
            (std::map<size_t, uint64_t>{{injector.faults().size() - 1, 1}}));
  EXPECT_FALSE(injector.has_new_firings());
}

}  // namespace
}  // namespace weft::scenarios
