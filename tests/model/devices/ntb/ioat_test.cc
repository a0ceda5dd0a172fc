// The I/OAT engine, driven as Linux's ioatdma drives it.
#include <gtest/gtest.h>

#include "tests/model/devices/ntb/rig.h"

namespace weft::ntb::ioat {
namespace {

constexpr uint64_t kSource = 3 << 20;
constexpr uint32_t kReported = Descriptor::kInterrupt | Descriptor::kWriteCompletion;

class Chain {
 public:
  explicit Chain(Node& node, uint32_t channel = 0)
      : node_(node), engine_(node.engines[channel]), first_(0x1000 * (channel + 1)) {
    Node::Put<uint8_t>(engine_, 0, Mmio::kIntrCtrl, Mmio::kMasterInterruptEnable);
    Put<uint16_t>(ChannelMmio::kChanCtrl, ChanCtrl::kErrorCompletion | ChanCtrl::kErrorInterrupt);
    Put<uint64_t>(ChannelMmio::kChanCmp, first_ - 8);
    Put<uint64_t>(ChannelMmio::kChainAddr, first_);
  }

  // Returns the descriptor's address.
  uint64_t Add(uint32_t size, uint64_t source, uint64_t destination, uint32_t control = kReported) {
    const uint64_t address = first_ + sizeof(Descriptor) * count_++;
    node_.At<Descriptor>(address) = {size, control, source, destination, address + 64, {}};
    Put<uint16_t>(ChannelMmio::kDmaCount, count_);
    return address;
  }
  template <typename T>
  void Put(uint32_t offset, T value) {
    Node::Put(engine_, 0, ChannelMmio::kBase + offset, value);
  }
  template <typename T>
  T Get(uint32_t offset) {
    return Node::Get<T>(engine_, 0, ChannelMmio::kBase + offset);
  }
  uint64_t completion() { return node_.At<uint64_t>(first_ - 8); }

