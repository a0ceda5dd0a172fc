// What Skylake's bridge does otherwise than Broadwell's.
#include <gtest/gtest.h>

#include "tests/model/devices/ntb/rig.h"

namespace weft::ntb {
namespace {

using At = SkylakeMmio;
using Vectors = std::vector<uint32_t>;

struct SkylakeRig : Rig {
  explicit SkylakeRig(bool msix = true)
      : Rig({.model = Model::kSkylake},
            {.model = Model::kSkylake, .side = Side::kDownstream, .msix = msix}) {}

  void Ring(uint32_t doorbell) {
    a.Put<uint32_t>(0, At::kImDoorbell + 4 * doorbell, 1);
    Settle();
  }
};

TEST(Skylake, HasTheIdentityThatLinuxLooksFor) {
  SkylakeRig rig;
  EXPECT_EQ(rig.a.Get<uint32_t>(pci::kConfigSpace, PCI_VENDOR_ID), 0x201c'8086U);
  EXPECT_EQ(rig.a.bridge.description().msix.vectors, 33U);
  EXPECT_EQ(rig.a.Get<uint8_t>(pci::kConfigSpace, Config::kPpd), 0x01);
  EXPECT_EQ(rig.b.Get<uint8_t>(pci::kConfigSpace, Config::kPpd), 0x11);
  EXPECT_EQ(Node::Get<uint16_t>(rig.a.engines[5], pci::kConfigSpace, PCI_DEVICE_ID), 0x2021);
}

TEST(Skylake, EachDoorbellHasAVectorWhichTheDriverCanMove) {
  SkylakeRig rig;
  for (uint32_t doorbell = 0; doorbell < 32; ++doorbell) {
    rig.Ring(doorbell);
    EXPECT_EQ(rig.b.TakeInterrupts(), Vectors{doorbell + 1});
  }
  EXPECT_EQ(rig.b.Get<uint64_t>(0, At::kImIntStatus), UINT32_MAX);
  rig.b.Put<uint64_t>(0, At::kImIntStatus, UINT32_MAX);
  rig.b.Put<uint8_t>(0, At::kIntVec + 7, 20);
  rig.Ring(7);
  EXPECT_EQ(rig.b.TakeInterrupts(), Vectors{20});
  EXPECT_EQ(rig.Findings(), "");
}

TEST(Skylake, ADoorbellInterruptsOnceUntilClearedAndWaitsWhileDisabled) {
  SkylakeRig rig;
  rig.Ring(3);
  rig.Ring(3);
  EXPECT_EQ(rig.b.TakeInterrupts(), Vectors{4});
  rig.b.Put<uint64_t>(0, At::kImIntStatus, 1 << 3);
  rig.b.Put<uint64_t>(0, At::kImIntDisable, 1 << 3);
  rig.Ring(3);
  EXPECT_EQ(rig.b.TakeInterrupts(), Vectors{});
  rig.b.Put<uint64_t>(0, At::kImIntDisable, 0);
  rig.Settle();
  EXPECT_EQ(rig.b.TakeInterrupts(), Vectors{4});
}

TEST(Skylake, WithoutMsixAllShareOneVector) {
  SkylakeRig rig(/*msix=*/false);
  rig.Ring(30);
  EXPECT_EQ(rig.b.TakeInterrupts(), Vectors{0});
}

TEST(Skylake, AChangeOfTheLinkIsBit32OnVector0) {
  SkylakeRig rig;
  rig.a.Enable(false);
  rig.Settle();
  EXPECT_EQ(rig.b.LinkStatus(), 0);
  EXPECT_EQ(rig.b.Get<uint64_t>(0, At::kImIntStatus), uint64_t{1} << 32);
  EXPECT_EQ(rig.b.TakeInterrupts(), Vectors{0});
}

TEST(Skylake, ThePeersScratchpadsAreReadAndWrittenThroughBar0) {
  SkylakeRig rig;
  rig.a.Put<uint32_t>(0, At::kB2bSpad + 12, 77);
  rig.b.Put<uint32_t>(0, Mmio::kSpad + 60, 88);
  rig.Settle();
  EXPECT_EQ(rig.b.Get<uint32_t>(0, Mmio::kSpad + 12), 77U);
  EXPECT_EQ(rig.a.Get<uint32_t>(0, At::kB2bSpad + 60), 88U);
  rig.b.Enable(false);
  rig.Settle();
  EXPECT_EQ(rig.a.Get<uint32_t>(0, At::kB2bSpad + 60), UINT32_MAX);
  EXPECT_EQ(rig.Findings(), "a/ntb0 ntb-window-miss");
}

TEST(Skylake, AWindowIsClosedUntilItsLimitIsSet) {
  SkylakeRig rig;
  rig.b.Put<uint64_t>(0, At::kImbar2Xbase, 2 * kBuffer);
  rig.a.Put<uint32_t>(4, 0, 1);
  rig.Settle();
  EXPECT_EQ(rig.b.Misses(), 1);
  rig.b.Put<uint64_t>(0, At::kEmbar2Xlmt, (rig.b.Get<uint64_t>(0, At::kEmbar2) & ~0xfULL) + 4096);
  rig.Settle();
  rig.a.Put<uint32_t>(4, 4092, 2);
  rig.a.Put<uint32_t>(4, 4096, 3);
  rig.Settle();
  EXPECT_EQ(rig.b.At<uint32_t>(2 * kBuffer), 0U);
  EXPECT_EQ(rig.b.At<uint32_t>(2 * kBuffer + 4092), 2U);
  EXPECT_EQ(rig.b.At<uint32_t>(2 * kBuffer + 4096), 0U);
  EXPECT_EQ(rig.b.Misses(), 2);
}

}  // namespace
}  // namespace weft::ntb
