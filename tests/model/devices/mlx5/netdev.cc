#include "tests/model/devices/mlx5/netdev.h"

#include <bit>

#include "model/devices/mlx5/layout/verbs.h"

namespace weft::mlx5 {
namespace {

constexpr uint32_t kLogEntries = std::countr_zero(Netdev::kEntries);

}  // namespace

Netdev::Netdev(Node& node, const net::MacAddress& steered)
    : firmware(node),
      node_(node),
      sq_(MakeQueue(Opcode::kCreateSq, Opcode::kModifySq, std::countr_zero(kBasicBlockBytes))),
      rq_(MakeQueue(Opcode::kCreateRq, Opcode::kModifyRq, std::countr_zero(DataSegment::kBytes))),
      buffers_(node.driver.memory().AllocateData(uint64_t{kEntries} * kBufferBytes)) {
  Steer(steered);
}

// Both kinds of context place these fields alike.
Netdev::Queue Netdev::MakeQueue(Opcode create, Opcode modify, uint32_t log_stride) {
  constexpr Section kCq = CreateCqIn::kCqContext;
  constexpr Section kWq = QueueCommand::kCtx / RqContext::kWq;
  constexpr uint32_t kReady = 1;
  driver::Memory& memory = node_.driver.memory();
  Queue queue{.ring = memory.AllocateQueue(kEntries << log_stride),
              .record = memory.AllocateQueue(QpRecord::kBytes),
              .completions = memory.AllocateQueue(uint64_t{kEntries} * Cqe::kBytes)};
  const uint32_t cq =
      firmware.Make(Message(Opcode::kCreateCq)
                        .With(kCq / CqContext::kLogCqSize, kLogEntries)
                        .With(kCq / CqContext::kOi, true)
                        .With(kCq / CqContext::kCEqnOrApuElement, node_.driver.eq())
                        .With(CreateCqIn::kPas / kFirstPage, queue.completions.address));
  queue.number = firmware.Make(Message(create)
                                   .With(QueueCommand::kCtx / RqContext::kCqn, cq)
                                   .With(kWq / WqContext::kWqType, WqContext::kCyclic)
                                   .With(kWq / WqContext::kPd, node_.driver.pd())
                                   .With(kWq / WqContext::kDbrAddr, queue.record.address)
                                   .With(kWq / WqContext::kLogWqSz, kLogEntries)
                                   .With(kWq / WqContext::kLogWqStride, log_stride)
                                   .With(kWq / WqContext::kPas / kFirstPage, queue.ring.address));
  firmware.Make(Message(modify, queue.number).With(QueueCommand::kCtx / RqContext::kState, kReady));
  return queue;
}

void Netdev::Steer(const net::MacAddress& address) {
  constexpr Section kContext = QueueCommand::kCtx;
  constexpr Section kFlow = FlowEntryCommand::kFlowContext;
  constexpr Section kDestination = kFlow / FlowContext::kDestination;
  constexpr Field kDestinationMac{HeaderMatch::kDmac4716.bit, 48};
  const uint32_t rqt =
      firmware.Make(Message(Opcode::kCreateRqt)
                        .With(kContext / RqtContext::kRqtActualSize, 1)
                        .With(kContext / RqtContext::kRqNum / Field{0, 32}, rq_.number));
  const uint32_t tir = firmware.Make(Message(Opcode::kCreateTir)
                                         .With(kContext / TirContext::kDispType, 1)
                                         .With(kContext / TirContext::kIndirectTable, rqt));
  const uint32_t table = firmware.Make(Message(Opcode::kCreateFlowTable));
  const auto on_table = [table](Opcode opcode) {
    return Message(opcode).With(FlowTableCommand::kTableId, table);
  };
  const uint32_t group =
      firmware.Make(on_table(Opcode::kCreateFlowGroup)
                        .With(CreateGroupIn::kMatchCriteria / kDestinationMac, UINT64_MAX));
  firmware.Make(on_table(Opcode::kSetFlowTableEntry)
                    .With(kFlow / FlowContext::kGroupId, group)
                    .With(kFlow / FlowContext::kMatchValue / kDestinationMac, address.number())
                    .With(kFlow / FlowContext::kAction, FlowContext::kForward)
                    .With(kFlow / FlowContext::kDestinationListSize, 1)
                    .With(kDestination / FlowDestination::kDestinationType, FlowDestination::kTir)
                    .With(kDestination / FlowDestination::kDestinationId, tir));
  firmware.Make(on_table(Opcode::kSetFlowTableRoot));
}

void Netdev::Send(ByteView frame, uint16_t mss) {
  const driver::Buffer copy = node_.driver.memory().AllocateData(frame.size());
  CopyBytes(frame, copy.bytes());
  std::array<uint8_t, 3 * kOctwordBytes> wqe{};
  const ByteSpan ethernet = ByteSpan(wqe).subspan(ControlSegment::kBytes);
  Set(wqe, ControlSegment::kOpcode, mss == 0 ? WqeOpcode::kSend : WqeOpcode::kLso);
  Set(wqe, ControlSegment::kOctwords, wqe.size() / kOctwordBytes);
  Set(ethernet, EthernetSegment::kL3Checksum, true);
  Set(ethernet, EthernetSegment::kL4Checksum, true);
  Set(ethernet, EthernetSegment::kMss, mss);
  driver::EncodeSegment(
      {format_as(copy.address), static_cast<uint32_t>(frame.size()), node_.driver.key()},
      ByteSpan(wqe).last(DataSegment::kBytes));
  PostWqe(wqe);
}

void Netdev::PostWqe(ByteView block) {
  const ByteSpan entry =
      sq_.ring.bytes().subspan(size_t{sq_.posted % kEntries} * kBasicBlockBytes, kBasicBlockBytes);
  CopyBytes(block, entry);
  Set(entry, ControlSegment::kQueue, sq_.number);
  Set(sq_.record.bytes(), QpRecord::kSendCounter, ++sq_.posted);
  node_.driver.WriteUar(node_.driver.uar(), UarLayout::kSend, entry.first(sizeof(uint64_t)));
}

void Netdev::PostReceives(uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) {
    const uint64_t index = rq_.posted++ % kEntries;
    driver::EncodeSegment(
        {format_as(buffers_.address + index * kBufferBytes), kBufferBytes, node_.driver.key()},
        rq_.ring.bytes().subspan(index * DataSegment::kBytes));
  }
  Set(rq_.record.bytes(), QpRecord::kReceiveCounter, rq_.posted);
}

