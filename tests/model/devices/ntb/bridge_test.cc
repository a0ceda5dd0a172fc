// The bridge's registers, windows and link.
#include <gtest/gtest.h>

#include "tests/model/devices/ntb/rig.h"
#include "tests/support/keep.h"

namespace weft::ntb {
namespace {

using Vectors = std::vector<uint32_t>;

TEST(Bridge, ShowsWhatTheBiosHasSet) {
  Rig rig({.split_bar = false, .bar23_bits = 39, .bar45_bits = 30},
          {.side = Side::kDownstream, .bar23_bits = 22, .bar5_bits = 16});
  EXPECT_EQ(rig.a.Get<uint32_t>(pci::kConfigSpace, PCI_VENDOR_ID), 0x6f0d'8086U);
  EXPECT_EQ(rig.a.Get<uint8_t>(pci::kConfigSpace, Config::kPpd), 0x01);
  EXPECT_EQ(rig.b.Get<uint8_t>(pci::kConfigSpace, Config::kPpd), 0x51);
  rig.a.Put<uint16_t>(pci::kConfigSpace, Config::kPbar23Sz, 0);
  EXPECT_EQ(rig.a.Get<uint16_t>(pci::kConfigSpace, Config::kPbar23Sz), 30 << 8 | 39);
  EXPECT_EQ(rig.a.Get<uint8_t>(pci::kConfigSpace, Config::kPbar5Sz), 0);
  EXPECT_EQ(rig.b.Get<uint8_t>(pci::kConfigSpace, Config::kPbar5Sz), 16);
  rig.a.Put<uint64_t>(pci::kConfigSpace, PCI_BASE_ADDRESS_2, UINT64_MAX);
  EXPECT_EQ(rig.a.Get<uint64_t>(pci::kConfigSpace, PCI_BASE_ADDRESS_2), 0xffff'ff80'0000'000c);
  EXPECT_EQ(rig.a.Get<uint64_t>(0, Mmio::kSbar23Base), kDataLinkAddress | 0xc);
}

TEST(Link, TrainsOnlyWhileBothSidesAllowIt) {
  Rig rig;
  EXPECT_EQ(rig.a.LinkStatus(), 0xb083);
  EXPECT_EQ(rig.b.LinkStatus(), 0xf083);

  rig.a.Enable(false);
  rig.Train();
  EXPECT_EQ(rig.b.LinkStatus(), 0);
  for (Node* node : {&rig.a, &rig.b}) {
    EXPECT_EQ(node->TakeInterrupts(), Vectors{3});
    EXPECT_EQ(node->Get<uint16_t>(0, Mmio::kPdoorbell), Doorbell::kLinkChange);
  }

  rig.a.Enable(true);
  rig.simulation.RunFor(Milliseconds(99));
  EXPECT_EQ(rig.b.LinkStatus(), 0);
  rig.simulation.RunFor(Milliseconds(2));
  EXPECT_EQ(rig.b.LinkStatus(), 0xf083);
  EXPECT_EQ(rig.Findings(), "");
}

TEST(Link, SettlesOnWhatBothEndsCanDo) {
  Rig rig({.port = {.generation = 2, .lanes = 16}},
          {.side = Side::kDownstream, .port = {.generation = 3, .lanes = 4}});
  EXPECT_EQ(rig.a.LinkStatus() & 0x3ff, 0x42);
}

TEST(Link, TwoUpstreamEndsNeverTrain) {
  Rig rig({}, {});
  EXPECT_EQ(rig.a.LinkStatus(), 0);
  EXPECT_EQ(rig.Findings(), "a/ntb0 ntb-link-untrained");
}

TEST(Link, ResetOfOneSideTakesItDown) {
  Rig rig;
  rig.a.bridge.Reset();
  rig.Train();
  EXPECT_EQ(rig.b.LinkStatus(), 0);
  rig.a.bridge.EnableBusMastering();
  EXPECT_EQ(rig.a.Get<uint64_t>(0, Mmio::kSbar23Xlat), 0U);
}

TEST(Link, CutLosesWhatIsOnItsWayButDisablingDoesNot) {
  Rig rig;
  rig.cable.SetSpeed(Gbps(100), Microseconds(50));
  rig.a.Put<uint32_t>(kData, 0, 1);
  rig.a.Enable(false);
  rig.a.Enable(true);
  rig.Train();
  EXPECT_EQ(rig.b.At<uint32_t>(kBuffer), 1U);

  rig.a.Put<uint32_t>(kData, 0, 2);
  rig.simulation.RunFor(Microseconds(10));
  rig.cable.SetIntact(false);
  rig.Train();
  EXPECT_EQ(rig.a.LinkStatus(), 0);
  rig.cable.SetIntact(true);
  rig.Train();
  EXPECT_NE(rig.a.LinkStatus(), 0);
  EXPECT_EQ(rig.b.At<uint32_t>(kBuffer), 1U);
}

TEST(Window, CarriesWritesAndReadsToTheTranslatedAddress) {
  Rig rig;
  rig.a.Put<uint64_t>(kData, 0xffff8, 0x1122'3344'5566'7788);
  EXPECT_EQ(rig.a.Get<uint32_t>(kData, 0xffffc), 0x1122'3344U);
  rig.Settle();
  EXPECT_EQ(rig.b.At<uint64_t>(kBuffer + 0xffff8), 0x1122'3344'5566'7788U);
  EXPECT_EQ(rig.Findings(), "");
}

TEST(Window, SplitBarsTranslateApart) {
  Rig rig;
  rig.a.Put<uint32_t>(0, Mmio::kPbar45Xlat + 4, 0x4000'0000);
  rig.b.Put<uint32_t>(0, Mmio::kSbar45Base + 4, 0x4000'0000);
  rig.b.Put<uint32_t>(0, Mmio::kSbar45Xlat + 4, 2 * kBuffer);
  rig.a.Put<uint32_t>(5, 0x10, 55);
  rig.a.Put<uint32_t>(kPeer, Mmio::kSpad, 44);
  rig.Settle();
  EXPECT_EQ(rig.b.At<uint32_t>(2 * kBuffer + 0x10), 55U);
  EXPECT_EQ(rig.b.Get<uint32_t>(0, Mmio::kSpad), 44U);
}

TEST(Window, AccessBeyondTheIncomingLimitMisses) {
  Rig rig;
  rig.b.Put<uint64_t>(0, Mmio::kSbar23Lmt, kDataLinkAddress + 0x1000);
  rig.a.Put<uint32_t>(kData, 0xffc, 1);
  rig.a.Put<uint32_t>(kData, 0x1000, 2);
  rig.Settle();
  EXPECT_EQ(rig.a.Get<uint32_t>(kData, 0x1000), UINT32_MAX);
  EXPECT_EQ(rig.b.At<uint32_t>(kBuffer + 0xffc), 1U);
  EXPECT_EQ(rig.b.At<uint32_t>(kBuffer + 0x1000), 0U);
  EXPECT_EQ(rig.b.Misses(), 2);
  EXPECT_EQ(rig.Findings(), "b/ntb0 ntb-window-miss");

  EXPECT_EQ(rig.b.Get<uint32_t>(pci::kConfigSpace, Config::kUncErrSts), 0x10'0000U);
  rig.b.Put<uint32_t>(pci::kConfigSpace, Config::kUncErrSts, 0x10'0000);
  EXPECT_EQ(rig.b.Get<uint32_t>(pci::kConfigSpace, Config::kUncErrSts), 0U);
}

TEST(Window, EachWayOfClosingItMakesAMiss) {
  const std::vector<std::function<void(Rig&)>> closings = {
      [](Rig& rig) { rig.b.Put<uint64_t>(0, Mmio::kSbar23Lmt, kDataLinkAddress); },
      [](Rig& rig) { rig.a.Put<uint64_t>(0, Mmio::kPbar23Lmt, kDataBusAddress + 0x1000); },
      [](Rig& rig) { rig.a.Put<uint64_t>(0, Mmio::kPbar23Xlat, kDataLinkAddress / 2); },
      [](Rig& rig) { rig.b.Put<uint8_t>(pci::kConfigSpace, Config::kSbar23Sz, 12); },
      [](Rig& rig) { rig.b.Put<uint16_t>(0, Mmio::kSpciCmd, 0); },
      [](Rig& rig) { rig.b.Enable(false); }};
  for (const auto& close : closings) {
    Rig rig;
    close(rig);
    rig.Settle();
    rig.a.Put<uint32_t>(kData, 0x1000, 1);
    EXPECT_EQ(rig.a.Get<uint32_t>(kData, 0x1000), UINT32_MAX);
    rig.Settle();
    EXPECT_EQ(rig.b.At<uint32_t>(kBuffer + 0x1000), 0U);
    EXPECT_EQ(rig.a.Misses() + rig.b.Misses(), 2);
    EXPECT_EQ(rig.simulation.findings().Count(kWindowMiss.name), 2U);
  }
}

TEST(Window, WritePastItsEndNamesTheSizeThatWouldDo) {
  Rig rig;
  rig.a.Put<uint32_t>(kData, GiB(32).count() - 4, 1);
  EXPECT_EQ(rig.a.Misses(), 1);
  ASSERT_EQ(rig.Findings(), "a/ntb0 ntb-window-too-small");
  EXPECT_NE(rig.simulation.findings().all()[0].text.find("bar23_bits: 35"), std::string::npos);
}

TEST(Doorbell, IsSetFromTheLinkAndClearedByTheHost) {
  Rig rig;
  rig.a.Put<uint16_t>(kPeer, Mmio::kPdoorbell, 1 << 0 | 1 << 4 | 1 << 10);
  rig.a.Put<uint16_t>(kPeer, Mmio::kPdoorbell, 1 << 4);
  rig.Settle();
  EXPECT_EQ(rig.b.TakeInterrupts(), (Vectors{0, 2}));
  rig.b.Put<uint16_t>(0, Mmio::kPdoorbell, 1 << 4 | 1 << 5);
  EXPECT_EQ(rig.b.Get<uint16_t>(0, Mmio::kPdoorbell), 1 << 0 | 1 << 10);
}

TEST(Doorbell, MaskedOneInterruptsWhenUnmasked) {
  Rig rig;
  rig.b.Put<uint16_t>(0, Mmio::kPdbMsk, 1 << 5);
  rig.a.Put<uint16_t>(kPeer, Mmio::kPdoorbell, 1 << 5);
  rig.Settle();
  EXPECT_EQ(rig.b.TakeInterrupts(), Vectors{});
  rig.b.Put<uint16_t>(0, Mmio::kPdbMsk, 0);
  rig.Settle();
  EXPECT_EQ(rig.b.TakeInterrupts(), Vectors{1});
}

TEST(Doorbell, AllShareOneMsi) {
  Rig rig({}, {.side = Side::kDownstream, .msix = false});
  rig.a.Put<uint16_t>(kPeer, Mmio::kPdoorbell, 1 << 1 | 1 << 14);
  rig.Settle();
  EXPECT_EQ(rig.b.TakeInterrupts(), Vectors{0});
  rig.b.bridge.EnableMsi(false);
  rig.a.Put<uint16_t>(kPeer, Mmio::kPdoorbell, 1 << 2);
  rig.Settle();
  EXPECT_EQ(rig.b.TakeInterrupts(), Vectors{});
}

TEST(Doorbell, NeverOvertakesItsData) {
  constexpr uint32_t kWords = 1000;
  for (const bool polled : {false, true}) {
    Rig rig;
    uint32_t seen = 0;
    const auto look = [&] { seen = rig.b.At<uint32_t>(kBuffer + 4 * kWords); };
    if (!polled) rig.b.on_interrupt = look;
    for (uint32_t i = 1; i <= kWords; ++i) rig.a.Put<uint32_t>(kData, 4 * i, i);
    rig.a.Put<uint16_t>(kPeer, Mmio::kPdoorbell, 1);
    while (polled && rig.b.Get<uint16_t>(0, Mmio::kPdoorbell) == 0) {
      rig.simulation.RunFor(Nanoseconds(1));
    }
    polled ? look() : rig.Settle();
    EXPECT_EQ(seen, kWords);
  }
}

TEST(BackToBack, RegistersAreMirroredButForDoorbell14) {
  Rig rig;
  rig.a.Put<uint32_t>(0, Mmio::kB2bSpad + 4 * 15, 0xfeed);
  rig.a.Put<uint16_t>(0, Mmio::kB2bDoorbell, 1 << 14 | 1 << 13);
  rig.Settle();
  EXPECT_EQ(rig.b.Get<uint32_t>(0, Mmio::kSpad + 4 * 15), 0xfeedU);
  EXPECT_EQ(rig.a.Get<uint32_t>(kPeer, Mmio::kSpad + 4 * 15), 0xfeedU);
  EXPECT_EQ(rig.b.Get<uint16_t>(0, Mmio::kPdoorbell), 1 << 13);
}

TEST(Bridge, PeerCannotMoveItsWindows) {
  Rig rig;
  rig.a.Put<uint64_t>(kPeer, Mmio::kSbar23Xlat, 0);
  rig.Settle();
  EXPECT_EQ(rig.b.Get<uint64_t>(0, Mmio::kSbar23Xlat), kBuffer);
  EXPECT_EQ(rig.Findings(), "b/ntb0 bad-register-access");
}

TEST(Faults, LoseOrCorruptAWriteAndLoseADoorbell) {
  Rig rig;
  int writes = 0;
  Keep(rig.b.uncore.bridge.write_fault().Add([&](uint32_t) -> std::optional<WriteFault> {
    if (++writes == 3) return std::nullopt;
    return writes == 1 ? WriteFault{} : WriteFault{.flip_bit = 32 + 9};
  }));
  Keep(rig.b.uncore.bridge.lost_doorbell_fault().Add([] { return Hit{}; }));
  for (const uint32_t offset : {0, 4, 8}) rig.a.Put<uint32_t>(kData, offset, 1);
  rig.a.Put<uint16_t>(kPeer, Mmio::kPdoorbell, 1);
  rig.Settle();
  EXPECT_EQ(rig.b.At<uint32_t>(kBuffer), 0U);
  EXPECT_EQ(rig.b.At<uint32_t>(kBuffer + 4), 0x201U);
  EXPECT_EQ(rig.b.At<uint32_t>(kBuffer + 8), 1U);
  EXPECT_EQ(rig.b.Get<uint16_t>(0, Mmio::kPdoorbell), 0);
}

TEST(Bridge, SurvivesAnyAccessToItAndItsEngine) {
  Rig rig;
  Random random(1, "accesses");
  for (int i = 0; i < 30'000; ++i) {
    Node& node = random.Chance(0.5) ? rig.a : rig.b;
    pci::Slot& slot = random.Chance(0.7) ? node.bridge : node.engines.front();
    const auto space = static_cast<uint32_t>(random.Below(8));
    const uint64_t offset =
        space == pci::kConfigSpace ? 0xd0 + random.Below(8) : random.Below(0x200);
    uint64_t value = random.Next() >> random.Below(64);
    const ByteSpan bytes(reinterpret_cast<uint8_t*>(&value), 1 + random.Below(8));
    random.Chance(0.8) ? slot.Write(space, offset, bytes) : slot.Read(space, offset, bytes);
    if (i % 100 == 0) rig.Train();
  }
  for (Node* node : {&rig.a, &rig.b}) {
    node->bridge.Reset();
    for (pci::Slot& engine : node->engines) engine.Reset();
    node->SetUp();
  }
  rig.Train();
  rig.a.Put<uint32_t>(kData, 0, 7);
  EXPECT_EQ(rig.a.Get<uint32_t>(kData, 0), 7U);
}

// A vendor gives "under 600 ns" for this.
TEST(Calibration, PolledPingPongOfFourBytes) {
  constexpr uint32_t kRounds = 100;
  const Time notice = Nanoseconds(30);  // As a simulated host takes to see a write.
  Rig rig;
  const Time start = rig.simulation.now();
  Time end;
  Timer pong(rig.simulation, [&] { rig.b.Put(kData, 0, rig.b.At<uint32_t>(kBuffer)); });
  Timer ping(rig.simulation, [&] {
    end = rig.simulation.now();
    const uint32_t round = rig.a.At<uint32_t>(kBuffer);
    if (round < kRounds) rig.a.Put(kData, 0, round + 1);
  });
  rig.a.on_written = [&] { ping.After(notice); };
  rig.b.on_written = [&] { pong.After(notice); };
  ping.After({});
  rig.Settle();
  ASSERT_EQ(rig.a.At<uint32_t>(kBuffer), kRounds);
  const double round_trip = InNanoseconds(end - start) / kRounds;
  RecordProperty("round_trip_ns", static_cast<int>(round_trip));
  EXPECT_NEAR(round_trip, 555, 45);
}

}  // namespace
}  // namespace weft::ntb
