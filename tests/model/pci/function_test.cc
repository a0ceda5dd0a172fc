// A function as its host sees it: config space, registers, interrupts, reset and removal.
#include <gtest/gtest.h>
#include <linux/pci_regs.h>

#include "model/pci/register_file.h"
#include "tests/model/pci/bench.h"
#include "tests/support/keep.h"

namespace weft::pci {
namespace {

uint32_t FindCapability(Bench& bench, uint8_t id) {
  uint32_t at = bench.ReadWord(kConfigSpace, PCI_CAPABILITY_LIST);
  while (at != 0 && (bench.ReadWord(kConfigSpace, at) & 0xff) != id) {
    at = bench.ReadWord(kConfigSpace, at) >> 8 & 0xff;
  }
  return at;
}

TEST(ConfigSpace, IdentityCannotBeOverwritten) {
  Bench bench;
  bench.WriteWord(kConfigSpace, PCI_VENDOR_ID, 0);
  EXPECT_EQ(bench.ReadWord(kConfigSpace, PCI_VENDOR_ID), 0x5678'1234U);
  EXPECT_EQ(bench.ReadWord(kConfigSpace, PCI_CLASS_REVISION), 0x0200'0000U);
}

TEST(ConfigSpace, WritingOnesToABarShowsItsSizeAndKind) {
  Bench bench;
  for (uint32_t bar = 0; bar < 3; ++bar) {
    bench.WriteWord(kConfigSpace, PCI_BASE_ADDRESS_0 + 4 * bar, UINT32_MAX);
  }
  EXPECT_EQ(bench.ReadWord(kConfigSpace, PCI_BASE_ADDRESS_0), 0xffff'c00cU);
  EXPECT_EQ(bench.ReadWord(kConfigSpace, PCI_BASE_ADDRESS_1), UINT32_MAX);
  EXPECT_EQ(bench.ReadWord(kConfigSpace, PCI_BASE_ADDRESS_2), 0U);
}

TEST(ConfigSpace, CapabilitiesShowTheLinkAndTheVectors) {
  Bench bench({.generation = 4, .lanes = 8});
  const uint32_t express = FindCapability(bench, PCI_CAP_ID_EXP);
  const uint32_t msix = FindCapability(bench, PCI_CAP_ID_MSIX);
  EXPECT_EQ(bench.ReadWord(kConfigSpace, express + PCI_EXP_LNKSTA) & 0xffff,
            uint32_t{PCI_EXP_LNKSTA_CLS_16_0GB | PCI_EXP_LNKSTA_NLW_X8});
  EXPECT_EQ(bench.ReadWord(kConfigSpace, msix + PCI_MSIX_FLAGS) & PCI_MSIX_FLAGS_QSIZE, 3U);
  EXPECT_EQ(bench.ReadWord(kConfigSpace, msix + PCI_MSIX_TABLE), 0x2000U);
  EXPECT_EQ(PCI_EXT_CAP_ID(bench.ReadWord(kConfigSpace, PCI_CFG_SPACE_SIZE)),
            uint32_t{PCI_EXT_CAP_ID_ERR});
}

TEST(Function, FunctionLevelResetLosesWritesInFlightAndTurnsBusMasteringOff) {
  Bench bench;
  bench.dma().Write(Bench::kDirect, std::array<uint8_t, 4>{1});
  bench.WriteWord(kConfigSpace, FindCapability(bench, PCI_CAP_ID_EXP) + PCI_EXP_DEVCTL,
                  PCI_EXP_DEVCTL_BCR_FLR);
  EXPECT_EQ(bench.Story(), "reset");
  EXPECT_EQ(bench.ReadWord(kConfigSpace, PCI_COMMAND) & PCI_COMMAND_MASTER, 0U);
}

TEST(Function, RegisterWriteIsPostedButNoReadPassesIt) {
  Bench bench;
  bench.WriteWord(0, 0x10, 1);
  EXPECT_TRUE(bench.log.empty());
  bench.ReadWord(0, 0x20);
  EXPECT_EQ(bench.Story(), "register 0x10 written, register 0x20 read");
}

TEST(Function, AccessOutsideABarReadsOnesAndIsReported) {
  Bench bench;
  EXPECT_EQ(bench.ReadWord(0, 0x3ffe), UINT32_MAX);
  EXPECT_EQ(bench.ReadWord(2, 0), UINT32_MAX);
  bench.WriteWord(0, 0x4000, 1);
  EXPECT_EQ(bench.Story(), "");
  EXPECT_EQ(bench.simulation.findings().Count("bad-register-access"), 3U);
}

TEST(Function, RemovedFunctionReadsOnesUntilItIsPutBack) {
  Bench bench;
  bench.function.Remove();
  bench.WriteWord(0, 0x10, 1);
  EXPECT_EQ(bench.ReadWord(kConfigSpace, PCI_VENDOR_ID), UINT32_MAX);
  EXPECT_EQ(bench.Story(), "reset");
  bench.function.Reinsert();
  EXPECT_EQ(bench.ReadWord(kConfigSpace, PCI_VENDOR_ID), 0x5678'1234U);
}

TEST(Function, RegistersAreDeadAfterAResetUntilMemorySpaceIsEnabled) {
  Bench bench;
  bench.slot.Reset();
  EXPECT_EQ(bench.ReadWord(0, 0x20), UINT32_MAX);
  EXPECT_EQ(bench.simulation.findings().Count("bad-register-access"), 1U);
  bench.slot.EnableMemorySpace();
  bench.ReadWord(0, 0x20);
  EXPECT_EQ(bench.Story(), "reset, register 0x20 read");
}

TEST(Function, CardOfAHostWithNoHotPlugControllerCanBePulledAtOnce) {
  Bench bench;
  Keep(bench.function.switched_off_fault().Add([&] {
    bench.log.emplace_back("switched off");
    return Hit();
  }));
  bench.function.PressAttentionButton();
  EXPECT_EQ(bench.Story(), "switched off");
}

TEST(Power, InD3hotOnlyConfigSpaceWorksAndNothingIsForgotten) {
  Bench bench;
  const uint32_t control = FindCapability(bench, PCI_CAP_ID_PM) + PCI_PM_CTRL;
  bench.WriteWord(kConfigSpace, control, 3);
  EXPECT_EQ(bench.ReadWord(kConfigSpace, control), PCI_PM_CTRL_NO_SOFT_RESET | 3U);
  EXPECT_EQ(bench.ReadWord(0, 0x20), UINT32_MAX);
  EXPECT_FALSE(bench.dma().Write(Bench::kDirect, std::array<uint8_t, 4>{1}));
  bench.dma().Interrupt(0);
  EXPECT_EQ(bench.Story(), "");
  EXPECT_EQ(bench.simulation.findings().Count("bad-register-access"), 1U);
  EXPECT_EQ(bench.simulation.findings().Count("dma-refused"), 1U);
  bench.WriteWord(kConfigSpace, control, 0);
  bench.ReadWord(0, 0x20);
  EXPECT_EQ(bench.Story(), "interrupt 0, register 0x20 read");
}

TEST(Power, RequestForAStateThatTheFunctionLacksIsIgnored) {
  Bench bench;
  const uint32_t control = FindCapability(bench, PCI_CAP_ID_PM) + PCI_PM_CTRL;
  bench.WriteWord(kConfigSpace, control, 1);
  EXPECT_EQ(bench.ReadWord(kConfigSpace, control) & PCI_PM_CTRL_STATE_MASK, 0U);
}

constexpr uint32_t kErrors = Bench::kDescription.advanced_errors;

TEST(Errors, AreLoggedAlwaysAndSentOnlyIfEnabledAndUnmasked) {
  Bench bench;
  const Error error = Error::Of(Severity::kCorrectable);
  bench.function.DetectError(error);
  EXPECT_EQ(bench.Story(), "");
  EXPECT_EQ(bench.ReadWord(kConfigSpace, kErrors + PCI_ERR_COR_STATUS), error.bit);
  bench.slot.ClearErrors();
  EXPECT_EQ(bench.ReadWord(kConfigSpace, kErrors + PCI_ERR_COR_STATUS), 0U);
  bench.slot.EnableErrorMessages();
  bench.function.DetectError(error);
  EXPECT_EQ(bench.Story(), "correctable");
  bench.WriteWord(kConfigSpace, kErrors + PCI_ERR_COR_MASK, error.bit);
  bench.function.DetectError(error);
  EXPECT_EQ(bench.Story(), "");
}

TEST(Errors, NonFatalOneLeavesTheDeviceAtWorkUnlessSoftwareMadeItFatal) {
  Bench bench;
  bench.slot.EnableErrorMessages();
  const Error error = Error::Of(Severity::kNonFatal);
  bench.function.DetectError(error);
  bench.ReadWord(0, 0x20);
  EXPECT_EQ(bench.Story(), "non-fatal, register 0x20 read");
  EXPECT_EQ(1U << PCI_ERR_CAP_FEP(bench.ReadWord(kConfigSpace, kErrors + PCI_ERR_CAP)), error.bit);
  bench.WriteWord(kConfigSpace, kErrors + PCI_ERR_UNCOR_SEVER, error.bit);
  bench.function.DetectError(error);
  EXPECT_EQ(bench.Story(), "reset, fatal");
}

TEST(Errors, FatalOneStopsTheDeviceUntilAResetWhichKeepsTheStatus) {
  Bench bench;
  const Error error = Error::Of(Severity::kFatal);
  bench.function.DetectError(error);
  EXPECT_EQ(bench.ReadWord(0, 0x20), UINT32_MAX);
  EXPECT_EQ(bench.ReadWord(kConfigSpace, PCI_VENDOR_ID), 0x5678'1234U);
  bench.slot.Reset();
  bench.slot.EnableMemorySpace();
  bench.ReadWord(0, 0x20);
  EXPECT_EQ(bench.Story(), "reset, reset, register 0x20 read");
  EXPECT_EQ(bench.ReadWord(kConfigSpace, kErrors + PCI_ERR_UNCOR_STATUS), error.bit);
  bench.function.Remove();
  bench.function.Reinsert();
  EXPECT_EQ(bench.ReadWord(kConfigSpace, kErrors + PCI_ERR_UNCOR_STATUS), 0U);
}

TEST(Msix, MaskedVectorStaysPendingAndFiresOnceWhenUnmasked) {
  Bench bench;
  bench.dma().Interrupt(2);
  bench.dma().Interrupt(2);
  EXPECT_EQ(bench.Story(), "");
  EXPECT_EQ(bench.ReadWord(0, Bench::kDescription.msix.pending_offset), 1U << 2);
  bench.slot.MaskVector(2, false);
  EXPECT_EQ(bench.Story(), "interrupt 2");
  EXPECT_EQ(bench.ReadWord(0, Bench::kDescription.msix.pending_offset), 0U);
}

TEST(Msix, FaultLosesOnlyTheInterruptThatItStrikes) {
  Bench bench;
  Keep(bench.function.lost_interrupt_fault().Add(
      [seen = 0](uint32_t) mutable { return seen++ == 0 ? std::optional(Hit()) : std::nullopt; }));
  bench.dma().Interrupt(0);
  bench.dma().Interrupt(0);
  EXPECT_EQ(bench.Story(), "interrupt 0");
}

struct Block {
  uint32_t Version() const { return 0x0102'0304; }
  uint32_t Scratch() const { return scratch; }
  void SetScratch(uint32_t value) { scratch = value; }
  uint32_t scratch = 0;
};
constexpr RegisterFile<Block, 2> kFile{
    std::endian::big,
    {{{"version", 0, &Block::Version}, {"scratch", 8, &Block::Scratch, &Block::SetScratch}}}};

TEST(RegisterFile, ReadSpansRegistersAndGaps) {
  std::array<uint8_t, 8> bytes{};
  kFile.Read({.scratch = 0x0506'0708}, 2, bytes);
  EXPECT_EQ(bytes, (std::array<uint8_t, 8>{3, 4, 0, 0, 0, 0, 5, 6}));
}

TEST(RegisterFile, OnlyWholeWritableRegistersTakeAWrite) {
  Block block;
  const std::array<uint8_t, 4> word{0, 0, 1, 2};
  EXPECT_FALSE(kFile.Write(block, 0, word));
  EXPECT_FALSE(kFile.Write(block, 4, word));
  EXPECT_FALSE(kFile.Write(block, 8, ByteView(word).first(2)));
  EXPECT_TRUE(kFile.Write(block, 8, word));
  EXPECT_EQ(block.scratch, 0x102U);
}

}  // namespace
}  // namespace weft::pci