std::vector<Netdev::Packet> Netdev::Received() {
  node_.simulation.RunFor(Milliseconds(1));
  std::vector<Packet> packets;
  for (; received_ < kEntries; ++received_) {
    const ByteView entry =
        rq_.completions.bytes().subspan(size_t{received_} * Cqe::kBytes, Cqe::kBytes);
    if (Get<CqeOpcode>(entry, Cqe::kOpcode) != CqeOpcode::kSend) break;
    const ByteView bytes =
        buffers_.bytes().subspan(size_t{received_} * kBufferBytes, Get(entry, Cqe::kByteCount));
    packets.push_back({{bytes.begin(), bytes.end()}, {entry.begin(), entry.end()}});
  }
  return packets;
}

std::vector<uint8_t> TcpFrame(const net::MacAddress& to, uint32_t data_bytes) {
  std::vector<uint8_t> frame(kTcpDataAt + data_bytes);
  for (uint32_t i = 0; i < data_bytes; ++i) frame[kTcpDataAt + i] = i % 251;
  CopyBytes(to.bytes, frame);
  Set(frame, net::EthernetLayout::kType, net::EtherType::kIpv4);
  frame[kIpAt.bit / 8] = 0x45;
  Set(frame, kIpAt / net::Ipv4Layout::kTotalLength, frame.size() - net::kEthernetHeaderBytes);
  Set(frame, kIpAt / net::Ipv4Layout::kProtocol, net::kProtocolTcp);
  Set(frame, kTcpAt / net::TcpLayout::kHeaderWords, 5);
  Set(frame, kTcpAt / net::TcpLayout::kPush, true);
  return frame;
}

}  // namespace weft::mlx5
