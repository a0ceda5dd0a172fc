// How drivers read the card's counters.
#include <algorithm>
#include <initializer_list>

#include "model/devices/mlx5/commands/handlers.h"
#include "model/devices/mlx5/layout/port.h"

namespace weft::mlx5 {
namespace {

using enum Counter;

struct Place {
  Field field;
  Counter counter;
};

void Show(Card& card, ByteSpan out, std::initializer_list<Place> places) {
  const NicCounters& counters = card.ReadCounters();
  for (const Place& place : places) Set(out, place.field, counters[place.counter]);
}

// InfiniBand's error counters are narrow, and stop at their highest value.
void ShowSaturated(Card& card, ByteSpan out, std::initializer_list<Place> places) {
  const NicCounters& counters = card.ReadCounters();
  for (const Place& place : places) {
    Set(out, place.field,
        std::min(counters[place.counter], (uint64_t{1} << place.field.width) - 1));
  }
}

Status OnQueryVportCounters(const Call& call) {
  using V = VportCounters;
  const auto show = [&call](Section section, Counter packets, Counter bytes) {
    Show(call.card, MutableAt(call.out, section),
         {{TrafficCounter::kPackets, packets}, {TrafficCounter::kOctets, bytes}});
  };
  show(V::kReceivedIbUnicast, kRxVportRdmaUnicastPackets, kRxVportRdmaUnicastBytes);
  show(V::kTransmittedIbUnicast, kTxVportRdmaUnicastPackets, kTxVportRdmaUnicastBytes);
  show(V::kReceivedEthUnicast, kRxVportUnicastPackets, kRxVportUnicastBytes);
  show(V::kTransmittedEthUnicast, kTxVportUnicastPackets, kTxVportUnicastBytes);
  show(V::kReceivedEthMulticast, kRxVportMulticastPackets, kRxVportMulticastBytes);
  show(V::kTransmittedEthMulticast, kTxVportMulticastPackets, kTxVportMulticastBytes);
  show(V::kReceivedEthBroadcast, kRxVportBroadcastPackets, kRxVportBroadcastBytes);
  show(V::kTransmittedEthBroadcast, kTxVportBroadcastPackets, kTxVportBroadcastBytes);
  return Status::kOk;
}

Status OnQueryQueueCounters(const Call& call) {
  using Q = QCounters;
  const auto& sets = call.card.objects.counter_sets;
  const uint32_t number = Get(call.in, QueryQCounterIn::kCounterSetId);
  const CounterSet* set = sets.Find(number);
  if (set == nullptr) return RefuseUnknown(call.card, call.name, sets, number);
  if (set->use == CounterSet::Use::kReceiveQueues) {
    Show(call.card, call.out, {{Q::kOutOfBuffer, kRxOutOfBuffer}});
  } else if (set->use == CounterSet::Use::kRoce) {
    Show(call.card, call.out,
         {{Q::kRxWriteRequests, kRxWriteRequests},
          {Q::kRxReadRequests, kRxReadRequests},
          {Q::kRxAtomicRequests, kRxAtomicRequests},
          {Q::kRxDctConnect, kRxDctConnect},
          {Q::kOutOfBuffer, kOutOfBuffer},
          {Q::kOutOfSequence, kOutOfSequence},
          {Q::kDuplicateRequest, kDuplicateRequest},
          {Q::kRnrNakRetryErr, kRnrNakRetryErr},
          {Q::kPacketSeqErr, kPacketSeqErr},
          {Q::kImpliedNakSeqErr, kImpliedNakSeqErr},
          {Q::kLocalAckTimeoutErr, kLocalAckTimeoutErr},
          {Q::kReqRnrRetriesExceeded, kReqRnrRetriesExceeded},
          {Q::kRespLocalLengthError, kRespLocalLengthError},
          {Q::kRespCqeError, kRespCqeError},
          {Q::kReqCqeError, kReqCqeError},
          {Q::kReqRemoteInvalidRequest, kReqRemoteInvalidRequest},
          {Q::kReqRemoteAccessErrors, kReqRemoteAccessErrors},
          {Q::kRespRemoteAccessErrors, kRespRemoteAccessErrors},
          {Q::kReqTransportRetriesExceeded, kReqTransportRetriesExceeded},
          {Q::kRespCqeFlushError, kRespCqeFlushError},
          {Q::kReqCqeFlushError, kReqCqeFlushError},
          {Q::kRoceAdpRetrans, kRoceAdpRetrans}});
  }
  return Status::kOk;
}

Status OnQueryCongestion(const Call& call) {
  using C = CongestionCounters;
  Show(call.card, call.out,
       {{Widened(C::kRpCnpIgnoredHigh), kRpCnpIgnored},
        {Widened(C::kRpCnpHandledHigh), kRpCnpHandled},
        {Widened(C::kNpEcnMarkedRocePacketsHigh), kNpEcnMarkedRocePackets},
        {Widened(C::kNpCnpSentHigh), kNpCnpSent}});
  return Status::kOk;
}

}  // namespace

const CommandRows kStatisticsCommands = {
    {0x770, "QUERY_VPORT_COUNTER", OnQueryVportCounters},
    {0x771, "ALLOC_Q_COUNTER", Create<&Objects::counter_sets>},
    {0x772, "DEALLOC_Q_COUNTER", Destroy<&Objects::counter_sets>},
    {0x773, "QUERY_Q_COUNTER", OnQueryQueueCounters},
    {0x826, "QUERY_CONG_STATISTICS", OnQueryCongestion},
};

void ReadPortCounters(Card& card, ByteSpan data) {
  enum class Group : uint8_t {
    kIeee8023 = 0,
    kRfc2863 = 1,
    kRfc2819 = 2,
    kPhysical = 0x12,
    kInfiniband = 0x20
  };
  using I = Ieee8023Counters;
  const ByteSpan set = MutableAt(data, Ppcnt::kCounterSet);
  switch (Get<Group>(data, Ppcnt::kGrp)) {
    case Group::kIeee8023:
      Show(card, set,
           {{Widened(I::kAFramesTransmittedOkHigh), kTxPacketsPhy},
            {Widened(I::kAFramesReceivedOkHigh), kRxPacketsPhy},
            {Widened(I::kAFrameCheckSequenceErrorsHigh), kRxCrcErrorsPhy},
            {Widened(I::kAOctetsTransmittedOkHigh), kTxBytesPhy},
            {Widened(I::kAOctetsReceivedOkHigh), kRxBytesPhy},
            {Widened(I::kAPauseMacCtrlFramesReceivedHigh), kRxPauseCtrlPhy},
            {Widened(I::kAPauseMacCtrlFramesTransmittedHigh), kTxPauseCtrlPhy}});
      break;
    case Group::kRfc2863:
      Show(card, set,
           {{Widened(Rfc2863Counters::kIfInDiscardsHigh), kRxDiscardsPhy},
            {Widened(Rfc2863Counters::kIfOutErrorsHigh), kTxErrorsPhy}});
      break;
    case Group::kRfc2819:
      Show(card, set,
           {{Widened(Rfc2819Counters::kEtherStatsOversizePktsHigh), kRxOversizePktsPhy}});
      break;
    case Group::kPhysical:
      Show(card, set, {{PhysicalCounters::kLinkDownEvents, kLinkDownEventsPhy}});
      break;
    case Group::kInfiniband:
      ShowSaturated(card, set,
                    {{InfinibandPortCounters::kLinkDownedCounter, kLinkDownEventsPhy},
                     {InfinibandPortCounters::kPortRcvErrors, kRxCrcErrorsPhy},
                     {InfinibandPortCounters::kPortXmitDiscards, kTxErrorsPhy}});
      break;
  }
}

}  // namespace weft::mlx5
