// The commands of the careless RoCE driver: those that Linux would send, and variations of them.
#include <algorithm>
#include <bit>

#include "model/devices/mlx5/layout/bar.h"
#include "model/devices/mlx5/layout/devx.h"
#include "model/devices/mlx5/layout/ethernet.h"
#include "model/devices/mlx5/layout/memory.h"
#include "model/devices/mlx5/layout/port.h"
#include "model/devices/mlx5/layout/signature.h"
#include "model/devices/mlx5/layout/verbs.h"
#include "tests/fuzz/roce_driver.h"

namespace weft::fuzz {
namespace {

using namespace mlx5;  // NOLINT(google-build-using-namespace)

constexpr uint32_t kQueueAddressLow = 0x14;
constexpr uint32_t kCommandDoorbell = 0x18;
constexpr uint32_t kMailboxStride = 1024;
constexpr Field kAddress{0, 64};

constexpr Field Widened(Field upper) { return {upper.bit, upper.width + 32}; }

}  // namespace

void Mlx5Driver::Submit(const Command& command, uint32_t slot) {
  const Block& mailboxes = mailboxes_[slot];
  for (uint32_t n = 0; n < 2 * kMailboxes; ++n) {
    const ByteSpan mailbox = mailboxes.bytes.subspan(size_t{n} * kMailboxStride);
    CopyBytes(Clip(ByteView(command.bytes), CommandSlot::kInlineBytes + n * Mailbox::kDataBytes,
                   Mailbox::kDataBytes),
              mailbox);
    Set(mailbox, {Mailbox::kNextOffset * 8, 64},
        mailboxes.address + uint64_t{n + 1} % (2 * kMailboxes) * kMailboxStride);
  }
  const ByteSpan entry =
      Clip(slots_.bytes, size_t{slot} * CommandSlot::kBytes, CommandSlot::kBytes);
  CopyBytes(command.bytes, MutableAt(entry, CommandSlot::kInput));
  for (const Field length : {CommandSlot::kInputLength, CommandSlot::kOutputLength}) {
    Set(entry, length, Slips(64) ? input_.Below(command.bytes.size()) : command.bytes.size());
  }
  Set(entry, CommandSlot::kInputMailbox, mailboxes.address);
  Set(entry, CommandSlot::kOutputMailbox, mailboxes.address + kMailboxes * kMailboxStride);
  Set(entry, CommandSlot::kOwnedByDevice, true);
  if (Slips(128)) input_.Damage(entry, std::endian::big);
  bus_.Put(0, kCommandDoorbell, __builtin_bswap32(1U << slot));
}

// Returns the number of the object that it made.
uint32_t Mlx5Driver::Run(Command command) {
  history_.push_back(command);
  if (Slips(16)) {
    input_.Damage(ByteSpan(command.bytes).first(input_.OneOf({288, 96, 1024})), std::endian::big);
  }
  Submit(command, 0);
  for (int i = 0; i < 50 && Get<bool>(slots_.bytes, CommandSlot::kOwnedByDevice); ++i) {
    RunInstants(simulation_, 1);
  }
  const uint32_t made = Get(At(slots_.bytes, CommandSlot::kOutput), CommandHeader::kObject);
  history_.back().object = made != 0 ? made : Get(command.bytes, CommandHeader::kObject);
  return made;
}

// The neighbours of a command that makes an object are those that change, query and destroy it.
void Mlx5Driver::Vary() {
  Command command = input_.Among(history_);
  const uint32_t opcode = Get(command.bytes, CommandHeader::kOpcode);
  if (!input_.OneIn(4)) {
    const uint32_t base = input_.OneIn(4) ? input_.Among(kFamilies) : opcode - 2;
    command.With(CommandHeader::kOpcode, base + input_.Below(input_.OneIn(2) ? 16 : 6))
        .With(CommandHeader::kObject, command.object);
  }
  if (input_.OneIn(4)) command.With(CommandHeader::kModifier, input_.Below(64));
  if (input_.OneIn(4)) command.With(CommandHeader::kUser, user_);
  input_.MaybeDamage(2, ByteSpan(command.bytes).first(16 << input_.Below(7)), std::endian::big);
  Submit(command, input_.Below(kSlots));
  if (!input_.OneIn(4)) RunInstants(simulation_, 10);
}

void Mlx5Driver::Meddle() {
  switch (input_.Below(8)) {
    case 0:
      return RingForEvents();
    case 1:
      return bus_.Scribble(input_, std::endian::big);
    case 2:
      return bus_.Poke(input_, {0, 0x1f0, 0x1000, uint64_t{uar_} * UarLayout::kBytes,
                                uint64_t{uar_} * UarLayout::kBytes + UarLayout::kSend});
    case 3:
      return (void)Run(
          Command(kResumeFromPageFault)
              .With(PageFaultResumeIn::kPageFaultInfo / PageFaultInfo::kFaultToken, input_.Below(8))
              .With(PageFaultResumeIn::kPageFaultInfo / PageFaultInfo::kError, input_.OneIn(4)));
    default:
      return Vary();
  }
}

void Mlx5Driver::Start() {
  slots_ = bus_.Allocate(size_t{kSlots} * CommandSlot::kBytes);
  for (Block& block : mailboxes_) block = bus_.Allocate(size_t{2} * kMailboxes * kMailboxStride);
  bus_.Put(0, kQueueAddressLow, __builtin_bswap32(slots_.address));

  uar_ = Run(Command(kAllocUar));
  pd_ = Run(Command(kAllocPd));
  eq_ = Run(Command(kCreateEq)
                .With(CreateEqIn::kEqContextEntry / EqContext::kLogEqSize, kLogEntries + 2)
                .With(CreateEqIn::kEventBitmask / Field{0, 64}, UINT64_MAX)
                .With(CreateEqIn::kPas / kAddress, bus_.Allocate(Bus::kPageBytes).address));
  constexpr Section kGid = SetRoceAddressIn::kRoceAddress;
  for (const uint32_t index : {0, 1}) {
    const net::IpAddress gid = index == 0 ? kOwnAddress : net::IpAddress::LinkLocal(kOwnMac);
    const bool old = index == 1 && input_.OneIn(2);
    Run(Command(kSetRoceAddress)
            .With(SetRoceAddressIn::kRoceAddressIndex, index)
            .With(kGid / RoceAddress::kSourceL3Address, gid.bytes)
            .With(kGid / Widened(RoceAddress::kSourceMac4732), kOwnMac.number())
            .With(kGid / RoceAddress::kVlanValid, input_.OneIn(16))
            .With(kGid / RoceAddress::kRoceVersion, old ? RoceVersion::kV1 : RoceVersion::kV2));
  }
  MakeKeys();
  if (input_.OneIn(2)) MakeUser();
  srq_ = xrc_srq_ = {};

  // These are only for Vary().
  history_.emplace_back(kQueryHcaCap);
  history_.emplace_back(kAllocQCounter);
  history_.emplace_back(kCreatePsv).With(CreatePsvIn::kNumPsv, 1).With(CreatePsvIn::kPd, pd_);
  history_.emplace_back(kAllocFlowCounter);
  history_.emplace_back(kCreateGeneralObject)
      .With(GeneralObjectHeader::kObjType, GeneralObjectHeader::kReservedQp);
  history_.emplace_back(kModifyVport).With(ModifyVportIn::kFieldSelect / VportFields::kMtu, 1);
  history_.emplace_back(kAccessRegister).object =
      input_.OneOf({0x5003, 0x5004, 0x5006, 0x5007, 0x5008, 0x6001, 0x7004});
}

// A user context with a UMEM, and a CQ and a key in that.
void Mlx5Driver::MakeUser() {
  constexpr Section kUmem = CreateUmemIn::kUmem;
  constexpr Section kCq = CreateCqIn::kCqContext;
  constexpr Section kKey = CreateMkeyIn::kMemoryKeyMkeyEntry;
  user_ = Run(Command(kCreateUctx));
  const auto of_user = [this](Opcode opcode) {
    return Command(opcode).With(CommandHeader::kUser, user_);
  };
  const uint32_t umem = Run(
      of_user(kCreateUmem)
          .With(kUmem / UmemFields::kNumOfMtt, 1)
          .With(kUmem / UmemFields::kMtt / kAddress, bus_.Allocate(Bus::kPageBytes).address | 3));
  Run(of_user(kCreateCq)
          .With(kCq / CqContext::kLogCqSize, kLogEntries)
          .With(kCq / CqContext::kCEqnOrApuElement, eq_)
          .With(kCq / LibraryFields::kCqRecordUmem, umem)
          .With(LibraryFields::kCqUmem, umem)
          .With(CreateCqIn::kCqUmemValid, true));
  const uint32_t pd = Run(of_user(kAllocPd));
  Run(of_user(kCreateMkey)
          .With(kKey / KeyContext::kAccessMode10, KeyContext::kPageMode)
          .With(kKey / KeyContext::kPd, pd)
          .With(kKey / KeyContext::kLen, Bus::kPageBytes)
          .With(LibraryFields::kKeyUmem, umem)
          .With(CreateMkeyIn::kMkeyUmemValid, true));
}

// All of them map the data pages at their bus addresses, or will once a UMR has filled them.
void Mlx5Driver::MakeKeys() {
  keys_on_card_ = false;
  constexpr Section kKey = CreateMkeyIn::kMemoryKeyMkeyEntry;
  constexpr uint32_t kPages = 6;
  Command command(kCreateMkey);
  for (const Field flag : {KeyContext::kLw, KeyContext::kRr, KeyContext::kRw, KeyContext::kA,
                           KeyContext::kUmrEn, KeyContext::kEnRinval}) {
    command.With(kKey / flag, true);
  }
  command.With(kKey / KeyContext::kPd, pd_);
  keys_ = {Run(Command(command).With(kKey / KeyContext::kLength64, true)) << 8};

  command.With(kKey / KeyContext::kAccessMode10, KeyContext::kPageMode)
      .With(kKey / KeyContext::kStartAddr, data_.address)
      .With(kKey / KeyContext::kLen, kPages * Bus::kPageBytes)
      .With(kKey / KeyContext::kLogPageSize, std::countr_zero(Bus::kPageBytes))
      .With(kKey / KeyContext::kTranslationsOctwordSize, kPages / 2)
      .With(CreateMkeyIn::kTranslationsOctwordActualSize, kPages / 2);
  for (uint32_t i = 0; i < kPages; ++i) {
    command.With(CreateMkeyIn::kKlmPasMtt / Field{i * 64, 64},
                 data_.address + i * Bus::kPageBytes + input_.OneOf({3, 3, 1, 0}));
  }
  keys_.push_back(Run(command.With(CreateMkeyIn::kPgAccess, input_.OneIn(4))) << 8);
  command.With(kKey / KeyContext::kFree, true).With(kKey / KeyContext::kBsfEn, !input_.OneIn(4));
  keys_.push_back(
      Run(command.With(kKey / KeyContext::kAccessMode10,
                       input_.OneOf({KeyContext::kIndirectMode, KeyContext::kFixedPartsMode})))
      << 8);
  if (!input_.OneIn(4)) return;
  Run(Command(kAllocMemic)
          .With(AllocMemicIn::kRangeStartAddr, BarLayout::kDeviceMemory)
          .With(AllocMemicIn::kMemicSize, kPages * Bus::kPageBytes));
  keys_[1] = Run(command.With(kKey / KeyContext::kFree, false)
                     .With(kKey / KeyContext::kBsfEn, false)
                     .With(kKey / KeyContext::kAccessMode42, KeyContext::kDeviceMemoryMode >> 2)
                     .With(kKey / KeyContext::kAccessMode10, KeyContext::kDeviceMemoryMode)
                     .With(kKey / KeyContext::kStartAddr, BarLayout::kDeviceMemory))
             << 8;
  keys_on_card_ = true;
}

uint32_t Mlx5Driver::MakeCq() {
  constexpr Section kCq = CreateCqIn::kCqContext;
  const Block record = bus_.Allocate(CqRecord::kBytes);
  const uint32_t wide = input_.Below(2);
  Command command(kCreateCq);
  command.With(kCq / CqContext::kLogCqSize, kLogEntries + 1)
      .With(kCq / CqContext::kCqeSz, wide)
      .With(kCq / CqContext::kOi, !input_.OneIn(2))
      .With(kCq / CqContext::kCqeCompEn, input_.OneIn(4))
      .With(kCq / CqContext::kCqPeriod, input_.Below(2) * 8)
      .With(kCq / CqContext::kCEqnOrApuElement, eq_)
      .With(kCq / CqContext::kDbrAddr, record.address)
      .With(CreateCqIn::kPas / kAddress, bus_.Allocate(2 * kEntries * kEntryBytes << wide).address);
  const uint32_t cq = Run(command);
  cqs_.push_back({.record = record.bytes, .number = cq});
  history_.push_back(command.With(CommandHeader::kOpcode, kModifyCq)
                         .With(CommandHeader::kModifier, 1)
                         .With(CommandHeader::kObject, cq));
  history_.back().object = cq;
  return cq;
}

// SQs, RQs and RMPs place their rings alike.
Mlx5Driver::Ring Mlx5Driver::MakeRing(Command command) {
  constexpr Section kWq = QueueCommand::kCtx / RqContext::kWq;
  const Block entries = bus_.Allocate(size_t{kEntries} * kEntryBytes);
  const Block record = bus_.Allocate(QpRecord::kBytes);
  return {entries.bytes, record.bytes,
          Run(command
                  .With(kWq / WqContext::kWqType,
                        input_.OneIn(8) ? WqContext::kCyclicStriding : WqContext::kCyclic)
                  .With(kWq / WqContext::kPd, pd_)
                  .With(kWq / WqContext::kLwm, 2)
                  .With(kWq / WqContext::kDbrAddr, record.address)
                  .With(kWq / WqContext::kLogWqSz, kLogEntries)
                  .With(kWq / WqContext::kLogWqStride, std::countr_zero(kEntryBytes))
                  .With(kWq / WqContext::kPas / kAddress, entries.address))};
}

void Mlx5Driver::MakeSharedQueues() {
  constexpr Section kSrq = XrcSrqCommand::kXrcSrqContextEntry;
  srq_ = MakeRing(Command(kCreateRmp));
  xrcd_ = Run(Command(kAllocXrcd));
  const Block entries = bus_.Allocate(size_t{kEntries} * kEntryBytes);
  const Block record = bus_.Allocate(QpRecord::kBytes);
  xrc_srq_ = {entries.bytes, record.bytes,
              Run(Command(kCreateXrcSrq)
                      .With(kSrq / XrcSrqContext::kLogXrcSrqSize, kLogEntries)
                      .With(kSrq / XrcSrqContext::kLogRqStride, 2)
                      .With(kSrq / XrcSrqContext::kXrcd, xrcd_)
                      .With(kSrq / XrcSrqContext::kCqn, cqs_.back().number)
                      .With(kSrq / XrcSrqContext::kPd, pd_)
                      .With(kSrq / Widened(XrcSrqContext::kDbRecordAddrH), record.address)
                      .With(XrcSrqCommand::kPas / kAddress, entries.address))};
}

Mlx5Driver::Queues Mlx5Driver::MakeQp(QpType type, uint32_t cq) {
  constexpr Section kQp = QpCommand::kQpc;
  constexpr size_t kRingBytes = size_t{kEntries} * kEntryBytes;
  const bool shared = type == QpType::kXrc || input_.OneIn(4);
  if (shared && srq_.entries.empty()) MakeSharedQueues();
  const Block buffer = bus_.Allocate(shared ? kRingBytes : 2 * kRingBytes);
  const Block record = bus_.Allocate(QpRecord::kBytes);
  const uint32_t scatter = input_.Below(4);
  const uint32_t number = Run(Command(kCreateQp)
                                  .With(kQp / QpContext::kSt, type)
                                  .With(kQp / QpContext::kPd, pd_)
                                  .With(kQp / QpContext::kLogRqSize, kLogEntries)
                                  .With(kQp / QpContext::kLogRqStride, 2)
                                  .With(kQp / QpContext::kLogSqSize, kLogEntries)
                                  .With(kQp / QpContext::kCqnSnd, cq)
                                  .With(kQp / QpContext::kCqnRcv, cq)
                                  .With(kQp / QpContext::kRqType, shared)
                                  .With(kQp / QpContext::kSrqnRmpnXrqn, srq_.number)
                                  .With(kQp / QpContext::kXrcd, xrcd_)
                                  .With(kQp / QpContext::kLogNumDciStreamChannels,
                                        type == QpType::kDci ? input_.Below(2) : 0)
                                  .With(kQp / QpContext::kCsReq, scatter & 1)
                                  .With(kQp / QpContext::kCsRes, scatter & 2)
                                  .With(kQp / QpContext::kDbrAddr, record.address)
                                  .With(QpCommand::kPas / kAddress, buffer.address));
  return {.type = type,
          .sends = {buffer.bytes.last(kRingBytes), record.bytes, number},
          .receives = {buffer.bytes.first(kRingBytes), record.bytes, number},
          .shares_receives = shared};
}

void Mlx5Driver::Connect(const Queues& qp, uint32_t mtu_code, uint32_t psn) {
  constexpr Section kQp = QpCommand::kQpc;
  constexpr Section kPath = kQp / QpContext::kPrimaryAddressPath;
  const uint32_t route = input_.OneOf({0, 0, 0, 1, 2});
  const std::array gids{kPeerAddress, net::IpAddress::LinkLocal(kPeerMac), kOwnAddress};
  Command command(kResetToInit, qp.sends.number);
  command.With(kQp / QpContext::kPd, pd_)
      .With(kQp / QpContext::kRre, true)
      .With(kQp / QpContext::kRwe, true)
      .With(kQp / QpContext::kRae, true)
      .With(kQp / QpContext::kMtu, mtu_code)
      .With(kQp / QpContext::kRemoteQpn, qp.peer)
      .With(kQp / QpContext::kNextSendPsn, psn)
      .With(kQp / QpContext::kNextRcvPsn, psn)
      .With(kQp / QpContext::kLogRraMax, 2)
      .With(kQp / QpContext::kLogSraMax, input_.OneOf({2, 0, 4}))
      .With(kQp / QpContext::kLogAckReqFreq, 8)
      .With(kQp / QpContext::kMinRnrNak, 1)
      .With(kQp / QpContext::kRetryCount, 2)
      .With(kQp / QpContext::kRnrRetry, input_.OneOf({2, 7}))
      .With(kPath / PathContext::kAckTimeout, 3)
      .With(kPath / PathContext::kHopLimit, 64)
      .With(kPath / PathContext::kSrcAddrIndex, route % 2)
      .With(kPath / PathContext::kRgidRip, gids[route].bytes)
      .With(kPath / Widened(PathContext::kRmac4732), (route == 2 ? kOwnMac : kPeerMac).number());
  for (const Opcode step : {kResetToInit, kInitToRtr, kRtrToRts}) {
    Run(command.With(CommandHeader::kOpcode, step));
  }
  if (qp.type == QpType::kUd && input_.OneIn(2)) {
    Run(Command(kAttachToGroup, qp.sends.number)
            .With(MulticastCommand::kMulticastGid, kGroupAddress.bytes));
  }
}

void Mlx5Driver::MakeQueues() {
  using enum QpType;
  const uint32_t cq = cqs_.empty() || !input_.OneIn(4) ? MakeCq() : cqs_.back().number;
  if (input_.OneIn(5)) return MakeEthernetQueues(cq);
  if (input_.OneIn(6)) return MakeDcQueues(cq);
  const QpType type = input_.OneOf({kRc, kRc, kRc, kUc, kUd, kXrc, kGsi, kUmr});
  std::array pair{MakeQp(type, cq), MakeQp(type == kGsi ? kUd : type, cq)};
  pair[0].peer = pair[1].sends.number;
  pair[1].peer = type == kGsi ? 1 : pair[0].sends.number;
  const uint32_t mtu_code = input_.OneOf({3, 1, 5});
  const uint32_t psn = input_.OneOf({0, 0xff'fffc});
  for (const Queues& qp : pair) {
    Connect(qp, mtu_code, psn);
    queues_.push_back(qp);
  }
}

void Mlx5Driver::MakeDcQueues(uint32_t cq) {
  constexpr Section kDct = DctCommand::kDctContextEntry;
  if (srq_.entries.empty()) MakeSharedQueues();
  Queues initiator = MakeQp(QpType::kDci, cq);
  initiator.peer = Run(Command(kCreateDct)
                           .With(kDct / DctContext::kPd, pd_)
                           .With(kDct / DctContext::kCqn, cq)
                           .With(kDct / DctContext::kSrqnXrqn, srq_.number)
                           .With(kDct / DctContext::kRre, true)
                           .With(kDct / DctContext::kRwe, true)
                           .With(kDct / DctContext::kRae, true)
                           .With(kDct / DctContext::kMinRnrNak, 1)
                           .With(kDct / DctContext::kHopLimit, 64)
                           .With(kDct / DctContext::kMtu, 3));
  Connect(initiator, 3, 0);
  queues_.push_back(initiator);
  PostReceive(srq_, /*shared=*/true);
}

void Mlx5Driver::MakeEthernetQueues(uint32_t cq) {
  constexpr Section kQueue = QueueCommand::kCtx;
  const auto make = [&](Opcode create) {
    const Ring ring = MakeRing(Command(create)
                                   .With(kQueue / RqContext::kCqn, cq)
                                   .With(kQueue / SqContext::kPacketPacingRateLimitIndex,
                                         create == kCreateSq && input_.OneIn(4))
                                   .With(kQueue / RqContext::kFlushInErrorEn, input_.Below(2)));
    Run(Command(create + 1, ring.number).With(kQueue / RqContext::kState, 1));
    return ring;
  };
  Run(Command(kAllocTransportDomain));
  Run(Command(kCreateTis));
  Run(Command(kSetRateLimit)
          .With(RateLimitIn::kRateLimitIndex, 1)
          .With(RateLimitIn::kCtx / RateLimitContext::kRateLimit, 1 << 20));
  queues_.push_back({.sends = make(kCreateSq), .receives = make(kCreateRq)});
  Steer(queues_.back().receives.number);
}

void Mlx5Driver::Steer(uint32_t rq) {
  constexpr Section kContext = QueueCommand::kCtx;
  constexpr Section kFlow = FlowEntryCommand::kFlowContext;
  constexpr Section kTo = kFlow / FlowContext::kDestination;
  const uint32_t rqt = Run(Command(kCreateRqt)
                               .With(kContext / RqtContext::kRqtActualSize, 1)
                               .With(kContext / RqtContext::kRqNum / Field{0, 32}, rq));
  const uint32_t tir =
      Run(Command(kCreateTir)
              .With(kContext / TirContext::kDispType, 1)
              .With(kContext / TirContext::kIndirectTable, rqt)
              .With(kContext / TirContext::kRxHashFn, input_.Below(3))
              .With(kContext / TirContext::kSelfLbBlock, input_.Below(4))
              .With(kContext / TirContext::kRxHashFieldSelectorOuter / HashFields::kSelectedFields,
                    input_.Below(16)));
  const uint32_t table = Run(Command(kCreateFlowTable));
  const auto on_table = [table](Opcode opcode) {
    return Command(opcode).With(FlowTableCommand::kTableId, table);
  };
  const uint32_t group = Run(on_table(kCreateFlowGroup));
  const bool loops = Slips(8);
  Run(on_table(kSetFlowEntry)
          .With(kFlow / FlowContext::kGroupId, group)
          .With(kFlow / FlowContext::kAction, FlowContext::kForward)
          .With(kFlow / FlowContext::kDestinationListSize, loops ? 2 : 1)
          .With(kTo / FlowDestination::kDestinationType, FlowDestination::kTir)
          .With(kTo / FlowDestination::kDestinationId, tir)
          .With(kTo / Field{64, 32}, FlowDestination::kTable << 24 | table));
  Run(on_table(kSetFlowTableRoot));
}

}  // namespace weft::fuzz
