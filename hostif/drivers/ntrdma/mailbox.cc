#include "hostif/drivers/ntrdma/mailbox.h"

#include <cstring>
#include <utility>

#include "model/core/random.h"

namespace weft::ntrdma {
namespace {

constexpr uint32_t kEntries = 512;
// The peer is told when this many have been taken. Entries are kept free for telling it so.
constexpr uint32_t kCreditBatch = kEntries / 4;
constexpr uint32_t kReservedEntries = 8;
constexpr double kFullRingPollMicroseconds = 20;

struct Entry {
  uint64_t checksum;
  uint32_t sequence;  // Counts from 1.
  uint32_t taken;
  uint32_t kind;  // The place of its type in Message.
  uint32_t size;
  // The message. Inline data waits at the end, and is not sent with it.
  std::array<uint8_t, 488> body;

  static constexpr uint32_t kHeaderBytes = 24;
  static constexpr uint32_t kInlineOffset = sizeof body - Limits::kInlineBytes;

  uint64_t Checksum() const {
    uint64_t sum = Mix(Mix(uint64_t{sequence} << 32 | taken) + (uint64_t{kind} << 32 | size));
    for (const uint8_t byte : Clip(ByteView(body), 0, size)) sum = sum * 0x100'0000'01b3 + byte;
    return sum;
  }
};
static_assert(sizeof(Entry) == 512 && sizeof(Request) <= Entry::kInlineOffset);

uint64_t OffsetOf(uint32_t count) { return count % kEntries * sizeof(Entry); }

void Encode(const Message& message, Entry& entry) {
  entry.kind = message.index();
  std::visit(
      [&entry](const auto& contents) {
        static_assert(sizeof contents <= sizeof entry.body);
        entry.size = sizeof contents;
        std::memcpy(entry.body.data(), &contents, sizeof contents);
      },
      message);
}

template <size_t kKind = 0>
Message Decode(const Entry& entry) {
  if constexpr (kKind + 1 < std::variant_size_v<Message>) {
    if (entry.kind != kKind) return Decode<kKind + 1>(entry);
  }
  std::variant_alternative_t<kKind, Message> contents;
  std::memcpy(&contents, entry.body.data(), sizeof contents);
  return contents;
}

// For the message and its doorbell, and for the data.
uint32_t DescriptorsFor(const Transfer& transfer) {
  uint32_t count = 2;
  for (const Copy& copy : transfer.copies) count += DmaChannel::DescriptorsFor(copy.size);
  return count;
}

}  // namespace

Mailbox::Mailbox(Simulation& simulation, Hardware& hardware, const Costs& costs,
                 std::function<void(const Message&)> deliver)
    : simulation_(simulation),
      hardware_(hardware),
      costs_(costs),
      dma_(hardware),
      incoming_(hardware.memory(), kEntries * sizeof(Entry)),
      outgoing_(hardware.memory(), kEntries * sizeof(Entry)),
      doorbell_value_(hardware.memory(), sizeof(uint32_t)),
      pump_(simulation, [this] { Pump(); }),
      deferred_(simulation, std::move(deliver)) {
  doorbell_value_.As<uint32_t>() = hardware.StoreThatRings(kMessageDoorbell).value;
}

void Mailbox::Close() {
  peer_ring_.reset();
  waiting_.Clear();
  pump_.Cancel();
  deferred_.Clear();
  dma_.Restart();
}

uint64_t Mailbox::Prepare() {
  // Only what is in use, so that the rest stays untouched.
  for (uint32_t i = 0; i < kEntries; ++i) {
    if (auto& entry = incoming_.As<Entry>(OffsetOf(i)); entry.sequence != 0) entry = {};
  }
  sent_ = taken_by_peer_ = taken_ = taken_reported_ = 0;
  return incoming_.address();
}

void Mailbox::Open(uint64_t peer_ring) {
  peer_ring_ = peer_ring;
  dma_.Restart();
}

void Mailbox::Send(Transfer transfer) {
  if (!peer_ring_) return;
  waiting_.Push(std::move(transfer));
  pump_.NoLaterThan(simulation_.now() + costs_.message);
}

void Mailbox::Amend(const std::function<void(Message&)>& amend) {
  for (size_t i = 0; i < waiting_.size(); ++i) amend(waiting_[i].message);
  for (uint32_t count = taken_by_peer_; count != sent_; ++count) {
    auto& entry = outgoing_.As<Entry>(OffsetOf(count));
    Message message = Decode(entry);
    amend(message);
    Encode(message, entry);
    entry.checksum = entry.Checksum();
  }
}

void Mailbox::KeepAlive() {
  if (free_entries() > kReservedEntries && dma_.room() == DmaChannel::kDescriptors - 1) {
    Post({Credit{}});
  }
}

uint32_t Mailbox::free_entries() const { return kEntries - (sent_ - taken_by_peer_); }

void Mailbox::Pump() {
  const bool owes_credit = taken_ - taken_reported_ >= kCreditBatch;
  const bool can_send = !waiting_.empty() && free_entries() > kReservedEntries;
  if (!can_send && (!owes_credit || free_entries() == 0)) return;  // Until credit comes.

  const Transfer credit{Credit{}};
  const Transfer& next = can_send ? waiting_.front() : credit;
  if (dma_.room() < DescriptorsFor(next)) {
    return pump_.After(Microseconds(kFullRingPollMicroseconds));
  }
  Post(next);
  if (can_send) waiting_.Pop();
  if (!waiting_.empty()) pump_.After(costs_.message);
}

void Mailbox::Post(const Transfer& transfer) {
  const uint64_t offset = OffsetOf(sent_);
  auto& entry = outgoing_.As<Entry>(offset);
  entry.sequence = ++sent_;
  entry.taken = taken_reported_ = taken_;
  Encode(transfer.message, entry);
  entry.checksum = entry.Checksum();

  const uint64_t staged = outgoing_.address() + offset;
  uint64_t sources = 0;
  if (!transfer.inline_data.empty()) {
    CopyBytes(transfer.inline_data, ByteSpan(entry.body).subspan(Entry::kInlineOffset));
    sources = staged + Entry::kHeaderBytes + Entry::kInlineOffset;
  }
  for (const Copy& copy : transfer.copies) {
    dma_.Add(sources + copy.source, hardware_.PeerAddress(copy.destination), copy.size);
  }
  dma_.Add(staged, hardware_.PeerAddress(peer_ring_.value() + offset),
           Entry::kHeaderBytes + entry.size);
  const Hardware::Store doorbell = hardware_.StoreThatRings(kMessageDoorbell);
  dma_.Add(doorbell_value_.address(), doorbell.address, doorbell.size);
  dma_.Issue();
}

ErrorOr<Done> Mailbox::Collect() {
  if (!peer_ring_) return Done{};
  if (dma_.halted()) return {"its DMA channel met memory that it cannot reach"};
  for (;; ++taken_) {
    const auto& entry = incoming_.As<Entry>(OffsetOf(taken_));
    if (entry.sequence != taken_ + 1) break;
    if (entry.checksum != entry.Checksum()) return {"a message from its peer was corrupted"};
    taken_by_peer_ = entry.taken;
    deferred_.Push(simulation_.now() + costs_.deferral, Decode(entry));
  }
  pump_.NoLaterThan(simulation_.now() + costs_.message);
  for (uint32_t ahead = 1; ahead < kReservedEntries; ++ahead) {
    if (incoming_.As<Entry>(OffsetOf(taken_ + ahead)).sequence == taken_ + ahead + 1) {
      return {"a message from its peer was lost"};
    }
  }
  return Done{};
}

}  // namespace weft::ntrdma
