#include "scenarios/run/stall.h"

#include <algorithm>
#include <utility>

#include "model/core/ranks.h"
#include "scenarios/plan/catalog.h"
#include "scenarios/run/waits.h"

namespace weft::scenarios {
namespace {

using traffic::Flow;
using traffic::FlowResult;
using traffic::kRetryForEver;

constexpr size_t kMaxFlowsExplained = 4;
// Keeps sums of the longest times that can be asked for within what a Time can hold.
constexpr double kMaxPatienceSeconds = 1e6;

Time Patience(const Plan& plan) {
  double retries = 0;
  for (size_t flow = 0; flow < plan.flows.size(); ++flow) {
    retries = std::max(retries,
                       plan.ports[plan.flows.from(flow)]->SecondsOfRetries(plan.flows.kind(flow)));
  }
  double effects = 0;
  for (const auto& [script, text] : plan.faults)
    effects += script.schedule.duration.value_or(Time()).to_seconds() + script.action.delay_seconds;
  // No path has more links than the network, nor in practice more than this.
  constexpr double kMaxLinksThereAndBack = 32;
  Time delay;
  for (const auto& link : plan.topology.links) delay = std::max(delay, link.config.delay);
  const double travel = delay.to_seconds() * kMaxLinksThereAndBack;
  return plan.stall_after + Seconds(std::min(retries + effects + travel, kMaxPatienceSeconds));
}

}  // namespace

StallWatch::StallWatch(const Plan& plan, World& world, std::function<void()> on_stall)
    : plan_(plan),
      world_(world),
      on_stall_(std::move(on_stall)),
      patience_(Patience(plan)),
      timer_(world.simulation(), [this] { Check(); }),
      retries_(plan.ports.size()) {
  timer_.After(patience_);
}

void StallWatch::Start() {
  started_ = true;
  origin_ = last_progress_ = world_.simulation().now();
  // The first look comes early, so that a flow that sticks at once is not watched for two periods.
  timer_.After(Milliseconds(10));
}

void StallWatch::Check() {
  const Time& now = world_.simulation().now();
  const uint64_t progress = Progress();
  if (std::exchange(progress_, progress) != progress) last_progress_ = now;
  if (now - last_progress_ < patience_ ||
      world_.simulation().ranks().From(0, FlowsOrFaultsToCome(world_.ReadFlows()))) {
    for (uint32_t host = 0; host < retries_.size(); ++host)
      if (const nic::Adapter* nic = world_.nic(host)) retries_[host] = nic->retries();
    return timer_.After(patience_);
  }
  Report();
  on_stall_();
}

uint64_t StallWatch::Progress() {
  traffic::Workload& workload = world_.workload();
  uint64_t digest = workload.hosts().messages_completed + workload.flows_ended();
  for (uint32_t node = 0; node < plan_.ports.size(); ++node) {
    if (plan_.ports[node]->host && !plan_.RunsPrograms(node) && world_.simulation().IsLocal(node))
      digest += Mix(Mix(node) + world_.device(node).Progress());
  }
  return world_.simulation().ranks().Sum(digest);
}

bool StallWatch::FlowsOrFaultsToCome(const FlowOutcomes& flows) const {
  if (!started_) return false;
  if (world_.workload().computing()) return true;
  // Each gets a whole period in which to show an effect.
  const Time looked_from = world_.simulation().now() - patience_;
  for (const FaultPlan& fault : plan_.faults) {
    if (origin_ + fault.script.schedule.at > looked_from) return true;
  }
  // A flow's start counts from the end of another at the latest, which was progress.
  for (size_t i = 0; i < plan_.flows.size(); ++i) {
    const FlowResult result = flows[i].result;
    if (result.status == FlowResult::kUnfinished &&
        plan_.flows.kind(i).transport == &traffic::kInterconnect) {
      return true;
    }
    const Time start = result.status == FlowResult::kNotStarted
                           ? last_progress_ + plan_.flows.start(i)
                           : origin_ + result.start;
    if (start > looked_from) return true;
  }
  return false;
}

void StallWatch::Report() {
  Findings& findings = world_.simulation().findings();
  const std::string span = ToString(world_.simulation().now() - last_progress_);
  if (!started_) {
    return findings.Record(kStalled, fabric::kWholeFabric, 0,
                           "could not set up its flows: for {}, a driver has waited for the answer "
                           "to a firmware command.",
                           span);
  }
  const FlowOutcomes flows = world_.ReadFlows();
  size_t stuck = 0;
  std::vector<size_t> explained;
  for (size_t i = 0; i < flows.size(); ++i) {
    if (flows[i].result.status == FlowResult::kUnfinished && ++stuck <= kMaxFlowsExplained)
      explained.push_back(i);
  }
  std::vector<uint32_t> senders;
  for (const size_t i : world_.simulation().ranks().From(0, explained)) {
    const Flow flow = plan_.flows[i];
    const FlowResult result = flows[i].result;
    findings.Record(kStalled, "flow " + flow.name, 0,
                    "from {} to {} has stood at {} of {} messages for {}: {}.",
                    world_.name(flow.from), world_.name(flow.to), result.messages, flow.count, span,
                    Cause(flow));
    if (std::ranges::count(senders, flow.from) == 0) senders.push_back(flow.from);
  }
  if (stuck > kMaxFlowsExplained) {
    findings.Record(kStalled, fabric::kWholeFabric, 0, "has {} more flows that stand still.",
                    stuck - kMaxFlowsExplained);
  }
  std::vector<PlacedWait> waits = WaitsOf(world_, senders);
  std::erase_if(waits, [](const PlacedWait& wait) { return wait.idle; });
  RecordWaits(world_, waits);
}

std::optional<StallWatch::CardState> StallWatch::StateOf(uint32_t node) {
  std::optional<CardState> state;
  if (nic::Adapter* nic = world_.nic(node)) {
    state = {.retried_not_ready = nic->retries().not_ready != retries_[node].not_ready,
             .retried_lost = nic->retries().lost != retries_[node].lost,
             .plugged = nic->port().plugged(),
             .carrier = nic->port().carrier(),
             .paused = nic->port().paused() != 0};
  }
  return world_.simulation().ranks().From(world_.simulation().RankOf(node), state);
}

std::string StallWatch::Cause(const Flow& flow) {
  const std::optional<CardState> sender = StateOf(flow.from);
  if (!sender) return "it waits for a QP or a message that will not come";
  if (sender->retried_not_ready && flow.qp.rnr_retry == kRetryForEver) {
    return fmt::format(
        "{} has no receive posted, and with rnr_retry 7 the sender tries for ever. Post receives, "
        "or lower rnr_retry to get an error",
        world_.name(flow.to));
  }
  const std::string_view no_timeout =
      flow.qp.timeout == 0 ? ", and with timeout 0 the QP waits for ever" : "";
  for (const uint32_t host : {flow.from, flow.to}) {
    const CardState port = StateOf(host).value();
    if (flow.from == flow.to) break;
    if (!port.plugged) return fmt::format("the scenario gives {} no link", world_.name(host));
    if (!port.carrier)
      return fmt::format("the link of {} is down{}", world_.name(host), no_timeout);
    if (port.paused) {
      return fmt::format(
          "{} is held by pause frames, from a pause storm or a PFC deadlock. A switch's "
          "pfc_watchdog would break it",
          world_.name(host));
    }
  }
  if (sender->retried_lost) return "its packets are lost each time that they are sent again";
  if (flow.qp.timeout == 0) return fmt::format("a packet or its answer was lost{}", no_timeout);
  return "nothing is in flight, so it waits for a message or a completion that will not come";
}

}  // namespace weft::scenarios
