#include "model/devices/mlx5/ethernet/send_queue.h"

#include <utility>

#include "model/devices/mlx5/ethernet/offloads.h"
#include "model/devices/mlx5/events.h"
#include "model/net/wire.h"

namespace weft::mlx5 {
namespace {

// The longest data, with room for the headers.
constexpr uint32_t kLongestPacketBytes = (1 << Capabilities::kLogMaxLso) + 256;

}  // namespace

EthernetSendQueue::EthernetSendQueue(CardBase& card, const KeyTable& keys, const Steering& steering,
                                     const RateLimits& rate_limits, uint32_t number,
                                     const CreateSq& config, CompletionQueue& cq)
    : EthernetQueue(card, keys, "SQ", number, config.ring, cq),
      Source(card.transmitter),
      rate_index(config.rate_index),
      steering_(steering),
      rate_limits_(rate_limits),
      own_multicast_(card.simulation,
                     [&card, &steering, domain = config.domain](const net::Frame& frame) {
                       if (card.sideband && !steering.Claims(frame)) {
                         card.sideband(std::make_unique<net::Frame>(frame));
                       } else {
                         steering.Steer(frame, domain);
                       }
                     }) {
  Rewind();
}

void EthernetSendQueue::Rewind() {
  frames_.Clear();
  queue_.emplace(*this, ring(), [this] { Wake(); });
}

void EthernetSendQueue::Ring(ByteView doorbell) {
  if (state() == QueueState::kReset) {
    Report(event::kDoorbellBeforeReady());
  } else {
    queue_->Ring(doorbell);
  }
}

bool EthernetSendQueue::Produce() {
  if (state() == QueueState::kError) queue_->Flush();
  if (state() != QueueState::kReady) return false;
  if (frames_.empty()) {
    std::optional<SendWqe> wqe = queue_->Take();
    if (!wqe) return false;
    current_ = *std::move(wqe);
    if (const Cause* failure = Prepare(current_)) {
      queue_->Fail(current_, *failure);
      Fail();
      return true;
    }
  }
  Time ready = card().now();
  if (!frames_.empty()) {
    net::FramePtr frame = frames_.Pop();
    ready = card().link().ReadFromHost(frame->size());
    Pace(frame->size());
    frame = steering_.LetOut(std::move(frame));
    if (frame != nullptr) {
      if (frame->ethernet.destination.multicast()) own_multicast_.Push(ready, *frame);
      Send(std::move(frame), ready);
    }
  }
  if (frames_.empty()) queue_->CompleteAt(ready, std::move(current_));
  return true;
}

// A token bucket: the queue may be ahead of its rate by one burst.
void EthernetSendQueue::Pace(uint32_t frame_bytes) {
  const auto limit = rate_limits_.find(rate_index);
  if (limit == rate_limits_.end()) return;
  const Rate rate = Rate::BitsPerSecond(limit->second.kbps * 1e3);
  paid_until_ = std::max(paid_until_, card().now()) + rate.TimeFor(frame_bytes);
  const Time burst = rate.TimeFor(std::max(limit->second.burst_bytes, frame_bytes) - frame_bytes);
  if (paid_until_ > burst) HoldUntil(paid_until_ - burst);
}

const Cause* EthernetSendQueue::Prepare(const SendWqe& wqe) {
  if (wqe.opcode == WqeOpcode::kNop && wqe.bytes.size() != 0) return nullptr;
  const ByteView segment = Clip(wqe.bytes.bytes(), ControlSegment::kBytes);
  const uint32_t inline_bytes = Get(segment, EthernetSegment::kInlineBytes);
  const uint32_t data_at =
      (EthernetSegment::kInlineOffset + inline_bytes + kOctwordBytes - 1) & -kOctwordBytes;
  const ScatterList list = ScatterList::OfSend(wqe.bytes.Slice(ControlSegment::kBytes + data_at));
  const uint64_t length = inline_bytes + list.length();
  if ((wqe.opcode != WqeOpcode::kSend && wqe.opcode != WqeOpcode::kLso) ||
      data_at > segment.size() || !list.well_formed() || length < net::kEthernetHeaderBytes ||
      length > kLongestPacketBytes) {
    return Report(event::kNotAPacket(wqe.index, static_cast<int>(wqe.opcode), length));
  }
  const Fetched data = list.Gather(*this, 0, static_cast<uint32_t>(list.length()));
  if (!data.ok()) return data.error();
  if (abandoned()) return nullptr;
  std::vector<uint8_t> packet(length);
  CopyBytes(segment.subspan(EthernetSegment::kInlineOffset, inline_bytes), packet);
  data->CopyTo(ByteSpan(packet).subspan(inline_bytes));

  if (wqe.opcode == WqeOpcode::kSend) {
    FillChecksums(packet, Get<bool>(segment, EthernetSegment::kL3Checksum),
                  Get<bool>(segment, EthernetSegment::kL4Checksum));
    frames_.Push(net::Parse(packet));
  } else if (!CutIntoSegments(packet, Get(segment, EthernetSegment::kMss),
                              [this](ByteView frame) { frames_.Push(net::Parse(frame)); })) {
    return Report(event::kCannotSegment(wqe.index));
  }
  return nullptr;
}

}  // namespace weft::mlx5
