// A send queue: a ring in the device's own memory, whose requests complete in any order.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "model/core/fifo.h"
#include "model/core/timer.h"
#include "model/devices/efa/engine/request_engine.h"

namespace weft::efa {

class SendQueue {
 public:
  SendQueue(QueuePair& qp, RequestEngine& engine, uint32_t ring_bytes);

  // False if the bytes lie outside the ring.
  bool WriteRing(uint32_t offset, ByteView bytes);
  // Takes the new entries in at once: the driver may reuse a slot as soon as any request completes.
  void OnDoorbell(uint16_t producer);
  // The QP's state has changed.
  void Resume();
  void Flush();
  void Reset();

  // Null once the message has completed, or the QP is reset or abandoned.
  Message* Find(const MessageId& id);
  // The data of a send or a write.
  Fetched Gather(const Message& message, uint32_t offset, uint32_t size) const;
  // Ends the message.
  void Complete(Message& message, CompletionStatus status);

  bool has_started_messages() const { return outstanding() > waiting_.size(); }

 private:
  size_t outstanding() const { return messages_.size() - free_slots_.size(); }
  const Cause* CheckBatch(size_t count, size_t depth);
  void Take(ByteView entry);
  const Cause* Decode(ByteView entry, Message& message) const;
  void StartNext();
  void Count(const Message& message, CompletionStatus status);

  QueuePair& qp_;
  CardBase& card_;
  RequestEngine& engine_;
  std::vector<uint8_t> ring_;
  uint16_t consumer_ = 0;
  size_t unannounced_bytes_ = 0;
  // Of the next entry. After a reset, that entry may have either.
  std::optional<bool> phase_ = false;
  std::deque<Message> messages_;  // A serial of zero marks a free slot.
  std::vector<uint32_t> free_slots_;
  Fifo<MessageId> waiting_;
  uint64_t latest_completed_ = 0;
  Time next_start_;
  Timer start_{card_.simulation, [this] { StartNext(); }};
};

}  // namespace weft::efa
