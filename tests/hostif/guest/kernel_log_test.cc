// Which lines of a kernel's log are reports of bugs, and where each report ends.
#include "hostif/guest/kernel_log.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

namespace weft::guest {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Console : public testing::Test {
 protected:
  void Print(std::initializer_list<std::string_view> messages) {
    for (const std::string_view message : messages) file_ << "[    1.500000] " << message << "\r\n";
    file_.flush();
  }

  std::string path_ = testing::TempDir() + "kernel.log";
  std::ofstream file_{path_};
  std::vector<std::string> headlines_;
  std::vector<std::string> trace_;
  OopsWatch watch_{{path_}, [this](const std::string& headline, const auto& trace) {
                     headlines_.push_back(headline);
                     trace_ = trace;
                   }};
};

TEST_F(Console, WordsInsideAMessageAreNoReport) {
  Print({"RETBleed: WARNING: Spectre v2 mitigation leaves CPU vulnerable", "DEBUG: BUG: none"});
  watch_.Read(/*final=*/true);
  EXPECT_THAT(headlines_, IsEmpty());
}

TEST_F(Console, AWarningComesWithItsTraceAndWithoutRegisters) {
  Print({"WARNING: CPU: 0 PID: 1 at x.c:3 probe+0x1/0x2", "RAX: 0",
         "Call Trace:", " ? guess+0x1/0x2", " caller+0x1/0x2",
         "---[ end trace 0000000000000000 ]---", "eth0: link up"});
  watch_.Read(/*final=*/false);
  EXPECT_THAT(headlines_, ElementsAre("WARNING: CPU: 0 PID: 1 at x.c:3 probe+0x1/0x2"));
  EXPECT_THAT(trace_, ElementsAre("Call Trace:", " caller+0x1/0x2"));
}

TEST_F(Console, AReportWithNoEndIsGivenOnceTheLogStandsStill) {
  file_ << "[    1.000000][    T1] WARNING: possible circular " << std::flush;
  watch_.Read(/*final=*/false);
  file_ << "locking dependency detected\r\n" << std::flush;
  for (int i = 0; i < OopsWatch::kMaxIdleReads; ++i) watch_.Read(/*final=*/false);
  EXPECT_THAT(headlines_, IsEmpty());
  watch_.Read(/*final=*/false);
  EXPECT_THAT(headlines_, ElementsAre("WARNING: possible circular locking dependency detected"));
}

TEST_F(Console, AReportOfKasanGoesOnToWhereTheMemoryWasFreed) {
  const std::string rule(66, '=');
  Print({rule, "BUG: KASAN: slab-use-after-free in probe+0x1/0x2", "Call Trace:", " <TASK>"});
  for (int i = 0; i < 100; ++i) Print({" frame+0x1/0x2"});
  Print({" </TASK>", "", "Freed by task 1:", " remove+0x1/0x2", rule, "eth0: link up"});
  watch_.Read(/*final=*/false);
  EXPECT_EQ(headlines_.size(), 1);
  ASSERT_EQ(trace_.size(), 104);
  EXPECT_EQ(trace_.back(), " remove+0x1/0x2");
}

TEST_F(Console, AReportOfLockdepEndsWithItsBacktraceAndNotAtItsRules) {
  Print({"======", "WARNING: possible circular locking dependency detected", "------------------",
         "-> #1 (a):", "       first+0x1/0x2", "stack backtrace:", " <TASK>", " second+0x1/0x2",
         " </TASK>", "eth0: link up"});
  watch_.Read(/*final=*/false);
  EXPECT_THAT(trace_, ElementsAre("-> #1 (a):", "       first+0x1/0x2",
                                  "stack backtrace:", " second+0x1/0x2"));
}

TEST_F(Console, AWarningKeepsTheMessageBeforeIt) {
  Print({"eth0: link up", "------------[ cut here ]------------", "DMA-API: wrong size",
         "WARNING: CPU: 0 PID: 1 at x.c:3 probe+0x1/0x2", " caller+0x1/0x2", " </TASK>"});
  watch_.Read(/*final=*/false);
  EXPECT_THAT(trace_, ElementsAre("DMA-API: wrong size", " caller+0x1/0x2"));
}

TEST_F(Console, EachLeakedObjectIsAReport) {
  Print({"unreferenced object 0x10 (size 8):", "  backtrace (crc 0):", "    one+0x1/0x2",
         "kmemleak: unreferenced object 0x20 (size 8):", "kmemleak:     two+0x1/0x2",
         "kmemleak: 2 new suspected memory leaks"});
  watch_.Read(/*final=*/false);
  ASSERT_EQ(headlines_.size(), 2);
  EXPECT_TRUE(IsLeak(headlines_[0]) && IsLeak(headlines_[1]));
  EXPECT_THAT(trace_, ElementsAre("    two+0x1/0x2"));
}

TEST_F(Console, AReportThatNeverEndsIsBounded) {
  Print({"BUG: KASAN: slab-use-after-free in probe+0x1/0x2"});
  for (size_t i = 0; i < 2 * OopsWatch::kMaxLines; ++i) Print({" frame+0x1/0x2"});
  watch_.Read(/*final=*/true);
  EXPECT_EQ(headlines_.size(), 1);
  EXPECT_EQ(trace_.size(), OopsWatch::kMaxLines);
}

TEST_F(Console, ThePanicAfterAnOopsIsNoSecondReport) {
  Print({"BUG: kernel NULL pointer dereference, address: 0", "Oops: Oops: 0002 [#1]",
         "---[ end trace 0 ]---", "Kernel panic - not syncing: Fatal exception"});
  watch_.Read(/*final=*/true);
  EXPECT_THAT(headlines_, ElementsAre("BUG: kernel NULL pointer dereference, address: 0"));
}

TEST_F(Console, AnEarlierBootsPanicIsNotThisOnesEnding) {
  Print({"Kernel panic - not syncing: first"});
  EXPECT_FALSE(KernelLog{path_}.EndsInRestart());
  const KernelLog second = KernelLog::FromItsEnd(path_);
  EXPECT_THAT(second.Ending(), IsEmpty());
  Print({"reboot: Restarting system", "reboot: machine restart"});
  EXPECT_TRUE(second.EndsInRestart());
}

}  // namespace
}  // namespace weft::guest
