// The flows of a run, as the coordinator sees them: when each may start, and how it went.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <queue>
#include <utility>
#include <vector>

#include "hostif/traffic/flows/finding_kinds.h"
#include "hostif/traffic/flows/flow_results.h"
#include "hostif/traffic/flows/simulated_hosts.h"
#include "hostif/traffic/flows/trace_player.h"
#include "model/core/timer.h"

namespace weft::traffic {

// Every rank makes one and calls it alike, but only rank 0's has the results. Callbacks come in the
// common shard. The simulation must not run once the workload has gone.
//
// A flow that waits for another starts in the instant in which that ends. Its host hears of it
// later by the simulation's message_delay(), which so must not be longer than a post takes.
class Workload {
 public:
  Workload(Simulation& simulation, NextHop next_hop);
  ~Workload();

  SimulatedHosts& hosts() { return hosts_; }
  // Before Prepare(). It outlives the workload.
  void AddTrace(const Trace& trace);

  // Starts the drivers and connects the flows' QPs, which takes simulated time and sends nothing.
  // The flows outlive the workload, have passed CheckFlows() and name added hosts of their
  // transport. A flow that cannot be set up ends as SETUP_FAILED; a command that never answers
  // keeps `ready` from being called.
  void Prepare(const FlowStore& flows, std::function<void()> ready);
  // From the common shard. Flows' times count from now. `finished` is given the time since which no
  // flow is running or can still start: one that waits for a flow that failed stays NOT_STARTED.
  void Start(std::function<void(const Time&)> finished);

  // At any time, from the common shard.
  std::shared_ptr<const FlowResults> GatherResults();
  // From the trace's start to its last step so far, and whether that was the last of all.
  std::pair<Time, bool> ResultOfTrace(size_t trace) const;
  // Whether a trace is waiting for nothing but time.
  bool computing() const { return std::ranges::any_of(players_, &TracePlayer::busy); }
  size_t flows_ended() const { return flows_ended_; }

 private:
  using Due = std::pair<Time, uint32_t>;
  using Phase = SimulatedHosts::Phase;

  void IndexDependencies();
  void OnPhaseEnded();
  void OnSetupFailed(uint32_t flow, const SimulatedHosts::SetupFailure& failure);
  void Release(uint32_t flow);
  // Takes the next flow that is due by `limit`.
  std::optional<Due> TakeDue(const Time& limit);
  void StartDueFlows();
  void OnEnded(uint32_t flow, FlowResult result);
  void ReportDeadlocks();

  Simulation& simulation_;
  const FlowStore* flows_ = nullptr;
  std::shared_ptr<FlowResults> results_ = std::make_shared<FlowResults>(0);
  SimulatedHosts hosts_;
  std::vector<const Trace*> traces_;
  std::deque<TracePlayer> players_;

  // By flow, if any waits: how many flows must yet finish, with its trace as one; and where those
  // that wait for it begin in dependents_.
  std::vector<uint32_t> awaited_;
  std::vector<uint32_t> first_dependents_;
  std::vector<uint32_t> dependents_;
  std::multimap<uint32_t, TracePlayer*> waiting_players_;

  uint64_t all_hosts_ = 0;
  uint64_t hosts_busy_ = 0;
  Phase phase_ = Phase::kStartDrivers;
  std::function<void()> on_ready_;
  std::function<void(const Time&)> on_finished_;
  MessageType<> ready_{simulation_, [this] { on_ready_(); }};
  MessageType<Time> finished_{simulation_, [this](const Time& when) { on_finished_(when); }};

  Time origin_;
  // The flows that wait for nothing, from the last to start; and those that wait no longer.
  std::vector<uint32_t> independent_;
  std::priority_queue<Due, std::vector<Due>, std::greater<>> released_;
  std::optional<Timer> starter_;
  bool under_way_ = false;
  size_t running_ = 0;
  size_t flows_ended_ = 0;
};

}  // namespace weft::traffic
