#include "model/devices/efa/transport/delivery.h"

#include "model/devices/efa/events.h"
#include "model/net/wire.h"

namespace weft::efa {
namespace {

KeyedRange RangeOf(const net::TransportHeaders& headers) {
  return {headers.rkey, headers.address, headers.length};
}

}  // namespace

Delivery::Destination Delivery::FindQp(const net::Frame& packet) {
  const net::TransportHeaders& headers = packet.transport;
  const auto refuse = [&](const auto& event, auto... more) {
    return card_.Report(event(headers.opcode, packet.ip.source, headers.destination_qp, more...));
  };
  QueuePair* qp = qps_.Find(headers.destination_qp);
  if (qp == nullptr) return refuse(event::kNoSuchQp);
  if (qp->abandoned() || qp->state() == QpState::kError) return card_.Report(cause::kQpHasFailed);
  if (qp->state() < QpState::kRtr) return refuse(event::kQpNotReceiving);
  const net::Service service = qp->type() == QpType::kSrd ? net::Service::kSrd : net::Service::kUd;
  if (headers.opcode.service() != service) return refuse(event::kWrongService);
  if (headers.qkey != qp->qkey()) {
    card_.counters.Add(Counter::kQkeyViol);
    return refuse(event::kWrongQkey, qp->qkey(), headers.qkey);
  }
  return qp;
}

// Of a read or write that touches `size` bytes.
Delivery::Destination Delivery::FindTarget(const net::Frame& packet, uint32_t size) {
  const net::TransportHeaders& headers = packet.transport;
  const Destination qp = FindQp(packet);
  if (!qp.ok()) return qp;
  if (ahs_.FindByPeer((*qp)->pd(), packet.ip.source) == nullptr) {
    return (*qp)->Report(event::kNoReverseAh(headers.opcode, packet.ip.source));
  }
  if (uint64_t{headers.srd.offset} + size > headers.length) {
    return card_.Report(event::kOutsideOwnRange(headers.opcode, packet.ip.source));
  }
  return qp;
}

Completion Delivery::Describe(const QueuePair& qp, const net::Frame& packet, uint32_t length) {
  const net::TransportHeaders& headers = packet.transport;
  const net::OpcodeTraits& traits = headers.opcode.traits();
  Completion completion{};
  Set(completion, CompletionEntry::kOperation, traits.write ? Operation::kWrite : Operation::kSend);
  Set(completion, CompletionEntry::kLength, length);
  Set(completion, CompletionEntry::kLengthHigh, length >> 16);
  Set(completion, CompletionEntry::kSourceQp, headers.source_qp);
  Set(completion, CompletionEntry::kHasImmediate, traits.immediate);
  Set(completion, CompletionEntry::kImmediate, traits.immediate ? headers.immediate : 0);
  const AddressHandle* ah = ahs_.FindByPeer(qp.pd(), packet.ip.source);
  Set(completion, CompletionEntry::kAh,
      ah != nullptr ? format_as(ah->number) : CompletionEntry::kNoAh);
  if (ah == nullptr && qp.wants_source_gid()) {
    CopyBytes(card_.FindPeer(packet.ip.source).value_or(Peer{}).gid.bytes,
              ByteSpan(completion).subspan(CompletionEntry::kSourceGid));
  }
  return completion;
}

// Uses up a receive, for `header` and the packet's data.
const Cause* Delivery::ReceiveSend(QueuePair& qp, const net::Frame& packet, const Payload& header) {
  ReceiveQueue& queue = qp.receives();
  const std::optional<Receive> receive = queue.Take();
  if (!receive) return card_.Report(cause::kReceiveFailed);
  const uint32_t length = header.size() + packet.payload.size();
  if (length > receive->capacity()) {
    queue.Complete(*receive, CompletionStatus::kBadLength);
    const auto& event = header.size() != 0 ? event::kDatagramTooLong : event::kMessageTooLong;
    return qp.Report(event(length, packet.ip.source, receive->capacity()));
  }
  const Cause* failure = queue.Scatter(*receive, 0, header);
  if (failure == nullptr) failure = queue.Scatter(*receive, header.size(), packet.payload);
  if (failure != nullptr) {
    queue.Complete(*receive, failure->completion);
    return card_.Report(cause::kReceiveFailed);
  }
  card_.counters.Add(Counter::kRecvWrs);
  card_.counters.Add(Counter::kRecvBytes, packet.payload.size());
  queue.Complete(*receive, CompletionStatus::kOk, Describe(qp, packet, length));
  return nullptr;
}

const Cause* Delivery::ReceiveWrite(QueuePair& qp, const net::Frame& packet) {
  const net::TransportHeaders& headers = packet.transport;
  if (const Cause* failure = WriteMemory(qp, Access::kRemoteWrite, RangeOf(headers),
                                         headers.srd.offset, packet.payload)) {
    return failure;
  }
  card_.counters.Add(Counter::kRdmaWriteRecvBytes, packet.payload.size());
  if (!headers.opcode.traits().immediate) return nullptr;
  const std::optional<Receive> receive = qp.receives().Take();
  if (!receive) return card_.Report(cause::kReceiveFailed);
  qp.receives().Complete(*receive, CompletionStatus::kOk, Describe(qp, packet, headers.length));
  return nullptr;
}

bool Delivery::LacksReceive(const net::Frame& packet) const {
  const net::OpcodeTraits& traits = packet.transport.opcode.traits();
  if (!traits.send && !traits.immediate) return false;
  QueuePair* qp = qps_.Find(packet.transport.destination_qp);
  return qp != nullptr && qp->receives().empty();
}

void Delivery::DeliverDatagram(const net::Frame& packet) {
  const Destination qp = FindQp(packet);
  if (!qp.ok()) return;
  if ((*qp)->receives().empty()) {
    (*qp)->Report(event::kNoReceiveForDatagram(packet.ip.source));
    return;
  }
  ReceiveSend(**qp, packet, Payload::Copy(net::GlobalRouteHeader(packet)));
}

const Cause* Delivery::DeliverRequest(const net::Frame& packet) {
  const bool send = packet.transport.opcode.traits().send;
  const Destination qp = send ? FindQp(packet) : FindTarget(packet, packet.payload.size());
  if (!qp.ok()) return qp.error();
  if (LacksReceive(packet)) return card_.Report(cause::kNoReceive);
  return send ? ReceiveSend(**qp, packet, {}) : ReceiveWrite(**qp, packet);
}

Fetched Delivery::ServeRead(const net::Frame& packet) {
  const net::SrdHeader& srd = packet.transport.srd;
  const Destination qp = FindTarget(packet, srd.part_length);
  if (!qp.ok()) return qp.error();
  Fetched data =
      ReadMemory(**qp, Access::kRemoteRead, RangeOf(packet.transport), srd.offset, srd.part_length);
  if ((*qp)->abandoned()) return card_.Report(cause::kQpHasFailed);
  if (data.ok()) card_.counters.Add(Counter::kRdmaReadRespBytes, data->size());
  return data;
}

}  // namespace weft::efa
