// What an SRD sender does with answers, and when none comes.
#include <algorithm>
#include <bit>
#include <utility>

#include "model/devices/efa/events.h"
#include "model/devices/efa/objects/queue_pair.h"
#include "model/devices/efa/transport/packet.h"
#include "model/devices/efa/transport/sender.h"

namespace weft::efa {
namespace {

// A message that may be retried for ever gives a finding after this many refusals: with the default
// delays, after about two seconds.
constexpr uint32_t kManyRnrNaks = 128;
// While the peer answers other packets, a packet is sent at least this often before it fails.
constexpr uint32_t kMinTries = 16;

}  // namespace

Sender::Packet* Sender::Unsettled(net::Psn psn) {
  const auto index = static_cast<size_t>(psn - oldest_);
  if (index >= packets_.size() || packets_[index].state == Packet::State::kSettled) return nullptr;
  return &packets_[index];
}

// The packet is not to be used afterwards.
void Sender::Settle(Packet& packet) {
  if (packet.state == Packet::State::kInFlight) window_.Leave(packet.weight());
  packet.state = Packet::State::kSettled;
  packet.data = {};
  while (!packets_.empty() && packets_.front().state == Packet::State::kSettled) {
    packets_.Pop();
    oldest_ = oldest_ + 1;
  }
}

void Sender::OnResponse(const net::Frame& frame) {
  const net::TransportHeaders& headers = frame.transport;
  if (headers.srd.session != session_ || frame.ip.source != peer_.address) {
    card_.Report(cause::kStaleResponse);
    return;
  }
  last_answer_ = card_.now();
  if (Packet* packet = Unsettled(headers.psn)) {
    // After a retransmission it is not known which copy was answered.
    if (packet->transmissions == 1) {
      const Time round_trip = card_.now() - packet->last_sent;
      const bool marked = headers.srd.congested || frame.ip.ecn() == net::Ecn::kCongested;
      proven_path_ = packet->path;
      timeout_.Measure(round_trip);
      timeouts_.NoLaterThan(card_.now() + timeout_.value());
      if (window_.OnAnswer(packet->weight(), round_trip, marked)) {
        card_.counters.Add(Counter::kCongestionSignals);
      }
    }
    OnStatus(*packet, CompletionStatus{headers.srd.status}, frame.payload);
  }
  // The bitmap acknowledges earlier PSNs, in case their own answers were lost.
  for (uint32_t rest = headers.srd.accepted; rest != 0; rest &= rest - 1) {
    if (Packet* packet =
            Unsettled(headers.psn - static_cast<uint32_t>(std::countr_zero(rest) + 1))) {
      OnStatus(*packet, CompletionStatus::kOk, {});
    }
  }
  if (!ready_.empty() || !lost_.empty()) Wake();
}

void Sender::OnStatus(Packet& packet, CompletionStatus status, const Payload& data) {
  Message* message = qps_.FindMessage(packet.message);
  const uint32_t offset = packet.offset;
  const uint32_t size = packet.size;
  const bool too_early = status == kPartMissing && packet.preceding != 0;
  Settle(packet);
  if (message == nullptr) return;
  --message->packets_unanswered;
  if (too_early) {
    message->next_offset = offset;
    message->all_sent = false;
    ready_.Push(message->id);
    return;
  }
  if (status == CompletionStatus::kRemoteNotReady && message->TakesReceive(offset + size)) {
    OnNotReady(*message, offset);
    return;
  }
  QueuePair& qp = *message->qp;
  qp.CountPacketAnswered();
  if (status == CompletionStatus::kOk && message->TakesReceive(offset + size)) {
    if (auto refusal = qp.refusals().extract({peer_.address, message->destination})) {
      qp.Withdraw(refusal.mapped());
    }
  }
  if (status == CompletionStatus::kOk && message->operation == Operation::kRead) {
    const Cause* failure =
        data.size() == size ? WriteMemory(qp, Access::kLocalWrite, message->local[0], offset, data)
                            : qp.Report(event::kWrongResponse(peer_.address, size, data.size()));
    if (failure != nullptr) status = failure->completion;
  }
  const bool all_answered = message->packets_unanswered == 0;
  if (status != CompletionStatus::kOk || (all_answered && message->all_sent)) {
    qp.sends().Complete(*message, status);
  } else if (all_answered && std::exchange(message->holding_last_packet, false)) {
    ready_.Push(message->id);
  }
}

// The retry has a new PSN, because the responder repeats its first answer to a duplicate.
void Sender::OnNotReady(Message& message, uint32_t offset) {
  card_.Report(cause::kRnrNak);
  QueuePair& qp = *message.qp;
  ProvisionalFinding& refusal = qp.refusals()[{peer_.address, message.destination}];
  if (qp.rnr_retry() < kRnrRetryForEver && message.rnr_naks >= qp.rnr_retry()) {
    const Cause* failure = qp.Report(
        event::kOutOfRnrRetries(message.destination, peer_.address, qp.rnr_retry()), &refusal);
    Fail(message.id, failure->completion);
    return;
  }
  const SrdConfig& config = card_.config.srd;
  const double doublings = 1 << std::min(message.rnr_naks, 16U);
  if (++message.rnr_naks == kManyRnrNaks) {
    qp.Report(event::kEndlessRnr(message.rnr_naks, message.destination, peer_.address), &refusal);
  }
  message.next_offset = offset;
  message.all_sent = false;
  const Time due = card_.now() + std::max(config.rnr_delay, std::min(config.rnr_delay * doublings,
                                                                     config.max_timeout));
  qp.lost_time().Add(nic::LostTime::kNotReady, card_.now(), due);
  qp.lost_time().not_ready_delay = due - card_.now();
  not_ready_.emplace(due, message.id);
  rnr_retries_.NoLaterThan(due);
}

void Sender::RetryNotReady() {
  while (!not_ready_.empty() && not_ready_.begin()->first <= card_.now()) {
    Submit(not_ready_.extract(not_ready_.begin()).mapped());
  }
  if (!not_ready_.empty()) rnr_retries_.At(not_ready_.begin()->first);
}

void Sender::CheckTimeouts() {
  const Time timeout = timeout_.value();
  for (; !sent_.empty(); sent_.Pop()) {
    Packet* packet = Unsettled(sent_.front());
    if (packet == nullptr) continue;
    if (packet->last_sent + timeout > card_.now()) {
      timeouts_.At(packet->last_sent + timeout);
      break;
    }
    OnLost(sent_.front(), *packet);
  }
  if (!ready_.empty() || !lost_.empty()) Wake();
}

void Sender::OnLost(net::Psn psn, Packet& packet) {
  window_.Leave(packet.weight());
  window_.OnLoss(packet.weight());
  packet.state = Packet::State::kLost;
  if (paths_[packet.path] == packet.port) {
    paths_[packet.path] = RandomPath(card_.random);
    card_.counters.Add(Counter::kPathChanges);
  }
  // Back off only if the peer has been silent since, or the packet was lost before.
  const bool doubtful = last_answer_ <= packet.last_sent || packet.transmissions > 1;
  if (doubtful && packet.last_sent >= last_back_off_) {
    if (!timeout_.backed_off()) card_.counters.Add(Counter::kImpairedRemoteConnEvents);
    timeout_.BackOff();
    last_back_off_ = card_.now();
  }

  Message* message = qps_.FindMessage(packet.message);
  // While other packets are answered, the QP loses only the time since the last answer.
  if (message != nullptr) {
    message->qp->lost_time().Add(nic::LostTime::kTimeouts,
                                 std::max(packet.last_sent, last_answer_.value_or(Time())),
                                 card_.now());
  }
  const auto long_ago = [this](const Time& when) {
    return card_.now() - when >= card_.config.srd.give_up_after;
  };
  const bool hopeless = long_ago(packet.first_sent) && (packet.transmissions >= kMinTries ||
                                                        long_ago(last_answer_.value_or(Time())));
  if (message != nullptr && !hopeless) {
    lost_.Push(psn);
    return;
  }
  Settle(packet);
  if (message != nullptr) GiveUp(*message);
}

void Sender::GiveUp(Message& message) {
  const Time& limit = card_.config.srd.give_up_after;
  const nic::Silence silence{.address = card_.config.address,
                             .qp = message.id.qp,
                             .peer = peer_.address,
                             .peer_qp = message.destination,
                             .since = card_.now() - limit,
                             .ever_answered = last_answer_.has_value(),
                             .waited = limit};
  const Cause& cause = last_answer_ ? cause::kStoppedAnswering : cause::kNeverAnswered;
  const CompletionStatus status =
      message.qp->ReportEvent(cause, nic::PeerUnresponsive{silence})->completion;
  Fail(message.id, status);
  // If the peer has answered nothing in that time, fail the queued messages too.
  if (last_answer_ && card_.now() - *last_answer_ < limit) return;
  for (size_t i = 0; i < packets_.size(); ++i) Fail(packets_[i].message, status);
  while (!ready_.empty()) Fail(ready_.Pop(), status);
}

void Sender::Fail(const MessageId& id, CompletionStatus status) {
  if (Message* message = qps_.FindMessage(id)) message->qp->sends().Complete(*message, status);
}

}  // namespace weft::efa
