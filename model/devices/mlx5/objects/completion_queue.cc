#include "model/devices/mlx5/objects/completion_queue.h"

#include <algorithm>

#include "model/devices/mlx5/events.h"
#include "model/devices/mlx5/layout/bar.h"
#include "model/devices/mlx5/log.h"
#include "model/nic/page_list.h"

namespace weft::mlx5 {
namespace {

// Drivers count in 24 bits.
uint64_t Ahead(uint64_t producer, uint32_t consumer) {
  return (producer - consumer) & CqRecord::kConsumer.mask();
}

}  // namespace

void TurnIntoError(ByteSpan completion, const Cause& cause) {
  const auto opcode = Get<CqeOpcode>(completion, Cqe::kOpcode);
  const bool requester = opcode == CqeOpcode::kRequester || opcode == CqeOpcode::kRequesterError;
  Set(completion, Cqe::kOpcode,
      requester ? CqeOpcode::kRequesterError : CqeOpcode::kResponderError);
  Set(completion, Cqe::kTimestamp, 0);
  Set(completion, Cqe::kSyndrome, cause.syndrome);
  Set(completion, Cqe::kVendorSyndrome, cause.vendor_syndrome);
  // An error wakes a queue that is armed for solicited events.
  Set(completion, Cqe::kSolicited, 1);
}

bool CompletionQueue::Post(Completion& completion, pci::WriterId writer, const Payload& data) {
  if (failed_ || !HasRoom()) return false;
  if (config_.compression) {
    if (data.size() == 0 && CompressedBlock::CanStartWith(completion)) {
      Compress(completion, writer);
      return !failed_;
    }
    CloseBlock();
  }
  if (data.size() != 0) ScatterToCqe(data, completion);
  return Publish(completion, writer);
}

bool CompletionQueue::Publish(Completion& completion, pci::WriterId writer, uint32_t entries) {
  if (!Write(completion, writer, entries)) return false;
  const bool solicited = Get<bool>(completion, Cqe::kSolicited);
  if (solicited) after_last_solicited_ = producer_;
  if (armed_ == Armed::kForAny || (armed_ == Armed::kForSolicited && solicited)) NotifyWhenDue();
  return true;
}

// A completion waits no longer than it would for the link, so only a busy link makes blocks.
void CompletionQueue::Compress(const Completion& completion, pci::WriterId writer) {
  if (block_.size() != 0 && (writer != block_writer_ || !block_.CanTake(completion))) CloseBlock();
  block_.Add(completion);
  block_writer_ = writer;
  link_free_.NoLaterThan(card_.link().upstream_free());
}

void CompletionQueue::CloseBlock() {
  link_free_.Cancel();
  const auto entries = static_cast<uint32_t>(block_.size());
  if (entries != 0 && !failed_) {
    if (entries > 1)
      card_.dma().Write(EntryAt(producer_ + 1, config_.entry_bytes - Cqe::kBytes),
                        block_.MiniEntries());
    Completion title = block_.Title();
    Publish(title, block_writer_, entries);
  }
  block_.Clear();
}

DmaAddress CompletionQueue::EntryAt(uint64_t counter, uint32_t offset) const {
  const uint64_t index = counter & ((1U << config_.log_entries) - 1);
  return ExtentAt(config_.buffer, index * config_.entry_bytes + offset, Cqe::kBytes).address;
}

void CompletionQueue::ScatterToCqe(const Payload& data, Completion& completion) {
  if (data.size() <= Cqe::kInsideBytes) {
    data.CopyTo(completion);
    Set(completion, Cqe::kDataInside, true);
    return;
  }
  Completion first_half{};
  data.CopyTo(first_half);
  card_.dma().Write(EntryAt(producer_, 0), first_half);
  Set(completion, Cqe::kDataBefore, true);
}

bool CompletionQueue::Write(Completion& completion, pci::WriterId writer, uint32_t entries) {
  const DmaAddress entry = EntryAt(producer_, config_.entry_bytes - Cqe::kBytes);
  Set(completion, Cqe::kOwner, producer_ >> config_.log_entries);

  if (card_.function.logs(Topic::kDescriptor))
    card_.function.Log(Topic::kDescriptor, "CQ {:#x} CQE {}: {}", number_, producer_,
                       DescribeCqe(completion));
  producer_ += entries;
  return card_.dma().WriteEntry(entry, completion, writer) || Fail(Eqe::kCqAccessViolation);
}

bool CompletionQueue::Resize(const ResizeCq& command) {
  CloseBlock();
  if (failed_ || !ReadConsumer() ||
      Ahead(producer_, consumer_) >> std::min(config_.log_entries, command.log_entries) != 0) {
    return false;
  }
  Completion marker{};
  Set(marker, Cqe::kOpcode, CqeOpcode::kResize);
  if (!Write(marker, {})) return false;
  config_.buffer = command.buffer;
  config_.log_entries = command.log_entries;
  return true;
}

bool CompletionQueue::ReadConsumer() {
  std::array<uint8_t, CqRecord::kBytes> record{};
  if (!card_.dma().Read(config_.record, record)) return Fail(Eqe::kCqAccessViolation);
  consumer_ = Get(record, CqRecord::kConsumer);
  return true;
}

bool CompletionQueue::HasRoom() {
  const uint32_t entries = 1U << config_.log_entries;
  const uint64_t next = producer_ + block_.size();
  const auto fits = [&] { return config_.ignore_overrun || Ahead(next, consumer_) < entries; };
  if (fits()) return true;
  if (!ReadConsumer()) return false;
  if (fits()) return true;
  CloseBlock();
  card_.Report(event::kCqOverrun(number_, entries));
  return Fail(Eqe::kCqOverrun);
}

std::optional<CompletionQueue::Unpolled> CompletionQueue::FindUnpolled() {
  // A program that lets its CQ overrun need not keep the record up to date.
  if (failed_ || config_.ignore_overrun || !ReadConsumer()) return std::nullopt;
  const uint64_t unpolled = Ahead(producer_, consumer_);
  if (unpolled == 0) return std::nullopt;
  if (armed_ == Armed::kForSolicited) return Unpolled{unpolled, Reason::kSolicitedOnly};
  if (producer_at_event_ == 0) return Unpolled{unpolled, Reason::kNeverArmed};
  // A program may have polled the completion whose event it still waits for.
  const bool event_taken = unpolled <= producer_ - producer_at_event_ && eq_.Waiting() == 0;
  return Unpolled{unpolled, event_taken ? Reason::kNotArmedAgain : Reason::kEventRaised};
}

bool CompletionQueue::Fail(uint8_t syndrome) {
  failed_ = true;
  Event event(EventType::kCqError);
  Set(event.bytes, Eqe::kFailedCq, number_);
  Set(event.bytes, Eqe::kCqSyndrome, syndrome);
  eqs_.Raise(event);
  return false;
}

void CompletionQueue::Arm(uint32_t consumer, bool solicited_only) {
  if (armed_ != Armed::kForAny) armed_ = solicited_only ? Armed::kForSolicited : Armed::kForAny;
  const uint64_t unpolled = Ahead(producer_, consumer);
  const uint64_t uninteresting = armed_ == Armed::kForAny ? 0 : producer_ - after_last_solicited_;
  // Programs take an event, arm the CQ again, and only then poll. The completion that raised that
  // event must not raise another.
  const bool announced = unpolled == 1 && producer_ == producer_at_event_;
  if (unpolled > uninteresting && !announced) NotifyWhenDue();
}

void CompletionQueue::NotifyWhenDue() {
  const uint32_t count = config_.moderation.count;
  if (card_.now() >= quiet_until_ || (count != 0 && producer_ - producer_at_event_ >= count)) {
    Notify();
  } else {
    moderation_.NoLaterThan(quiet_until_);
  }
}

void CompletionQueue::Notify() {
  moderation_.Cancel();
  producer_at_event_ = producer_;
  quiet_until_ = card_.now() + Microseconds(config_.moderation.period_us);
  armed_ = Armed::kNo;
  eq_.Post(Event(EventType::kCompletion, format_as(number_)));
}

}  // namespace weft::mlx5
