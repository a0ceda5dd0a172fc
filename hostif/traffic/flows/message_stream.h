// The messages that one QP sends to its peer, as each of the two sees them: buffers, work requests
// and contents.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "hostif/traffic/flows/flow_shape.h"
#include "hostif/traffic/flows/host.h"
#include "model/core/fifo.h"

namespace weft::traffic {

struct Corruption {
  uint64_t message;  // Its number in this stream, from zero.
  uint64_t byte;
};

// Each verified message has bytes of its own, so one that comes twice, late or in part shows. Reads
// fetch the bytes of their slot, into a buffer that is cleared first.
class MessageStream {
 public:
  // Both ends give the same `size`, which is that of each message or of this QP's stripe, and the
  // same `seed`.
  struct Setting {
    const FlowShape& shape;
    uint32_t size;
    uint64_t seed;
    Host& host;
    Endpoint& qp;
  };

  MessageStream(const MessageStream&) = delete;
  MessageStream& operator=(const MessageStream&) = delete;

  // Where the data comes from or goes to. For an atomic: the old values, or the counter.
  const driver::Buffer& buffer() const { return buffer_; }

 protected:
  MessageStream(const Setting& setting, uint32_t slots, bool own_address);

  driver::Buffer Slot(const driver::Buffer& buffer, uint64_t index) const;
  // `number` chooses the bytes.
  void Fill(uint64_t slot, uint64_t number) const;
  std::optional<Corruption> Check(uint64_t message, uint64_t slot, uint64_t first_word) const;
  uint64_t FirstWord(uint64_t number) const;
  // Immediate data has the slot of a message, below as much of its number as fits.
  int slot_bits() const;

  const FlowShape& shape_;
  uint32_t size_;
  uint64_t seed_;
  Endpoint& qp_;
  driver::Buffer buffer_;
};

class RequesterStream : public MessageStream {
 public:
  explicit RequesterStream(const Setting& setting);

  // The responder's buffer.
  void SetTarget(const driver::Buffer& target) { target_ = target; }

  // The caller keeps within the shape's depths. A message has a slot, which is also its request's
  // id, from Post() to Release().
  // With any `regions`, it goes to a random place in them.
  uint32_t Post(bool signalled, bool rings, std::span<const Region> regions, Bytes region_size);
  void Release(uint32_t slot) { free_slots_.Push(slot); }
  // A read or an atomic has brought its bytes. This checks them, if it should.
  std::optional<Corruption> DeliverPulled(uint32_t slot) const;

 private:
  driver::Buffer target_;
  uint64_t posted_ = 0;
  Fifo<uint32_t> free_slots_;
  std::vector<uint64_t> message_in_slot_;  // Only if it is verified.
};

class ResponderStream : public MessageStream {
 public:
  // `on_written` is called as each write lands, if the responder has a reason to look.
  ResponderStream(const Setting& setting, std::function<void()> on_written);

  void PostReceive();
  // A message has brought its bytes. These check them, if they should.
  std::optional<Corruption> DeliverReceived(const Completion& completion);
  std::optional<Corruption> DeliverWritten();

 private:
  // False if the message has come before.
  bool NoteArrival(uint64_t message);

  uint64_t receives_posted_ = 0;
  uint64_t delivered_ = 0;
  // Without order: the first message that has not come, and the later ones that have.
  uint64_t first_missing_ = 0;
  std::set<uint64_t> early_;
};

}  // namespace weft::traffic
