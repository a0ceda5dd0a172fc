#include "model/nic/transmitter.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace weft::nic {
namespace {

// Control packets that a paused priority can hold.
constexpr size_t kMaxControlPackets = 4096;
// What a send ring and the queueing discipline above it hold together.
constexpr size_t kMaxHostFrames = 4096;

uint8_t Lowest(uint32_t mask) { return static_cast<uint8_t>(std::countr_zero(mask)); }

}  // namespace

Transmitter::Source::Source(Transmitter& transmitter)
    : transmitter_(transmitter), hold_(transmitter.simulation_, [this] {
        Enqueue();
        transmitter_.GiveTurns();
      }) {}

Transmitter::Source::~Source() {
  if (!queued_) return;
  Fifo<Source*>& sources = transmitter_.lanes_[lane_].sources;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i] == this) sources[i] = nullptr;
  }
}

void Transmitter::Source::Wake() {
  Enqueue();
  const bool room = transmitter_.lanes_[lane_].data_bytes < transmitter_.config_.buffer.count();
  if (queued_ && room) transmitter_.turns_.NoLaterThan(transmitter_.now());
}

void Transmitter::Source::Enqueue() {
  if (queued_) return;
  if (transmitter_.now() < held_until_) {
    hold_.NoLaterThan(held_until_);
    return;
  }
  queued_ = true;
  transmitter_.lanes_[lane_].sources.Push(this);
  transmitter_.lanes_used_ |= 1U << lane_;
}

void Transmitter::Source::Send(net::FramePtr frame, const Time& data_ready) {
  // A refused packet takes no room in the buffer, so only this keeps its source to a card's pace.
  if (!transmitter_.owner_.AdmitDeparture(*frame))
    return HoldUntil(std::max(data_ready, transmitter_.now() + transmitter_.config_.packet_time));
  JoinLaneOf(*frame);
  Lane& lane = transmitter_.lanes_[lane_];
  lane.data_bytes += frame->size();
  transmitter_.Buffer(lane_, lane.data, std::move(frame), data_ready);
  last_ticket_ = lane.data_sent + lane.data.size();
}

bool Transmitter::Source::buffered() const {
  return transmitter_.lanes_[lane_].data_sent < last_ticket_;
}

void Transmitter::HostQueue::Push(net::FramePtr frame) {
  if (frames_.size() >= kMaxHostFrames) return;
  JoinLaneOf(*frame);
  frames_.Push(std::move(frame));
  Wake();
}

bool Transmitter::HostQueue::Produce() {
  Send(frames_.Pop(), /*data_ready=*/{});
  return !frames_.empty();
}

void Transmitter::SendFromHost(net::FramePtr frame) {
  std::unique_ptr<HostQueue>& queue = host_queues_[LaneOf(*frame)];
  if (queue == nullptr) queue = std::make_unique<HostQueue>(*this);
  queue->Push(std::move(frame));
}

void Transmitter::Clear() {
  host_queues_ = {};
  lanes_ = {};
  lanes_used_ = 0;
}

uint8_t Transmitter::LaneOf(const net::Frame& frame) const {
  if (frame.ethernet.destination == owner_.own_address()) return kLoopback;
  if (frame.ethernet.vlan) return *frame.ethernet.vlan >> 13;
  return frame.is_ip() ? frame.ip.dscp() >> 3 : 0;
}

void Transmitter::SendControl(net::FramePtr frame) {
  const uint8_t lane = LaneOf(*frame);
  if (lanes_[lane].control.size() >= kMaxControlPackets) {
    owner_.OnControlQueueFull();
  } else if (owner_.AdmitDeparture(*frame)) {
    Buffer(lane, lanes_[lane].control, std::move(frame), now());
  }
}

void Transmitter::Buffer(uint8_t lane, Fifo<Waiting>& queue, net::FramePtr frame,
                         const Time& data_ready) {
  pipeline_free_ = std::max(pipeline_free_, now()) + config_.packet_time;
  const Time ready = std::max(pipeline_free_, data_ready) + config_.latency;
  if (queue.empty()) TimerOf(lane).NoLaterThan(ready);
  queue.Push({ready, std::move(frame)});
  lanes_used_ |= 1U << lane;
}

