#include "model/efa/transport/datagram_sender.h"

#include <utility>

#include "model/efa/card.h"
#include "model/efa/objects/queue_pair.h"
#include "model/efa/transport/packet.h"

namespace weft::efa {

DatagramSender::DatagramSender(Card& card) : Source(card.transmitter), card_(card) {}

void DatagramSender::Submit(const MessageId& id, const Peer& peer) {
  // Those of a QP that was reset or flushed.
  while (!waiting_.empty() && card_.objects.Find(waiting_.front().id) == nullptr) waiting_.Pop();
  waiting_.Push({id, peer});
  Wake();
}

bool DatagramSender::Produce() {
  if (waiting_.empty()) return false;
  const auto [id, peer] = waiting_.Pop();
  Message* message = card_.objects.Find(id);
  if (message == nullptr) return true;
  SendQueue& queue = message->qp->sends();
  Fetched data = queue.Gather(*message, 0, message->length);
  if (message->qp->abandoned()) return true;
  if (data.ok()) {
    net::FramePtr frame = NewRequest(card_.config, peer, RandomPath(card_.random),
                                     net::Service::kUd, *message, message->length);
    frame->payload = std::move(*data);
    message->qp->CountPacketSent();
    const Time ready = card_.link().ReadFromHost(message->length - message->inline_data.size());
    card_.function.Follow(
        {WorkStep::Stage::kSent, format_as(id.qp), id.serial, ready, {}, message->length});
    Send(std::move(frame), ready);
  }
  queue.Complete(*message, data.ok() ? CompletionStatus::kOk : data.error()->completion);
  return true;
}

}  // namespace weft::efa
