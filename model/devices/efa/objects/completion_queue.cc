#include "model/devices/efa/objects/completion_queue.h"

#include <utility>

#include "model/devices/efa/doorbells.h"
#include "model/devices/efa/events.h"
#include "model/devices/efa/log.h"

namespace weft::efa {

static_assert(kMaxQueues <= Capabilities::kEqDepth);

void EventQueue::Post(CqNumber cq) {
  std::array<uint8_t, EventEntry::kBytes> event{};
  Set(event, EventEntry::kCq, cq);
  ring_.Post(card_.dma(), event, EventEntry::kPhase);
  unannounced_ = true;
  InterruptIfDue();
}

void EventQueue::Arm() {
  armed_ = true;
  InterruptIfDue();
}

void EventQueue::InterruptIfDue() {
  if (!armed_ || !unannounced_) return;
  armed_ = unannounced_ = false;
  card_.dma().Interrupt(vector_);
}

std::optional<uint32_t> CompletionQueue::doorbell() const {
  if (!config_.eq) return std::nullopt;
  return DoorbellOf(config_.uar, number_);
}

bool CompletionQueue::Post(Completion& completion, pci::WriterId writer) {
  if (config_.eq && unpolled() >= config_.depth) {
    card_.Report(event::kCqOverrun(number_, config_.depth));
  }
  if (card_.function.logs(Topic::kDescriptor))
    card_.function.Log(Topic::kDescriptor, "CQ {:#x} completion: {}", number_,
                       DescribeCompletion(completion));

  const bool written = ring_.Post(card_.dma(), ByteSpan(completion).first(config_.entry_bytes),
                                  CompletionEntry::kPhase, writer);
  ++produced_;
  NotifyIfDue();
  return written;
}

void CompletionQueue::OnDoorbell(uint32_t consumer, bool arm, uint32_t sequence) {
  consumed_ = static_cast<uint16_t>(consumer);
  if (arm) {
    ignored_arming_ = sequence == answered_sequence_;
    if (!ignored_arming_) armed_sequence_ = sequence;
  }
  NotifyIfDue();
}

void CompletionQueue::NotifyIfDue() {
  if (!armed_sequence_ || unpolled() == 0 || !config_.eq) return;
  answered_sequence_ = std::exchange(armed_sequence_, std::nullopt);
  if (EventQueue* eq = eqs_.Find(*config_.eq)) eq->Post(number_);
}

}  // namespace weft::efa
