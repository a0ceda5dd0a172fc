#include "model/devices/efa/objects/send_queue.h"

#include <algorithm>
#include <array>
#include <utility>

#include "model/devices/efa/events.h"
#include "model/devices/efa/log.h"
#include "model/devices/efa/objects/queue_pair.h"

namespace weft::efa {
namespace {

KeyedRange SegmentAt(ByteView entry, uint32_t index, Bits key) {
  const ByteView segment = entry.subspan(SendEntry::kData + index * SendSegment::kBytes);
  return {Get(segment, key), Get<uint64_t>(segment, SendSegment::kAddress),
          Get(segment, SendSegment::kLength)};
}

struct OperationCounters {
  Counter requests;
  Counter bytes;
  std::optional<Counter> errors;
};

// In the order of `Operation`.
constexpr std::array<OperationCounters, 3> kOperationCounters{{
    {Counter::kSendWrs, Counter::kSendBytes, std::nullopt},
    {Counter::kRdmaReadWrs, Counter::kRdmaReadBytes, Counter::kRdmaReadWrErr},
    {Counter::kRdmaWriteWrs, Counter::kRdmaWriteBytes, Counter::kRdmaWriteWrErr},
}};

}  // namespace

SendQueue::SendQueue(QueuePair& qp, RequestEngine& engine, uint32_t ring_bytes)
    : qp_(qp), card_(qp.card()), engine_(engine), ring_(ring_bytes) {}

bool SendQueue::WriteRing(uint32_t offset, ByteView bytes) {
  const ByteSpan place = Clip(ByteSpan(ring_), offset, bytes.size());
  CopyBytes(bytes, place);
  unannounced_bytes_ += place.size();
  return place.size() == bytes.size();
}

void SendQueue::OnDoorbell(uint16_t producer) {
  if (qp_.abandoned()) return;
  const size_t depth = ring_.size() / SendEntry::kBytes;
  const uint16_t count = producer - consumer_;
  const Cause* failure = CheckBatch(count, depth);
  for (; failure == nullptr && consumer_ != producer; ++consumer_) {
    const size_t index = consumer_ % depth;
    const ByteView entry = ByteView(ring_).subspan(index * SendEntry::kBytes, SendEntry::kBytes);
    const bool phase = Get<bool>(entry, SendEntry::kPhase);
    if (phase != phase_.value_or(phase)) {
      failure = qp_.Report(event::kWrongSendPhase(index, phase ? 0U : 1U));
      break;
    }
    phase_ = index + 1 == depth ? !phase : phase;
    Take(entry);
  }
  if (failure != nullptr) qp_.FailSoon();
  Resume();
}

const Cause* SendQueue::CheckBatch(size_t count, size_t depth) {
  const size_t written = std::exchange(unannounced_bytes_, 0);
  if (count > depth - outstanding()) {
    return qp_.Report(event::kSendQueueOverrun(count, depth - outstanding()));
  }
  if (count != 0 && count == depth) return qp_.Report(event::kWholeSendQueue(depth));
  if (written > size_t{Capabilities::kSendBatch} * SendEntry::kBytes) {
    return qp_.Report(event::kBatchTooLarge(written, Capabilities::kSendBatch));
  }
  return nullptr;
}

void SendQueue::Take(ByteView entry) {
  if (card_.function.logs(Topic::kDescriptor))
    card_.function.Log(Topic::kDescriptor, "QP {:#x} send entry: {}", qp_.number(),
                       DescribeSendEntry(entry));
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<uint32_t>(messages_.size()));
    messages_.emplace_back();
  }
  Message& message = messages_[free_slots_.back()];
  message = {.id = {qp_.number(), free_slots_.back(), card_.next_serial++},
             .qp = &qp_,
             .request_id = Get<uint16_t>(entry, SendEntry::kRequestId),
             .signalled = Get<bool>(entry, SendEntry::kSignalled),
             .ah = Get<AhNumber>(entry, SendEntry::kAh),
             .destination = Get<QpNumber>(entry, SendEntry::kDestinationQp),
             .qkey = Get(entry, SendEntry::kQkey)};
  free_slots_.pop_back();
  message.decode_error = Decode(entry, message);
  waiting_.Push(message.id);

  card_.function.TraceWork(
      {WorkStep::Stage::kPosted, format_as(qp_.number()), message.id.serial + 1, card_.now(), {}});
}

