#include "model/devices/ntb/skylake.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace weft::ntb {
namespace {

constexpr uint32_t kWordBytes = sizeof(uint32_t);

BridgeConfig Unsplit(BridgeConfig config) {
  config.split_bar = false;
  return config;
}

}  // namespace

SkylakeBridge::SkylakeBridge(Simulation& simulation, std::string name, const BridgeConfig& config)
    : Bridge(simulation, std::move(name), Unsplit(config),
             {.device = 0x201c,
              .revision = 4,
              .vectors = Source::kSources,
              .ntbcntl_offset = At::kNtbCntl,
              .spcicmd_offset = At::kSpciCmd}) {}

Bridge::Window SkylakeBridge::WindowOf(uint32_t bar) const {
  const bool first = bar == 2;
  return {.outgoing_limit = 0,
          .outgoing_xlat = first ? *embar1xbase_ : *embar2xbase_,
          .incoming_limit = first ? *embar1xlmt_ : *embar2xlmt_,
          .incoming_xlat = first ? *imbar1xbase_ : *imbar2xbase_,
          .secondary_base = (first ? *embar1_ : *embar2_) & PCI_BASE_ADDRESS_MEM_MASK,
          .secondary_bits = first ? *embar1sz_ : *embar2sz_};
}

void SkylakeBridge::ReadRegisters(uint64_t offset, ByteSpan bytes) {
  mmio().Read(offset, bytes);
  const uint64_t first = std::max<uint64_t>(offset, At::kB2bSpad);
  const uint64_t end =
      std::min<uint64_t>(offset + bytes.size(), At::kB2bSpad + kScratchpads * kWordBytes);
  if (first >= end) return;
  ReadFromPeer(*embar0xbase_ + Mmio::kSpad + (first - At::kB2bSpad),
               bytes.subspan(first - offset, end - first));
}

void SkylakeBridge::MirrorScratchpad(uint32_t index) {
  WriteToPeer(*embar0xbase_ + Mmio::kSpad + uint64_t{index} * kWordBytes, b2b_spad_[index],
              kWordBytes);
}

void SkylakeBridge::RingPeer(uint32_t doorbell) {
  const bool rung = (im_doorbell_[doorbell] & 1) != 0;
  im_doorbell_.Set(doorbell, 0);
  if (rung)
    WriteToPeer(*embar0xbase_ + At::kEmDoorbell + uint64_t{doorbell} * kWordBytes, 1, kWordBytes);
}

void SkylakeBridge::Ring(uint32_t doorbell) {
  int_status_.SetBits(uint64_t{em_doorbell_[doorbell] & 1} << doorbell);
  em_doorbell_.Set(doorbell, 0);
  UpdateInterrupts();
}

void SkylakeBridge::SignalLinkChange() {
  int_status_.SetBits(Source::kLinkChange);
  UpdateInterrupts();
}

// A source fires its vector when it is newly set, or newly enabled.
void SkylakeBridge::UpdateInterrupts() {
  for (uint64_t fresh = NewlyAsserted(*int_status_ & ~*int_disable_); fresh != 0;
       fresh &= fresh - 1) {
    Interrupt(intvec_[std::countr_zero(fresh)]);
  }
}

}  // namespace weft::ntb
