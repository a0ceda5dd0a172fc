// The device as a kernel driver meets it: registers, the admin queues and the limits.
#include "model/devices/efa/layout/admin.h"

#include "model/devices/efa/layout/bars.h"
#include "model/devices/efa/layout/checksum.h"
#include "tests/model/devices/efa/rig.h"

namespace weft::efa {
namespace {

using Entry = std::array<uint8_t, AdminEntry::kBytes>;

class Admin : public EfaTest {
 protected:
  static constexpr uint32_t kDepth = 4;
  // The in-process driver takes vector 0 for its own.
  static constexpr uint32_t kCaps = QueueCapsRegister::kDepth.With(kDepth) |
                                    QueueCapsRegister::kEntryBytes.With(AdminEntry::kBytes) |
                                    QueueCapsRegister::kVector.With(1);

  Admin() {
    Place(RegisterBar::kAqBaseLow, RegisterBar::kAqCaps, commands_);
    Place(RegisterBar::kAcqBaseLow, RegisterBar::kAcqCaps, answers_);
    Place(RegisterBar::kAenqBaseLow, RegisterBar::kAenqCaps, events_);
  }

  Buffer Queue(uint32_t bytes) { return a.driver.memory().AllocateQueue(bytes); }
  void Write(uint32_t offset, uint64_t value) {
    std::array<uint8_t, 4> word{};
    Set(word, U32(0), value);
    a.driver.slot().Write(RegisterBar::kNumber, offset, word);
  }
  void Place(uint32_t base, uint32_t caps, const Buffer& ring) {
    Write(base, format_as(ring.address));
    Write(caps, kCaps);
  }
  uint32_t Read(uint32_t offset) {
    const Buffer response = Queue(ReadResponse::kBytes);
    const uint32_t request = ReadRequest::kOffset.With(offset) | ReadRequest::kId.With(77);
    Write(RegisterBar::kReadResponseLow, format_as(response.address));
    Write(RegisterBar::kReadRequest, request);
    simulation.RunFor(Microseconds(5));
    EXPECT_EQ(Get(response.bytes(), ReadResponse::kRequest), request);
    return Get(response.bytes(), ReadResponse::kValue);
  }

  Entry Headed(AdminOpcode opcode, Entry command = {}) const {
    Set(command, AdminEntry::kOpcode, opcode);
    Set(command, AdminEntry::kId, submitted_);
    Set(command, AdminEntry::kPhase, submitted_ / kDepth + 1);
    return command;
  }
  Status Run(AdminOpcode opcode, Entry command = {}) { return Submit(Headed(opcode, command)); }
  Status Submit(ByteView entry) {
    const size_t place = submitted_ % kDepth * AdminEntry::kBytes;
    CopyBytes(entry, commands_.bytes().subspan(submitted_ % kDepth * entry.size()));
    Write(RegisterBar::kAqDoorbell, submitted_ + 1);
    simulation.RunFor(Microseconds(200));
    CopyBytes(answers_.bytes().subspan(place), answer_);
    EXPECT_TRUE(driver::IsFresh(Get(answer_, AdminEntry::kPhase), submitted_, kDepth));
    EXPECT_EQ(Get(answer_, AdminEntry::kId), submitted_++ % 4096);
    EXPECT_EQ(Get(answer_, NewerFields::kChecksumOut),
              ChecksumOf(answer_, NewerFields::kChecksumOut));
    return Get<Status>(answer_, AdminEntry::kStatusOut);
  }

  std::vector<uint64_t> Statistics(StatsType type, size_t count) {
    Entry command{};
    Set(command, StatsEntry::kType, type);
    EXPECT_EQ(Run(AdminOpcode::kGetStats, command), Status::kOk);
    std::vector<uint64_t> values(count);
    CopyBytes(ByteView(answer_).subspan(StatsEntry::kCountersOut),
              ByteSpan(reinterpret_cast<uint8_t*>(values.data()), count * sizeof(uint64_t)));
    return values;
  }

