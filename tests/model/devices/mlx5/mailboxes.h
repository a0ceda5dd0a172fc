// The command queue from a kernel driver's side: commands as bytes, in slots and mailboxes.
#pragma once

#include <vector>

#include "model/devices/mlx5/layout/command.h"
#include "tests/model/devices/mlx5/rig.h"

namespace weft::mlx5 {

// As the driver's source numbers them.
enum class Opcode : uint16_t {
  kQueryHcaCap = 0x100,
  kDisableHca = 0x105,
  kCreateEq = 0x301,
  kCreateCq = 0x400,
  kCreateQp = 0x500,
  kResetToInit = 0x502,
  kInitToRtr = 0x503,
  kRtrToRts = 0x504,
  kQueryQp = 0x50b,
  kAllocQCounter = 0x771,
  kQueryQCounter = 0x773,
  kAllocPd = 0x800,
  kNop = 0x80d,
  kAllocTransportDomain = 0x816,
  kCreateTir = 0x900,
  kQueryTir = 0x903,
  kCreateSq = 0x904,
  kModifySq = 0x905,
  kCreateRq = 0x908,
  kModifyRq = 0x909,
  kCreateTis = 0x912,
  kQueryTis = 0x915,
  kCreateRqt = 0x916,
  kSetFlowTableRoot = 0x92f,
  kCreateFlowTable = 0x930,
  kCreateFlowGroup = 0x933,
  kSetFlowTableEntry = 0x936,
};

// A field or a section, within a section.
template <typename Part>
constexpr Part operator/(Section outer, Part inner) {
  return {outer.bit + inner.bit, inner.width};
}

// A command, or its answer.
struct Message {
  static constexpr uint32_t kBytes = 1024;

  explicit Message(Opcode opcode = {}, uint32_t object = 0) {
    With(CommandHeader::kOpcode, opcode).With(CommandHeader::kObject, object);
  }
  template <typename T>
  Message& With(Field field, T value) {
    Set(bytes, field, value);
    return *this;
  }
  uint64_t operator[](Field field) const { return Get<uint64_t>(bytes, field); }
  Status status() const { return Get<Status>(bytes, CommandHeader::kStatus); }

  std::array<uint8_t, kBytes> bytes{};
};

// The first entry of a list of pages.
inline constexpr Field kFirstPage{0, 64};

class Mailboxes {
 public:
  explicit Mailboxes(Node& node);

  // Fills a slot, and hands it to the card without ringing.
  ByteSpan Prepare(uint32_t slot, const Message& command);
  void Ring(uint32_t slots);
  ByteSpan Slot(uint32_t slot) const;
  Message AnswerIn(uint32_t slot) const;

  Message Run(const Message& command);
  // Runs a command that must succeed, and returns the number of the object that it made.
  uint32_t Make(const Message& command);

  // What Run() has been given.
  std::vector<Message> history;

 private:
  driver::Buffer MailboxOf(uint32_t slot, bool output, uint32_t n) const;
  void WriteRegister(uint32_t offset, uint32_t value);

  Node& node_;
  driver::Buffer queue_;
  driver::Buffer mailboxes_;
};

}  // namespace weft::mlx5
