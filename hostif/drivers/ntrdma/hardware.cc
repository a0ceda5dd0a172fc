#include "hostif/drivers/ntrdma/hardware.h"

#include <linux/pci_regs.h>

#include <utility>

#include "model/devices/ntb/layout.h"
#include "model/devices/ntb/skylake_layout.h"

namespace weft::ntrdma {
namespace {

using ntb::Mmio;
using ntb::SkylakeMmio;

constexpr uint32_t kControlBar = 2;

// Where the windows lie on the bus: above any memory that the flat one can reach.
constexpr uint64_t kControlBusAddress = uint64_t{1} << 44;
constexpr uint64_t kFlatBusAddress = uint64_t{1} << 45;
constexpr uint64_t kSplitFlatBusAddress = 0xc000'0000;

// Where they lie on the link. Both sides use the same addresses, as Linux does.
constexpr uint64_t kControlLinkAddress = 0x2000'0000'0000'0000;
constexpr uint64_t kFlatLinkAddress = 0x4000'0000'0000'0000;
constexpr uint64_t kSplitFlatLinkAddress = 0x4000'0000;

void Enable(pci::Slot& slot) {
  slot.EnableBusMastering();
  if (slot.description().has_msi()) return slot.EnableMsi(true);
  slot.EnableMsix(true);
  for (uint32_t vector = 0; vector < slot.description().msix.vectors; ++vector) {
    slot.MaskVector(vector, false);
  }
}

}  // namespace

Hardware::Hardware(ntb::Uncore& uncore, Bytes memory, std::function<void()> on_interrupt)
    : bridge_(uncore.bridge.function(), *this),
      skylake_(uncore.bridge.config().model == ntb::Model::kSkylake),
      flat_bar_(bridge_.description().bars[5].size != 0 ? 5 : 4),
      memory_(memory,
              [this] {
                bridge_.ForgetWindows();
                engines_.front().ForgetWindows();
              }),
      on_interrupt_(std::move(on_interrupt)) {
  for (ntb::ioat::Engine& engine : uncore.engines)
    engines_.emplace_back(engine.function(), static_cast<pci::Host&>(*this));
}

void Hardware::SetUp() {
  Put(bridge_, pci::kConfigSpace, skylake_ ? PCI_BASE_ADDRESS_0 : PCI_BASE_ADDRESS_2,
      kControlBusAddress);
  SetFlatRegister(pci::kConfigSpace, PCI_BASE_ADDRESS_4, PeerAddress(0));
  Enable(bridge_);
  for (pci::Slot& engine : engines_) Enable(engine);
  skylake_ ? SetUpSkylake() : SetUpBroadwell();
}

// The firmware has set the link addresses. Which vector a doorbell has does not matter here.
void Hardware::SetUpSkylake() {
  Put<uint64_t>(bridge_, 0, SkylakeMmio::kImbar2Xbase, 0);
  OpenFlatWindow(false);
  Put<uint16_t>(bridge_, 0, SkylakeMmio::kSpciCmd, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
  Put<uint64_t>(bridge_, 0, SkylakeMmio::kImIntDisable, 0);
  Put<uint32_t>(bridge_, 0, SkylakeMmio::kNtbCntl, 0);
}

void Hardware::SetUpBroadwell() {
  // The peer's control window ends in SBAR01, so the other secondary BARs are not needed.
  Put<uint8_t>(bridge_, pci::kConfigSpace, ntb::Config::kSbar23Sz, 0);
  if (split()) Put<uint8_t>(bridge_, pci::kConfigSpace, ntb::Config::kSbar45Sz, 0);
  Put(bridge_, 0, Mmio::kSbar0Base, kControlLinkAddress);
  Put(bridge_, 0, Mmio::kPbar23Xlat, kControlLinkAddress);

  SetFlatRegister(0, Mmio::kSbar45Base, FlatLinkAddress());
  SetFlatRegister(0, Mmio::kPbar45Xlat, FlatLinkAddress());
  SetFlatRegister(0, Mmio::kSbar45Xlat, 0);
  OpenFlatWindow(false);

  Put<uint16_t>(bridge_, 0, Mmio::kSpciCmd, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
  Put<uint16_t>(bridge_, 0, Mmio::kPdbMsk, 0);
  Put<uint32_t>(bridge_, 0, Mmio::kNtbCntl, 0);
}

// A bridge that is gone reads as all ones.
bool Hardware::NeedsSetUp() {
  return (Get<uint16_t>(pci::kConfigSpace, PCI_COMMAND) & PCI_COMMAND_MEMORY) == 0;
}

void Hardware::SetFlatRegister(uint32_t space, uint32_t offset, uint64_t value) {
  if (!split()) return Put(bridge_, space, offset, value);
  Put(bridge_, space, offset + sizeof(uint32_t), static_cast<uint32_t>(value));
}

uint64_t Hardware::FlatLinkAddress() const {
  return split() ? kSplitFlatLinkAddress : kFlatLinkAddress;
}

// A bridge that is gone reads as all ones.
bool Hardware::LinkIsUp() {
  const auto status = Get<uint16_t>(pci::kConfigSpace, ntb::Config::kLinkStatus);
  return status != UINT16_MAX && (status & PCI_EXP_LNKSTA_DLLLA) != 0;
}

void Hardware::OpenFlatWindow(bool open) {
  if (skylake_)
    return Put<uint64_t>(bridge_, 0, SkylakeMmio::kEmbar2Xlmt,
                         open ? 0 : ntb::SkylakeLinkAddress::kEmbar2);
  SetFlatRegister(0, Mmio::kSbar45Lmt, open ? 0 : FlatLinkAddress());
}

void Hardware::ClearDoorbells() {
  const auto clear = [this]<typename T>(uint32_t offset, T /*width*/) {
    Put(bridge_, 0, offset, Get<T>(0, offset));
    // Reading back makes the write take effect, so that no later doorbell is cleared unseen.
    Get<T>(0, offset);
  };
  skylake_ ? clear(SkylakeMmio::kImIntStatus, uint64_t{}) : clear(Mmio::kPdoorbell, uint16_t{});
}

uint32_t Hardware::Scratchpad(uint32_t index) { return Get<uint32_t>(0, Mmio::kSpad + 4 * index); }

void Hardware::SetScratchpad(uint32_t index, uint32_t value) {
  Put(bridge_, 0, Mmio::kSpad + 4 * index, value);
}

void Hardware::SetPeerScratchpad(uint32_t index, uint32_t value) {
  if (skylake_) return Put(bridge_, 0, SkylakeMmio::kB2bSpad + 4 * index, value);
  Put(bridge_, kControlBar, Mmio::kSpad + 4 * index, value);
}

void Hardware::RingPeer(uint32_t doorbell) {
  const Store store = StoreThatRings(doorbell);
  bridge_.Write(skylake_ ? 0 : kControlBar, store.address - kControlBusAddress,
                {reinterpret_cast<const uint8_t*>(&store.value), store.size});
}

void Hardware::FlushEngine() {
  uint8_t channels = 0;
  engines_.front().Read(0, 0, {&channels, 1});
}

Hardware::Store Hardware::StoreThatRings(uint32_t doorbell) const {
  if (!skylake_) return {kControlBusAddress + Mmio::kPdoorbell, 1U << doorbell, sizeof(uint16_t)};
  return {kControlBusAddress + SkylakeMmio::kImDoorbell + doorbell * sizeof(uint32_t), 1,
          sizeof(uint32_t)};
}

uint64_t Hardware::PeerAddress(uint64_t address) const {
  return (split() ? kSplitFlatBusAddress : kFlatBusAddress) + address;
}

}  // namespace weft::ntrdma
