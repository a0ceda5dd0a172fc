#include "hostif/os/pruner.h"

#include <gtest/gtest.h>

#include <set>

namespace weft::os {
namespace {

TEST(Pruner, KeepsATableNearItsLiveEntriesForAFewLooksAtEach) {
  constexpr int kLive = 100;
  constexpr int kInserted = 10'000;
  Pruner pruner;
  std::set<int> table;
  int looks = 0;
  for (int next = 0; next < kInserted; ++next) {
    pruner.Prune(table, [&](int entry) {
      ++looks;
      return entry < next - kLive;
    });
    table.insert(next);
    ASSERT_LE(table.size(), 2 * kLive + 1);
  }
  EXPECT_TRUE(table.contains(kInserted - kLive));
  EXPECT_LE(looks, 3 * kInserted);
}

}  // namespace
}  // namespace weft::os
