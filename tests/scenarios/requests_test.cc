// The record of work requests.
#include "scenarios/record/requests.h"

#include <gtest/gtest.h>

#include "model/core/simulation.h"

namespace weft::scenarios {
namespace {

TEST(Requests, QueuesThatHaveGoneAreForgottenAndABusyOneIsNot) {
  const Simulation simulation;
  constexpr std::string_view kDevice = "a/mlx5_0";
  constexpr uint32_t kQueues = 1000;
  uint32_t unfinished = 0;
  uint32_t finished = 0;
  Requests requests(
      [&](const RequestLife& life) { ++(life.failure.empty() ? finished : unfinished); });
  for (uint32_t second = 1; second <= kQueues; ++second) {
    const Time now = Seconds(second);
    requests.OnStep(kDevice, {WorkStep::Stage::kStarted, 0, second, now, "SEND"}, now);
    requests.OnStep(kDevice, {WorkStep::Stage::kStarted, second, 0, now, "SEND"}, now);
    requests.OnStep(kDevice, {WorkStep::Stage::kCompleted, 0, second, now, ""}, now);
  }
  EXPECT_EQ(finished, kQueues);
  EXPECT_GT(unfinished, kQueues - 100);
  requests.Finish(Seconds(kQueues));
  EXPECT_EQ(unfinished, kQueues);
}

}  // namespace
}  // namespace weft::scenarios
