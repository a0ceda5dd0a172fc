#include "model/devices/efa/engine/receiver.h"

#include <algorithm>
#include <utility>

#include "model/devices/efa/events.h"
#include "model/devices/efa/objects/address_handle.h"
#include "model/devices/efa/transport/packet.h"

namespace weft::efa {

void Receiver::Clear() {
  heap_.clear();
  buffered_bytes_ = 0;
  responder_.reset();
}

bool Receiver::has_room() const {
  return buffered_bytes_ <= card_.config.timing.receive_buffer.count() / 2;
}

void Receiver::Accept(net::FramePtr frame) {
  const Timing& timing = card_.config.timing;
  if (frame->network_size() > card_.config.mtu) {
    card_.Report(event::kOversizePacket(frame->network_size(), frame->ip.source, card_.config.mtu));
    card_.NoteLoss(*frame, net::kMtuTooSmall);
    return;
  }
  if (buffered_bytes_ + frame->size() > timing.receive_buffer.count()) {
    card_.Report(cause::kReceiveBufferFull);
    card_.NoteLoss(*frame, loss::kBufferFull);
    return;
  }
  pipeline_free_ = std::max(pipeline_free_, card_.now()) + timing.packet_interval;
  const Time jitter = Picoseconds(card_.random.Below(timing.receive_jitter.value()));
  Hold({pipeline_free_ + timing.receive_latency + jitter, arrivals_++, false, std::move(frame)});
}

void Receiver::Hold(Waiting packet) {
  buffered_bytes_ += packet.frame->size();
  drain_.NoLaterThan(packet.ready);
  heap_.push_back(std::move(packet));
  std::ranges::push_heap(heap_, Later);
}

void Receiver::Drain() {
  const Timing& timing = card_.config.timing;
  const bool was_full = !has_room();
  bool receives_lack = false;
  while (!heap_.empty()) {
    const Time link_free = std::max(card_.link().upstream_free(), timing.write_backlog);
    const Time due = std::max(heap_.front().ready, link_free - timing.write_backlog);
    if (due > card_.now()) {
      drain_.At(due);
      break;
    }
    std::ranges::pop_heap(heap_, Later);
    Waiting packet = std::move(heap_.back());
    heap_.pop_back();
    buffered_bytes_ -= packet.frame->size();
    const bool lacks_receive = !packet.retried && delivery_.LacksReceive(*packet.frame);
    receives_lack |= lacks_receive;
    if (lacks_receive || (!packet.retried && responder().LacksEarlierPart(*packet.frame))) {
      Hold({card_.now() + timing.receive_grace, packet.arrival, true, std::move(packet.frame)});
    } else {
      Deliver(std::move(packet.frame));
    }
  }
  if (was_full && has_room()) card_.transmitter.ResumeLoopback();
  if (receives_lack) card_.simulation.CatchUpWithHosts();
}

void Receiver::Deliver(net::FramePtr frame) {
  const net::TransportHeaders& headers = frame->transport;
  if (!IsAcknowledgement(*frame)) {
    card_.counters.Add(Counter::kRxPkts);
    card_.counters.Add(Counter::kRxBytes, frame->payload.size());
  }
  if (headers.opcode.service() != net::Service::kSrd) {
    delivery_.DeliverDatagram(*frame);
  } else if (!headers.opcode.traits().response) {
    responder().OnRequest(std::move(frame));
  } else if (AddressHandle* ah = ahs_.Find(AhOfSession(headers.srd.session))) {
    ah->sender.OnResponse(*frame);
  } else {
    card_.Report(cause::kStaleResponse);
  }
}

}  // namespace weft::efa
