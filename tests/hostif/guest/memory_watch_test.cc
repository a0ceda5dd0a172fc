// Which lines of a kernel's log tell of a program that was killed for lack of memory.
#include "hostif/guest/memory_watch.h"

#include <gtest/gtest.h>

#include <fstream>
#include <vector>

namespace weft::guest {
namespace {

constexpr uint64_t kGibibyte = uint64_t{1} << 30;

TEST(MemoryWatch, ReportsEachWholeLineOnceAndNoControlGroups) {
  const std::string path = testing::TempDir() + "memory.log";
  std::ofstream log(path);
  std::vector<KilledProgram> killed;
  MemoryWatch watch({path}, [&killed](const KilledProgram& one) { killed.push_back(one); });
  log << "[    9.0] Memory cgroup out of memory: Killed process 7 (x) total-vm:1kB\r\n"
      << "[    9.1] Out of memory: Killed process 8\r\n"
      << "[    9.2] Out of memory: Killed process 9 (a (b)) total-vm:4096kB, anon-rss:"
      << std::flush;
  watch.Read();
  EXPECT_TRUE(killed.empty());
  log << "1024kB, file-rss:8kB, shmem-rss:1024kB, UID:0\r\n" << std::flush;
  watch.Read();
  watch.Read();
  ASSERT_EQ(killed.size(), 1);
  EXPECT_EQ(killed[0].name, "a (b)");
  EXPECT_EQ(killed[0].mapped_bytes, 4 << 20);
  EXPECT_EQ(killed[0].used_bytes, 2 << 20);
}

TEST(KilledProgram, AdviceCoversWhatWasMappedWithinBounds) {
  const auto advice = [](uint64_t mapped) {
    return KilledProgram{"x", mapped * kGibibyte, kGibibyte}.AdvisedGibibytes(2 * kGibibyte);
  };
  EXPECT_EQ(advice(1), 4);
  EXPECT_EQ(advice(6), 7);
  EXPECT_EQ(advice(20'000), 16);
}

}  // namespace
}  // namespace weft::guest
