#include "hostif/drivers/mlx5/queue_pair.h"

#include <algorithm>
#include <array>
#include <bit>

#include "model/devices/mlx5/config.h"
#include "model/devices/mlx5/layout/bar.h"

namespace weft::driver {
namespace {

using mlx5::ControlSegment;
using mlx5::DataSegment;
using mlx5::kBasicBlockBytes;
using mlx5::Transition;

constexpr uint32_t kDoorbellBytes = 8;
constexpr uint32_t kBlueFlameBlocks = 4;

constexpr uint32_t BlocksFor(size_t bytes) {
  return static_cast<uint32_t>((bytes + kBasicBlockBytes - 1) / kBasicBlockBytes);
}
constexpr uint32_t RingSize(uint32_t entries) { return entries == 0 ? 0 : std::bit_ceil(entries); }

}  // namespace

uint32_t QpConfig::receive_stride() const {
  return std::bit_ceil(std::max(max_segments, 1U)) * DataSegment::kBytes;
}

uint32_t QpConfig::receive_entries() const {
  if (receive_depth == 0) return 0;
  // The send queue follows, and must start on a basic block.
  return RingSize(std::max(receive_depth, kBasicBlockBytes / receive_stride()));
}

uint32_t QpConfig::send_blocks() const {
  return RingSize(send_depth * BlocksFor(LongestWqeBytes(type, max_segments, max_inline)));
}

uint64_t QpConfig::buffer_bytes() const {
  return uint64_t{receive_entries()} * receive_stride() +
         uint64_t{send_blocks()} * kBasicBlockBytes;
}

QueuePair::QueuePair(Mlx5Driver& driver, CompletionQueue& send_cq, CompletionQueue& receive_cq,
                     const QpConfig& config)
    : driver_(driver),
      send_cq_(send_cq),
      receive_cq_(receive_cq),
      config_(config),
      receive_entries_(config.receive_entries()),
      receive_stride_(config.receive_stride()),
      send_blocks_(config.send_blocks()),
      queues_(driver.memory().AllocateQueue(config.buffer_bytes())),
      record_(driver.memory().AllocateQueue(mlx5::QpRecord::kBytes)) {}

Mlx5Task QueuePair::Create() {
  ClearQueues();
  const mlx5::CreateQp command{.type = config_.type,
                               .pd = config_.pd.value_or(driver_.pd()),
                               .buffer = mlx5::PageList::Contiguous(queues_.address),
                               .record = record_.address,
                               .receive_entries = receive_entries_,
                               .receive_stride = receive_stride_,
                               .send_blocks = send_blocks_,
                               .send_cq = send_cq_.number(),
                               .receive_cq = receive_cq_.number(),
                               .user_index = config_.user_index};
  number_ = co_await Try(driver_.Submit(command));
  co_return Done{};
}

Mlx5Task QueuePair::Destroy() { return driver_.Submit(mlx5::DestroyQp{number_}); }

void QueuePair::FreeQueues() {
  for (Buffer* buffer : {&queues_, &record_})
    driver_.memory().FreeQueue(std::exchange(*buffer, {}));
}

Mlx5Task QueuePair::Modify(Transition transition, mlx5::QpAttributes attributes) {
  co_await Try(driver_.Submit(mlx5::ModifyQp{number_, transition, attributes}));
  if (transition == Transition::kToReset) ClearQueues();
  co_return Done{};
}

Mlx5Task QueuePair::Connect(mlx5::QpAttributes attributes) {
  co_await Try(Modify(Transition::kResetToInit, attributes));
  co_await Try(Modify(Transition::kInitToRtr, attributes));
  co_return co_await Modify(Transition::kRtrToRts, attributes);
}

void QueuePair::ClearQueues() {
  send_counter_ = rung_counter_ = receive_counter_ = 0;
  sends_.Clear();
  receives_.Clear();
  std::ranges::fill(record_.bytes(), 0);
}

ByteSpan QueuePair::Block(uint32_t counter) const {
  return queues_.bytes().subspan(size_t{receive_entries_} * receive_stride_ +
                                     size_t{counter & (send_blocks_ - 1)} * kBasicBlockBytes,
                                 kBasicBlockBytes);
}

bool QueuePair::PostSend(const SendRequest& request) {
  std::array<uint8_t, mlx5::Capabilities::kMaxSendWqeBytes> room;
  const std::optional<ByteSpan> wqe = EncodeSend(request, room);
  return wqe && PostWqe(*wqe, request.id);
}

bool QueuePair::PostWqe(ByteView wqe, uint64_t id) {
  const uint32_t blocks = BlocksFor(wqe.size());
  const uint16_t used = sends_.empty() ? 0 : send_counter_ - sends_.front().first_block;
  if (used + blocks > send_blocks_) return false;
  for (uint32_t i = 0; i < blocks; ++i) {
    CopyBytes(wqe.subspan(size_t{i} * kBasicBlockBytes), Block(send_counter_ + i));
  }
  Set(Block(send_counter_), ControlSegment::kIndex, send_counter_);
  Set(Block(send_counter_), ControlSegment::kQueue, number_);
  sends_.Push({id, send_counter_});
  send_counter_ += blocks;
  return true;
}

void QueuePair::Ring() {
  if (rung_counter_ == send_counter_) return;
  const uint16_t last = sends_.back().first_block;
  const uint16_t blocks = send_counter_ - last;
  const bool blue_flame = last == rung_counter_ && blocks <= kBlueFlameBlocks;
  rung_counter_ = send_counter_;
  Set(record_.bytes(), mlx5::QpRecord::kSendCounter, send_counter_);

  std::array<uint8_t, size_t{kBlueFlameBlocks} * kBasicBlockBytes> copy;
  for (uint32_t i = 0; i < (blue_flame ? blocks : 1); ++i) {
    CopyBytes(Block(last + i), ByteSpan(copy).subspan(size_t{i} * kBasicBlockBytes));
  }
  driver_.Ring(mlx5::UarLayout::kSend,
               ByteView(copy).first(blue_flame ? blocks * kBasicBlockBytes : kDoorbellBytes));
}

bool QueuePair::PostReceive(std::span<const Segment> segments, uint64_t id) {
  if (receives_.size() == receive_entries_ ||
      segments.size() * DataSegment::kBytes > receive_stride_) {
    return false;
  }
  ByteSpan room = queues_.bytes().subspan(
      size_t{receive_counter_ & (receive_entries_ - 1)} * receive_stride_, receive_stride_);
  for (const Segment& segment : segments) {
    EncodeSegment(segment, room);
    room = room.subspan(DataSegment::kBytes);
  }
  if (!room.empty()) EncodeSegment({.key = DataSegment::kEndOfListKey}, room);
  receives_.Push(id);
  Set(record_.bytes(), mlx5::QpRecord::kReceiveCounter, ++receive_counter_);
  return true;
}

uint64_t QueuePair::Retire(const Completion& completion) {
  if (!completion.of_send_queue()) return receives_.empty() ? 0 : receives_.Pop();
  while (!sends_.empty()) {
    const PostedSend send = sends_.Pop();
    if (send.first_block == completion.wqe_counter) return send.id;
  }
  return 0;
}

}  // namespace weft::driver