  // A region of `pages` pages, of which all but the last are one and the same.
  static constexpr uint64_t kStart = 0x7000'0000'0123;
  Entry Region(uint64_t pages) {
    Entry command{};
    Set(command, RegMrEntry::kPd, a.context.pd);
    Set(command, RegMrEntry::kLogPageSize, 12);
    Set(command, RegMrEntry::kStart, kStart);
    Set(command, RegMrEntry::kLength, pages * 4096 - kStart % 4096);
    return command;
  }
  void List(ByteSpan list, bool with_last) {
    for (size_t at = 0; at < list.size(); at += 8) Set(list.subspan(at), U64(0), filler_.address);
    if (with_last) Set(list.last(8), U64(0), last_.address);
  }
  static void Point(ByteSpan place, const Buffer& to) {
    Set(place, ControlBuffer::kLength, to.size);
    Set(place, ControlBuffer::kAddress, to.address);
  }
  // Sends what lies on both sides of the start of the last page.
  void ExpectMapped(uint64_t pages) {
    const Buffer room = b.Allocate(16);
    b.Receive(room);
    a.Post({}, {{kStart / 4096 * 4096 + (pages - 1) * 4096 - 8, 16,
                 Get(answer_, RegMrEntry::kLkeyOut)}});
    ASSERT_EQ(a.NextStatus(), CompletionStatus::kOk);
    EXPECT_TRUE(Same(room.Slice(0, 8), filler_.Slice(4088, 8)) &&
                Same(room.Slice(8, 8), last_.Slice(0, 8)));
  }

