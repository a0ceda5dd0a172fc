// How a trial of a driver is judged, from what its guest and its fabric have printed.
#include "scenarios/explore/driver.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "scenarios/explore/shared_boot.h"
#include "scenarios/explore/summary.h"

namespace weft::scenarios::explore {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kQuiet = R"(fabric run-1: ready, 3 s simulated
host  kind   address     link  device
a     guest  198.18.0.1  up    efa_0
fault { lose_interrupt { host: "a" } }: fired 1
fault { lose_interrupt { host: "a" nth: 9 } }: fired 0
injected-fault: fault 1 fired at 1 s: lose_interrupt { host: "a" }
)";

constexpr std::string_view kUseAfterFree =
    R"(kernel-oops: a has a kernel that says: BUG: KASAN: slab-use-after-free in drop+0x1c/0x90 [mine]
  Read of size 8 at addr ffff888001 by task probe/71)"
    "\n  \n"
    R"(  Call Trace:
   dump_stack_lvl+0x4d/0x70 at lib/dump_stack.c:120
   print_address_description (inlined) at mm/kasan/report.c:378
   kasan_report+0x94/0xc0 at mm/kasan/report.c:595
   release (inlined) at mine/mine.c:12
   drop+0x1c/0x90 [mine] at mine/mine.c:20
   ntb_probe+0x5/0x9 [ntb])"
    "\n  \n"
    R"(  Freed by task 71:
   kfree+0x1/0x2 at mm/slub.c:4
)";

TEST(Driver, ATrialInASharedBootSeesOnlyItsOwnFaultsAndFindings) {
  std::set<std::string> known;
  Trial first;
  ReadStatus(kQuiet, /*faults=*/1, known, first.report);
  ASSERT_EQ(first.report.faults_size(), 1);
  EXPECT_EQ(first.report.faults(0).fired(), 0);
  EXPECT_EQ(first.report.findings_size(), 1);
  EXPECT_FALSE(JudgeKernelReports(first));

  Trial second;
  ReadStatus(std::string(kQuiet) + std::string(kUseAfterFree), /*faults=*/0, known, second.report);
  EXPECT_EQ(second.report.faults_size(), 0);
  EXPECT_EQ(second.report.findings_size(), 1);
  ASSERT_TRUE(JudgeKernelReports(second));
  EXPECT_EQ(second.verdict, Verdict::kCrashed);
  EXPECT_THAT(second.detail, HasSubstr("slab-use-after-free in drop"));
  EXPECT_THAT(second.stack, ElementsAre("release at mine/mine.c:12",
                                        "drop [mine] at mine/mine.c:20", "ntb_probe [ntb]"));
}

TEST(Driver, LostMemoryAndPendingDmaAreLeaks) {
  for (const char* status :
       {"kernel-leak: a has a kernel that says: unreferenced object 0x10 (size 8):\n",
        "kernel-oops: a has a kernel that says: WARNING: CPU: 0\n"
        "  DMA-API: efa: device driver has pending DMA allocations while released from device\n"}) {
    std::set<std::string> known;
    Trial trial{.allocation = 1};
    ReadStatus(status, /*faults=*/0, known, trial.report);
    EXPECT_TRUE(JudgeKernelReports(trial) && trial.bad());
    EXPECT_EQ(trial.verdict, Verdict::kLeaked) << status;
  }
}

TEST(Driver, AProbeThatGivesUpIsNoBugUnlessNothingFailed) {
  Trial trial{.allocation = 3, .log = "probe: allocation 3 failed\nprobe: the driver gave up\n"};
  JudgeProbe(1, trial);
  EXPECT_EQ(trial.detail, "the driver gave up");
  EXPECT_TRUE(AllocationFailed(trial) && !trial.bad());
  trial.allocation = 0;
  EXPECT_TRUE(trial.bad());
  EXPECT_EQ(AllocationsIn("probe: allocations: 17\n"), 17);
  EXPECT_EQ(AllocationsIn("a kernel that counts none"), 0);
}

TEST(Driver, AHangComesWithThePlaceWhereTheDriverWaits) {
  Trial trial{.log = "probe: the driver did not return\n wait+0x1/0x2\n start+0x3/0x4 [mine]\n"};
  JudgeProbe(3, trial);
  EXPECT_EQ(trial.verdict, Verdict::kHung);
  EXPECT_THAT(trial.stack, ElementsAre("wait", "start [mine]"));
  EXPECT_FALSE(LeavesDriverUsable(3));
}

TEST(Driver, ReportsOfOnePlaceAreListedOnceWhateverTheirAddresses) {
  schema::Exploration result;
  for (const uint32_t allocation : {4, 5}) {
    schema::Exploration::Run& run = *result.add_runs();
    run.set_verdict("leaked");
    run.set_detail("unreferenced object 0xffff88800" + std::to_string(allocation) + " (size 8):");
    run.add_stack("start [mine]");
    run.set_allocation(allocation);
    run.set_struck(true);
    run.set_replay("leaked-" + std::to_string(allocation) + ".txtpb");
  }
  const std::string text = Summary(result, [](const auto& run) { return run.replay(); });
  EXPECT_THAT(text, HasSubstr("allocation 4 fails\n  leaked-4.txtpb\n  and 1 more at the same"));
  EXPECT_THAT(text, HasSubstr("0 crashed, 0 hung, 2 leaked\n"));
}

}  // namespace
}  // namespace weft::scenarios::explore