 private:
  Node& node_;
  pci::Slot& engine_;
  uint64_t first_;
  uint16_t count_ = 0;
};

constexpr uint64_t With(uint64_t address, State state) {
  return address | static_cast<uint64_t>(state);
}

void FillSource(Node& node) {
  Random random(1, "source");
  for (size_t at = kSource; at < node.memory.size(); at += 8) node.At<uint64_t>(at) = random.Next();
}

bool Same(Node& one, uint64_t here, Node& other, uint64_t there, size_t size) {
  return memcmp(&one.memory[here], &other.memory[there], size) == 0;
}

TEST(Ioat, CopiesWithinMemoryAndInterrupts) {
  Rig rig;
  FillSource(rig.a);
  Chain chain(rig.a, 2);
  chain.Add(1, 0, 0, Descriptor::kNull);
  const uint64_t last = chain.Add(100'001, kSource + 3, kBuffer + 5);
  rig.Settle();
  EXPECT_TRUE(Same(rig.a, kSource + 3, rig.a, kBuffer + 5, 100'001));
  EXPECT_EQ(rig.a.memory[kBuffer + 5 + 100'001], 0);
  EXPECT_EQ(chain.completion(), With(last, State::kIdle));
  EXPECT_EQ(rig.a.TakeInterrupts(), std::vector<uint32_t>{0});
  EXPECT_EQ(rig.Findings(), "");
}

TEST(Ioat, EachOfEightFunctionsHasOneChannelThatWorksByItself) {
  Rig rig;
  FillSource(rig.a);
  ASSERT_EQ(rig.a.engines.size(), 8U);
  for (uint32_t i = 0; i < 8; ++i) {
    pci::Slot& engine = rig.a.engines[i];
    EXPECT_EQ(Node::Get<uint16_t>(engine, pci::kConfigSpace, PCI_DEVICE_ID), 0x6f20 + i);
    EXPECT_EQ(Node::Get<uint8_t>(engine, pci::kConfigSpace, PCI_HEADER_TYPE), 0x80);
    EXPECT_EQ(Node::Get<uint8_t>(engine, 0, Mmio::kChanCnt), 1);
    Chain(rig.a, i).Add(4096, kSource + uint64_t{4096} * i, kDataBusAddress + uint64_t{4096} * i);
  }
  rig.a.engines[7].Reset();
  rig.Settle();
  EXPECT_TRUE(Same(rig.a, kSource, rig.b, kBuffer, size_t{7} * 4096));
  EXPECT_EQ(rig.b.At<uint64_t>(kBuffer + uint64_t{7} * 4096), 0U);
  EXPECT_EQ(rig.a.TakeInterrupts().size(), 7U);
}

TEST(Ioat, BehindAnIommuAWindowsBusAddressLeadsNowhere) {
  Rig rig({.behind_iommu = true});
  FillSource(rig.a);
  Chain(rig.a).Add(8, kSource, kDataBusAddress);
  rig.Settle();
  EXPECT_EQ(rig.b.At<uint64_t>(kBuffer), 0U);
  EXPECT_EQ(rig.Findings(), "a/ioat0 dma-refused");
}

TEST(Ioat, RingsSkylakesDoorbellBehindTheData) {
  Rig rig({.model = Model::kSkylake}, {.model = Model::kSkylake, .side = Side::kDownstream});
  FillSource(rig.a);
  rig.a.At<uint32_t>(kBuffer) = 1;
  bool whole = false;
  rig.b.on_interrupt = [&] { whole = Same(rig.a, kSource, rig.b, kBuffer, 200'000); };
  Chain chain(rig.a);
  chain.Add(200'000, kSource, kDataBusAddress);
  chain.Add(4, kBuffer, kRegistersBusAddress + SkylakeMmio::kImDoorbell + uint64_t{4} * 9);
  rig.Settle();
  EXPECT_TRUE(whole);
  EXPECT_EQ(rig.b.Get<uint64_t>(0, SkylakeMmio::kImIntStatus), 1U << 9);
}

TEST(Ioat, ReachesThePeerThroughAWindowInBothDirections) {
  Rig rig;
  FillSource(rig.a);
  Chain chain(rig.a);
  chain.Add(1 << 20, kSource, kDataBusAddress);
  chain.Add(70'000, kDataBusAddress + 1, kBuffer);
  rig.Settle();
  EXPECT_TRUE(Same(rig.a, kSource, rig.b, kBuffer, 1 << 20));
  EXPECT_TRUE(Same(rig.a, kSource + 1, rig.a, kBuffer, 70'000));
}

TEST(Ioat, DoorbellAfterItsInterruptFollowsTheData) {
  Rig rig;
  rig.cable.SetSpeed(Gbps(10), Microseconds(20));
  FillSource(rig.a);
  bool whole = false;
  rig.a.on_interrupt = [&] { rig.a.Put<uint16_t>(kPeer, ntb::Mmio::kPdoorbell, 1); };
  rig.b.on_interrupt = [&] { whole = Same(rig.a, kSource, rig.b, kBuffer, 200'000); };
  Chain(rig.a).Add(200'000, kSource, kDataBusAddress);
  rig.Settle();
  EXPECT_TRUE(whole);
}

TEST(Ioat, IsHeldBackByASlowCable) {
  Rig rig;
  rig.cable.SetSpeed(Gbps(1), {});
  Chain chain(rig.a);
  chain.Add(1 << 20, kSource, kDataBusAddress);
  rig.simulation.RunFor(Milliseconds(9));
  EXPECT_EQ(chain.completion(), 0U);
  rig.Settle();
  EXPECT_NE(chain.completion(), 0U);
}

TEST(Ioat, SuspendsResumesAndResets) {
  Rig rig;
  Chain chain(rig.a);
  const uint64_t only = chain.Add(1 << 20, kSource, kBuffer);
  chain.Put(ChannelMmio::kChanCmd, ChanCmd::kSuspend);
  rig.Settle();
  EXPECT_EQ(chain.Get<uint64_t>(ChannelMmio::kChanSts), With(0, State::kSuspended));
  chain.Put(ChannelMmio::kChanCmd, ChanCmd::kResume);
  rig.Settle();
  EXPECT_EQ(chain.Get<uint64_t>(ChannelMmio::kChanSts), With(only, State::kIdle));
  chain.Put(ChannelMmio::kChanCmd, ChanCmd::kReset);
  EXPECT_EQ(chain.Get<uint32_t>(ChannelMmio::kChanCmd), 0U);
  EXPECT_EQ(chain.Get<uint64_t>(ChannelMmio::kChanSts), With(0, State::kHalted));
}

TEST(Ioat, BadDescriptorHaltsTheChannel) {
  struct Case {
    uint32_t size;
    uint64_t source;
    uint32_t control;
    Error error;
  };
  for (const Case& bad :
       {Case{0, kSource, 0, Error::kLength}, Case{(1 << 20) + 1, kSource, 0, Error::kLength},
        Case{8, kSource, 0x87U << Descriptor::kOperationShift, Error::kControl},
        Case{8, 1 << 30, 0, Error::kReadData}}) {
    Rig rig;
    Chain chain(rig.a);
    const uint64_t good = chain.Add(8, kSource, kBuffer, 0);
    chain.Add(bad.size, bad.source, kBuffer, bad.control);
    chain.Add(8, kSource, kBuffer);
    rig.Settle();
    EXPECT_EQ(chain.completion(), With(good, State::kHalted));
    EXPECT_EQ(chain.Get<Error>(ChannelMmio::kChanErr), bad.error);
    EXPECT_EQ(rig.a.TakeInterrupts().size(), 1U);
    EXPECT_EQ(rig.simulation.findings().Count(kBadDescriptor.name), 1U);
  }
}

}  // namespace
}  // namespace weft::ntb::ioat
