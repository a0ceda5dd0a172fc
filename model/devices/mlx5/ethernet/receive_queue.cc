#include "model/devices/mlx5/ethernet/receive_queue.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "model/devices/mlx5/ethernet/offloads.h"
#include "model/net/checksum.h"
#include "model/net/wire.h"

namespace weft::mlx5 {

EthernetReceiveQueue::EthernetReceiveQueue(CardBase& card, const KeyTable& keys, uint32_t number,
                                           const CreateRq& config, CompletionQueue& cq)
    : EthernetQueue(card, keys, "RQ", number, config.ring, cq),
      strips_vlan(config.strips_vlan),
      flushes_(config.flushes_in_error),
      strides_(config.strides) {
  Rewind();
}

void EthernetReceiveQueue::Rewind() {
  RingConfig config = ring();
  config.tagged = true;
  if (strides_) config.links = RingConfig::Links::kIgnored;
  queue_.emplace(*this, config);
  current_.reset();
  strides_used_ = 0;
}

void EthernetReceiveQueue::Flush() {
  if (!flushes_) return;
  if (const auto begun = std::exchange(current_, std::nullopt))
    queue_->Fail(*begun, cause::kFlushedRequest);
  queue_->Flush();
}

void EthernetReceiveQueue::Receive(net::Frame frame, Completion& completion) {
  if (state() != QueueState::kReady || abandoned()) {
    card().Report(cause::kNotSteered);
    return;
  }

  if (strips_vlan && frame.ethernet.vlan) {
    Set(completion, Cqe::kVlanStripped, true);
    Set(completion, Cqe::kVlanTag, *std::exchange(frame.ethernet.vlan, std::nullopt));
  }
  std::vector<uint8_t> image;
  net::Serialize(frame, image);
  const ByteView network = ByteView(image).last(frame.network_size());
  const ChecksumVerdict verdict = VerifyChecksums(image);
  Set(completion, Cqe::kOpcode, CqeOpcode::kSend);
  Set(completion, Cqe::kChecksum, net::OnesComplementSum(network));
  Set(completion, Cqe::kL2Ok, true);
  Set(completion, Cqe::kL3Ok, verdict.network_ok);
  Set(completion, Cqe::kL4Ok, verdict.transport_ok);
  const HeaderTypes types = Classify(image);
  Set(completion, Cqe::kL3Type, types.network);
  Set(completion, Cqe::kL4Type, types.transport);
  image.resize(std::max<size_t>(image.size(), net::kShortestFrameBytes));
  Set(completion, Cqe::kByteCount, image.size());
  const Payload bytes = Payload::Copy(image);
  if (!(strides_ ? PlaceInStrides(*strides_, bytes, completion) : PlaceWhole(bytes, completion))) {
    card().Report(cause::kNoEthernetBuffer);
  }
}

bool EthernetReceiveQueue::PlaceWhole(const Payload& frame, Completion& completion) {
  const std::optional<ReceiveWqe> wqe = queue_->Take();
  if (!wqe) return false;
  if (const Cause* failure = queue_->Place(*wqe, 0, frame)) {
    queue_->Fail(*wqe, *failure);
    Fail();
  } else {
    queue_->Complete(*wqe, completion);
  }
  return true;
}

bool EthernetReceiveQueue::PlaceInStrides(const Strides& strides, const Payload& frame,
                                          Completion& completion) {
  const uint32_t shift = strides.two_byte_shift ? 2 : 0;
  const uint32_t needed = ((shift + frame.size() - 1) >> strides.log_bytes) + 1;
  // A frame never spans two WQEs: a filler gives back the strides that are too few for it.
  if (const uint32_t left = (1U << strides.log_count) - strides_used_; current_ && needed > left) {
    Completion filler{};
    Set(filler, Cqe::kOpcode, CqeOpcode::kSend);
    Set(filler, Cqe::kFiller, true);
    CompleteStrides(left, filler);
  }
  if (!current_) current_ = queue_->Take();
  if (!current_) return false;
  if (const Cause* failure =
          queue_->Place(*current_, (uint64_t{strides_used_} << strides.log_bytes) + shift, frame)) {
    queue_->Fail(*current_, *failure);
    current_.reset();
    Fail();
  } else {
    Set(completion, Cqe::kByteCount, shift + frame.size());
    CompleteStrides(needed, completion);
  }
  return true;
}

void EthernetReceiveQueue::CompleteStrides(uint32_t count, Completion& completion) {
  Set(completion, Cqe::kStrides, count);
  Set(completion, Cqe::kStridingWqe, current_.value().index);
  queue_->Complete({.index = static_cast<uint16_t>(strides_used_)}, completion);
  strides_used_ += count;
  if (strides_used_ >> strides_.value().log_count != 0) {
    current_.reset();
    strides_used_ = 0;
  }
}

}  // namespace weft::mlx5
