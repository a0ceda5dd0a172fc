#include "model/devices/mlx5/objects/queue_pair.h"

#include <algorithm>
#include <array>
#include <bit>
#include <string_view>
#include <utility>

#include "model/devices/mlx5/events.h"
#include "model/devices/mlx5/objects/shared_receive_queue.h"
#include "model/devices/mlx5/transport/connection.h"
#include "model/devices/mlx5/transport/datagram.h"
#include "model/devices/mlx5/transport/dc_initiator.h"
#include "model/devices/mlx5/transport/dc_target.h"
#include "model/devices/mlx5/transport/path.h"

namespace weft::mlx5 {
namespace {

struct Step {
  std::string_view command;
  std::optional<QpState> from;  // None: any.
  QpState to;
};

// In the order of `Transition`.
constexpr std::array<Step, 8> kSteps{{
    {"RST2INIT_QP", QpState::kReset, QpState::kInit},
    {"INIT2INIT_QP", QpState::kInit, QpState::kInit},
    {"INIT2RTR_QP", QpState::kInit, QpState::kRtr},
    {"RTR2RTS_QP", QpState::kRtr, QpState::kRts},
    {"RTS2RTS_QP", QpState::kRts, QpState::kRts},
    {"SQERR2RTS_QP", QpState::kSendError, QpState::kRts},
    {"2ERR_QP", {}, QpState::kError},
    {"2RST_QP", {}, QpState::kReset},
}};

std::string_view NameOf(QpState state) {
  constexpr std::array<std::string_view, 7> kNames{"RESET", "INIT", "RTR", "RTS",
                                                   "SQE",   "SQD",  "ERR"};
  return kNames[static_cast<size_t>(state)];
}

constexpr uint32_t kMaxReads = 1 << Capabilities::kLogMaxReads;

}  // namespace

std::string_view NameOf(Transition transition) {
  return kSteps.at(static_cast<size_t>(transition)).command;
}

QueuePair::QueuePair(CardBase& card, const Tables& tables, QpNumber number, CreateQp config,
                     CompletionQueue* send_cq, CompletionQueue* receive_cq)
    : QueueOwner(card, tables.keys, config.type == QpType::kDct ? "DCT" : "QP", format_as(number),
                 config.pd),
      tables_(tables),
      config_(std::move(config)),
      send_cq_(send_cq),
      receive_cq_(receive_cq),
      srq_(config_.srq ? tables.srqs.Find(*config_.srq) : nullptr),
      srq_use_(srq_) {
  Reset();
}

Time QueuePair::LoadContext() const {
  Cache& contexts = card().caches.contexts;
  return contexts.Holds(tables_.qps.size()) ? card().now() : contexts.Load(number(), card().now());
}

std::optional<ReceiveWqe> QueuePair::TakeReceive() {
  return srq_ != nullptr ? srq_->Take() : receive_queue_->Take();
}

void QueuePair::Reset() {
  transport_.reset();
  CancelFailure();
  status_ = {};
  heard_from_peer_ = false;
  RingConfig ring{.buffer = &config_.buffer,
                  .entries = config_.receive_entries,
                  .stride = config_.receive_stride,
                  .record = config_.record,
                  .cq = receive_cq_,
                  .user_index = config_.user_index};
  receive_queue_ = std::make_unique<ReceiveQueue>(*this, ring, &tables_.srqs);
  ring.offset = uint64_t{ring.entries} * ring.stride;
  ring.entries = config_.send_blocks;
  ring.stride = kBasicBlockBytes;
  ring.cq = send_cq_;
  send_queue_ = std::make_unique<SendQueue>(*this, ring, [this] { OnSendWork(); });
}

Result<Done> QueuePair::Modify(const ModifyQp& command) {
  const Step& step = kSteps.at(static_cast<size_t>(command.transition));
  if (type() == QpType::kDct)
    return Refuse(cause::kWrongQpState, "cannot take {}: it is no QP.", step.command);
  if (step.from && *step.from != state()) {
    return Refuse(cause::kWrongQpState, "cannot take {} in state {}.", step.command,
                  NameOf(state()));
  }
  Status status = Status::kOk;
  switch (command.transition) {
    case Transition::kToReset:
      was_reset_ |= state() >= QpState::kRtr;
      Reset();
      return Done();
    case Transition::kToError:
      EnterError();
      return Done();
    case Transition::kResetToInit:
      status_.attributes.rights = command.attributes.rights;
      status_.attributes.qkey = command.attributes.qkey;
      if (type() == QpType::kUmr && command.umr_pd != PdNumber{}) set_pd(command.umr_pd);
      break;
    case Transition::kInitToRtr:
      status = EnterRtr(command.attributes);
      break;
    case Transition::kRtrToRts:
      status = EnterRts(command.attributes);
      break;
    case Transition::kRtsToRts:
      status = ChangeWhileReady(command);
      break;
    default:
      break;
  }
  if (status != Status::kOk) return status;
  TakeOptional(command);
  status_.state = step.to;
  OnSendWork();
  return Done();
}

Status QueuePair::EnterRtr(const QpAttributes& given) {
  if (!std::has_single_bit(given.mtu) || given.mtu < 256 || given.mtu > 4096) {
    return Refuse(cause::kBadArgument, "cannot have a path MTU of {}.", given.mtu);
  }
  QpAttributes& attributes = status_.attributes;
  if (sends_datagrams()) {
    attributes.mtu = given.mtu;
    transport_ = std::make_unique<Datagram>(*this);
    return Status::kOk;
  }
  if (!connected()) {
    attributes.mtu = given.mtu;
    if (type() == QpType::kDci) transport_ = std::make_unique<DcInitiator>(*this);
    return Status::kOk;
  }
  // A QP for UMRs has no path, and sends nothing.
  if (type() != QpType::kUmr) {
    if (const Cause* failure = CheckPath(*this, given.path, cause::kBadArgument)) {
      return failure->status;
    }
  }
  attributes.mtu = given.mtu;
  attributes.path = given.path;
  attributes.remote_qp = given.remote_qp;
  attributes.receive_psn = given.receive_psn;
  attributes.responder_reads = std::clamp(given.responder_reads, 1U, kMaxReads);
  given_no_read_depth_ = given.responder_reads == 0;
  attributes.min_rnr_timer = given.min_rnr_timer;
  transport_ = std::make_unique<Connection>(*this);
  return Status::kOk;
}

Status QueuePair::EnterRts(const QpAttributes& given) {
  if (given.ack_timeout > 31 || given.retry_count > 7 || given.rnr_retry > 7 ||
      given.log_ack_request_interval > 15) {
    return Refuse(cause::kBadArgument, "was given a timeout or a count that is out of range.");
  }
  QpAttributes& attributes = status_.attributes;
  attributes.send_psn = given.send_psn;
  attributes.ack_timeout = given.ack_timeout;
  attributes.retry_count = given.retry_count;
  attributes.rnr_retry = given.rnr_retry;
  attributes.requester_reads = std::clamp(given.requester_reads, 1U, kMaxReads);
  attributes.log_ack_request_interval = given.log_ack_request_interval;
  return Status::kOk;
}

Status QueuePair::OpenTarget(const CreateDct& command) {
  if (const Status status = EnterRtr(command.attributes); status != Status::kOk) return status;
  status_.attributes = command.attributes;
  status_.attributes.responder_reads = kMaxReads;
  status_.state = QpState::kRtr;
  transport_ = std::make_unique<DcTarget>(*this, command.key);
  return Status::kOk;
}

Status QueuePair::ChangeWhileReady(const ModifyQp& command) {
  if (command.recovered_stream && !transport_->RecoverStream(*command.recovered_stream)) {
    return Refuse(cause::kBadArgument, "cannot reset stream {}, which has not failed.",
                  *command.recovered_stream);
  }
  if (command.udp_source_port) {
    status_.attributes.path.udp_source_port = *command.udp_source_port;
    transport_->OnPathChange();
  }
  return Status::kOk;
}

bool QueuePair::WaitsForPages(Access access) const {
  if (sends_datagrams()) return access == Access::kLocalRead;
  return type() != QpType::kUc && type() != QpType::kUmr;
}

void QueuePair::TakeOptional(const ModifyQp& command) {
  const QpAttributes& given = command.attributes;
  QpAttributes& attributes = status_.attributes;
  const auto take = [&command](uint32_t bit, auto& field, auto value) {
    if ((command.optional & bit) != 0) field = value;
  };
  take(ModifyQp::kRemoteRead, attributes.rights.remote_read, given.rights.remote_read);
  take(ModifyQp::kRemoteWrite, attributes.rights.remote_write, given.rights.remote_write);
  take(ModifyQp::kRemoteAtomic, attributes.rights.remote_atomic, given.rights.remote_atomic);
  take(ModifyQp::kQkey, attributes.qkey, given.qkey);
  take(ModifyQp::kMinRnrTimer, attributes.min_rnr_timer, given.min_rnr_timer);
}

void QueuePair::Ring(ByteView doorbell) {
  if (state() == QpState::kReset) {
    Report(event::kDoorbellInReset());
  } else {
    send_queue_->Ring(doorbell);
  }
}

void QueuePair::OnSendWork() {
  if (state() == QpState::kRts) transport_->Send();
  if (state() == QpState::kError || state() == QpState::kSendError) send_queue_->Flush();
}

void QueuePair::Receive(const net::Frame& frame) {
  if (state() == QpState::kError || abandoned()) {
    card().Report(cause::kQpHasFailed);
    card().NoteLoss(frame, abandoned() ? loss::kProgramGone : loss::kQpFailed);
  } else if (state() < QpState::kRtr) {
    DropBeforeRtr(frame);
  } else {
    if (state() == QpState::kRtr && connected() && !std::exchange(heard_from_peer_, true)) {
      tables_.eqs.Raise(Event(EventType::kCommunicationEstablished, number()));
    }
    // A reliable sender tries again, so packets that came too early have cost only time.
    if (!sends_datagrams() && type() != QpType::kUc) Withdraw(early_packets_);
    transport_->Receive(frame);
  }
}

// Only a request can come too early. Linux also resets each QP just before it destroys it.
void QueuePair::DropBeforeRtr(const net::Frame& frame) {
  const net::Opcode opcode = frame.transport.opcode;
  if (opcode == net::kCnp) {
    card().Report(cause::kCnpIgnored);
  } else if (opcode.traits().response) {
    card().Report(cause::kStaleResponse);
    card().NoteLoss(frame, was_reset_ ? loss::kQpReset : loss::kQpNeverAsked);
  } else if (was_reset_) {
    Report(event::kQpReset(opcode, frame.ip.source), &early_packets_);
    card().NoteLoss(frame, loss::kQpReset);
  } else {
    Report(event::kQpTooEarly(opcode, frame.ip.source, NameOf(state())), &early_packets_);
    card().NoteLoss(frame, loss::kQpNotReady);
  }
}

Subject QueuePair::Identify(Subject subject) const {
  subject.qp = number();
  if (subject.peer.empty() && attributes().remote_qp != QpNumber{}) {
    subject.peer = ToString(attributes().path.gid);
    subject.peer_qp = format_as(attributes().remote_qp);
  }
  return subject;
}

void QueuePair::EnterError(std::optional<EventType> event) {
  if (std::exchange(status_.state, QpState::kError) == QpState::kError) return;
  if (event && !abandoned()) tables_.eqs.Raise(Event(*event, number()));
  if (transport_ != nullptr) transport_->Flush();
  send_queue_->Flush();
  receive_queue_->Flush();
  if (srq_ != nullptr && type() != QpType::kDct && !abandoned())
    tables_.eqs.Raise(Event(EventType::kLastReceiveTaken, number()));
}

void QueuePair::EnterSendError() {
  status_.state = QpState::kSendError;
  send_queue_->Flush();
}

}  // namespace weft::mlx5
