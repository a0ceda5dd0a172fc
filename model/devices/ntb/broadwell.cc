#include "model/devices/ntb/broadwell.h"

#include <utility>

namespace weft::ntb {

BroadwellBridge::BroadwellBridge(Simulation& simulation, std::string name,
                                 const BridgeConfig& config)
    : Bridge(simulation, std::move(name), config,
             {.device = 0x6f0d,
              .revision = 1,
              .vectors = Doorbell::kVectors,
              .ntbcntl_offset = Mmio::kNtbCntl,
              .spcicmd_offset = Mmio::kSpciCmd}) {}

Bridge::Window BroadwellBridge::WindowOf(uint32_t bar) const {
  if (bar == 2) {
    return {*pbar23lmt_,
            *pbar23xlat_,
            *sbar23lmt_,
            *sbar23xlat_,
            *sbar23base_ & PCI_BASE_ADDRESS_MEM_MASK,
            *sbar23sz_};
  }
  const auto part = [&](const Register<uint64_t>& both) {
    return !config().split_bar ? *both : bar == 4 ? *both & UINT32_MAX : *both >> 32;
  };
  return {part(pbar45lmt_),
          part(pbar45xlat_),
          part(sbar45lmt_),
          part(sbar45xlat_),
          part(sbar45base_) & PCI_BASE_ADDRESS_MEM_MASK,
          bar == 4 ? *sbar45sz_ : *sbar5sz_};
}

void BroadwellBridge::SignalLinkChange() {
  slink_status_.Set(link_status());
  pdoorbell_.SetBits(Doorbell::kLinkChange);
  UpdateInterrupts();
}

// A vector fires when one of its doorbells is newly rung, or newly unmasked.
void BroadwellBridge::UpdateInterrupts() {
  const uint64_t fresh = NewlyAsserted(*pdoorbell_ & ~*pdbmsk_);
  const uint32_t width = config().msix ? Doorbell::kBitsPerVector : 16;
  for (uint32_t vector = 0; fresh >> (vector * width) != 0; ++vector) {
    if ((fresh >> (vector * width)) % (1U << width) != 0) Interrupt(vector);
  }
}

void BroadwellBridge::MirrorScratchpad(uint32_t index) {
  WriteToPeer(*b2bxlat_ + Mmio::kSpad + index * sizeof(uint32_t), b2bspad_[index],
              sizeof(uint32_t));
}

void BroadwellBridge::MirrorDoorbell() {
  const uint32_t rung = *b2bdoorbell_ & ~Doorbell::kNotMirrored;
  b2bdoorbell_.Set(0);
  WriteToPeer(*b2bxlat_ + Mmio::kPdoorbell, rung, sizeof(uint16_t));
}

}  // namespace weft::ntb
