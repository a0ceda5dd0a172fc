// The registers and windows of two bridges, and the registers and descriptors of their DMA engines.
#include <array>
#include <deque>

#include "fabric/link/ntb_cable.h"
#include "model/devices/ntb/skylake_layout.h"
#include "model/devices/ntb/uncore.h"
#include "scenarios/diagnosis/diagnosis.h"
#include "tests/fuzz/bus.h"

namespace weft::fuzz {
namespace {

namespace ioat = ntb::ioat;
using ioat::ChannelMmio;

// BAR2 leads to the peer's memory and BAR4 to its registers.
constexpr uint64_t kDataWindow = 0x80'0000'0000;
constexpr uint32_t kPeerWindow = 0xa000'0000;
constexpr uint64_t kDataOnLink = 0x2000'0000'0000'0000;
constexpr uint32_t kPeerOnLink = 0x2000'0000;
constexpr uint32_t kRingEntries = 8;

class BridgeHost {
 public:
  BridgeHost(Simulation& simulation, const std::string& name, const ntb::BridgeConfig& config)
      : uncore_(simulation, name, 0, config),
        bridge_(uncore_.bridge.function()),
        engine_(uncore_.engines.front().function()),
        buffer_(bridge_.AllocateData()),
        data_(engine_.AllocateData()) {
    for (size_t i = 1; i < ioat::kFunctions; ++i)
      idle_engines_.emplace_back(uncore_.engines[i].function());
  }

  ntb::Bridge& bridge() { return uncore_.bridge; }

  // As a BIOS and then the drivers would.
  void SetUp() {
    bridge_.Enable();
    bridge_.Put(pci::kConfigSpace, PCI_BASE_ADDRESS_2, kDataWindow);
    bridge_.Put(pci::kConfigSpace, PCI_BASE_ADDRESS_4, kPeerWindow);
    skylake() ? SetUpSkylake() : SetUpBroadwell();
    engine_.Enable();
    engine_.Put(0, ioat::Mmio::kIntrCtrl, ioat::Mmio::kMasterInterruptEnable);
    BeginChain();
  }

  bool skylake() const { return uncore_.bridge.config().model == ntb::Model::kSkylake; }

