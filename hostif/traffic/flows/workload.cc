#include "hostif/traffic/flows/workload.h"

#include <numeric>
#include <string>

#include "model/core/ranks.h"

namespace weft::traffic {

Workload::Workload(Simulation& simulation, NextHop next_hop)
    : simulation_(simulation),
      hosts_(simulation, std::move(next_hop),
             {std::bind_front(&Workload::OnPhaseEnded, this),
              std::bind_front(&Workload::OnSetupFailed, this),
              std::bind_front(&Workload::OnEnded, this)}) {
  const Simulation::Scope scope(simulation, simulation.coordinator());
  starter_.emplace(simulation, [this] { StartDueFlows(); });
}

Workload::~Workload() = default;

void Workload::AddTrace(const Trace& trace) {
  if (!simulation_.coordinates()) return;
  const Simulation::Scope scope(simulation_, simulation_.coordinator());
  traces_.push_back(&trace);
  players_.emplace_back(simulation_, trace,
                        TracePlayer::Callbacks{[this](uint32_t flow) { Release(flow); },
                                               [this] { StartDueFlows(); }});
}

void Workload::Prepare(const FlowStore& flows, std::function<void()> ready) {
  flows_ = &flows;
  on_ready_ = std::move(ready);
  hosts_busy_ = all_hosts_ = hosts_.Prepare(flows);
  if (!simulation_.coordinates()) return;
  results_ = std::make_shared<FlowResults>(flows.size());
  if (flows.has_dependencies() || !traces_.empty()) IndexDependencies();
  if (all_hosts_ == 0) return ready_.Send(kCommonShard, simulation_.now());
  hosts_.Begin(phase_);
}

void Workload::IndexDependencies() {
  const FlowStore& flows = *flows_;
  first_dependents_.resize(flows.size() + 1);
  for (uint32_t flow = 0; flow < flows.size(); ++flow) {
    const Flow& kind = flows.kind(flow);
    const auto all = static_cast<uint32_t>(flows.after(flow).size());
    awaited_.push_back((kind.after_count != 0 ? kind.after_count : all) + (kind.in_trace ? 1 : 0));
    for (const uint32_t earlier : flows.after(flow)) ++first_dependents_[earlier];
  }
  std::partial_sum(first_dependents_.begin(), first_dependents_.end(), first_dependents_.begin());
  dependents_.resize(first_dependents_.back());
  for (auto flow = static_cast<uint32_t>(flows.size()); flow-- > 0;) {
    for (const uint32_t earlier : flows.after(flow))
      dependents_[--first_dependents_[earlier]] = flow;
  }
  for (size_t i = 0; i < traces_.size(); ++i) {
    for (const uint32_t flow : traces_[i]->after) waiting_players_.emplace(flow, &players_[i]);
    for (const Trace::Step& step : traces_[i]->steps) {
      if (step.kind == Trace::Step::Kind::kSend || step.kind == Trace::Step::Kind::kTransfer)
        waiting_players_.emplace(step.flow, &players_[i]);
    }
  }
}

void Workload::OnPhaseEnded() {
  if (--hosts_busy_ != 0) return;
  if (phase_ == Phase::kConnectQps) return ready_.Tell(kCommonShard);
  phase_ = phase_ == Phase::kStartDrivers ? Phase::kCreateQps : Phase::kConnectQps;
  hosts_busy_ = all_hosts_;
  hosts_.Begin(phase_);
}

// Both ends may fail, and the first counts.
void Workload::OnSetupFailed(uint32_t flow, const SimulatedHosts::SetupFailure& failure) {
  const bool running = results_->status(flow) == FlowResult::kUnfinished;
  if (!running && results_->status(flow) != FlowResult::kNotStarted) return;
  simulation_.findings().Record(kFlowFailed, failure.device, 1, "cannot set up flow {}: {}.",
                                flows_->name(flow), failure.reason);
  results_->Set(flow, {.status = FlowResult::kSetupFailed});
  ++flows_ended_;
  if (!running) return;
  --running_;
  StartDueFlows();
}

void Workload::Start(std::function<void(const Time&)> finished) {
  on_finished_ = std::move(finished);
  origin_ = simulation_.now();
  if (!simulation_.coordinates()) return;
  under_way_ = true;
  independent_.reserve(awaited_.empty() ? flows_->size() : 0);
  for (auto flow = static_cast<uint32_t>(flows_->size()); flow-- > 0;) {
    if (awaited_.empty() || awaited_[flow] == 0) independent_.push_back(flow);
  }
  const auto order = [this](uint32_t flow) { return std::pair(flows_->start(flow).value(), flow); };
  if (!std::ranges::is_sorted(independent_, std::greater(), order))
    std::ranges::sort(independent_, std::greater(), order);
  for (TracePlayer& player : players_) player.Start();
  StartDueFlows();
}

std::shared_ptr<const FlowResults> Workload::GatherResults() {
  const Time now = simulation_.now() - origin_;
  const auto parts = simulation_.ranks().Gather(hosts_.ResultsSoFar());
  if (!simulation_.coordinates() || flows_ == nullptr) return results_;
  // Hosts are told of a flow ahead of its start, and an interconnect keeps no results.
  auto results = running_ == 0 ? results_ : std::make_shared<FlowResults>(*results_);
  for (size_t flow = 0; running_ != 0 && flow < flows_->size(); ++flow) {
    if (results->status(flow) != FlowResult::kUnfinished) continue;
    const Time start = (*results)[flow].start;
    results->Set(flow, start > now ? FlowResult()
                                   : FlowResult{.status = FlowResult::kUnfinished,
                                                .start = start,
                                                .duration = now - start});
  }
  for (const auto& part : parts) {
    for (auto [flow, result] : part) {
      result.start -= origin_;
      if (results->status(flow) == FlowResult::kUnfinished) results->Set(flow, result);
    }
  }
  return results;
}

std::pair<Time, bool> Workload::ResultOfTrace(size_t trace) const {
  const TracePlayer& player = players_[trace];
  return {player.last_end() - player.started().value_or(player.last_end()), player.finished()};
}

void Workload::Release(uint32_t flow) {
  if (awaited_[flow] != 0 && --awaited_[flow] == 0)
    released_.emplace(simulation_.now() + flows_->start(flow), flow);
}

std::optional<Workload::Due> Workload::TakeDue(const Time& limit) {
  std::optional<Due> next;
  if (!independent_.empty())
    next.emplace(origin_ + flows_->start(independent_.back()), independent_.back());
  const bool released = !released_.empty() && (!next || released_.top() < *next);
  if (released) next = released_.top();
  if (!next) return std::nullopt;
  if (next->first > limit) {
    starter_.value().At(next->first - hosts_.notice());
    return std::nullopt;
  }
  released ? released_.pop() : independent_.pop_back();
  return next;
}

void Workload::StartDueFlows() {
  const Time& now = simulation_.now();
  // The common shard finds the nodes standing still.
  const Time earliest =
      simulation_.shard() == kCommonShard ? now : now + simulation_.message_delay();
  while (const std::optional<Due> due = TakeDue(now + hosts_.notice())) {
    const auto& [start, flow] = *due;
    if (results_->status(flow) == FlowResult::kSetupFailed) continue;
    results_->Set(flow, {.status = FlowResult::kUnfinished, .start = start - origin_});
    ++running_;
    hosts_.StartFlow(flow, start, earliest);
  }
  if (!under_way_ || running_ != 0 || !independent_.empty() || !released_.empty() || computing())
    return;
  under_way_ = false;
  ReportDeadlocks();
  finished_.Tell(kCommonShard, now);
}

void Workload::OnEnded(uint32_t flow, FlowResult result) {
  if (results_->status(flow) != FlowResult::kUnfinished) return;
  result.start -= origin_;
  results_->Set(flow, result);
  --running_;
  ++flows_ended_;
  if (result.ok() && !awaited_.empty()) {
    for (uint32_t i = first_dependents_[flow]; i < first_dependents_[flow + 1]; ++i)
      Release(dependents_[i]);
    for (auto [waiting, end] = waiting_players_.equal_range(flow); waiting != end; ++waiting)
      waiting->second->OnFlowDone(flow);
  }
  StartDueFlows();
}

// A flow that has failed is reason enough for a trace to stop.
void Workload::ReportDeadlocks() {
  for (size_t flow = 0; !players_.empty() && flow < flows_->size(); ++flow) {
    const std::string_view status = results_->status(flow);
    if (status != FlowResult::kOk && status != FlowResult::kNotStarted) return;
  }
  const auto spell = [](uint32_t number) {
    return number == Trace::kAny ? std::string("any") : std::to_string(number);
  };
  for (size_t i = 0; i < players_.size(); ++i) {
    const Trace::Step* receive = players_[i].Unmatched();
    if (receive == nullptr) continue;
    simulation_.findings().Record(
        kTraceDeadlock, "traffic " + traces_[i]->name, 0,
        "cannot go on: rank {} waits for a message (source {}, tag {}), and no rank can get as "
        "far as sending it.",
        receive->rank, spell(receive->peer), spell(receive->tag));
  }
}

}  // namespace weft::traffic