  Buffer commands_ = Queue(kDepth * LongAdminEntry::kBytes);
  Buffer answers_ = Queue(kDepth * AdminEntry::kBytes);
  Buffer events_ = Queue(kDepth * AsyncEntry::kBytes);
  Buffer last_ = a.Allocate(4096);
  Buffer filler_ = a.Allocate(4096);
  uint32_t submitted_ = 0;
  Entry answer_{};
};

TEST_F(Admin, ResetShowsInTheStatusAndForgetsEveryObject) {
  EXPECT_EQ(Read(RegisterBar::kStatus), 1);
  Write(RegisterBar::kControl, 1);
  EXPECT_EQ(Read(RegisterBar::kStatus), 9);
  Write(RegisterBar::kControl, 0);
  EXPECT_EQ(Read(RegisterBar::kStatus), 1);
  EXPECT_TRUE(a.nic.objects().empty());
  EXPECT_EQ(findings(), "objects-left");
}

TEST(Checksum, IsTheCrcThatUsbUses) {
  const std::array<uint8_t, 9> digits{'1', '2', '3', '4', '5', '6', '7', '8', '9'};
  EXPECT_EQ(ChecksumOf(digits, U16(9)), 0xb4c8);
}

TEST_F(Admin, CommandOfTheWrongPhaseDoesNotRun) {
  for (uint32_t i = 0; i < kDepth; ++i) ASSERT_EQ(Run(AdminOpcode::kGetStats), Status::kOk);
  Entry command = Headed(AdminOpcode::kDeallocPd);
  Set(command, AdminEntry::kNumber, a.context.pd);
  Set(command, AdminEntry::kPhase, 1);
  EXPECT_EQ(Submit(command), Status::kMalformed);
  EXPECT_EQ(findings(), "bad-command");
  EXPECT_EQ(a.Run(DeallocPd{a.context.pd}), Status::kOk);
}

TEST_F(Admin, LongEntriesNeedTheirChecksumAndAKnownVersion) {
  EXPECT_EQ(Read(RegisterBar::kVersion), 3);
  Write(RegisterBar::kAqCaps, QueueCapsRegister::kDepth.With(kDepth) |
                                  QueueCapsRegister::kEntryBytes.With(LongAdminEntry::kBytes));
  const auto ask = [this](Feature feature, uint8_t version = 0, uint16_t damage = 0) {
    Entry command = Headed(AdminOpcode::kGetFeature);
    Set(command, FeatureEntry::kFeature, feature);
    std::array<uint8_t, LongAdminEntry::kBytes> entry{};
    CopyBytes(ByteView(command).first(4), entry);
    CopyBytes(ByteView(command).subspan(4), ByteSpan(entry).subspan(LongAdminEntry::kPayload));
    Set(entry, LongAdminEntry::kPayloadVersion, version);
    Set(entry, LongAdminEntry::kChecksum, ChecksumOf(entry, LongAdminEntry::kChecksum) ^ damage);
    return Submit(entry);
  };
  ASSERT_EQ(ask(Feature::kQueues), Status::kOk);
  EXPECT_EQ(Get(answer_, QueuesFeature::kSendBatchOut), 16);
  ASSERT_EQ(ask(Feature::kDevice), Status::kOk);
  EXPECT_EQ(Get(answer_, NewerFields::kDeviceGbpsOut), 100);
  EXPECT_EQ(ask(Feature::kDevice, 0, 0x100), Status::kMalformed);
  EXPECT_EQ(ask(Feature::kDevice, 1), Status::kUnsupported);
  EXPECT_EQ(ask(Feature::kDevice), Status::kOk);
  EXPECT_EQ(findings(), "bad-command unsupported");
}

TEST_F(Admin, NetworkStatisticsCountWhatASilentPeerCosts) {
  EXPECT_EQ(Statistics(StatsType::kNetwork, 5), std::vector<uint64_t>(5));
  const auto silence = a.nic.transmit_fault().Add(
      [](const net::Frame& /*frame*/) { return net::PacketFault{.drop = true}; });
  a.Post({}, {a.Over(a.Allocate(100))});
  ASSERT_EQ(a.NextStatus(), CompletionStatus::kUnreachable);
  const uint64_t again = a.count(Counter::kRetransPkts);
  EXPECT_GT(again, 5);
  EXPECT_EQ(Statistics(StatsType::kNetwork, 5),
            (std::vector<uint64_t>{100 * again, again, again + 1, 1, 1}));
}

TEST_F(Admin, BasicStatisticsCountWrongQkeys) {
  b.Post({.qkey = kQkey + 1});
  ASSERT_EQ(b.NextStatus(), CompletionStatus::kRemoteBadQp);
  EXPECT_EQ(Statistics(StatsType::kBasic, 6), (std::vector<uint64_t>{0, 0, 0, 1, 1, 1}));
}

TEST_F(Admin, OptionsOfNewerDevicesAreRefused) {
  Entry qp{};
  Set(qp, NewerFields::kQpServiceLevel, 8);
  EXPECT_EQ(Run(AdminOpcode::kCreateQp, qp), Status::kUnsupported);
  Entry cq{};
  Set(cq, CreateCqEntry::kSubCqs, 1);
  Set(cq, NewerFields::kCqLongRequestIds, true);
  EXPECT_EQ(Run(AdminOpcode::kCreateCq, cq), Status::kUnsupported);
  Entry region = Region(1);
  Set(region, NewerFields::kMrLogPageSizeTop, true);
  EXPECT_EQ(Run(AdminOpcode::kRegMr, region), Status::kUnsupported);
}

TEST_F(Admin, InlinePagesAreFourAtMost) {
  Entry command = Region(4);
  List(ByteSpan(command).subspan(RegMrEntry::kPages, 32), true);
  ASSERT_EQ(Run(AdminOpcode::kRegMr, command), Status::kOk);
  ExpectMapped(4);
  EXPECT_EQ(Run(AdminOpcode::kRegMr, Region(5)), Status::kMalformed);
}

TEST_F(Admin, DirectListMustHoldEveryPage) {
  const Buffer list = Queue(1000 * 8);
  List(list.bytes(), true);
  for (const uint64_t pages : {1001, 1000}) {
    Entry command = Region(pages);
    Set(command, AdminEntry::kHasBuffer, true);
    Point(ByteSpan(command).subspan(RegMrEntry::kPages), list);
    ASSERT_EQ(Run(AdminOpcode::kRegMr, command), pages == 1000 ? Status::kOk : Status::kMalformed);
  }
  ExpectMapped(1000);
}

TEST_F(Admin, IndirectListIsFollowedFromChunkToChunk) {
  constexpr uint64_t kPages = PageListChunk::kPointers * 512 + 3;
  const Buffer piece = Queue(PageListChunk::kPieceBytes);
  const Buffer last_piece = Queue(3 * 8);
  const Buffer chunk = Queue(PageListChunk::kPointers * 8 + ControlBuffer::kBytes);
  const Buffer last_chunk = Queue(8 + ControlBuffer::kBytes);
  List(piece.bytes(), false);
  List(last_piece.bytes(), true);
  for (size_t i = 0; i < PageListChunk::kPointers; ++i)
    Set(chunk.bytes().subspan(i * 8), U64(0), piece.address);
  Point(chunk.bytes().last(ControlBuffer::kBytes), last_chunk);
  Set(last_chunk.bytes(), U64(0), last_piece.address);

  Entry command = Region(kPages);
  Set(command, AdminEntry::kHasBuffer, true);
  Set(command, AdminEntry::kBufferIsIndirect, true);
  Point(ByteSpan(command).subspan(RegMrEntry::kPages), chunk);
  ASSERT_EQ(Run(AdminOpcode::kRegMr, command), Status::kOk);
  ExpectMapped(kPages);
}

TEST_F(Admin, KeepAlivesWaitForRoomAndAFatalErrorIsAnnounced) {
  Entry command{};
  Set(command, FeatureEntry::kFeature, Feature::kAsyncEvents);
  Set(command, AsyncEventsFeature::kEnabled, 0x1e);
  ASSERT_EQ(Run(AdminOpcode::kSetFeature, command), Status::kOk);
  simulation.RunFor(Seconds(10));
  EXPECT_EQ(Get<AsyncGroup>(events_.bytes(), AsyncEntry::kGroup), AsyncGroup::kKeepAlive);
  EXPECT_EQ(Get(events_.bytes(), AsyncEntry::kPhase), 1);

  Write(RegisterBar::kAenqDoorbell, kDepth);
  simulation.RunFor(Microseconds(1));
  a.nic.FailFatally();
  EXPECT_EQ(Run(AdminOpcode::kAllocPd), Status::kUnknownError);
  EXPECT_EQ(Get<AsyncGroup>(events_.bytes(), AsyncEntry::kGroup), AsyncGroup::kFatalError);
  EXPECT_EQ(Get(events_.bytes(), AsyncEntry::kPhase), 0);
}

TEST_F(Admin, WhatIsUnknownOrInUseIsRefused) {
  EXPECT_EQ(Run(AdminOpcode{99}), Status::kBadOpcode);
  EXPECT_EQ(a.Run(DestroyCq{a.cq.number()}), Status::kBusy);
  EXPECT_EQ(a.Run(ModifyQp{.qp = a.qp.number(), .state = QpState::kInit}),
            Status::kIllegalParameter);
  EXPECT_EQ(a.Run(CreateAh{a.context.pd, b.nic.config().address}), Status::kIllegalParameter);
  EXPECT_EQ(findings(), "unsupported bad-command bad-command unknown-gid");
}

TEST_F(Admin, GarbageInCommandsRingsAndDoorbellsLeavesADeviceThatResetMends) {
  Random random(1, "garbage");
  // Mostly small, so that it often names something.
  const auto garbage = [&random] {
    Entry entry{};
    for (uint8_t& byte : entry)
      byte = random.Chance(0.8) ? 0 : static_cast<uint8_t>(random.Next() >> (56 + random.Below(8)));
    return entry;
  };
  for (int i = 0; i < 5000; ++i) {
    Entry entry = garbage();
    if (random.Chance(0.9))
      CopyBytes(ByteView(driver::Encode({.operation = Operation(i % 3)})).first(4), entry);
    a.qp.Post(entry);
    a.qp.PostReceive(std::array{Segment{random.Next(), 100, static_cast<uint32_t>(i % 3)}});
    b.Post({});
    if (i % 50 == 49)
      a.driver.RingDoorbell(4 * random.Below(10'000), static_cast<uint32_t>(random.Next()));
    // What is destroyed at once would test little.
    Run(static_cast<AdminOpcode>(i < 400 ? 2 + random.Below(2) * 9 : random.Below(21)), garbage());
  }
  for (int i = 0; i < 2000; ++i) {
    Write(4 * random.Below(28), random.Chance(0.5) ? random.Next() : random.Below(8));
    simulation.RunFor(Microseconds(5));
  }
  a.driver.slot().Reset();
  EXPECT_EQ(Await(simulation, a.driver.Start(16)), Status::kOk);
  EXPECT_EQ(Await(simulation, a.context.Open()), Status::kOk);
}

TEST(Limits, EachRunsOutWithItsOwnFindingAndComesBack) {
  Rig rig({.limits = {.qps = 1, .cqs = 1, .uars = 2, .pages = 10}});
  Node& a = rig.a;
  UarNumber uar{};
  EXPECT_EQ(a.Run(AllocUar{}, &uar), Status::kOk);
  EXPECT_EQ(a.Run(AllocUar{}), Status::kNoResources);
  EXPECT_EQ(a.Run(DeallocUar{uar}), Status::kOk);
  EXPECT_EQ(a.Run(AllocUar{}), Status::kOk);
  EXPECT_EQ(a.Run(CreateQp{}), Status::kNoResources);
  EXPECT_EQ(a.Run(CreateCq{.depth = 1}), Status::kNoResources);
  uint32_t key = 0;
  EXPECT_EQ(a.Run(RegMr{.page_count = 9}, &key), Status::kOk);
  EXPECT_EQ(a.Run(RegMr{.page_count = 1}), Status::kNoResources);
  EXPECT_EQ(a.Run(DeregMr{key}), Status::kOk);
  EXPECT_EQ(a.Run(RegMr{.page_count = 9}), Status::kOk);
  EXPECT_EQ(rig.findings(),
            "uars-exhausted qps-exhausted cqs-exhausted translation-entries-exhausted");
}

}  // namespace
}  // namespace weft::efa
