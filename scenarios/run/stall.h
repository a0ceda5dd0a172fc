// Notices when flows can make no more progress, and finds out why.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "model/core/timer.h"
#include "scenarios/plan/plan.h"
#include "scenarios/run/world.h"

namespace weft::scenarios {

// Watches from when it is made, so the flows' set-up too.
class StallWatch {
 public:
  // `on_stall` is called once, after the findings have been recorded.
  StallWatch(const Plan& plan, World& world, std::function<void()> on_stall);

  // Setting up is over, and the flows wait for the other hosts.
  void Pause() { timer_.Cancel(); }
  // All hosts are ready.
  void Start();

 private:
  struct CardState {
    // Since the last check.
    bool retried_not_ready;
    bool retried_lost;
    bool plugged;
    bool carrier;
    bool paused;
  };

  // Of one card.
  void Check();
  // Changes whenever a flow is set up further, or a packet is taken in sequence.
  uint64_t Progress();
  bool FlowsOrFaultsToCome(const FlowOutcomes& flows) const;
  // Nothing unless the device is a network adapter.
  std::optional<CardState> StateOf(uint32_t node);
  void Report();
  std::string Cause(const traffic::Flow& flow);

  const Plan& plan_;
  World& world_;
  std::function<void()> on_stall_;
  Time patience_;
  Timer timer_;
  bool started_ = false;
  Time origin_;
  uint64_t progress_ = 0;
  Time last_progress_;
  // By host, at the last check.
  std::vector<nic::Retries> retries_;
};

}  // namespace weft::scenarios