  void SetUpSkylake() {
    using At = ntb::SkylakeMmio;
    bridge_.Put<uint64_t>(pci::kConfigSpace, PCI_BASE_ADDRESS_0, kPeerWindow);
    bridge_.Put(0, At::kImbar1Xbase, buffer_.address);
    bridge_.Put<uint64_t>(0, At::kEmbar1Xlmt, 0);
    bridge_.Put<uint16_t>(0, At::kSpciCmd, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    bridge_.Put<uint64_t>(0, At::kImIntDisable, 0);
    bridge_.Put<uint32_t>(0, At::kNtbCntl, 0);
  }

  void SetUpBroadwell() {
    using ntb::Mmio;
    bridge_.Put<uint8_t>(pci::kConfigSpace, ntb::Config::kSbar45Sz, 0);
    bridge_.Put<uint64_t>(0, Mmio::kSbar0Base, kPeerOnLink);
    bridge_.Put(0, Mmio::kPbar45Xlat, kPeerOnLink);
    bridge_.Put<uint64_t>(0, Mmio::kB2bXlat, kPeerOnLink);
    bridge_.Put(0, Mmio::kSbar23Base, kDataOnLink);
    bridge_.Put(0, Mmio::kPbar23Xlat, kDataOnLink);
    bridge_.Put(0, Mmio::kSbar23Xlat, buffer_.address);
    bridge_.Put<uint16_t>(0, Mmio::kSpciCmd, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    bridge_.Put<uint16_t>(0, Mmio::kPdbMsk, 0);
    bridge_.Put<uint32_t>(0, Mmio::kNtbCntl, 0);
  }

  void Act(Input& input) {
    switch (input.Below(12)) {
      case 0:
      case 1:
        return UseWindow(input);
      case 2:
      case 3:
        if (skylake()) return bridge_.Poke(input, {0, 0xd0, 0x100, 0x180, 0x4000, 0x4100, 0x4500});
        return bridge_.Poke(input, {0, ntb::Mmio::kSpad, ntb::Mmio::kSpciCmd - 4, 0x100});
      case 4:
        return engine_.Poke(input, {ChannelMmio::kBase});
      case 5:
        return (input.OneIn(2) ? bridge_ : engine_).Scribble(input, std::endian::little);
      case 6:
        engine_.Put<uint8_t>(0, ChannelMmio::kBase + ChannelMmio::kChanCmd, 1 << input.Below(8));
        return input.OneIn(2) ? BeginChain() : void();
      case 7:
        return bridge_.Put<uint8_t>(pci::kConfigSpace, ntb::Config::kPbar23Sz + input.Below(7),
                                    input.Below(256));
      default:
        return Copy(input);
    }
  }

  void Reset() {
    bridge_.slot().Reset();
    engine_.slot().Reset();
  }

 private:
  struct Chain {
    Block ring;
    uint16_t count = 0;
  };

  void BeginChain() {
    using ioat::ChanCtrl;
    const uint32_t base = ChannelMmio::kBase;
    chain_ = {engine_.Allocate(kRingEntries * sizeof(ioat::Descriptor))};
    engine_.Put<uint32_t>(0, base + ChannelMmio::kChanErr, UINT32_MAX);
    engine_.Put<uint16_t>(0, base + ChannelMmio::kChanCtrl,
                          ChanCtrl::kErrorCompletion | ChanCtrl::kErrorInterrupt);
    engine_.Put(0, base + ChannelMmio::kChanCmp, data_.address);
    engine_.Put(0, base + ChannelMmio::kChainAddr, chain_.ring.address);
  }

  uint64_t SomeAddress(Input& input) const {
    return input.OneOf<uint64_t>({data_.address, kDataWindow, kDataWindow + 0xf'f000, kPeerWindow,
                                  Bus::kBlank, -Bus::kPageBytes}) +
           input.Below(input.OneIn(2) ? 0x6000 : 256);
  }

  void Copy(Input& input) {
    Chain& chain = chain_;
    const size_t at = chain.count++ % kRingEntries * sizeof(ioat::Descriptor);
    ioat::Descriptor descriptor{
        .size = 1 + input.Below(input.OneOf({8, 256, 20'000, 1 << 20})),
        .control = input.Below(64),
        .source = SomeAddress(input),
        .destination = SomeAddress(input),
        .next = chain.ring.address + chain.count % kRingEntries * sizeof(ioat::Descriptor)};
    input.MaybeDamage(8, BytesOf(descriptor).first(offsetof(ioat::Descriptor, reserved)));
    CopyBytes(BytesOf(descriptor), chain.ring.bytes.subspan(at));
    engine_.Put<uint16_t>(0, ChannelMmio::kBase + ChannelMmio::kDmaCount,
                          input.OneIn(16) ? input.Number() : chain.count);
  }

  void UseWindow(Input& input) {
    const uint32_t bar = input.Among(ntb::kWindowBars);
    const uint64_t end = bridge_.slot().description().bars[bar].size;
    const uint64_t offset =
        input.OneOf<uint64_t>({0, 0x4f00, 0x7f00, end - 256}) + input.Below(512);
    std::vector<uint8_t> bytes(input.OneIn(4) ? input.Below(5000) : 1 << input.Below(4));
    input.Damage(bytes);
    input.OneIn(4) ? bridge_.slot().Read(bar, offset, bytes)
                   : bridge_.slot().Write(bar, offset, bytes);
  }

  ntb::Uncore uncore_;
  Bus bridge_;
  Bus engine_;
  std::deque<Bus> idle_engines_;
  Block buffer_;
  Block data_;
  Chain chain_;
};

ntb::BridgeConfig SomeBridge(ntb::Side side, Input& input) {
  return {.model = input.OneIn(3) ? ntb::Model::kSkylake : ntb::Model::kBroadwell,
          .side = side,
          .split_bar = !input.OneIn(4),
          .bar23_bits = input.OneOf({20U, 20U, ntb::kMinBarBits, ntb::kMaxBarBits}),
          .msix = !input.OneIn(4)};
}

}  // namespace

extern "C" int FuzzNtb(const uint8_t* data, size_t size) {
  Input input(data, size);
  Simulation simulation;
  const scenarios::Diagnosis diagnosis(simulation);
  const Subscription observer = input.OneIn(4) ? Observe(simulation) : nullptr;
  fabric::NtbCable cable(simulation, {});
  std::array hosts{BridgeHost(simulation, "a", SomeBridge(ntb::Side::kUpstream, input)),
                   BridgeHost(simulation, "b", SomeBridge(ntb::Side::kDownstream, input))};
  simulation.RunFor({});
  for (BridgeHost& host : hosts) {
    cable.Plug(host.bridge());
    host.SetUp();
  }
  RunInstants(simulation, 100);
  while (input.NextStep()) {
    BridgeHost& host = input.Among(hosts);
    if (!input.OneIn(32)) {
      host.Act(input);
    } else if (input.OneIn(2)) {
      cable.SetIntact(input.OneIn(2));
    } else {
      host.Reset();
      host.SetUp();
    }
    RunInstants(simulation, input.OneOf({20, 0, 1, 4, 100}));
  }
  for (BridgeHost& host : hosts) host.Reset();
  Require(RunInstants(simulation, 1'000'000), "a reset ends all work");
  return 0;
}

}  // namespace weft::fuzz