void Transmitter::GiveTurns() {
  const uint64_t capacity = config_.buffer.count();
  for (bool any = true; std::exchange(any, false);) {
    for (LaneMask rest = lanes_used_; rest != 0; rest &= rest - 1) {
      Lane& lane = lanes_[Lowest(rest)];
      if (lane.sources.empty() || lane.data_bytes >= capacity) continue;
      any = true;
      Source* source = lane.sources.Pop();
      if (source == nullptr) continue;
      // It counts as queued during its turn, in which its lane may change.
      const bool again = now() < source->held_until_ || source->Produce();
      source->queued_ = false;
      if (again) source->Enqueue();
    }
  }
}

net::FramePtr Transmitter::NextFrame(net::PriorityMask allowed) {
  net::FramePtr frame = Take(allowed);
  // A paused priority is asked for again when its pause ends.
  if (const std::optional<Time> next = NextReady(allowed)) {
    if (frame != nullptr && *next <= now() + port_.rate().TimeFor(frame->wire_size())) {
      port_.Kick();
    } else {
      ready_.NoLaterThan(*next);
    }
  }
  return frame;
}

void Transmitter::LoopBack() {
  while (owner_.CanTakeLoopback()) {
    net::FramePtr frame = Take(1U << kLoopback);
    if (frame == nullptr) return ResumeLoopback();
    owner_.TakeLoopback(std::move(frame));
  }
}

void Transmitter::ResumeLoopback() {
  if (const std::optional<Time> next = NextReady(1U << kLoopback)) loopback_.NoLaterThan(*next);
}

net::FramePtr Transmitter::Take(LaneMask lanes) {
  while (true) {
    for (LaneMask rest = lanes & lanes_used_; rest != 0; rest &= rest - 1) {
      Fifo<net::FramePtr>& leaving = lanes_[Lowest(rest)].leaving;
      if (!leaving.empty()) return leaving.Pop();
    }
    net::FramePtr frame = TakeReady(lanes & lanes_used_);
    if (frame == nullptr) return nullptr;
    frame->notes.departure = ++departures_;
    if (frame->feedback) frame->feedback->timestamp += net::Feedback::Stamp(now().value());
    port_.departures().Emit(*frame);
    taking_ = true;
    faults_.Pass(std::move(frame));
    taking_ = false;
    GiveTurns();
  }
}

// Control packets first, and then data from each priority in turn.
net::FramePtr Transmitter::TakeReady(LaneMask lanes) {
  const auto ready = [this](const Fifo<Waiting>& queue) {
    return !queue.empty() && queue.front().ready <= now();
  };
  LaneMask with_data = 0;
  for (LaneMask rest = lanes; rest != 0; rest &= rest - 1) {
    Lane& lane = lanes_[Lowest(rest)];
    if (ready(lane.control)) return lane.control.Pop().frame;
    if (ready(lane.data)) with_data |= 1U << Lowest(rest);
  }
  if (with_data == 0) return nullptr;
  const LaneMask later = with_data & ~((2U << last_served_) - 1);
  last_served_ = Lowest(later != 0 ? later : with_data);
  Lane& lane = lanes_[last_served_];
  net::FramePtr frame = lane.data.Pop().frame;
  lane.data_bytes -= frame->size();
  ++lane.data_sent;
  return frame;
}

void Transmitter::Release(net::FramePtr frame) {
  const uint8_t lane = LaneOf(*frame);
  lanes_[lane].leaving.Push(std::move(frame));
  lanes_used_ |= 1U << lane;
  // A frame that a fault delayed arrives outside NextFrame(), so the port must be woken.
  if (!taking_) TimerOf(lane).NoLaterThan(now());
}

std::optional<Time> Transmitter::NextReady(LaneMask lanes) const {
  std::optional<Time> next;
  for (LaneMask rest = lanes & lanes_used_; rest != 0; rest &= rest - 1) {
    const Lane& lane = lanes_[Lowest(rest)];
    if (!lane.leaving.empty()) return now();
    for (const Fifo<Waiting>* queue : {&lane.control, &lane.data}) {
      if (!queue->empty() && (!next || queue->front().ready < *next)) next = queue->front().ready;
    }
  }
  return next;
}

}  // namespace weft::nic
