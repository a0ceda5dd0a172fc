#include "hostif/traffic/flows/message_stream.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "model/core/random.h"

namespace weft::traffic {
namespace {

using driver::Buffer;

constexpr std::array<uint8_t, FlowLimits::kInlineSize.count()> kZeros{};
constexpr size_t kWord = sizeof(uint64_t);

// A message's words count up from its first, in steps that touch every byte.
constexpr uint64_t kWordStep = 0x9e37'79b9'7f4a'7c15;

void FillWords(ByteSpan bytes, uint64_t word) {
  for (; bytes.size() >= kWord; bytes = bytes.subspan(kWord), word += kWordStep) {
    std::memcpy(bytes.data(), &word, kWord);
  }
  if (!bytes.empty()) std::memcpy(bytes.data(), &word, bytes.size());
}

std::optional<size_t> FirstDifference(ByteView bytes, uint64_t word) {
  size_t at = 0;
  for (; at + kWord <= bytes.size() && std::memcmp(&bytes[at], &word, kWord) == 0; at += kWord) {
    word += kWordStep;
  }
  std::array<uint8_t, kWord> expected{};
  FillWords(expected, word);
  const auto found = std::ranges::mismatch(bytes.subspan(at), expected).in1;
  if (found == bytes.end()) return std::nullopt;
  return found - bytes.begin();
}

bool IsWatched(const FlowShape& shape) {
  return shape.writes_watched() && !shape.writes_announced();
}

uint32_t ResponderSlots(const FlowShape& shape) {
  if (shape.operation == Operation::kAtomic) return 1;
  return shape.operation == Operation::kSend ? shape.receive_depth : shape.send_depth;
}

}  // namespace

MessageStream::MessageStream(const Setting& setting, uint32_t slots, bool own_address)
    : shape_(setting.shape), size_(setting.size), seed_(setting.seed), qp_(setting.qp) {
  driver::Memory& memory = setting.host.memory();
  if (shape_.verified) {
    buffer_ = memory.AllocateData(uint64_t{slots} * size_);
  } else {
    buffer_ = own_address ? memory.AllocateBlank(size_) : setting.host.Scratch(size_);
  }
  qp_.Expose(buffer_);
}

Buffer MessageStream::Slot(const Buffer& buffer, uint64_t index) const {
  if (buffer.size == size_) return buffer;
  return buffer.Slice(index * size_ % buffer.size, size_);
}

uint64_t MessageStream::FirstWord(uint64_t number) const { return Mix(seed_ + number); }

int MessageStream::slot_bits() const { return std::bit_width(shape_.send_depth - 1); }

void MessageStream::Fill(uint64_t slot, uint64_t number) const {
  FillWords(Slot(buffer_, slot).bytes(), FirstWord(number));
}

std::optional<Corruption> MessageStream::Check(uint64_t message, uint64_t slot,
                                               uint64_t first_word) const {
  const std::optional<size_t> byte = FirstDifference(Slot(buffer_, slot).bytes(), first_word);
  return byte ? std::optional(Corruption{message, *byte}) : std::nullopt;
}

RequesterStream::RequesterStream(const Setting& setting)
    : MessageStream(setting, setting.shape.send_depth, /*own_address=*/false) {}

// Slots are used in turn, so where messages keep their order, message N has slot N.
uint32_t RequesterStream::Post(bool signalled, bool rings, std::span<const Region> regions,
                               Bytes region_size) {
  const uint64_t message = posted_++;
  const auto slot =
      message < shape_.send_depth ? static_cast<uint32_t>(message) : free_slots_.Pop();
  const Buffer local = Slot(buffer_, slot);
  if (shape_.verified) {
    message_in_slot_.resize(shape_.send_depth);
    message_in_slot_[slot] = message;
    if (shape_.operation == Operation::kRead) std::ranges::fill(local.bytes(), 0);
    if (!shape_.pulls()) Fill(slot, message);
  }
  Request request{.id = slot,
                  .operation = shape_.operation,
                  .remote = Slot(target_, slot).address,
                  .signalled = signalled,
                  .rings = rings};
  if (!regions.empty()) {
    Random random(seed_ + message, "");
    const Region& region = regions[random.Below(regions.size())];
    request.rkey = region.key;
    request.remote = region.start + random.Below(region_size.count() / std::max(size_, 1U)) * size_;
  }
  if (shape_.inlined) {
    request.inline_data = shape_.verified ? local.bytes() : ByteView(kZeros).first(size_);
  } else {
    request.local = local;
  }
  if (shape_.writes_announced() ||
      (!shape_.ordered && shape_.receive_depth != 0 && shape_.verified)) {
    request.immediate = static_cast<uint32_t>(message << slot_bits() | slot);
  }
  qp_.Post(request);
  return slot;
}

std::optional<Corruption> RequesterStream::DeliverPulled(uint32_t slot) const {
  if (!shape_.verified) return std::nullopt;
  const uint64_t message = message_in_slot_[slot];
  return Check(message, slot, shape_.operation == Operation::kAtomic ? message : FirstWord(slot));
}

ResponderStream::ResponderStream(const Setting& setting, std::function<void()> on_written)
    : MessageStream(setting, ResponderSlots(setting.shape),
                    setting.shape.operation == Operation::kAtomic || IsWatched(setting.shape)) {
  if (IsWatched(shape_)) setting.host.memory().Watch(buffer_, size_, std::move(on_written));
  if (!shape_.verified || shape_.operation != Operation::kRead) return;
  for (uint32_t slot = 0; slot < shape_.send_depth; ++slot) Fill(slot, slot);
}

void ResponderStream::PostReceive() {
  qp_.PostReceive(shape_.writes_announced() ? Buffer() : Slot(buffer_, receives_posted_++));
}

// Receives are used in order, whatever the order of the messages.
std::optional<Corruption> ResponderStream::DeliverReceived(const Completion& completion) {
  uint64_t slot = delivered_++;
  uint64_t message = slot;
  if (!shape_.verified) return std::nullopt;
  if (!shape_.ordered) {
    const uint32_t immediate = completion.immediate.value_or(0);
    const uint32_t ahead = immediate - static_cast<uint32_t>(first_missing_ << slot_bits());
    message = first_missing_ + (static_cast<int32_t>(ahead) >> slot_bits());
    if (!NoteArrival(message)) return Corruption{message, 0};
    if (shape_.writes_announced()) slot = immediate % (1U << slot_bits());
  }
  if (completion.size != size_) return Corruption{message, std::min(completion.size, size_)};
  return Check(message, slot, FirstWord(message));
}

std::optional<Corruption> ResponderStream::DeliverWritten() {
  const uint64_t message = delivered_++;
  return shape_.verified ? Check(message, message, FirstWord(message)) : std::nullopt;
}

bool ResponderStream::NoteArrival(uint64_t message) {
  if (message < first_missing_ || !early_.insert(message).second) return false;
  while (early_.erase(first_missing_) != 0) ++first_missing_;
  return true;
}

}  // namespace weft::traffic
