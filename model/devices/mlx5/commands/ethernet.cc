// The commands for Ethernet queues, and for the tables that spread packets over them: their
// handlers, and then their decoding.
#include "model/devices/mlx5/layout/ethernet.h"

#include <utility>

#include "model/devices/mlx5/commands/handlers.h"

namespace weft::mlx5 {
namespace {

// Returns the queue's CQ.
Result<CompletionQueue*> CheckQueue(Card& card, std::string_view command, const EthernetRing& ring,
                                    uint32_t min_stride, uint32_t max_stride) {
  CompletionQueue* cq = Usable(card, card.objects.cqs, ring.cq);
  if (cq == nullptr) return RefuseUnknown(card, command, card.objects.cqs, ring.cq);
  if (FromUser(card) && Usable(card, card.objects.pds, ring.pd) == nullptr)
    return RefuseUnknown(card, command, card.objects.pds, ring.pd);
  const Status status =
      CheckWorkQueue(card, command, ring.buffer, ring.entries, ring.stride, min_stride, max_stride);
  if (status != Status::kOk) return status;
  return cq;
}

Status CheckRateIndex(Card& card, std::string_view command, uint32_t index) {
  if (index == 0 || card.objects.rate_limits.contains(index)) return Status::kOk;
  return card.Refuse(cause::kUnknownObject, "refused {}: it has no rate at index {}.", command,
                     index);
}

// The command says which state it expects the queue to leave.
Result<Done> Move(EthernetQueue& queue, QueueState from, QueueState to) {
  if (queue.Move(from, to)) return Done();
  return queue.Refuse(cause::kWrongObjectState, "cannot go from state {} to {}: it is in {}.",
                      static_cast<int>(from), static_cast<int>(to),
                      static_cast<int>(queue.state()));
}

}  // namespace

Result<uint32_t> Execute(Card& card, const AllocTransportDomain& /*command*/) {
  return Insert(card, AllocTransportDomain::kName, card.objects.transport_domains);
}

Result<Done> Execute(Card& card, const DeallocTransportDomain& command) {
  return Erase(card, DeallocTransportDomain::kName, card.objects.transport_domains, command.domain);
}

Result<Done> Execute(Card& card, const SetRateLimit& command) {
  if (command.index == 0 || command.index >= Capabilities::kRateLimits) {
    return card.Refuse(cause::kBadArgument, "refused {}: its table has no index {}.",
                       SetRateLimit::kName, command.index);
  }
  if (command.limit.kbps == 0) {
    card.objects.rate_limits.erase(command.index);
  } else {
    card.objects.rate_limits[command.index] = command.limit;
  }
  return Done();
}

Result<uint32_t> Execute(Card& card, const CreateSq& command) {
  if (const Status status = CheckRawTransmit(card, CreateSq::kName); status != Status::kOk)
    return status;
  if (const Status status = CheckRateIndex(card, CreateSq::kName, command.rate_index);
      status != Status::kOk)
    return status;
  const auto cq =
      CheckQueue(card, CreateSq::kName, command.ring, kBasicBlockBytes, kBasicBlockBytes);
  if (!cq.ok()) return cq.error();
  auto& sqs = card.objects.sqs;
  return Insert(card, CreateSq::kName, sqs, card, card.objects.keys, card.objects.steering,
                card.objects.rate_limits, NextOf(sqs), command, **cq);
}

Result<Done> Execute(Card& card, const ModifySq& command) {
  EthernetSendQueue* sq = Usable(card, card.objects.sqs, command.sq);
  if (sq == nullptr) return RefuseUnknown(card, ModifySq::kName, card.objects.sqs, command.sq);
  if (const Status status = CheckRateIndex(card, ModifySq::kName, command.rate_index.value_or(0));
      status != Status::kOk)
    return status;
  const Result<Done> moved = Move(*sq, command.from, command.to);
  if (moved.ok()) sq->rate_index = command.rate_index.value_or(sq->rate_index);
  return moved;
}

Result<QueueState> Execute(Card& card, const QuerySq& command) {
  const EthernetSendQueue* sq = Usable(card, card.objects.sqs, command.sq);
  if (sq == nullptr) return RefuseUnknown(card, QuerySq::kName, card.objects.sqs, command.sq);
  return sq->state();
}

Result<Done> Execute(Card& card, const DestroySq& command) {
  return Erase(card, DestroySq::kName, card.objects.sqs, command.sq);
}

Result<uint32_t> Execute(Card& card, const CreateRq& command) {
  const auto cq = CheckQueue(card, CreateRq::kName, command.ring, DataSegment::kBytes,
                             Capabilities::kMaxReceiveWqeBytes);
  if (!cq.ok()) return cq.error();
  auto& rqs = card.objects.rqs;
  if (const auto& strides = command.strides;
      strides && (strides->log_count < Capabilities::kLogMinStrides ||
                  strides->log_count > Capabilities::kLogMaxStrides ||
                  strides->log_bytes < Capabilities::kLogMinStrideBytes ||
                  strides->log_bytes > Capabilities::kLogMaxStrideBytes)) {
    return card.Refuse(cause::kBadArgument,
                       "refused CREATE_RQ: a WQE cannot have 2^{} strides of 2^{} bytes.",
                       strides->log_count, strides->log_bytes);
  }
  return Insert(card, CreateRq::kName, rqs, card, card.objects.keys, NextOf(rqs), command, **cq);
}

Result<Done> Execute(Card& card, const ModifyRq& command) {
  EthernetReceiveQueue* rq = Usable(card, card.objects.rqs, command.rq);
  if (rq == nullptr) return RefuseUnknown(card, ModifyRq::kName, card.objects.rqs, command.rq);
  rq->strips_vlan = command.strips_vlan.value_or(rq->strips_vlan);
  return Move(*rq, command.from, command.to);
}

Result<QueueState> Execute(Card& card, const QueryRq& command) {
  const EthernetReceiveQueue* rq = Usable(card, card.objects.rqs, command.rq);
  if (rq == nullptr) return RefuseUnknown(card, QueryRq::kName, card.objects.rqs, command.rq);
  return rq->state();
}

Result<Done> Execute(Card& card, const DestroyRq& command) {
  return Erase(card, DestroyRq::kName, card.objects.rqs, command.rq);
}

Result<uint32_t> Execute(Card& card, const CreateRqt& command) {
  if (command.rqs.empty()) return card.Refuse(cause::kBadArgument, "refused an RQT with no queue.");
  if (const Status status = CheckOwn(card, CreateRqt::kName, card.objects.rqs, command.rqs);
      status != Status::kOk)
    return status;
  return Insert(card, CreateRqt::kName, card.objects.rqts, command.rqs);
}

Result<Done> Execute(Card& card, const DestroyRqt& command) {
  return Erase(card, DestroyRqt::kName, card.objects.rqts, command.rqt);
}

Result<uint32_t> Execute(Card& card, const CreateTir& command) {
  const Status status =
      command.tir.indirect
          ? CheckOwn(card, CreateTir::kName, card.objects.rqts, {command.tir.target})
          : CheckOwn(card, CreateTir::kName, card.objects.rqs, {command.tir.target});
  if (status != Status::kOk) return status;
  return Insert(card, CreateTir::kName, card.objects.tirs, command.tir);
}

Result<Done> Execute(Card& card, const DestroyTir& command) {
  return Erase(card, DestroyTir::kName, card.objects.tirs, command.tir);
}

namespace {

ByteView ContextOf(const Call& call) { return At(call.in, QueueCommand::kCtx); }

// These fields lie at the same offsets in the contexts of SQs and RQs.
Result<EthernetRing> DecodeRing(const Call& call, bool striding = false) {
  const ByteView wq = At(ContextOf(call), RqContext::kWq);
  if (!striding && Get(wq, WqContext::kWqType) != WqContext::kCyclic)
    return RefuseUnsupported(call, "Ethernet queues that are linked lists");
  EthernetRing ring{
      .pd = Get<PdNumber>(wq, WqContext::kPd),
      .buffer = DecodeBuffer<WqContext, WqContext::kLogWqPgSz>(wq, At(wq, WqContext::kPas)),
      .record = Get<DmaAddress>(wq, WqContext::kDbrAddr),
      .entries = 1U << Get(wq, WqContext::kLogWqSz),
      .stride = 1U << Get(wq, WqContext::kLogWqStride),
      .cq = Get<CqNumber>(ContextOf(call), RqContext::kCqn),
      .user_index = Get(ContextOf(call), RqContext::kUserIndex)};
  if (const Status status = PlaceWq(call, wq, ring.buffer, ring.record); status != Status::kOk)
    return status;
  return ring;
}

std::optional<Strides> DecodeStrides(const Call& call) {
  const ByteView wq = At(ContextOf(call), RqContext::kWq);
  if (Get(wq, WqContext::kWqType) != WqContext::kCyclicStriding) return std::nullopt;
  return Strides{Get(wq, WqContext::kLogWqeNumOfStrides) + Capabilities::kLogMinStrides,
                 Get(wq, WqContext::kLogWqeStrideSize) + Capabilities::kLogMinStrideBytes,
                 Get<bool>(wq, WqContext::kTwoByteShiftEn)};
}

Status OnSetRateLimit(const Call& call) {
  const ByteView context = At(call.in, RateLimitIn::kCtx);
  return Answer(call, SetRateLimit{Get(call.in, RateLimitIn::kRateLimitIndex),
                                   {Get(context, RateLimitContext::kRateLimit),
                                    Get(context, RateLimitContext::kBurstUpperBound)}});
}

Status OnCreateTis(const Call& call) {
  if (const Status status = CheckRawTransmit(call.card, call.name); status != Status::kOk)
    return status;
  return Create<&Objects::tises>(call, Get(ContextOf(call), TisContext::kTransportDomain));
}

Status OnCreateSq(const Call& call) {
  const Result<EthernetRing> ring = DecodeRing(call);
  if (!ring.ok()) return ring.error();
  const uint32_t* domain = call.card.objects.tises.Find(Get(ContextOf(call), SqContext::kTisNum0));
  return Answer(call, CreateSq{*ring, domain != nullptr ? *domain : 0,
                               Get(ContextOf(call), SqContext::kPacketPacingRateLimitIndex)});
}

Status OnCreateRq(const Call& call) {
  const ByteView context = ContextOf(call);
  if (Get(context, RqContext::kMemRqType) != 0) {
    return RefuseUnsupported(call, "shared receive queues");
  }
  const std::optional<Strides> strides = DecodeStrides(call);
  const Result<EthernetRing> ring = DecodeRing(call, strides.has_value());
  if (!ring.ok()) return ring.error();
  const uint32_t counters = Get(context, RqContext::kCounterSetId);
  if (CounterSet* set = Usable(call.card, call.card.objects.counter_sets, counters)) {
    // The driver's drop queue has a single entry, and a counter set of its own.
    set->use = ring->entries > 1 ? CounterSet::Use::kReceiveQueues : CounterSet::Use::kNothing;
  }
  return Answer(call, CreateRq{.ring = *ring,
                               .strips_vlan = !Get<bool>(context, RqContext::kVsd),
                               .flushes_in_error = Get<bool>(context, RqContext::kFlushInErrorEn),
                               .strides = strides});
}

template <typename Command>
Command DecodeMove(const Call& call) {
  return {NamedObject(call), Get<QueueState>(call.in, QueueCommand::kRqState),
          Get<QueueState>(ContextOf(call), RqContext::kState)};
}

Status OnModifySq(const Call& call) {
  auto command = DecodeMove<ModifySq>(call);
  if ((Get<uint64_t>(call.in, QueueCommand::kModifyBitmask) & QueueCommand::kSetsRateLimit) != 0) {
    command.rate_index = Get(ContextOf(call), SqContext::kPacketPacingRateLimitIndex);
  }
  return Answer(call, command);
}

Status OnModifyRq(const Call& call) {
  auto command = DecodeMove<ModifyRq>(call);
  const auto changes = Get<uint64_t>(call.in, QueueCommand::kModifyBitmask);
  if ((changes & QueueCommand::kSetsVlanStripping) != 0) {
    command.strips_vlan = !Get<bool>(ContextOf(call), RqContext::kVsd);
  }
  return Answer(call, command);
}

template <typename Command>
Status OnQuery(const Call& call) {
  const Result<QueueState> state = Execute(call.card, Command{NamedObject(call)});
  if (state.ok()) Set(MutableAt(call.out, QueueCommand::kCtx), RqContext::kState, *state);
  return state.error();
}

Result<Rqt> DecodeRqt(const Call& call) {
  const ByteView context = ContextOf(call);
  Rqt queues(Get(context, RqtContext::kRqtActualSize));
  if (queues.empty() || queues.size() > 1U << Capabilities::kLogMaxRqtEntries) {
    return call.card.Refuse(cause::kBadArgument, "refused {}: it cannot have {} entries.",
                            call.name, queues.size());
  }
  for (uint32_t i = 0; i < queues.size(); ++i) {
    queues[i] = Get(At(context, RqtContext::kRqNum), {i * 32 + 8, 24});
  }
  return queues;
}

Status OnCreateRqt(const Call& call) {
  Result<Rqt> queues = DecodeRqt(call);
  return queues.ok() ? Answer(call, CreateRqt{std::move(*queues)}) : queues.error();
}

Status OnModifyRqt(const Call& call) {
  const auto& rqts = call.card.objects.rqts;
  Rqt* rqt = Usable(call.card, rqts, NamedObject(call));
  if (rqt == nullptr) return RefuseUnknown(call.card, call.name, rqts, NamedObject(call));
  Result<Rqt> queues = DecodeRqt(call);
  if (!queues.ok()) return queues.error();
  if (const Status status = CheckOwn(call.card, call.name, call.card.objects.rqs, *queues);
      status != Status::kOk)
    return status;
  *rqt = std::move(*queues);
  return Status::kOk;
}

FlowHash DecodeHash(ByteView context) {
  FlowHash hash{.function = Get<FlowHash::Function>(context, TirContext::kRxHashFn),
                .fields = Get(At(context, TirContext::kRxHashFieldSelectorOuter),
                              HashFields::kSelectedFields)};
  CopyBytes(At(context, TirContext::kRxHashToeplitzKey), hash.key);
  return hash;
}

bool HearsOwnMulticast(ByteView context) {
  return (Get(context, TirContext::kSelfLbBlock) & TirContext::kOwnMulticast) != 0;
}

Status OnCreateTir(const Call& call) {
  const ByteView context = ContextOf(call);
  if (Get(context, TirContext::kPacketMergeMask) != 0) return RefuseUnsupported(call, "LRO");
  const bool indirect = Get<bool>(context, TirContext::kDispType);
  return Answer(call, CreateTir{{.indirect = indirect,
                                 .target = Get(context, indirect ? TirContext::kIndirectTable
                                                                 : TirContext::kInlineRqn),
                                 .hash = DecodeHash(context),
                                 .domain = Get(context, TirContext::kTransportDomain),
                                 .hears_own_multicast = HearsOwnMulticast(context)}});
}

Status OnModifyTir(const Call& call) {
  const auto& tirs = call.card.objects.tirs;
  Tir* tir = Usable(call.card, tirs, NamedObject(call));
  if (tir == nullptr) return RefuseUnknown(call.card, call.name, tirs, NamedObject(call));
  const ByteView context = ContextOf(call);
  if (Get(context, TirContext::kPacketMergeMask) != 0) return RefuseUnsupported(call, "LRO");
  const ByteView changes = At(call.in, ModifyTirIn::kBitmask);
  if (Get<bool>(changes, TirFields::kHash)) tir->hash = DecodeHash(context);
  if (Get<bool>(changes, TirFields::kSelfLbEn))
    tir->hears_own_multicast = HearsOwnMulticast(context);
  return Status::kOk;
}

Status OnQueryTir(const Call& call) {
  const auto& tirs = call.card.objects.tirs;
  const Tir* tir = Usable(call.card, tirs, NamedObject(call));
  if (tir == nullptr) return RefuseUnknown(call.card, call.name, tirs, NamedObject(call));
  const ByteSpan context = MutableAt(call.out, QueueCommand::kCtx);
  Set(context, TirContext::kDispType, tir->indirect);
  Set(context, tir->indirect ? TirContext::kIndirectTable : TirContext::kInlineRqn, tir->target);
  Set(context, TirContext::kTransportDomain, tir->domain);
  Set(context, TirContext::kSelfLbBlock, tir->hears_own_multicast ? TirContext::kOwnMulticast : 0);
  Set(context, TirContext::kRxHashFn, tir->hash.function);
  Set(MutableAt(context, TirContext::kRxHashFieldSelectorOuter), HashFields::kSelectedFields,
      tir->hash.fields);
  CopyBytes(tir->hash.key, MutableAt(context, TirContext::kRxHashToeplitzKey));
  return Status::kOk;
}

Status OnQueryTis(const Call& call) {
  const auto& tises = call.card.objects.tises;
  const uint32_t* domain = Usable(call.card, tises, NamedObject(call));
  if (domain == nullptr) return RefuseUnknown(call.card, call.name, tises, NamedObject(call));
  Set(MutableAt(call.out, QueryTisOut::kTisContext), TisContext::kTransportDomain, *domain);
  return Status::kOk;
}

}  // namespace

const CommandRows kEthernetCommands = {
    {0x780, SetRateLimit::kName, OnSetRateLimit},
    {0x816, AllocTransportDomain::kName, OnAlloc<AllocTransportDomain>},
    {0x817, DeallocTransportDomain::kName, Destroy<&Objects::transport_domains>},
    {0x900, CreateTir::kName, OnCreateTir},
    {0x901, "MODIFY_TIR", OnModifyTir},
    {0x902, DestroyTir::kName, Destroy<&Objects::tirs>},
    {0x903, "QUERY_TIR", OnQueryTir},
    {0x904, CreateSq::kName, OnCreateSq},
    {0x905, ModifySq::kName, OnModifySq},
    {0x906, DestroySq::kName, Destroy<&Objects::sqs>},
    {0x907, QuerySq::kName, OnQuery<QuerySq>},
    {0x908, CreateRq::kName, OnCreateRq},
    {0x909, ModifyRq::kName, OnModifyRq},
    {0x90a, DestroyRq::kName, Destroy<&Objects::rqs>},
    {0x90b, QueryRq::kName, OnQuery<QueryRq>},
    {0x912, "CREATE_TIS", OnCreateTis},
    {0x914, "DESTROY_TIS", Destroy<&Objects::tises>},
    {0x915, "QUERY_TIS", OnQueryTis},
    {0x916, CreateRqt::kName, OnCreateRqt},
    {0x917, "MODIFY_RQT", OnModifyRqt},
    {0x918, "DESTROY_RQT", Destroy<&Objects::rqts>},
};

}  // namespace weft::mlx5
