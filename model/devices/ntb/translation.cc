// The way of a transaction through the windows: out to the cable, and in to memory or registers.
#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "model/devices/ntb/bridge.h"
#include "model/pci/causes.h"

namespace weft::ntb {
namespace {

using Target = pci::Landing::Target;

// Whether `size` bytes at `at` end by `limit`.
bool EndsBy(uint64_t at, uint64_t size, uint64_t limit) { return at < limit && size <= limit - at; }

std::vector<uint8_t> BytesOf(const Payload& data) {
  std::vector<uint8_t> bytes(data.size());
  data.CopyTo(bytes);
  return bytes;
}

Payload WithBitFlipped(const Payload& data, uint64_t bit) {
  ByteSpan bytes;
  Payload flipped = Payload::Allocate(data.size(), &bytes);
  data.CopyTo(bytes);
  bytes[bit / 8 % bytes.size()] ^= 1 << bit % 8;
  return flipped;
}

}  // namespace

template <typename... Facts>
std::nullopt_t Bridge::Miss(const event::Miss<Facts...>& miss,
                            const std::type_identity_t<Facts>&... facts) {
  usmemmiss_.Set(*usmemmiss_ + 1);
  function_.LogError({.correctable = false, .bit = PCI_ERR_UNC_UNSUP});
  counters_.Add(Counter::kMemoryMisses);
  simulation_.findings().Record(miss.kind, name(), reinterpret_cast<uintptr_t>(&miss), miss.words,
                                facts...);
  return std::nullopt;
}

// Outgoing.

std::optional<WindowAddress> Bridge::Decode(pci::DmaAddress address) const {
  for (uint32_t bar = 0; bar < pci::kBars; ++bar) {
    const uint64_t size = function_.description().bars[bar].size;
    const uint64_t base = size == 0 ? 0 : function_.config().BarAddress(bar);
    const uint64_t offset = format_as(address) - base;
    if (base != 0 && offset < size) return WindowAddress{bar, offset};
  }
  return std::nullopt;
}

bool Bridge::ExplainOverrun(uint32_t bar, uint64_t offset, size_t size) {
  const uint64_t window = function_.description().bars[bar].size;
  if (bar == 0 || window == 0) return false;
  const bool narrow = !function_.description().bars[bar].wide;
  Miss(event::kWindowOverrun, offset, bar, std::countr_zero(window), ToString(Bytes(window)),
       narrow ? "split_bar: false and " : "", bar == 2 ? "bar23_bits" : "bar45_bits",
       std::bit_width(offset + size - 1));
  return true;
}

bool Bridge::RequireLink(Transaction transaction) {
  if (link_up()) return true;
  Miss(event::kLinkDown, transaction.kind, transaction.size);
  return false;
}

std::optional<uint64_t> Bridge::TranslateOutgoing(WindowAddress at, Transaction transaction) {
  if (!EndsBy(at.offset, transaction.size, function_.description().bars[at.bar].size)) {
    ExplainOverrun(at.bar, at.offset, transaction.size);
    return std::nullopt;
  }
  if (!RequireLink(transaction)) return std::nullopt;
  const Window window = WindowOf(at.bar);
  const uint64_t address = function_.config().BarAddress(at.bar) + at.offset;
  if (window.outgoing_limit != 0 && !EndsBy(address, transaction.size, window.outgoing_limit)) {
    return Miss(event::kPastOutgoingLimit, transaction.kind, transaction.size, address, at.bar,
                window.outgoing_limit);
  }
  return window.outgoing_xlat + at.offset;
}

Time Bridge::WriteWindow(WindowAddress at, Payload data) {
  const std::optional<uint64_t> address = TranslateOutgoing(at, {"write", data.size()});
  return address ? Send(*address, std::move(data)) : simulation_.now();
}

Time Bridge::WriteFromEngine(WindowAddress at, Payload data) {
  constexpr uint32_t kPageBytes = 4096;
  if (at.bar == 0) {
    WriteBar(0, at.offset, BytesOf(data));
    return simulation_.now();
  }
  counters_.Add(Counter::kTxDmaBytes, data.size());
  bulk_bytes_ += data.size() - data.size() % kPageBytes;
  return WriteWindow(at, std::move(data));
}

Time Bridge::Send(uint64_t address, Payload data) {
  counters_.Add(Counter::kTxBytes, data.size());
  return cable_->Write(address, std::move(data));
}

void Bridge::ReadWindow(WindowAddress at, ByteSpan bytes) {
  std::ranges::fill(bytes, 0xff);
  const std::optional<uint64_t> address = TranslateOutgoing(at, {"read", bytes.size()});
  if (address) cable_->Read(*address, bytes);
}

void Bridge::ReadAt(WindowAddress at, ByteSpan bytes) {
  at.bar == 0 ? ReadRegisters(at.offset, bytes) : ReadWindow(at, bytes);
}

void Bridge::WriteToPeer(uint64_t address, uint32_t value, uint32_t size) {
  if (!RequireLink({"write", size})) return;
  const auto bytes = std::bit_cast<std::array<uint8_t, sizeof value>>(value);
  Send(address, Payload::Copy(ByteView(bytes).first(size)));
}

void Bridge::ReadFromPeer(uint64_t address, ByteSpan bytes) {
  std::ranges::fill(bytes, 0xff);
  if (RequireLink({"read", bytes.size()})) cable_->Read(address, bytes);
}

// Incoming.

std::optional<uint64_t> Bridge::RegisterOffset(uint64_t address) const {
  const uint64_t offset = address - SecondaryRegisterBase();
  if ((*spcicmd_ & PCI_COMMAND_MEMORY) == 0 || offset >= Mmio::kSecondaryBytes) return std::nullopt;
  return offset;
}

std::optional<pci::DmaAddress> Bridge::TranslateIncoming(uint64_t address,
                                                         Transaction transaction) {
  if ((*spcicmd_ & PCI_COMMAND_MEMORY) == 0) {
    return Miss(event::kSecondarySideOff, transaction.kind);
  }
  for (const uint32_t bar : kWindowBars) {
    if (function_.description().bars[bar].size == 0) continue;
    const Window window = WindowOf(bar);
    const uint64_t offset = address - window.secondary_base;
    const uint64_t size = uint64_t{1} << std::min(window.secondary_bits, kMaxBarBits);
    if (window.secondary_bits == 0 || !EndsBy(offset, transaction.size, size)) continue;
    if (window.incoming_limit == 0 || EndsBy(address, transaction.size, window.incoming_limit)) {
      return pci::DmaAddress{window.incoming_xlat + offset};
    }
    return Miss(event::kPastIncomingLimit, transaction.kind, transaction.size, offset, bar,
                std::max(window.incoming_limit, window.secondary_base) - window.secondary_base);
  }
  return Miss(event::kNoSecondaryBar, transaction.kind, address);
}

pci::Landing Bridge::OnWrite(uint64_t address, Payload data) {
  if (data.size() == 0) return {};
  counters_.Add(Counter::kRxBytes, data.size());
  if (const std::optional<uint64_t> offset = RegisterOffset(address)) {
    return WriteFromPeer(*offset, data);
  }
  const std::optional<pci::DmaAddress> target = TranslateIncoming(address, {"write", data.size()});
  if (!target) return {};
  if (const std::optional<WriteFault> fault = write_fault_.Ask(data.size())) {
    if (!fault->flip_bit) return {Target::kLostToFault, format_as(*target)};
    data = WithBitFlipped(data, *fault->flip_bit);
  }
  // A posted write has no completion that could carry an error. The DMA engine records a finding.
  (void)function_.dma().WritePayload(*target, std::move(data));
  return {Target::kMemory, format_as(*target)};
}

pci::Landing Bridge::AtRegister(uint64_t offset) const {
  if (IsDoorbell(offset)) return {Target::kDoorbell, offset};
  const bool scratchpad = offset - Mmio::kSpad < kScratchpads * sizeof(uint32_t);
  return {scratchpad ? Target::kScratchpad : Target::kRegister, offset};
}

pci::Landing Bridge::WriteFromPeer(uint64_t offset, const Payload& data) {
  if (IsDoorbell(offset)) {
    if (lost_doorbell_fault_.Ask()) return {Target::kLostToFault, offset};
    counters_.Add(Counter::kRxDoorbells);
  }
  if (!mmio_.Write(Writer::kPeer, offset, BytesOf(data))) {
    simulation_.findings().Record(pci::kBadRegisterAccess, name(), 1,
                                  "has no register at {:#x} that its peer may write.", offset);
  }
  return AtRegister(offset);
}

pci::Landing Bridge::OnRead(uint64_t address, ByteSpan bytes) {
  if (const std::optional<uint64_t> offset = RegisterOffset(address)) {
    mmio_.Read(*offset, bytes);
    return AtRegister(*offset);
  }
  const std::optional<pci::DmaAddress> source = TranslateIncoming(address, {"read", bytes.size()});
  if (!source || !function_.dma().ReadPayload(*source, bytes)) std::ranges::fill(bytes, 0xff);
  return source ? pci::Landing{Target::kMemory, format_as(*source)} : pci::Landing{};
}

}  // namespace weft::ntb