const Cause* SendQueue::Decode(ByteView entry, Message& message) const {
  const auto operation = Get<Operation>(entry, SendEntry::kOperation);
  const bool send = operation == Operation::kSend;
  const bool is_inline = Get<bool>(entry, SendEntry::kInline);
  const uint32_t count = Get(entry, SendEntry::kLength);
  if (!Get<bool>(entry, SendEntry::kIsMeta) || !Get<bool>(entry, SendEntry::kFirst) ||
      !Get<bool>(entry, SendEntry::kLast)) {
    return qp_.Report(event::kPartialRequest());
  }
  if (operation > Operation::kWrite) return qp_.Report(event::kUnknownOpcode());
  message.operation = operation;
  if (!send && (is_inline || qp_.type() != QpType::kSrd)) {
    return qp_.Report(event::kRdmaNotAllowed());
  }
  const uint32_t segments = send ? Capabilities::kSendSegments : Capabilities::kRdmaSegments;
  if (count > (is_inline ? Capabilities::kInlineBytes : segments)) {
    return qp_.Report(event::kEntryOverfull());
  }
  if (Get<bool>(entry, SendEntry::kHasImmediate) && operation != Operation::kRead) {
    message.immediate = Get(entry, SendEntry::kImmediate);
  }

  uint64_t length = 0;
  if (is_inline) {
    message.inline_data = Payload::Copy(entry.subspan(SendEntry::kData, count));
    length = count;
  }
  for (uint32_t i = 0; i < count && !is_inline; ++i) {
    message.local[i] = SegmentAt(entry, send ? i : i + 1, SendSegment::kLkey);
    length += message.local[i].length;
  }
  const uint32_t most = send ? card_.config.max_send_bytes() : Capabilities::kRdmaBytes;
  if (length > most) {
    return qp_.Report((send ? event::kSendTooLong : event::kRdmaTooLong)(length, most));
  }
  message.length = static_cast<uint32_t>(length);
  if (send) return nullptr;
  message.remote = SegmentAt(entry, 0, SendSegment::kRkey);
  if (message.remote.length == length) return nullptr;
  return qp_.Report(event::kLengthsDiffer());
}

void SendQueue::Resume() {
  if (qp_.state() == QpState::kError) {
    Flush();
  } else if (!waiting_.empty()) {
    start_.NoLaterThan(next_start_);
  }
}

void SendQueue::StartNext() {
  if (waiting_.empty() || qp_.state() != QpState::kRts) return;
  const Time taken = engine_.Take(waiting_.Pop());
  next_start_ = std::max(taken, card_.now() + card_.config.timing.qp_interval);
  Resume();
}

void SendQueue::Flush() {
  std::vector<Message*> pending;
  for (Message& message : messages_) {
    if (message.id.serial != 0) pending.push_back(&message);
  }
  std::ranges::sort(pending, {}, [](const Message* message) { return message->id.serial; });
  for (Message* message : pending) Complete(*message, CompletionStatus::kFlushed);
  waiting_.Clear();
}

void SendQueue::Reset() {
  consumer_ = 0;
  unannounced_bytes_ = 0;
  // libefa goes back to the first entry, and keeps the phase that it had.
  phase_.reset();
  messages_.clear();
  free_slots_.clear();
  waiting_.Clear();
}

Message* SendQueue::Find(const MessageId& id) {
  const bool lives = id.slot < messages_.size() && messages_[id.slot].id.serial == id.serial;
  return lives && !qp_.abandoned() ? &messages_[id.slot] : nullptr;
}

Fetched SendQueue::Gather(const Message& message, uint32_t offset, uint32_t size) const {
  if (message.inline_data.size() != 0) return message.inline_data;
  if (message.local[1].length == 0) {
    return ReadMemory(qp_, Access::kLocalRead, message.local[0], offset, size);
  }
  // Only a send has two segments, and it is read whole.
  ByteSpan rest;
  Payload whole = Payload::Allocate(size, &rest);
  for (const KeyedRange& segment : message.local) {
    const Fetched part = ReadMemory(qp_, Access::kLocalRead, segment, 0, segment.length);
    if (!part.ok()) return part.error();
    part->CopyTo(rest);
    rest = rest.subspan(segment.length);
  }
  return whole;
}

void SendQueue::Complete(Message& message, CompletionStatus status) {
  Count(message, status);
  if (message.signalled || status != CompletionStatus::kOk) {
    Completion completion{};
    Set(completion, CompletionEntry::kRequestId, message.request_id);
    Set(completion, CompletionEntry::kStatus, status);
    Set(completion, CompletionEntry::kOperation, message.operation);
    qp_.Complete(CompletionEntry::kSendQueue, completion);
  }
  if (card_.function.traces_work()) {
    const bool failed = status != CompletionStatus::kOk;
    card_.function.TraceWork(
        {WorkStep::Stage::kCompleted, format_as(qp_.number()), message.id.serial,
         message.signalled || failed ? card_.link().last_write_lands() : card_.now(),
         failed ? NameOf(status) : ""});
  }

  free_slots_.push_back(message.id.slot);
  message.id.serial = 0;
}

void SendQueue::Count(const Message& message, CompletionStatus status) {
  const OperationCounters& counted = kOperationCounters[static_cast<size_t>(message.operation)];
  if (status != CompletionStatus::kOk) {
    if (counted.errors) card_.counters.Add(*counted.errors);
    return;
  }
  card_.counters.Add(counted.requests);
  card_.counters.Add(counted.bytes, message.length);
  if (message.id.serial < latest_completed_) card_.counters.Add(Counter::kOutOfOrderCompletions);
  latest_completed_ = std::max(latest_completed_, message.id.serial);
}

}  // namespace weft::efa
