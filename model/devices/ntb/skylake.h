// The non-transparent bridge of a Skylake Xeon (8086:201c).
#pragma once

#include <cstdint>
#include <string>

#include "model/devices/ntb/bridge.h"
#include "model/devices/ntb/skylake_layout.h"

namespace weft::ntb {

class SkylakeBridge final : public Bridge {
 public:
  SkylakeBridge(Simulation& simulation, std::string name, const BridgeConfig& config);

 private:
  using At = SkylakeMmio;
  using Link = SkylakeLinkAddress;
  using Source = SkylakeInterrupt;

  Window WindowOf(uint32_t bar) const override;
  uint64_t SecondaryRegisterBase() const override { return *embar0_ & PCI_BASE_ADDRESS_MEM_MASK; }
  bool IsDoorbell(uint64_t offset) const override {
    return offset - At::kEmDoorbell < Source::kDoorbells * sizeof(uint32_t);
  }
  void SignalLinkChange() override;
  void ReadRegisters(uint64_t offset, ByteSpan bytes) override;

  // What writes to registers set off.
  void UpdateInterrupts();
  void RingPeer(uint32_t doorbell);
  void Ring(uint32_t doorbell);
  void MirrorScratchpad(uint32_t index);

  // The host may write it, and the peer may not.
  static RegisterSpec Own(std::string name, uint32_t offset, uint64_t reset = 0) {
    return {std::move(name), offset, kReadWrite, kReadOnly, reset};
  }
  // The link has vector 0, and the doorbells follow.
  static uint8_t VectorAtReset(uint32_t source) { return (source + 1) % Source::kSources; }

  // clang-format off
  // Incoming: bus address = link address - EMBAR + IMBAR_XBASE. EMBAR_XLMT is a link address; zero
  // is no limit.
  Register<uint64_t> imbar1xbase_{mmio(), Own("IMBAR1XBASE", At::kImbar1Xbase)};
  Register<uint64_t> imbar2xbase_{mmio(), Own("IMBAR2XBASE", At::kImbar2Xbase)};
  Register<uint64_t> embar1xlmt_ {mmio(), Own("EMBAR1XLMT",  At::kEmbar1Xlmt,  Link::kEmbar1)};
  Register<uint64_t> embar2xlmt_ {mmio(), Own("EMBAR2XLMT",  At::kEmbar2Xlmt,  Link::kEmbar2)};
  // Linux writes the same limits here as bus addresses, and reads them back. They have no effect.
  Register<uint64_t> imbar1xlmt_ {mmio(), Own("IMBAR1XLMT",  At::kImbar1Xlmt)};
  Register<uint64_t> imbar2xlmt_ {mmio(), Own("IMBAR2XLMT",  At::kImbar2Xlmt)};
  // Outgoing: link address = offset + EMBAR_XBASE.
  Register<uint64_t> embar0xbase_{mmio(), Own("EMBAR0XBASE", At::kEmbar0Xbase, Link::kEmbar0)};
  Register<uint64_t> embar1xbase_{mmio(), Own("EMBAR1XBASE", At::kEmbar1Xbase, Link::kEmbar1)};
  Register<uint64_t> embar2xbase_{mmio(), Own("EMBAR2XBASE", At::kEmbar2Xbase, Link::kEmbar2)};
  // The external side's BARs. EMBAR0 leads to these registers.
  Register<uint64_t> embar0_{mmio(), SecondaryBar("EMBAR0", At::kEmbar0, kWide, Link::kEmbar0)};
  Register<uint64_t> embar1_{mmio(), SecondaryBar("EMBAR1", At::kEmbar1, kWide, Link::kEmbar1)};
  Register<uint64_t> embar2_{mmio(), SecondaryBar("EMBAR2", At::kEmbar2, kWide, Link::kEmbar2)};

  Register<uint64_t> int_status_ {mmio(), {"IM_INT_STATUS", At::kImIntStatus, kOneClears},
                                  [this] { UpdateInterrupts(); }};
  Register<uint64_t> int_disable_{mmio(), Own("IM_INT_DISABLE", At::kImIntDisable, Source::kAll),
                                  [this] { UpdateInterrupts(); }};
  // The vector of each bit of IM_INT_STATUS.
  RegisterArray<uint8_t, Source::kSources>
                     intvec_     {mmio(), Own("INTVEC", At::kIntVec), {}, VectorAtReset};
  // A one that is written here goes on to the peer's EM_DOORBELL, and there sets a status bit.
  RegisterArray<uint32_t, Source::kDoorbells>
                     im_doorbell_{mmio(), Own("IM_DOORBELL", At::kImDoorbell),
                                  [this](uint32_t doorbell) { RingPeer(doorbell); }};
  RegisterArray<uint32_t, Source::kDoorbells>
                     em_doorbell_{mmio(), {"EM_DOORBELL", At::kEmDoorbell, kReadWrite, kReadWrite},
                                  [this](uint32_t doorbell) { Ring(doorbell); }};
  // Reads and writes of these go on to the peer's SPAD.
  RegisterArray<uint32_t, kScratchpads>
                     b2b_spad_   {mmio(), Own("B2B_SPAD", At::kB2bSpad),
                                  [this](uint32_t index) { MirrorScratchpad(index); }};
  // Back to back there is no processor on the external side, so nobody looks at these.
  Register<uint64_t> em_int_status_ {mmio(), {"EM_INT_STATUS", At::kEmIntStatus, kOneClears}};
  Register<uint64_t> em_int_disable_{mmio(), Own("EM_INT_DISABLE", At::kEmIntDisable, Source::kAll)};
  RegisterArray<uint32_t, kScratchpads>
                     em_spad_    {mmio(), {"EM_SPAD", At::kEmSpad, kReadWrite, kReadWrite}};

  // Config space. The BIOS has set the sizes.
  Register<uint8_t> imbar1sz_{csr(), BarSize("IMBAR1SZ", SkylakeConfig::kImbar1Sz, kReadOnly, 2)};
  Register<uint8_t> imbar2sz_{csr(), BarSize("IMBAR2SZ", SkylakeConfig::kImbar2Sz, kReadOnly, 4)};
  Register<uint8_t> embar1sz_{csr(), BarSize("EMBAR1SZ", SkylakeConfig::kEmbar1Sz, kReadOnly, 2)};
  Register<uint8_t> embar2sz_{csr(), BarSize("EMBAR2SZ", SkylakeConfig::kEmbar2Sz, kReadOnly, 4)};
  // clang-format on
};

}  // namespace weft::ntb
