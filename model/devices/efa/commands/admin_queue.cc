#include "model/devices/efa/commands/admin_queue.h"

#include "model/devices/efa/commands/table.h"
#include "model/devices/efa/events.h"
#include "model/devices/efa/layout/bars.h"
#include "model/devices/efa/layout/checksum.h"
#include "model/devices/efa/objects/ring.h"

namespace weft::efa {
namespace {

// Zero unless the queue has been set up, with entries of this size.
uint32_t DepthOf(const QueueRegisters& queue, uint32_t entry_bytes = AdminEntry::kBytes) {
  const bool usable = QueueCapsRegister::kEntryBytes.Of(queue.caps) == entry_bytes;
  return usable ? QueueCapsRegister::kDepth.Of(queue.caps) : 0;
}

// The same command in the layout of a short entry.
std::array<uint8_t, AdminEntry::kBytes> Shortened(ByteView entry) {
  std::array<uint8_t, AdminEntry::kBytes> command{};
  CopyBytes(entry, command);
  if (entry.size() == LongAdminEntry::kBytes) {
    CopyBytes(entry.subspan(LongAdminEntry::kPayload),
              ByteSpan(command).subspan(LongAdminEntry::kCommonBytes));
  }
  return command;
}

constexpr uint32_t BitOf(AsyncGroup group) { return 1U << static_cast<uint32_t>(group); }

}  // namespace

void AdminQueue::Reset() {
  state_ = {};
  ++resets_;
  keep_alive_.Cancel();
}

void AdminQueue::OnDoorbell(uint16_t producer) {
  const QueueRegisters& queue = registers_.aq();
  const bool is_long = DepthOf(queue, LongAdminEntry::kBytes) != 0;
  const uint32_t entry_bytes = is_long ? LongAdminEntry::kBytes : AdminEntry::kBytes;
  const uint32_t depth = DepthOf(queue, entry_bytes);
  const uint16_t count = producer - static_cast<uint16_t>(state_.fetched);
  if (state_.fetched - state_.answered + count > depth) {
    card_.Report(event::kAdminQueueOverrun(count, depth));
    return;
  }
  for (uint32_t i = 0; i < count; ++i) {
    std::array<uint8_t, LongAdminEntry::kBytes> room{};
    const ByteSpan entry = ByteSpan(room).first(entry_bytes);
    if (!card_.dma().Read(queue.base() + state_.fetched % depth * entry_bytes, entry)) return;
    const Cause* flaw = CheckHeader(entry, Ring::PhaseAt(state_.fetched++, depth));
    const Entry command = Shortened(entry);
    card_.function.Log(Topic::kCommand, "{} with id {}: opcode={}", CommandName(command, "UNKNOWN"),
                       Get(command, AdminEntry::kId), Get(command, AdminEntry::kOpcode));
    if (flaw != nullptr) {
      Answer(command, flaw->status);
      continue;
    }
    dispatcher_.Submit(CommandName(command, ""), [this, command, resets = resets_](Status status) {
      if (resets == resets_) Answer(command, status);
    });
  }
}

const Cause* AdminQueue::CheckHeader(ByteView entry, uint32_t phase) const {
  const std::string_view name = CommandName(entry, "a command");
  if (Get(entry, AdminEntry::kPhase) != phase) {
    return card_.Report(event::kWrongCommandPhase(name, phase));
  }
  if (entry.size() != LongAdminEntry::kBytes) return nullptr;
  const uint32_t given = Get(entry, LongAdminEntry::kChecksum);
  if (const uint32_t right = ChecksumOf(entry, LongAdminEntry::kChecksum); given != right) {
    return card_.Report(event::kWrongChecksum(name, given, right));
  }
  const uint32_t version = Get(entry, LongAdminEntry::kPayloadVersion);
  return version != 0 ? card_.Report(event::kUnknownPayloadVersion(name, version)) : nullptr;
}

void AdminQueue::Answer(const Entry& command, Status status) {
  Entry answer{};
  if (status == Status::kOk) status = firmware_(command, answer);

  card_.function.Log(Topic::kCommand, "{} -> {} {:#x}", CommandName(command, "UNKNOWN"),
                     NameOf(status), Get(answer, AdminEntry::kNumberOut));
  Set(answer, AdminEntry::kId, Get(command, AdminEntry::kId));
  Set(answer, AdminEntry::kStatusOut, status);
  Set(answer, AdminEntry::kConsumerOut, state_.fetched);
  if (const uint32_t depth = DepthOf(registers_.acq()); depth != 0) {
    Set(answer, AdminEntry::kPhase, Ring::PhaseAt(state_.answered, depth));
    Set(answer, NewerFields::kChecksumOut, ChecksumOf(answer, NewerFields::kChecksumOut));
  }
  Post(registers_.acq(), state_.answered, answer, AdminEntry::kPhase);
}

void AdminQueue::EnableGroups(uint32_t groups) {
  state_.enabled_groups = groups;
  keep_alive_.Cancel();
  if ((groups & BitOf(AsyncGroup::kKeepAlive)) != 0) {
    keep_alive_.After(card_.config.timing.keep_alive_interval);
  }
}

void AdminQueue::KeepAlive() {
  if (card_.failed) return;
  Raise(AsyncGroup::kKeepAlive);
  keep_alive_.After(card_.config.timing.keep_alive_interval);
}

void AdminQueue::Raise(AsyncGroup group) {
  const QueueRegisters& queue = registers_.aenq();
  const uint16_t unread = static_cast<uint16_t>(state_.events_raised) - state_.events_taken;
  if ((state_.enabled_groups & BitOf(group)) == 0 || unread >= DepthOf(queue)) return;
  std::array<uint8_t, AsyncEntry::kBytes> event{};
  Set(event, AsyncEntry::kGroup, group);
  Set(event, AsyncEntry::kTimestamp, card_.now().value() / Nanoseconds(1).value());
  Post(queue, state_.events_raised, event, AsyncEntry::kPhase);
}

void AdminQueue::Post(const QueueRegisters& queue, uint64_t& produced, ByteSpan entry, Bits phase) {
  Ring ring{queue.base(), DepthOf(queue), produced++};
  if (ring.depth == 0) {
    card_.Report(event::kNoAdminCq());
    return;
  }
  ring.Post(card_.dma(), entry, phase);
  if (!registers_.admin_interrupt_masked()) {
    card_.dma().Interrupt(QueueCapsRegister::kVector.Of(queue.caps));
  }
}

}  // namespace weft::efa
