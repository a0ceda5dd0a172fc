#include "hostif/traffic/flows/runner.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "hostif/traffic/flows/finding_kinds.h"

namespace weft::traffic {

Runner::Runner(Simulation& simulation, Owner& owner, uint32_t number, Flow flow,
               Connection& connection, const Time& start)
    : simulation_(simulation),
      owner_(owner),
      number_(number),
      flow_(std::move(flow)),
      connection_(connection),
      busy_until_(start),
      interrupts_(costs_.tick, costs_.interrupt,
                  Mix(simulation.RandomStream(flow_.name).Next() + connection.end())),
      packets_before_(connection.packets()),
      sample_before_(connection.Sample().value_or(FlowSample())),
      result_{
          .status = FlowResult::kUnfinished, .path_mtu = connection.path_mtu(), .start = start} {
  connection.Listen(this);
  for (uint32_t lane = 0; lane < shape_.qps; ++lane) {
    lanes_.push_back({.sends_left = RequestsOf(lane),
                      .posted_at = std::vector<Time>(near() ? shape_.send_depth : 0),
                      .free_slots = shape_.send_depth});
  }
  for (uint32_t message = 0; near() && shape_.striped() && message < flow_.count; ++message)
    stripes_left_.push_back(shape_.StripesOf(message));

  if (!near() || shape_.answered) PostFirstReceives();
  if (near() && flow_.pingpong) PostIfItsTurn();
  for (uint32_t round = 0; near() && !flow_.pingpong && round < shape_.send_depth;
       round += flow_.post_list) {
    for (uint32_t lane = 0; lane < shape_.qps; ++lane) ScheduleList(lane);
  }
  if (connection.host().failed()) Runner::OnDeviceFailure();
}

// A receiver is ready before its sender starts, so these take none of the flow's time.
void Runner::PostFirstReceives() {
  if (shape_.receive_depth == 0 || !flow_.post_receives) return;
  for (uint32_t lane = 0; lane < shape_.qps; ++lane) {
    const uint64_t first = std::min<uint64_t>(shape_.receive_depth, lanes_[lane].sends_left);
    for (uint64_t i = 0; i < first; ++i) connection_.responses(lane).PostReceive();
    lanes_[lane].receives_left = lanes_[lane].sends_left - first;
  }
}

void Runner::OnCompletion(uint32_t lane, const Completion& completion) {
  if (!running()) return;
  if (completion.status != driver::WcStatus::kSuccess)
    return Fail({NameOf(completion.status), completion.vendor_error});
  busy_until_ = std::max(busy_until_, simulation_.now());
  if (!completion.of_send_queue) {
    if (Accept(lane, connection_.responses(lane).DeliverReceived(completion)))
      Schedule(costs_.poll, {.kind = Step::Kind::kTakeMessage, .lane = lane});
    return;
  }
  // It also completes the unsignalled requests before it, at no further cost.
  Time cost = costs_.poll;
  for (uint32_t slot = UINT32_MAX; slot != completion.id;) {
    slot = flow_.signal_every == 1 ? completion.id : lanes_[lane].unsignalled.Pop();
    if (shape_.pulls() && !Accept(lane, connection_.requests(lane).DeliverPulled(slot))) return;
    Schedule(std::exchange(cost, Time()),
             {.kind = Step::Kind::kTakeCompletion, .lane = lane, .slot = slot});
  }
}

void Runner::OnWritten(uint32_t lane) {
  if (!running() || !Accept(lane, connection_.responses(lane).DeliverWritten())) return;
  busy_until_ = std::max(busy_until_, simulation_.now());
  Schedule(costs_.notice_write, {.kind = Step::Kind::kTakeMessage, .lane = lane});
}

void Runner::OnDeviceFailure() {
  if (!running()) return;
  simulation_.findings().Record(kFlowFailed, connection_.host().device_name(), 0,
                                "has failed or is gone, and with it the QPs of flow {}.",
                                flow_.name);
  Fail({FlowResult::kDeviceFailed});
}

bool Runner::Accept(uint32_t lane, const std::optional<Corruption>& wrong) {
  if (!wrong) return true;
  simulation_.findings().Record(kDataCorrupt, connection_.host().device_name(), 0,
                                "delivered message {} of QP {} of flow {} wrong, from byte {}.",
                                wrong->message, lane, flow_.name, wrong->byte);
  Finish({FlowResult::kCorrupt});
  return false;
}

// The step follows all that the processor has been given so far.
void Runner::Schedule(const Time& cost, Step step) {
  busy_until_ = interrupts_.After(busy_until_ + cost);
  step.began = busy_until_ - cost;
  steps_.Push(busy_until_, step);
}

// The step's time has been spent.
void Runner::Run(const Step& step) {
  if (!running()) return;
  switch (step.kind) {
    case Step::Kind::kPost:
      return Post(step);
    case Step::Kind::kPostReceive:
      return connection_.responses(step.lane).PostReceive();
    case Step::Kind::kTakeCompletion:
      TakeCompletion(step.lane, step.slot);
      return FinishIfDone();
    case Step::Kind::kTakeMessage:
      TakeMessage(step.lane);
      return FinishIfDone();
  }
}

bool Runner::ScheduleList(uint32_t lane) {
  Lane& state = lanes_[lane];
  const auto length = static_cast<uint32_t>(std::min<uint64_t>(flow_.post_list, state.sends_left));
  if (length == 0 || length > state.free_slots) return false;
  state.sends_left -= length;
  state.free_slots -= length;
  posted_ += length;
  for (uint32_t i = 1; i <= length; ++i) {
    Schedule(i == length ? costs_.post_send : costs_.post_receive,
             {.kind = Step::Kind::kPost, .rings = i == length, .lane = lane});
  }
  return true;
}

// The last request of a QP is always signalled.
void Runner::Post(const Step& step) {
  Lane& lane = lanes_[step.lane];
  const bool signalled =
      ++lane.posted % flow_.signal_every == 0 || lane.posted == RequestsOf(step.lane);
  const uint32_t slot = connection_.requests(step.lane).Post(
      signalled, step.rings, connection_.regions(), flow_.regions.size);
  if (flow_.signal_every != 1) lane.unsignalled.Push(slot);
  if (near()) lane.posted_at[slot] = step.began;
}

void Runner::TakeCompletion(uint32_t lane, uint32_t slot) {
  connection_.requests(lane).Release(slot);
  ++completed_;
  if (!shape_.answered) CountMessage(lane, slot);
  if (flow_.pingpong) return PostIfItsTurn();
  ++lanes_[lane].free_slots;
  ScheduleList(lane);
}

void Runner::TakeMessage(uint32_t lane) {
  ++received_;
  if (uint64_t& left = lanes_[lane].receives_left; left != 0) {
    --left;
    Schedule(costs_.post_receive, {.kind = Step::Kind::kPostReceive, .lane = lane});
  }
  if (!shape_.answered) return;
  if (near()) CountMessage(lane, 0);
  PostIfItsTurn();
}

void Runner::PostIfItsTurn() {
  const bool its_turn = near() ? result_.messages == posted_ : received_ > posted_;
  if (!its_turn || completed_ != posted_ || posted_ == shape_.requests()) return;
  Schedule(costs_.post_send,
           {.kind = Step::Kind::kPost, .lane = static_cast<uint32_t>(posted_++ % shape_.qps)});
}

void Runner::CountMessage(uint32_t lane, uint32_t slot) {
  if (shape_.striped()) {
    // From here on, the lane of the message's first stripe.
    lane %= stripes_left_.size();
    if (--stripes_left_[lane] != 0) return;
  }
  last_message_ = simulation_.now();
  const Time taken = last_message_ - lanes_[lane].posted_at[slot];
  latencies_.Add(shape_.answered ? Picoseconds(taken.value() / 2) : taken);
  ++result_.messages;
  ++owner_.messages_completed;
}

// The receiver of a stream goes on with what it has.
void Runner::Fail(const Verdict& failure) {
  if (near() || shape_.answered) return Finish(failure);
  if (!far_verdict_) owner_.OnFarVerdict(*this, far_verdict_.emplace(failure));
}

// The sender of a stream learns of its receiver's trouble as a real one would: from its own card.
void Runner::TakeFarVerdict(const Verdict& verdict) {
  if (!running()) return;
  far_verdict_ = verdict;
  const bool fatal = shape_.answered || verdict.status == FlowResult::kCorrupt;
  if (verdict.status != FlowResult::kOk && fatal) return Finish(verdict);
  FinishIfDone();
}

void Runner::FinishIfDone() {
  if (!near()) {
    if (received_ == shape_.requests() && completed_ == posted_) Finish({FlowResult::kOk});
  } else if (result_.messages == flow_.count && completed_ == shape_.requests()) {
    if (!receiver_counts()) return Finish({FlowResult::kOk});
    if (far_verdict_) Finish(*far_verdict_);
  }
}

void Runner::Finish(const Verdict& verdict) {
  result_ = Result();
  result_.status = verdict.status;
  result_.vendor_error = verdict.vendor_error;
  if (!near()) return owner_.OnFarVerdict(*this, verdict);
  if (result_.ok()) result_.duration = last_message_ - result_.start;
  owner_.OnFinished(*this);
}

FlowSample Runner::Sample() const {
  constexpr double kUnknown = std::numeric_limits<double>::infinity();
  std::optional<FlowSample> sample = connection_.Sample();
  if (!sample) return {result_.messages * shape_.size, 0, kUnknown, kUnknown};
  // A card that has failed has forgotten its counts.
  sample->bytes -= std::min(sample->bytes, sample_before_.bytes);
  sample->marks -= std::min(sample->marks, sample_before_.marks);
  return *sample;
}

FlowResult Runner::Result() const {
  FlowResult result = result_;
  if (!running()) return result;
  result.bytes = result.messages * shape_.size;
  // A card that has failed has forgotten its count.
  result.packets = std::max(connection_.packets(), packets_before_) - packets_before_;
  result.duration = simulation_.now() - result.start;
  result.latency = latencies_.Summary();
  return result;
}

}  // namespace weft::traffic
