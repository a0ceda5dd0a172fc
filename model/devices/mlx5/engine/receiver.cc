#include "model/devices/mlx5/engine/receiver.h"

#include <algorithm>

#include "model/devices/mlx5/ethernet/vport_counters.h"
#include "model/devices/mlx5/events.h"

namespace weft::mlx5 {

namespace {

// Zero is none, as in a tag that only carries a priority.
uint16_t VlanOf(const net::Frame& frame) { return frame.ethernet.vlan.value_or(0) & 0xfff; }

// When the card has all that it needs to handle a packet.
Time LoadState(const QueuePair& qp, const net::TransportHeaders& headers) {
  const net::OpcodeTraits& traits = headers.opcode.traits();
  Caches& caches = qp.card().caches;
  const Time context = qp.LoadContext();
  if (traits.response) {
    const bool has_data = headers.opcode.operation() != net::Operation::kAcknowledge;
    return has_data && traits.aeth ? caches.LoadWqe(context) : context;
  }
  if (!(traits.reth || traits.atomic_eth) || !OutgrowCaches(qp.keys(), caches)) return context;
  return LoadTranslation(qp, headers.rkey, headers.address, context);
}

}  // namespace

void Receiver::Clear() {
  buffer_.Clear();
  buffered_bytes_ = 0;
  SetCongested(false);
}

bool Receiver::Admit(const net::Frame& frame) {
  const PortSettings& settings = card_.port_settings;
  if (frame.flipped_bit) {
    card_.Report(cause::kCorruptFrame);
  } else if (card_.failed || !settings.administratively_up ||
             (frame.is_roce() && frame.ethernet.destination != settings.mac &&
              !addresses_.multicast_groups.contains(frame.ip.destination))) {
    card_.Report(cause::kNotForThisCard);
    if (frame.ethernet.destination == settings.mac)
      card_.NoteLoss(frame, card_.failed ? loss::kCardFailed : loss::kPortOff);
  } else if (frame.network_size() > settings.mtu) {
    card_.Report(event::kOversizeArrival(frame.network_size(), frame.ip.source, settings.mtu,
                                         PathMtuFor(settings.mtu)));
    card_.NoteLoss(frame, net::kMtuTooSmall);
  } else if (buffered_bytes_ + frame.size() > card_.config.timing.receive_buffer.count()) {
    card_.Report(event::kReceiveBufferFull());
    card_.NoteLoss(frame, loss::kBufferFull);
  } else {
    return true;
  }
  return false;
}

void Receiver::Accept(net::FramePtr frame) {
  if (!Admit(*frame)) return;
  pipeline_free_ = std::max(pipeline_free_, card_.now()) + packet_time_;
  Time ready = pipeline_free_;
  if (QueuePair* qp = frame->is_roce() ? DestinationOf(*frame) : nullptr) {
    ready = std::max(ready, LoadState(*qp, frame->transport));
    qp->lost_time().Add(nic::LostTime::kCacheMisses, pipeline_free_, ready);
  }
  ready += latency_;
  buffered_bytes_ += frame->size();
  if (buffer_.empty()) drain_.At(ready);
  buffer_.Push({ready, std::move(frame)});
  if (buffered_bytes_ > card_.config.timing.receive_buffer.count() / 2) SetCongested(true);
}

void Receiver::Drain() {
  const Timing& timing = card_.config.timing;
  while (!buffer_.empty()) {
    const Time link_free = std::max(card_.link().upstream_free(), timing.write_backlog);
    const Time due = std::max(buffer_.front().ready, link_free - timing.write_backlog);
    if (due > card_.now()) {
      drain_.At(due);
      break;
    }
    net::FramePtr frame = buffer_.Pop().frame;
    buffered_bytes_ -= frame->size();
    frame->is_roce() ? DeliverRoce(*frame) : DeliverEthernet(std::move(frame));
  }
  if (buffered_bytes_ <= timing.receive_buffer.count() / 4) SetCongested(false);
}

void Receiver::DeliverEthernet(net::FramePtr frame) {
  const net::MacAddress& destination = frame->ethernet.destination;
  const bool own = destination.multicast() || destination == card_.port_settings.mac;
  const bool by_tables = !card_.sideband || steering_.Claims(*frame);
  const bool steered = by_tables && steering_.Steer(*frame);
  if (own || steered) CountAtVport(card_.counters, kVportReceives, *frame);
  if (by_tables) {
    if (!steered) card_.Report(cause::kNotSteered);
  } else if (own) {
    card_.sideband(std::move(frame));
  } else {
    card_.Report(cause::kNotForThisCard);
  }
}

void Receiver::SetCongested(bool congested) {
  if (std::exchange(congested_, congested) == congested) return;
  SendPauses();
  if (!congested) card_.transmitter.ResumeLoopback();
}

void Receiver::SendPauses() {
  net::Port& port = card_.port;
  renew_pause_.Cancel();
  if (!port.plugged()) return;
  for (uint8_t priority = 0; priority < net::kPriorities; ++priority) {
    if ((card_.config.lossless_priorities >> priority & 1) == 0) continue;
    port.SendPause(priority, congested_ ? net::Port::kLongestPause : 0);
  }
  if (congested_) renew_pause_.After(port.PauseTime(net::Port::kLongestPause / 2));
}

QueuePair* Receiver::DestinationOf(const net::Frame& frame) const {
  const QpNumber number = frame.transport.destination_qp;
  return qps_.Find(number == net::kGsiQp ? addresses_.gsi_qp.value_or(number) : number);
}

bool Receiver::HasGidOf(const net::Frame& frame) const {
  const RoceVersion version =
      frame.encapsulation == net::Encapsulation::kRoceV1 ? RoceVersion::kV1 : RoceVersion::kV2;
  return std::ranges::any_of(addresses_.gids, [&](const std::optional<GidEntry>& entry) {
    return entry && entry->version == version && entry->gid.bytes == frame.ip.destination.bytes &&
           entry->vlan.value_or(0) == VlanOf(frame);
  });
}

void Receiver::DeliverRoce(const net::Frame& frame) {
  const auto& groups = addresses_.multicast_groups;
  if (frame.transport.destination_qp == net::kMulticastQp) {
    const auto group = groups.find(frame.ip.destination);
    if (group == groups.end()) {
      card_.Report(cause::kNotForThisCard);
      return;
    }
    for (const QpNumber member : group->second) qps_.Find(member)->Receive(frame);
    return;
  }

  card_.counters.Add(Counter::kRxVportRdmaUnicastPackets);
  card_.counters.Add(Counter::kRxVportRdmaUnicastBytes, frame.size());
  const net::TransportHeaders& headers = frame.transport;
  if (!HasGidOf(frame)) {
    card_.Report(event::kNoSuchGid(
        frame.encapsulation == net::Encapsulation::kRoceV1 ? "v1" : "v2", frame.ip.destination,
        VlanOf(frame) != 0 ? fmt::format(" on VLAN {}", VlanOf(frame)) : ""));
    card_.NoteLoss(frame, loss::kNoSuchGid);
  } else if (QueuePair* qp = DestinationOf(frame)) {
    qp->Receive(frame);
  } else if (const uint32_t number = format_as(headers.destination_qp);
             number < addresses_.closed_qps.size() && addresses_.closed_qps[number]) {
    return;
  } else if (headers.opcode == net::kCnp) {
    card_.Report(cause::kCnpIgnored);
  } else if (headers.opcode.traits().response) {
    card_.Report(cause::kStaleResponse);
    card_.NoteLoss(frame, loss::kNoQpForAnswer);
  } else {
    card_.Report(event::kNoSuchQp(headers.opcode, frame.ip.source, headers.destination_qp));
    card_.NoteLoss(frame, loss::kNoSuchQp);
  }
}

}  // namespace weft::mlx5
