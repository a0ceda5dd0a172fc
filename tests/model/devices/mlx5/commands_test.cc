// Firmware commands: as a kernel's driver sends them, their limits, and faults in them.
#include <algorithm>

#include "model/devices/mlx5/layout/capabilities.h"
#include "model/devices/mlx5/layout/port.h"
#include "model/devices/mlx5/layout/verbs.h"
#include "tests/model/devices/mlx5/mailboxes.h"
#include "tests/support/keep.h"

namespace weft::mlx5 {
namespace {

uint32_t ReadRegister(Node& node, uint32_t space, uint32_t offset) {
  std::array<uint8_t, 4> word{};
  node.driver.slot().Read(space, offset, word);
  return Get(word, {0, 32});
}

TEST(InitSegment, ShowsAConnectX5ThatIsReadyAndAlive) {
  Rig rig({}, {.physical_function = true});
  EXPECT_EQ(ReadRegister(rig.a, pci::kConfigSpace, 0), 0xb315'1810U);
  EXPECT_EQ(ReadRegister(rig.b, pci::kConfigSpace, 0), 0xb315'1710U);
  EXPECT_EQ(ReadRegister(rig.a, 0, 0x0), 29U << 16 | 16);
  EXPECT_EQ(ReadRegister(rig.a, 0, 0x4) >> 16, 5U);
  EXPECT_EQ(ReadRegister(rig.a, 0, 0x14) & 0xfff, 0x156U) << "disabled, with no command queue";
  EXPECT_EQ(ReadRegister(rig.a, 0, 0x1fc) >> 31, 0U);
  const uint32_t health = ReadRegister(rig.a, 0, 0x1010);
  rig.Settle();
  EXPECT_NE(ReadRegister(rig.a, 0, 0x1010), health);
}

TEST(CommandQueue, AnswerRunsOnIntoTheMailboxes) {
  Rig rig;
  const Message answer = Mailboxes(rig.a).Run(Message(Opcode::kQueryHcaCap));
  EXPECT_EQ(answer[QueryCapsOut::kCapability / GeneralCaps::kRoce], 1U);
  EXPECT_EQ(answer[QueryCapsOut::kCapability / GeneralCaps::kLogMaxMsg], 30U);
}

TEST(CommandQueue, AllSlotsWorkAtOnceAndTakeTheFirmwaresTime) {
  Rig rig;
  Mailboxes firmware(rig.a);
  ByteSpan last;
  for (uint32_t slot = 0; slot < 32; ++slot)
    last = firmware.Prepare(slot, Message(Opcode::kAllocPd));
  firmware.Ring(UINT32_MAX);
  rig.RunFor(Timing().command_latency);
  EXPECT_TRUE(Get<bool>(last, CommandSlot::kOwnedByDevice));
  rig.Settle();
  EXPECT_EQ(firmware.AnswerIn(31)[CommandHeader::kObject],
            firmware.AnswerIn(0)[CommandHeader::kObject] + 31);
}

TEST(CommandQueue, EventsTellOfEveryCommandButTheOneThatMadeTheirQueue) {
  Rig rig;
  Mailboxes firmware(rig.a);
  const driver::Buffer ring = rig.a.driver.memory().AllocateQueue(4096);
  firmware.Make(Message(Opcode::kCreateEq)
                    .With(CreateEqIn::kEqContextEntry / EqContext::kLogEqSize, 6)
                    .With(CreateEqIn::kEventBitmask / Field{0, 64}, EventBit(EventType::kCommand))
                    .With(CreateEqIn::kPas / kFirstPage, ring.address));
  firmware.Prepare(5, Message(Opcode::kNop));
  firmware.Ring(1 << 5);
  rig.Settle();
  EXPECT_EQ(Get<EventType>(ring.bytes(), Eqe::kType), EventType::kCommand);
  EXPECT_EQ(Get(ring.bytes(), Eqe::kCommandSlots), 1U << 5);

  // Nobody reads its 64 entries.
  for (int i = 0; i < 64; ++i) {
    firmware.Prepare(5, Message(Opcode::kNop));
    firmware.Ring(1 << 5);
    rig.RunFor(Milliseconds(1));
  }
  EXPECT_EQ(rig.Findings(), "eq-overrun");
}

TEST(CommandQueue, SlotThatCannotBeDeliveredComesBackWithTheReason) {
  const std::vector<std::tuple<Field, uint64_t, Delivery>> cases{
      {CommandSlot::kInputLength, 4, Delivery::kBadInputLength},
      {CommandSlot::kOutputLength, UINT32_MAX, Delivery::kBadOutputLength},
      {CommandSlot::kOutputLength, 1 << 20, Delivery::kBadOutputLength},
      {CommandSlot::kInputLength, 2 * Message::kBytes, Delivery::kBadInputPointer},
      {CommandSlot::kOutputMailbox, 0, Delivery::kBadOutputPointer},
  };
  Rig rig;
  Mailboxes firmware(rig.a);
  for (const auto& [field, value, delivery] : cases) {
    const ByteSpan slot = firmware.Prepare(0, Message(Opcode::kNop));
    Set(slot, field, value);
    firmware.Ring(1);
    EXPECT_EQ(rig.Findings(), "bad-command");
    EXPECT_EQ(Get<Delivery>(slot, CommandSlot::kDelivery), delivery);
    EXPECT_FALSE(Get<bool>(slot, CommandSlot::kOwnedByDevice));
  }
}

TEST(CommandQueue, WhatIsNotModelledIsRefused) {
  constexpr uint32_t kSniffer = 10;
  Rig rig;
  Mailboxes firmware(rig.a);
  EXPECT_EQ(firmware.Run(Message(Opcode{0xfff})).status(), Status::kBadOpcode);
  EXPECT_EQ(
      firmware.Run(Message(Opcode::kCreateQp).With(QpCommand::kQpc / QpContext::kSt, kSniffer))
          .status(),
      Status::kBadParameter);
  EXPECT_EQ(rig.Findings(), "unsupported");
}

TEST(CommandQueue, QpThatItConnectsCarriesTrafficAndReportsItsContext) {
  constexpr Section kQpc = QpCommand::kQpc;
  constexpr Section kPath = kQpc / QpContext::kPrimaryAddressPath;
  Rig rig;
  Mailboxes firmware(rig.a);
  End& client = rig.Create(rig.a);
  End& server = rig.Create(rig.b);
  server.Connect(server.Towards(client, {.mtu = 512, .receive_psn = Psn(77)}));
  const uint32_t qp = format_as(client.qp.number());
  Message context(Opcode::kResetToInit, qp);
  context.With(kQpc / QpContext::kMtu, 2)
      .With(kQpc / QpContext::kRemoteQpn, server.qp.number())
      .With(kQpc / QpContext::kNextSendPsn, 77)
      .With(kPath / PathContext::kSrcAddrIndex, driver::kIpv4V2Gid)
      .With(kPath / Field{PathContext::kRmac4732.bit, 48}, rig.b.nic.config().mac.number());
  CopyBytes(rig.b.driver.address().bytes, MutableAt(context.bytes, kPath / PathContext::kRgidRip));
  for (const Opcode step : {Opcode::kResetToInit, Opcode::kInitToRtr, Opcode::kRtrToRts}) {
    firmware.Make(context.With(CommandHeader::kOpcode, step));
  }
  client.Write(rig.a.Register(1024), rig.b.Register(1024));

  EXPECT_EQ(client.Outcomes(), "ok");
  const Message answer = firmware.Run(Message(Opcode::kQueryQp, qp));
  EXPECT_EQ(answer[kQpc / QpContext::kState], static_cast<uint64_t>(QpState::kRts));
  EXPECT_EQ(answer[kQpc / QpContext::kNextSendPsn], 79U);

  Mailboxes peer(rig.b);
  const uint32_t set = peer.Make(Message(Opcode::kAllocQCounter));
  EXPECT_EQ(peer.Run(Message(Opcode::kQueryQCounter)
                         .With(QueryQCounterIn::kCounterSetId, set))[QCounters::kRxWriteRequests],
            1U);
}

TEST(Objects, DriverThatStopsLeavesNone) {
  Rig rig;
  End& end = rig.Create(rig.a);
  EXPECT_EQ(rig.a.Await(end.qp.Destroy()), Status::kOk);
  EXPECT_EQ(rig.a.Await(end.cq.Destroy()), Status::kOk);
  EXPECT_EQ(rig.a.Await(rig.a.driver.Stop()), Status::kOk);
  EXPECT_TRUE(rig.a.nic.objects().empty());
}

TEST(Objects, ThoseLeftWhenTheCardIsDisabledAreReported) {
  Rig rig;
  Mailboxes(rig.a).Make(Message(Opcode::kDisableHca));
  EXPECT_EQ(rig.Findings(), "objects-left");
  EXPECT_TRUE(rig.a.nic.objects().empty());
}

TEST(Objects, OneThatIsInUseOrUnknownIsNotDestroyed) {
  Rig rig;
  const End& end = rig.Create(rig.a);
  EXPECT_EQ(rig.a.Run(DestroyCq{end.cq.number()}).error(), Status::kBadResourceState);
  EXPECT_EQ(rig.a.Run(DestroyEq{rig.a.driver.eq()}).error(), Status::kBadResourceState);
  EXPECT_EQ(rig.a.Run(DestroyQp{QpNumber{0x999}}).error(), Status::kBadResource);
  EXPECT_EQ(rig.a
                .Run(CreateQp{.pd = rig.a.driver.pd(),
                              .buffer = PageList::Contiguous({}),
                              .send_blocks = 1,
                              .send_cq = CqNumber{0x999}})
                .error(),
            Status::kBadResource);
  EXPECT_EQ(rig.Findings(), "bad-command");
}

TEST(Objects, RingThatItsPagesCannotHoldIsRefused) {
  Rig rig;
  CreateCq cq{.buffer = {.pages = {DmaAddress{}}}, .log_entries = 7, .eq = rig.a.driver.eq()};
  EXPECT_EQ(rig.a.Run(cq).error(), Status::kBadParameter);
  EXPECT_EQ(rig.Findings(), "bad-command");
  cq.log_entries = 6;
  EXPECT_TRUE(rig.a.Run(cq).ok());
}

TEST(Limits, EachKindRunsOutWithItsOwnFinding) {
  Rig rig({.limits = {.qps = 0, .cqs = 0, .keys = 1, .uars = 1}}, {});
  const auto refusal = [&rig](auto command) {
    EXPECT_EQ(rig.a.Run(command).error(), Status::kLimitExceeded);
    return rig.Findings();
  };
  const PageList buffer = PageList::Contiguous({});
  EXPECT_EQ(refusal(CreateQp{.pd = rig.a.driver.pd(), .buffer = buffer}), "qps-exhausted");
  EXPECT_EQ(refusal(CreateCq{.buffer = buffer, .eq = rig.a.driver.eq()}), "cqs-exhausted");
  EXPECT_EQ(refusal(CreateMkey{.attributes = {.pd = rig.a.driver.pd()}}), "keys-exhausted");
  EXPECT_EQ(refusal(AllocUar()), "uars-exhausted");
}

TEST(Limits, TranslationEntriesComeBackWithTheirKey) {
  Rig rig({.limits = {.translation_entries = 10}}, {});
  const CreateMkey region{.attributes = {.pd = rig.a.driver.pd()},
                          .pages = std::vector<DmaAddress>(6)};
  const uint32_t first = *rig.a.Run(region);
  EXPECT_EQ(rig.a.Run(region).error(), Status::kLimitExceeded);
  EXPECT_EQ(rig.Findings(), "translation-entries-exhausted");
  EXPECT_TRUE(rig.a.Run(DestroyMkey{first}).ok());
  EXPECT_TRUE(rig.a.Run(region).ok());
}

TEST(CommandFault, StrikesACommandByItsNameFromEitherFront) {
  Rig rig;
  Keep(rig.a.nic.command_fault().Add([](std::string_view name) {
    const Status status = name == "ALLOC_PD" ? Status::kNoResources : Status::kOk;
    return nic::CommandFault{.fail_with = static_cast<uint8_t>(status)};
  }));
  EXPECT_EQ(rig.a.Run(AllocPd()).error(), Status::kNoResources);
  EXPECT_EQ(Mailboxes(rig.a).Run(Message(Opcode::kAllocPd)).status(), Status::kNoResources);
  EXPECT_TRUE(rig.a.Run(AllocUar()).ok());
}

TEST(CommandFault, CommandThatNeverAnswersEndsWhenTheCardIsReset) {
  Rig rig;
  Keep(rig.a.nic.command_fault().Add(
      [](std::string_view) { return nic::CommandFault{.never_answer = true}; }));
  std::optional<Status> answer;
  rig.a.nic.Submit(AllocPd(), [&answer](Result<PdNumber> result) { answer = result.error(); });
  rig.Settle();
  EXPECT_FALSE(answer);
  rig.a.driver.slot().Reset();
  rig.Settle();
  EXPECT_EQ(answer, Status::kInternalError);
}

TEST(Firmware, CommandsQueueForItsCores) {
  Rig rig;
  const Timing timing;
  Mailboxes firmware(rig.a);
  const uint32_t commands = 2 * timing.firmware_cores;
  for (uint32_t slot = 0; slot < commands; ++slot) firmware.Prepare(slot, Message(Opcode::kNop));
  firmware.Ring((1 << commands) - 1);
  const auto answered = [&] {
    uint32_t count = 0;
    for (uint32_t slot = 0; slot < commands; ++slot)
      count += Get<bool>(firmware.Slot(slot), CommandSlot::kOwnedByDevice) ? 0 : 1;
    return count;
  };
  rig.RunFor(1.5 * timing.command_latency);
  EXPECT_EQ(answered(), timing.firmware_cores);
  rig.RunFor(timing.command_latency);
  EXPECT_EQ(answered(), commands);
}

}  // namespace
}  // namespace weft::mlx5
