#include "tests/fuzz/efa_driver.h"

#include <algorithm>

#include "hostif/drivers/efa/queues.h"
#include "model/devices/efa/layout/bars.h"

namespace weft::fuzz {
namespace {

using efa::AdminEntry;
using efa::AdminOpcode;
using efa::RegisterBar;

constexpr uint32_t kQkey = 0x1111;

}  // namespace

ByteSpan EfaDriver::SetUpQueue(uint32_t base_register, uint32_t caps_register) {
  using Caps = efa::QueueCapsRegister;
  const Block ring = bus_.Allocate(kDepth * sizeof(Entry));
  bus_.Put<uint32_t>(0, base_register, ring.address);
  bus_.Put(0, caps_register, Caps::kDepth.With(kDepth) | Caps::kEntryBytes.With(sizeof(Entry)));
  return ring.bytes;
}

void EfaDriver::Submit(const Command& command) {
  const ByteSpan entry = commands_.subspan(submitted_ % kDepth * sizeof(Entry), sizeof(Entry));
  CopyBytes(command.bytes, entry);
  Set(entry, AdminEntry::kPhase, submitted_++ / kDepth + (Slips(64) ? 0 : 1));
  bus_.Put(0, RegisterBar::kAqDoorbell, submitted_);
}

EfaDriver::Entry EfaDriver::Run(Command command) {
  history_.push_back(command);
  if (Slips(16)) input_.Damage(command.bytes);
  const ByteSpan place = answers_.subspan(submitted_ % kDepth * sizeof(Entry), sizeof(Entry));
  Set(place, AdminEntry::kId, 0);
  Submit(command.With(AdminEntry::kId, 1));
  for (int i = 0; i < 50 && Get(place, AdminEntry::kId) == 0; ++i) RunInstants(simulation_, 1);
  history_.back().object = Get(place, efa::U32(AdminEntry::kNumberOut.byte));
  Entry answer;
  CopyBytes(place, answer);
  return answer;
}

uint32_t EfaDriver::Make(const Command& command) {
  return Get(Run(command), AdminEntry::kNumberOut);
}

// The commands that follow one that makes an object are those that query and destroy it.
void EfaDriver::Vary() {
  Command command = input_.Among(history_);
  if (input_.OneIn(2)) {
    const uint32_t opcode = Get(command.bytes, AdminEntry::kOpcode);
    command.With(AdminEntry::kOpcode, opcode + input_.Below(input_.OneIn(4) ? 20 : 4))
        .With(AdminEntry::kHandle, command.object);
  } else if (Get<AdminOpcode>(command.bytes, AdminEntry::kOpcode) == AdminOpcode::kModifyQp) {
    command.With(efa::ModifyQpEntry::kState, input_.Below(8));
  }
  input_.MaybeDamage(2, command.bytes);
  Submit(command);
  if (!input_.OneIn(4)) RunInstants(simulation_, 10);
}

void EfaDriver::Start() {
  bus_.Put(0, RegisterBar::kControl, efa::ControlRegister::kReset.With(1));
  bus_.Put(0, RegisterBar::kControl, 0U);
  submitted_ = 0;
  commands_ = SetUpQueue(RegisterBar::kAqBaseLow, RegisterBar::kAqCaps);
  answers_ = SetUpQueue(RegisterBar::kAcqBaseLow, RegisterBar::kAcqCaps);
  SetUpQueue(RegisterBar::kAenqBaseLow, RegisterBar::kAenqCaps);
  bus_.Put<uint32_t>(0, RegisterBar::kReadResponseLow, data_.address);
  bus_.Put(0, RegisterBar::kInterruptMask, 0U);

  uar_ = Make(Command(AdminOpcode::kAllocUar));
  pd_ = Make(Command(AdminOpcode::kAllocPd));
  eq_ = Make(Command(AdminOpcode::kCreateEq)
                 .With(efa::CreateEqEntry::kDepth, kDepth)
                 .With(efa::CreateEqEntry::kVector, 1)
                 .With(efa::CreateEqEntry::kEntryWords, efa::EventEntry::kBytes / 4)
                 .With(efa::CreateEqEntry::kRing,
                       bus_.Allocate(size_t{kDepth} * efa::EventEntry::kBytes).address));
  key_ = Register();
  for (const size_t i : {0, 1}) {
    Command command(AdminOpcode::kCreateAh);
    CopyBytes(net::IpAddress::LinkLocal(i == 0 ? kPeerMac : kOwnMac).bytes,
              ByteSpan(command.bytes).subspan(efa::AhEntry::kGid));
    ahs_[i] = Make(command.With(efa::AhEntry::kPd, pd_));
  }

  // These are only for Vary().
  history_.emplace_back(AdminOpcode::kGetStats).With(efa::StatsEntry::kType, input_.Below(5));
  history_.emplace_back(AdminOpcode::kGetFeature)
      .With(efa::FeatureEntry::kFeature, input_.Below(8))
      .With(efa::AsyncEventsFeature::kEnabled, input_.Below(32));
}

// The data pages at their bus addresses, listed in the command, in a buffer or in a chain.
uint32_t EfaDriver::Register() {
  using Reg = efa::RegMrEntry;
  constexpr uint64_t kPointerBytes = 8;
  const uint32_t depth = input_.Below(3);
  const uint32_t pages = depth == 0 ? Reg::kInlinePages : 6;
  Command command(AdminOpcode::kRegMr);
  ByteSpan list = ByteSpan(command.bytes).subspan(Reg::kPages);
  if (depth > 0) {
    const Block buffer = bus_.Allocate(Bus::kPageBytes);
    Set(list, efa::ControlBuffer::kLength, buffer.bytes.size());
    Set(list, efa::ControlBuffer::kAddress, buffer.address);
    list = buffer.bytes;
    if (depth > 1) {
      Set(list, efa::U64(0), buffer.address + Bus::kPageBytes / 2);
      list = list.subspan(Bus::kPageBytes / 2);
    }
  }
  for (uint32_t i = 0; i < pages; ++i) {
    Set(list.subspan(i * kPointerBytes), efa::U64(0), data_.address + i * Bus::kPageBytes);
  }
  return Get(Run(command.With(AdminEntry::kHasBuffer, depth > 0)
                     .With(AdminEntry::kBufferIsIndirect, depth > 1)
                     .With(Reg::kPd, pd_)
                     .With(Reg::kStart, data_.address)
                     .With(Reg::kLength, pages * Bus::kPageBytes)
                     .With(Reg::kLogPageSize, 12)
                     .With(Reg::kLocalWrite, true)
                     .With(Reg::kRemoteWrite, true)
                     .With(Reg::kRemoteRead, true)),
             Reg::kLkeyOut);
}

void EfaDriver::MakeQueues() {
  using Cq = efa::CreateCqEntry;
  using Create = efa::CreateQpEntry;
  using Modify = efa::ModifyQpEntry;
  const uint32_t entry_bytes = input_.OneOf({32, 16});
  const uint32_t cq_depth = input_.OneOf({64, 4});
  const Entry cq = Run(Command(AdminOpcode::kCreateCq)
                           .With(Cq::kInterrupts, input_.Below(2))
                           .With(Cq::kEntryWords, entry_bytes / 4)
                           .With(Cq::kWithSourceGid, entry_bytes == 32)
                           .With(Cq::kDepth, cq_depth)
                           .With(Cq::kEq, eq_)
                           .With(Cq::kRing, bus_.Allocate(size_t{cq_depth} * entry_bytes).address)
                           .With(Cq::kSubCqs, efa::Capabilities::kSubCqs)
                           .With(Cq::kUar, uar_));
  cq_doorbell_ = Get(cq, Cq::kDoorbellOut);
  const efa::QpType type = input_.OneIn(4) ? efa::QpType::kUd : efa::QpType::kSrd;
  for (int i = 0; i < 2; ++i) {
    const Block receives = bus_.Allocate(size_t{kDepth} * efa::ReceiveEntry::kBytes);
    const Entry qp = Run(Command(AdminOpcode::kCreateQp)
                             .With(Create::kPd, pd_)
                             .With(Create::kUar, uar_)
                             .With(Create::kType, type)
                             .With(Create::kSendCq, Get(cq, AdminEntry::kNumberOut))
                             .With(Create::kReceiveCq, Get(cq, AdminEntry::kNumberOut))
                             .With(Create::kSendRingBytes, kDepth * efa::SendEntry::kBytes)
                             .With(Create::kReceiveRingBytes, receives.bytes.size())
                             .With(Create::kReceiveRing, receives.address));
    Command modify(AdminOpcode::kModifyQp);
    modify.With(Modify::kHandle, Get(qp, Create::kHandleOut))
        .With(Modify::kHasState, true)
        .With(Modify::kHasQkey, true)
        .With(Modify::kQkey, kQkey)
        .With(Modify::kHasRnrRetry, true)
        .With(Modify::kRnrRetry, input_.OneOf({1, 0, 7}));
    for (const efa::QpState state : {efa::QpState::kInit, efa::QpState::kRtr, efa::QpState::kRts}) {
      Run(modify.With(Modify::kState, state));
    }
    qps_.push_back({qp, receives.bytes});
  }
}

driver::Segment EfaDriver::Segment(uint32_t length) {
  const uint64_t page = Slips(8) ? input_.Below(6) : 0;
  return {data_.address + page * Bus::kPageBytes + input_.Below(256), length, key_};
}

void EfaDriver::PostWork() {
  const size_t from = qps_.size() - 1 - input_.Below(input_.OneIn(4) ? qps_.size() : 2);
  Qp& peer = qps_[from ^ 1];
  if (!input_.OneIn(4)) PostReceive(peer);
  PostSend(qps_[from], Get(peer.created, efa::CreateQpEntry::kNumberOut));
}

void EfaDriver::PostReceive(Qp& qp) {
  using Receive = efa::ReceiveEntry;
  const uint32_t count = 1 + input_.Below(efa::Capabilities::kReceiveSegments);
  for (uint32_t i = 0; i < count; ++i) {
    const driver::Segment segment = Segment(input_.OneIn(4) ? Length() : 9000);
    const ByteSpan entry = qp.receives.subspan(
        size_t{qp.receives_posted++ % kDepth} * Receive::kBytes, Receive::kBytes);
    Set(entry, Receive::kAddress, segment.address);
    Set(entry, Receive::kLength, segment.length);
    Set(entry, Receive::kLkey, segment.key);
    Set(entry, Receive::kFirst, i == 0);
    Set(entry, Receive::kLast, i + 1 == count);
    if (Slips(16)) input_.Damage(entry);
  }
  Ring(Get(qp.created, efa::CreateQpEntry::kReceiveDoorbellOut), qp.receives_posted);
}

void EfaDriver::PostSend(Qp& qp, uint32_t to) {
  const auto operation = static_cast<efa::Operation>(input_.Below(3));
  const bool send = operation == efa::Operation::kSend;
  std::vector<driver::Segment> segments(send ? input_.Below(3) : 1);
  for (driver::Segment& segment : segments) segment = Segment(Length() + (send ? 0 : Length()));
  driver::EfaRequest request{.operation = operation};
  request.ah = efa::AhNumber(ahs_[input_.OneIn(4) ? 1 : 0]);
  request.qp = net::QpNumber{to};
  request.qkey = kQkey;
  request.segments = segments;
  request.remote_address = Segment(0).address;
  request.rkey = key_;
  if (segments.empty()) request.inline_data = data_.bytes.first(input_.Below(33));
  if (operation != efa::Operation::kRead && input_.OneIn(2)) request.immediate = 1;
  driver::EfaSendEntry entry = driver::Encode(request);
  Set(entry, efa::SendEntry::kPhase, qp.sends_posted / kDepth);
  if (Slips(4)) input_.Damage(entry);
  bus_.slot().Write(
      efa::SendRingBar::kNumber,
      Get(qp.created, efa::CreateQpEntry::kSendRingOut) + qp.sends_posted++ % kDepth * entry.size(),
      entry);
  Ring(Get(qp.created, efa::CreateQpEntry::kSendDoorbellOut), qp.sends_posted);
}

void EfaDriver::Ring(uint32_t doorbell, uint32_t value) {
  if (Slips(32)) input_.Damage(BytesOf(value));
  if (Slips(64)) input_.Damage(BytesOf(doorbell));
  bus_.Put(efa::DoorbellBar::kNumber, doorbell, value);
}

void EfaDriver::Meddle() {
  switch (input_.Below(8)) {
    case 0:
      Ring(cq_doorbell_, input_.Below(32) | efa::CqDoorbell::kSequence.With(input_.Below(4)) |
                             efa::CqDoorbell::kArm.With(input_.Below(2)));
      return bus_.Put(0, RegisterBar::kEqDoorbell, eq_ | efa::EqDoorbell::kArm.With(1));
    case 1:
      return bus_.Scribble(input_, std::endian::little);
    case 2:
      return bus_.Poke(input_, {0, efa::SendRingBar::kBytesPerQp, efa::DoorbellBar::kFirstCq});
    default:
      return Vary();
  }
}

}  // namespace weft::fuzz
