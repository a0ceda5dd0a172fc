// The work requests and doorbells of the careless RoCE driver.
#include <algorithm>

#include "hostif/drivers/mlx5/work_request.h"
#include "model/devices/mlx5/layout/bar.h"
#include "model/devices/mlx5/layout/signature.h"
#include "model/devices/mlx5/layout/verbs.h"
#include "tests/fuzz/packets.h"
#include "tests/fuzz/roce_driver.h"

namespace weft::fuzz {

using namespace mlx5;  // NOLINT(google-build-using-namespace)

namespace {

std::array<uint8_t, Bsf::kBytes> SomeBlockFormat(Input& input) {
  std::array<uint8_t, Bsf::kBytes> bsf{};
  Set(bsf, Bsf::kSameBlocks, !input.OneIn(4));
  Set(bsf, Bsf::kMemoryBlock, 1 + input.Below(4));
  Set(bsf, Bsf::kWireBlock, 1);
  Set(bsf, Bsf::kCheckMask, input.OneOf({0xff, 0, 0xc0}));
  for (const auto& [crc, dif] :
       {std::pair(Bsf::kMemoryCrc, Bsf::kMemoryDif), {Bsf::kWireCrc, Bsf::kWireDif}}) {
    const uint32_t kind = input.Below(4);
    Set(bsf, crc, kind == 0 ? Bsf::kCrc32 : 0);
    Set(bsf, dif / BsfDif::kValid, kind == BsfDif::kCrc || kind == BsfDif::kIpChecksum);
    Set(bsf, dif / BsfDif::kGuardType, kind);
  }
  return bsf;
}

}  // namespace

void Mlx5Driver::PostWork() {
  // The newest queues are the likeliest to work still.
  const size_t age = input_.Below(input_.OneIn(4) ? queues_.size() : std::min(queues_.size(), 2UL));
  Queues& queues = queues_[queues_.size() - 1 - age];
  if (!input_.OneIn(4)) {
    for (Queues& other : queues_) {
      if (other.type ? other.peer != queues.sends.number && queues.peer != other.sends.number
                     : queues.type.has_value()) {
        continue;
      }
      Ring& shared = other.type == QpType::kXrc ? xrc_srq_ : srq_;
      PostReceive(other.shares_receives ? shared : other.receives, other.shares_receives);
    }
  }
  std::vector<uint8_t> wqe;
  if (!queues.type) {
    wqe = EthernetWqe();
  } else {
    wqe = queues.type == QpType::kUmr || input_.OneIn(8) ? UmrWqe() : VerbsWqe(queues);
  }
  PostSend(queues.sends, wqe);
}

driver::Segment Mlx5Driver::Segment(uint32_t length) {
  uint64_t address = data_.address + uint64_t{input_.Below(256)} * 8;
  if (Slips(8)) address = input_.OneOf({address + 3 * Bus::kPageBytes, Bus::kBlank, -uint64_t{64}});
  const size_t key = input_.OneOf({0, 0, 0, 1, 1, 1, 2, 2});
  return {key == 1 && keys_on_card_ ? address - data_.address : address, length, keys_[key]};
}

std::vector<uint8_t> Mlx5Driver::VerbsWqe(const Queues& qp) {
  using enum WqeOpcode;
  constexpr std::array kOpcodes{kSend, kSendWithImmediate, kWrite,    kWriteWithImmediate, kRead,
                                kNop,  kCompareSwap,       kFetchAdd, kSendWithInvalidate};
  const bool datagram = qp.type == QpType::kUd || qp.type == QpType::kGsi;
  const WqeOpcode opcode = kOpcodes[input_.Below(datagram ? 2 : kOpcodes.size())];
  const bool atomic = opcode == kCompareSwap || opcode == kFetchAdd;
  const bool inlined = !atomic && opcode != kRead && input_.OneIn(4);
  std::vector<driver::Segment> segments(inlined ? 0 : atomic ? 1 : input_.OneOf({1, 0, 2, 3}));
  for (driver::Segment& segment : segments) {
    segment = Segment(atomic ? 8 : datagram ? input_.Below(128) : Length());
  }
  const driver::Segment remote = Segment(0);
  driver::Destination destination{{.mac = kPeerMac, .gid = kPeerAddress}, QpNumber{qp.peer}};
  if (datagram && input_.OneIn(4)) {
    destination = {{.mac = kGroupMac, .gid = kGroupAddress}, QpNumber{0xff'ffff}};
  }
  std::vector<uint8_t> wqe(Capabilities::kMaxSendWqeBytes);
  const driver::SendRequest request{
      .opcode = opcode,
      .segments = segments,
      .inline_data = data_.bytes.first(inlined ? input_.Below(200) : 0),
      .remote_address = remote.address,
      .rkey = remote.key,
      .immediate = remote.key,
      .signalled = !input_.OneIn(4),
      .solicited = input_.OneIn(4),
      .fence = input_.OneIn(4) ? Fence(input_.Below(5)) : Fence::kNone,
      .destination = datagram ? &destination : nullptr};
  wqe.resize(driver::EncodeSend(request, wqe).value_or(ByteSpan()).size());
  if (qp.type == QpType::kDci && opcode != kNop) {
    // A datagram has the same address vector, whose Q_Key is half of the DC key.
    std::array<uint8_t, 2 * kEntryBytes> addressed{};
    if (input_.OneIn(2)) destination.path = {.mac = kOwnMac, .gid = kOwnAddress};
    driver::EncodeSend({.destination = &destination}, addressed);
    const ByteView vector =
        ByteView(addressed).subspan(ControlSegment::kBytes, DatagramSegment::kBytes);
    wqe.insert(wqe.begin() + ControlSegment::kBytes, vector.begin(), vector.end());
  }
  if (qp.type == QpType::kXrc && opcode != kNop) {
    wqe.insert(wqe.begin() + ControlSegment::kBytes, XrcSegment::kBytes, 0);
    Set(ByteSpan(wqe).subspan(ControlSegment::kBytes), XrcSegment::kSrq, xrc_srq_.number);
  }
  return wqe;
}

std::vector<uint8_t> Mlx5Driver::UmrWqe() {
  constexpr Section kUmr{ControlSegment::kBytes * 8};
  constexpr Section kContext{kUmr.bit + UmrSegment::kBytes * 8};
  constexpr Section kEntries{kContext.bit + KeyContext::kBytes * 8};
  std::vector<uint8_t> wqe(kEntries.bit / 8 + DataSegment::kBytes);
  const uint32_t key = input_.OneOf({2, 1});
  const bool inlined = !input_.OneIn(4);
  Set(wqe, ControlSegment::kOpcode, WqeOpcode::kUmr);
  Set(wqe, ControlSegment::kSignalled, true);
  Set(wqe, ControlSegment::kImmediate, keys_[key]);
  Set(wqe, kUmr / UmrSegment::kInline, inlined);
  Set(wqe, kUmr / UmrSegment::kOctwords, 1);
  for (const Field mask : {UmrSegment::kSetsFree, UmrSegment::kSetsStart, UmrSegment::kSetsLength,
                           UmrSegment::kSetsPageSize, UmrSegment::kSetsQp}) {
    Set(wqe, kUmr / mask, true);
  }
  Set(wqe, kContext / KeyContext::kFree, input_.OneIn(4));
  Set(wqe, kContext / KeyContext::kQpn, input_.OneIn(4) ? queues_.back().sends.number : UINT32_MAX);
  Set(wqe, kContext / KeyContext::kStartAddr, data_.address);
  Set(wqe, kContext / KeyContext::kLen, data_.bytes.size());
  Set(wqe, kContext / KeyContext::kLogPageSize, Slips(4) ? input_.Below(64) : 12);
  if (key == 2 || !inlined) {
    driver::EncodeSegment(Segment(data_.bytes.size()), MutableAt(wqe, kEntries));
  } else {
    Set(wqe, kEntries / Field{0, 64}, data_.address);
    Set(wqe, kEntries / Field{64, 64}, data_.address + Bus::kPageBytes);
  }
  if (!input_.OneIn(2)) return wqe;
  Set(wqe, kUmr / UmrSegment::kSetsBsf, true);
  Set(wqe, kUmr / UmrSegment::kBsfOctwords, Bsf::kBytes / kOctwordBytes);
  Set(wqe, kContext / KeyContext::kBsfEn, true);
  std::ranges::copy(SomeBlockFormat(input_), std::back_inserter(wqe));
  return wqe;
}

std::vector<uint8_t> Mlx5Driver::EthernetWqe() {
  constexpr Section kEthernet{ControlSegment::kBytes * 8};
  constexpr size_t kInlineAt = ControlSegment::kBytes + EthernetSegment::kInlineOffset;
  std::vector<uint8_t> frame =
      SomeFrame({kOwnMac, kOwnAddress},
                {input_.OneOf({kPeerMac, kPeerMac, kOwnMac, kGroupMac}), kPeerAddress}, input_);
  if (Slips(2)) input_.Damage(Clip(ByteSpan(frame), 0, 96), std::endian::big);
  if (Slips(8)) frame.resize(input_.Below(96));
  CopyBytes(frame, data_.bytes);

  const size_t inlined = std::min<size_t>(frame.size(), input_.OneOf({0, 18, 66}));
  const size_t headers = (kInlineAt + inlined + kOctwordBytes - 1) / kOctwordBytes * kOctwordBytes;
  const uint32_t mss = input_.OneIn(4) ? 1 + input_.Below(2000) : 0;
  std::vector<uint8_t> wqe(headers + DataSegment::kBytes);
  Set(wqe, ControlSegment::kOpcode, mss == 0 ? WqeOpcode::kSend : WqeOpcode::kLso);
  Set(wqe, ControlSegment::kSignalled, true);
  Set(wqe, kEthernet / EthernetSegment::kL3Checksum, !input_.OneIn(4));
  Set(wqe, kEthernet / EthernetSegment::kL4Checksum, !input_.OneIn(4));
  Set(wqe, kEthernet / EthernetSegment::kMss, mss);
  Set(wqe, kEthernet / EthernetSegment::kInlineBytes, inlined);
  CopyBytes(ByteView(frame).first(inlined), ByteSpan(wqe).subspan(kInlineAt));
  driver::EncodeSegment(
      {data_.address + inlined, static_cast<uint32_t>(frame.size() - inlined), keys_[0]},
      ByteSpan(wqe).last(DataSegment::kBytes));
  return wqe;
}

void Mlx5Driver::PostSend(Ring& ring, ByteSpan wqe) {
  Set(wqe, ControlSegment::kOctwords, wqe.size() / kOctwordBytes);
  Set(wqe, ControlSegment::kIndex, ring.posted);
  Set(wqe, ControlSegment::kQueue, ring.number);
  if (Slips(4)) input_.Damage(wqe, std::endian::big);
  for (size_t at = 0; at < wqe.size(); at += kEntryBytes) {
    CopyBytes(Clip(wqe, at, kEntryBytes),
              ring.entries.subspan(size_t{ring.posted++ % kEntries} * kEntryBytes));
  }
  Set(ring.record, QpRecord::kSendCounter, ring.posted);
  if (Slips(32)) input_.Damage(ring.record, std::endian::big);
  WriteUar(UarLayout::kSend, input_.OneIn(2) ? wqe : wqe.first(sizeof(uint64_t)));
}

void Mlx5Driver::PostReceive(Ring& ring, bool shared) {
  if (ring.entries.empty()) return;
  const ByteSpan wqe =
      ring.entries.subspan(size_t{ring.posted++ % kEntries} * kEntryBytes, kEntryBytes);
  ByteSpan room = wqe;
  if (shared) {
    Set(wqe, LinkSegment::kNext, ring.posted % kEntries);
    room = room.subspan(LinkSegment::kBytes);
  }
  for (const driver::Segment& segment : {Segment(input_.OneIn(2) ? Length() : 8192), Segment(4096),
                                         driver::Segment{.key = DataSegment::kEndOfListKey}}) {
    driver::EncodeSegment(segment, room);
    room = room.subspan(DataSegment::kBytes);
  }
  if (Slips(8)) input_.Damage(wqe, std::endian::big);
  Set(ring.record, QpRecord::kReceiveCounter, ring.posted);
}

void Mlx5Driver::RingForEvents() {
  const Ring& cq = input_.Among(cqs_);
  const uint32_t consumer = input_.Below(4 * kEntries);
  std::array<uint8_t, CqDoorbell::kBytes> doorbell{};
  Set(cq.record, CqRecord::kConsumer, consumer);
  Set(doorbell, CqDoorbell::kConsumer, consumer);
  Set(doorbell, CqDoorbell::kSolicitedOnly, input_.OneIn(4));
  Set(doorbell, CqDoorbell::kCq, cq.number);
  WriteUar(UarLayout::kArmCq, doorbell);
  Set(doorbell, EqDoorbell::kEq, eq_);
  WriteUar(input_.OneOf({UarLayout::kArmEq, UarLayout::kUpdateEq}),
           ByteSpan(doorbell).first(EqDoorbell::kBytes));
}

void Mlx5Driver::WriteUar(uint32_t offset, ByteSpan bytes) {
  if (Slips(32)) input_.Damage(bytes, std::endian::big);
  bus_.slot().Write(0, uint64_t{uar_} * UarLayout::kBytes + offset, bytes);
}

}  // namespace weft::fuzz
