#include "model/roce/transport/responses.h"

#include <algorithm>
#include <utility>

#include "model/roce/card.h"

namespace weft::roce {
namespace {

// A requester that goes back asks again for no more than it may have in flight.
constexpr size_t kMostOwed = 2 << Capabilities::kLogMaxReads;

net::Operation ReadOperation(bool first, bool last) {
  using enum net::Operation;
  if (first) return last ? kReadResponseOnly : kReadResponseFirst;
  return last ? kReadResponseLast : kReadResponseMiddle;
}

}  // namespace

Responses::Responses(QueuePair& qp, Channel& channel,
                     std::function<void(uint64_t, const Cause&)> on_failure)
    : Source(qp.card().transmitter),
      qp_(qp),
      card_(qp.card()),
      channel_(channel),
      first_psn_(qp.attributes().receive_psn),
      on_failure_(std::move(on_failure)),
      making_(card_.simulation, [this] { OnAcknowledgementMade(); }) {
  JoinLaneOf(channel.addressed());
}

void Responses::Add(const Response& response) {
  const auto place = std::ranges::lower_bound(owed_, response.end, {}, &Owed::end);
  const bool known = place != owed_.end() && place->end == response.end;
  if (known ? place->next <= response.first : response.replay && owed_.size() >= kMostOwed) return;
  if (place == owed_.begin()) run_ = {};
  if (known) {
    *place = {response, response.first};
  } else {
    owed_.insert(place, {response, response.first});
  }
  // A new response acknowledges all before it.
  if (!response.replay) acknowledgement_.reset();
  Wake();
}

size_t Responses::unanswered() const { return std::ranges::count(owed_, false, &Owed::replay); }

void Responses::Discard() {
  if (!owed_.empty()) acknowledgement_.reset();
  owed_.clear();
  run_ = {};
}

void Responses::Acknowledge(net::Syndrome syndrome, uint64_t number, uint32_t msn) {
  acknowledgement_ = {syndrome, number, msn};
  const Timing& timing = card_.config.timing;
  if (!making_.armed()) making_.After(timing.Cycles(timing.acknowledge_cycles));
}

void Responses::OnAcknowledgementMade() {
  if (!acknowledgement_ || qp_.abandoned()) return;
  // If it overtook data, the peer would take that for lost.
  if (!owed_.empty() || buffered()) {
    Wake();
    return;
  }
  card_.transmitter.SendControl(NewPacket(net::Operation::kAcknowledge, *acknowledgement_));
  acknowledgement_.reset();
}

bool Responses::Produce() {
  if (qp_.abandoned()) return false;
  if (!owed_.empty()) {
    while (SendData(owed_.front())) {
    }
    return true;
  }
  if (acknowledgement_ && !making_.armed()) {
    Send(NewPacket(net::Operation::kAcknowledge, *acknowledgement_), card_.now());
    acknowledgement_.reset();
  }
  return false;
}

// True if the next packet may follow in the same turn.
bool Responses::SendData(Owed& owed) {
  const uint64_t number = owed.next++;
  const bool last = owed.next == owed.end;
  net::FramePtr packet = NewPacket(owed.original ? net::Operation::kAtomicAcknowledge
                                                 : ReadOperation(number == owed.first, last),
                                   {net::Syndrome::Ack(), number, owed.msn});
  packet->notes.retransmission_round = owed.replay ? 1 : 0;
  Time ready = owed.ready;
  if (owed.original) {
    packet->transport.original = *owed.original;
  } else {
    const uint32_t mtu = qp_.attributes().mtu;
    const uint32_t offset = static_cast<uint32_t>(number - owed.first) * mtu;
    if (run_.size() == 0) {
      Fetched run = ReadMemory(qp_, Access::kRemoteRead, owed.range, offset,
                               std::min(kRunBytes, owed.range.length - offset));
      if (!run.ok()) {
        Discard();
        on_failure_(number, *run.error());
        return false;
      }
      // The read itself may have found the program gone, and its data with it.
      if (qp_.abandoned()) return false;
      run_ = std::move(*run);
    }
    packet->payload = run_.Slice(0, mtu);
    run_ = run_.size() > mtu ? run_.Slice(mtu) : Payload();
    ready = fetch_.Arrival(card_, offset, packet->payload.size(), owed.range.length);
  }
  if (last) owed_.erase(owed_.begin());
  const Time paced = channel_.Pace(*packet);
  HoldUntil(paced);
  Send(std::move(packet), ready);
  return !last && fetch_.holds_more() && paced <= card_.now() && !qp_.abandoned();
}

net::FramePtr Responses::NewPacket(net::Operation operation, const Acknowledgement& aeth) const {
  net::FramePtr packet = channel_.NewPacket(operation, PsnOf(aeth.number));
  packet->transport.syndrome = aeth.syndrome;
  packet->transport.msn = aeth.msn & Psn::kMask;
  packet->notes.psn_offset = static_cast<uint32_t>(aeth.number);
  return packet;
}

}  // namespace weft::roce
