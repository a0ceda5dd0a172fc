#include "model/efa/transport/delivery.h"

#include "model/efa/card.h"
#include "model/efa/objects/address_handle.h"
#include "model/efa/objects/queue_pair.h"
#include "model/net/wire.h"

namespace weft::efa {
namespace {

using Destination = Expected<QueuePair*, const Cause*>;

Destination FindQp(Card& card, const net::Frame& packet) {
  const net::TransportHeaders& headers = packet.transport;
  const auto refuse = [&](const Cause& cause, std::string_view reason) {
    return card.Report(cause, "refused {} from {} for QP {}, {}.", headers.opcode.name(),
                       ToString(packet.ip.source), headers.destination_qp, reason);
  };
  QueuePair* qp = card.objects.qps.Find(headers.destination_qp);
  if (qp == nullptr) {
    return refuse(cause::kNoSuchQp,
                  "which does not exist. The sender has the wrong number, or the QP's program has "
                  "destroyed it or ended");
  }
  if (qp->abandoned() || qp->state() == QpState::kError) return card.Report(cause::kQpHasFailed);
  if (qp->state() < QpState::kRtr) return refuse(cause::kQpNotReceiving, "which is not yet in RTR");
  const net::Service service = qp->type() == QpType::kSrd ? net::Service::kSrd : net::Service::kUd;
  if (headers.opcode.service() != service) {
    return refuse(cause::kWrongService, "which is of another type");
  }
  if (headers.qkey != qp->qkey()) {
    return refuse(cause::kWrongQkey,
                  fmt::format("whose Q_Key is {:#x} and not {:#x}", qp->qkey(), headers.qkey));
  }
  return qp;
}

// Of a read or write that touches `size` bytes.
Destination FindTarget(Card& card, const net::Frame& packet, uint32_t size) {
  const net::TransportHeaders& headers = packet.transport;
  const Destination qp = FindQp(card, packet);
  if (!qp.ok()) return qp;
  if (card.objects.FindAh((*qp)->pd(), packet.ip.source) == nullptr) {
    return card.Report(cause::kUnknownPeer,
                       "QP {} refused {} from {}: its protection domain has no AH for that peer. "
                       "The target of a read or write must create one for the initiator first.",
                       headers.destination_qp, headers.opcode.name(), ToString(packet.ip.source));
  }
  if (uint64_t{headers.srd.offset} + size > headers.length) {
    return card.Report(cause::kInvalidRequest,
                       "refused {} from {} that lies outside its own range.", headers.opcode.name(),
                       ToString(packet.ip.source));
  }
  return qp;
}

KeyedRange RangeOf(const net::TransportHeaders& headers) {
  return {headers.rkey, headers.address, headers.length};
}

Completion Describe(const QueuePair& qp, const net::Frame& packet, uint32_t length) {
  const net::TransportHeaders& headers = packet.transport;
  const net::OpcodeTraits& traits = headers.opcode.traits();
  Completion completion{};
  Set(completion, CompletionEntry::kOperation, traits.write ? Operation::kWrite : Operation::kSend);
  Set(completion, CompletionEntry::kLength, length);
  Set(completion, CompletionEntry::kLengthHigh, length >> 16);
  Set(completion, CompletionEntry::kSourceQp, headers.source_qp);
  Set(completion, CompletionEntry::kHasImmediate, traits.immediate);
  Set(completion, CompletionEntry::kImmediate, traits.immediate ? headers.immediate : 0);
  const AddressHandle* ah = qp.card().objects.FindAh(qp.pd(), packet.ip.source);
  Set(completion, CompletionEntry::kAh,
      ah != nullptr ? format_as(ah->number) : CompletionEntry::kNoAh);
  if (ah == nullptr && qp.wants_source_gid()) {
    CopyBytes(qp.card().FindPeer(packet.ip.source).value_or(Peer{}).gid.bytes,
              ByteSpan(completion).subspan(CompletionEntry::kSourceGid));
  }
  return completion;
}

// Uses up a receive, for `header` and the packet's data.
const Cause* ReceiveSend(QueuePair& qp, const net::Frame& packet, const Payload& header) {
  Card& card = qp.card();
  ReceiveQueue& queue = qp.receives();
  const std::optional<Receive> receive = queue.Take();
  if (!receive) return card.Report(cause::kReceiveFailed);
  const uint32_t length = header.size() + packet.payload.size();
  if (length > receive->capacity()) {
    queue.Complete(*receive, CompletionStatus::kBadLength);
    return card.Report(cause::kReceiveOverflow,
                       "QP {} needs {} bytes for a message from {}{}, and its receive has {}.",
                       qp.number(), length, ToString(packet.ip.source),
                       header.size() != 0 ? ", with the 40 that come before a datagram" : "",
                       receive->capacity());
  }
  const Cause* failure = queue.Scatter(*receive, 0, header);
  if (failure == nullptr) failure = queue.Scatter(*receive, header.size(), packet.payload);
  if (failure != nullptr) {
    queue.Complete(*receive, failure->completion);
    return card.Report(cause::kReceiveFailed);
  }
  card.counters.Add(Counter::kRecvWrs);
  card.counters.Add(Counter::kRecvBytes, packet.payload.size());
  queue.Complete(*receive, CompletionStatus::kOk, Describe(qp, packet, length));
  return nullptr;
}

const Cause* ReceiveWrite(QueuePair& qp, const net::Frame& packet) {
  Card& card = qp.card();
  const net::TransportHeaders& headers = packet.transport;
  if (const Cause* failure = WriteMemory(qp, Access::kRemoteWrite, RangeOf(headers),
                                         headers.srd.offset, packet.payload)) {
    return failure;
  }
  card.counters.Add(Counter::kRdmaWriteRecvBytes, packet.payload.size());
  if (!headers.opcode.traits().immediate) return nullptr;
  const std::optional<Receive> receive = qp.receives().Take();
  if (!receive) return card.Report(cause::kReceiveFailed);
  qp.receives().Complete(*receive, CompletionStatus::kOk, Describe(qp, packet, headers.length));
  return nullptr;
}

}  // namespace

bool LacksReceive(const Card& card, const net::Frame& packet) {
  const net::OpcodeTraits& traits = packet.transport.opcode.traits();
  if (!traits.send && !traits.immediate) return false;
  QueuePair* qp = card.objects.qps.Find(packet.transport.destination_qp);
  return qp != nullptr && qp->receives().empty();
}

void DeliverDatagram(Card& card, const net::Frame& packet) {
  const Destination qp = FindQp(card, packet);
  if (!qp.ok()) return;
  if ((*qp)->receives().empty()) {
    card.Report(cause::kNoReceiveForDatagram,
                "QP {} dropped a datagram from {}: no receive was posted.", (*qp)->number(),
                ToString(packet.ip.source));
    return;
  }
  ReceiveSend(**qp, packet, Payload::Copy(net::GlobalRouteHeader(packet)));
}

const Cause* DeliverRequest(Card& card, const net::Frame& packet) {
  const bool send = packet.transport.opcode.traits().send;
  const Destination qp =
      send ? FindQp(card, packet) : FindTarget(card, packet, packet.payload.size());
  if (!qp.ok()) return qp.error();
  if (LacksReceive(card, packet)) return card.Report(cause::kNoReceive);
  return send ? ReceiveSend(**qp, packet, {}) : ReceiveWrite(**qp, packet);
}

Fetched ServeRead(Card& card, const net::Frame& packet) {
  const net::SrdHeader& srd = packet.transport.srd;
  const Destination qp = FindTarget(card, packet, srd.part_length);
  if (!qp.ok()) return qp.error();
  Fetched data =
      ReadMemory(**qp, Access::kRemoteRead, RangeOf(packet.transport), srd.offset, srd.part_length);
  if ((*qp)->abandoned()) return card.Report(cause::kQpHasFailed);
  if (data.ok()) card.counters.Add(Counter::kRdmaReadRespBytes, data->size());
  return data;
}

}  // namespace weft::efa
