#include "hostif/process/cm/connection.h"

#include <infiniband/verbs.h>

#include <algorithm>

#include "hostif/process/finding_kinds.h"

namespace weft::process::cm {
namespace {

// Linux's choices. Times are coded as 4.096 us times a power of two.
constexpr uint8_t kResponseTimeout = 20;
constexpr uint8_t kServiceTimeout = 24;
constexpr uint8_t kMostRetries = 15;

// Linux rounds these to whole powers of two of a millisecond.
Time Decode(uint32_t code) { return Milliseconds(1 << (std::max(code, 8U) - 8)); }

Message NewMessage(MessageType type, uint64_t transaction, uint32_t sender, uint32_t receiver) {
  Message message{};
  Set(message, Header::kKind, Header::kCmSend);
  Set(message, Header::kTransaction, transaction);
  Set(message, Header::kType, type);
  Set(message, kSenderId, sender);
  Set(message, kReceiverId, receiver);
  return message;
}

ByteView PrivateData(const Parameters& parameters) {
  return {parameters.private_data, parameters.private_data_len};
}

bool Place(ByteView data, ByteSpan room) {
  CopyBytes(data, room);
  return data.size() <= room.size();
}

// The receiver is always given the whole field, whatever length was sent.
template <typename Parameters>
void GivePrivateData(ByteView data, Parameters& parameters) {
  CopyBytes(data, parameters.private_data);
  parameters.private_data_len = static_cast<uint8_t>(data.size());
}

}  // namespace

std::optional<Message> AnswerToStray(ByteView message) {
  const auto transaction = Get<uint64_t>(message, Header::kTransaction);
  const uint32_t sender = Get(message, kSenderId);
  switch (Get<MessageType>(message, Header::kType)) {
    case MessageType::kRequest: {
      Message reject = NewMessage(MessageType::kReject, transaction, 0, sender);
      Set(reject, Reject::kReason, Reason::kInvalidService);
      return reject;
    }
    case MessageType::kLookupRequest: {
      Message reply = NewMessage(MessageType::kLookupReply, transaction, sender, 0);
      Set(reply, LookupReply::kStatus, LookupStatus::kUnsupported);
      Set(reply, LookupReply::kService, Get<uint64_t>(message, LookupRequest::kService));
      return reply;
    }
    case MessageType::kDisconnectRequest:
      return NewMessage(MessageType::kDisconnectReply, transaction, Get(message, kReceiverId),
                        sender);
    default:
      return std::nullopt;
  }
}

Connection::Connection(const Route& route, uint32_t id, uint32_t starting_psn,
                       std::function<void(const Event&)> report)
    : route_(route),
      id_(id),
      report_(std::move(report)),
      transaction_(id),
      timer_(route.device->kernel().simulation, [this] { Expire(); }),
      terms_{.starting_psn = starting_psn} {}

Connection::~Connection() {
  Disconnect();
  Refuse(state_ == State::kRequestSent ? Reason::kTimeout : Reason::kConsumer, {});
}

Message Connection::Compose(MessageType type) const {
  return NewMessage(type, transaction_, id_, peer_id_);
}

void Connection::Enter(State state) {
  state_ = state;
  timer_.Cancel();
}

void Connection::Drop() { Enter(State::kIdle); }

// Packets of this connection may be under way for so long.
void Connection::EnterTimeWait() {
  Enter(State::kTimeWait);
  timer_.After(Decode(AckTimeout(route_)));
}

void Connection::SendUntilAnswered(State state, const Message& message, const Time& patience) {
  Enter(state);
  unanswered_ = message;
  retries_left_ = kMostRetries;
  patience_ = patience;
  Send(message);
  timer_.After(patience);
}

void Connection::Expire() {
  if (state_ == State::kTimeWait) {
    Enter(State::kIdle);
    if (disconnected_) Report(EventType::kTimeWaitExit);
    return;
  }
  if (retries_left_ > 0) {
    --retries_left_;
    Send(unanswered_);
    return timer_.After(patience_);
  }
  route_.device->kernel().simulation.findings().Record(
      kCmTimeout, route_.device->identity().place, route_.destination.address.low(),
      "got no answer from the connection manager at {} to a message that it sent {} times. The "
      "host is down, runs no real programs, or packets do not get through.",
      ToString(route_.destination.address), kMostRetries + 1);
  if (state_ == State::kDisconnectSent) {
    EnterTimeWait();
    return ReportDisconnected(-ETIMEDOUT);
  }
  Enter(State::kIdle);
  Report(EventType::kUnreachable, -ETIMEDOUT);
}

void Connection::ReportDisconnected(int status) {
  if (!std::exchange(disconnected_, true)) Report(EventType::kDisconnected, status);
}

bool Connection::WriteIpHeader(ByteSpan room, const Parameters& parameters) const {
  const bool v4 = route_.source.address.is_v4();
  const size_t bytes = v4 ? 4 : 16;
  Set(room, IpHeader::kIpVersion, v4 ? 4 : 6);
  Set(room, IpHeader::kSourcePort, route_.source.port);
  CopyBytes(ByteView(route_.source.address.bytes).last(bytes),
            MutableAt(room, IpHeader::kSource).last(bytes));
  CopyBytes(ByteView(route_.destination.address.bytes).last(bytes),
            MutableAt(room, IpHeader::kDestination).last(bytes));
  return Place(PrivateData(parameters), MutableAt(room, IpHeader::kUserData));
}

Errno Connection::Connect(uint64_t service, const Parameters& parameters) {
  terms_.qp = parameters.qp_num;
  terms_.responder_resources = parameters.responder_resources;
  terms_.retry_count = std::min(parameters.retry_count, kMostQpRetries);
  Message request = Compose(MessageType::kRequest);
  if (!WriteIpHeader(MutableAt(request, Request::kPrivateData), parameters)) return EINVAL;
  WriteParameters<Request>(parameters, request);
  Set(request, Request::kService, service);
  Set(request, Request::kGuid, route_.device->identity().guid);
  Set(request, Request::kStartingPsn, terms_.starting_psn);
  Set(request, Request::kRemoteResponseTimeout, kResponseTimeout);
  Set(request, Request::kLocalResponseTimeout, kResponseTimeout);
  Set(request, Request::kMostRetries, kMostRetries);
  Set(request, Request::kRetryCount, terms_.retry_count);
  Set(request, Request::kPkey, verbs::kDefaultPkey);
  Set(request, Request::kMtu, route_.mtu);
  Set(request, Request::kLids, UINT32_MAX);  // Permissive: there are none.
  CopyBytes(route_.source.address.bytes, MutableAt(request, Request::kLocalGid));
  CopyBytes(route_.destination.address.bytes, MutableAt(request, Request::kRemoteGid));
  Set(request, Request::kFlowLabel, route_.path.flow_label);
  Set(request, Request::kTrafficClass, route_.path.traffic_class);
  Set(request, Request::kHopLimit, route_.path.hop_limit);
  Set(request, Request::kAckTimeout, AckTimeout(route_));
  SendUntilAnswered(State::kRequestSent, request,
                    2 * Decode(route_.packet_lifetime) + Decode(kResponseTimeout));
  return 0;
}

Errno Connection::LookUp(uint64_t service, const Parameters& parameters) {
  Message request = Compose(MessageType::kLookupRequest);
  if (!WriteIpHeader(MutableAt(request, LookupRequest::kPrivateData), parameters)) return EINVAL;
  Set(request, LookupRequest::kPkey, verbs::kDefaultPkey);
  Set(request, LookupRequest::kService, service);
  SendUntilAnswered(State::kLookupSent, request, Decode(kResponseTimeout));
  return 0;
}

Event Connection::TakeRequest(ByteView request) {
  peer_id_ = Get(request, kSenderId);
  transaction_ = Get<uint64_t>(request, Header::kTransaction);
  Event event = MakeEvent(EventType::kConnectRequest);
  if (Get<MessageType>(request, Header::kType) == MessageType::kLookupRequest) {
    Enter(State::kLookupReceived);
    service_ = Get<uint64_t>(request, LookupRequest::kService);
    event.param.ud = {};
    GivePrivateData(At(At(request, LookupRequest::kPrivateData), IpHeader::kUserData),
                    event.param.ud);
    return event;
  }
  Enter(State::kRequestReceived);
  Parameters& offer = event.param.conn = ParametersOf<Request>(request);
  offer.retry_count = terms_.retry_count = Get<uint8_t>(request, Request::kRetryCount);
  GivePrivateData(At(At(request, Request::kPrivateData), IpHeader::kUserData), offer);
  terms_.TakeOffer(offer, Get(request, Request::kStartingPsn));
  return event;
}

Errno Connection::Accept(const Parameters& parameters) {
  if (state_ == State::kLookupReceived) {
    return AnswerLookup(LookupStatus::kSuccess, parameters.qp_num, PrivateData(parameters));
  }
  if (state_ != (parameters.valid != 0 ? State::kRequestReceived : State::kReplyReceived)) {
    return EINVAL;
  }
  if (state_ == State::kReplyReceived) {
    Enter(State::kEstablished);
    Send(Compose(MessageType::kReadyToUse));
    return 0;
  }
  Message reply = Compose(MessageType::kReply);
  if (!Place(PrivateData(parameters), MutableAt(reply, Reply::kPrivateData))) {
    Refuse(Reason::kConsumer, {});
    return EINVAL;
  }
  terms_.qp = parameters.qp_num;
  terms_.responder_resources = parameters.responder_resources;
  terms_.initiator_depth = parameters.initiator_depth;
  WriteParameters<Reply>(parameters, reply);
  Set(reply, Reply::kStartingPsn, terms_.starting_psn);
  Set(reply, Reply::kAckDelay, AckDelay(route_));
  Set(reply, Reply::kGuid, route_.device->identity().guid);
  SendUntilAnswered(State::kReplySent, reply, Decode(kResponseTimeout));
  return 0;
}

Errno Connection::AnswerLookup(LookupStatus status, uint32_t qp, ByteView private_data) {
  Message reply = NewMessage(MessageType::kLookupReply, transaction_, peer_id_, 0);
  if (!Place(private_data, MutableAt(reply, LookupReply::kPrivateData))) return EINVAL;
  Set(reply, LookupReply::kStatus, status);
  Set(reply, LookupReply::kQp, qp);
  Set(reply, LookupReply::kService, service_);
  Set(reply, LookupReply::kQkey, kUdQkey);
  Send(reply);
  Enter(State::kIdle);
  // If the reply is lost, the request that is repeated counts as a new one.
  peer_id_ = 0;
  return 0;
}

Errno Connection::Refuse(Reason reason, ByteView private_data) {
  if (state_ == State::kLookupReceived) {
    return AnswerLookup(LookupStatus::kRejected, 0, private_data);
  }
  if (state_ < State::kRequestSent || state_ > State::kReplyReceived) return EINVAL;
  Message reject = Compose(MessageType::kReject);
  if (!Place(private_data, MutableAt(reject, Reject::kPrivateData))) return EINVAL;
  Set(reject, Reject::kReason, reason);
  Set(reject, Reject::kSubject,
      state_ == State::kRequestReceived ? Subject::kRequest
      : state_ == State::kReplyReceived ? Subject::kReply
                                        : Subject::kOther);
  Send(reject);
  Enter(State::kIdle);
  return 0;
}

void Connection::Disconnect() {
  if (state_ == State::kEstablished) {
    transaction_ = uint64_t{1} << 32 | id_;
    Message request = Compose(MessageType::kDisconnectRequest);
    Set(request, DisconnectRequest::kRemoteQp, terms_.peer_qp);
    SendUntilAnswered(State::kDisconnectSent, request, patience_);
  } else if (state_ == State::kDisconnectReceived) {
    Send(Compose(MessageType::kDisconnectReply));
    EnterTimeWait();
  }
}

Errno Connection::Establish() {
  if (state_ != State::kReplySent) return state_ == State::kEstablished ? EISCONN : EINVAL;
  Enter(State::kEstablished);
  Report(EventType::kEstablished);
  return 0;
}

void Connection::Receive(ByteView message) {
  switch (Get<MessageType>(message, Header::kType)) {
    case MessageType::kRequest:
      return OnRepeatedRequest();
    case MessageType::kReceipt:
      if (state_ != State::kRequestSent && state_ != State::kReplySent) return;
      return timer_.After(Decode(Get(message, Receipt::kServiceTimeout)) +
                          Decode(AckTimeout(route_)));
    case MessageType::kReject:
      return OnReject(message);
    case MessageType::kReply:
      return OnReply(message);
    case MessageType::kReadyToUse:
      Establish();
      return;
    case MessageType::kDisconnectRequest:
      return OnDisconnectRequest(message);
    case MessageType::kDisconnectReply:
      if (state_ != State::kDisconnectSent && state_ != State::kDisconnectReceived) return;
      EnterTimeWait();
      return ReportDisconnected(0);
    case MessageType::kLookupReply:
      return OnLookupReply(message);
    case MessageType::kLookupRequest:
      return;
  }
}

void Connection::SendReceipt(Subject subject) const {
  Message receipt = Compose(MessageType::kReceipt);
  Set(receipt, Receipt::kSubject, subject);
  Set(receipt, Receipt::kServiceTimeout, kServiceTimeout);
  Send(receipt);
}

void Connection::OnRepeatedRequest() {
  if (state_ == State::kRequestReceived) {
    SendReceipt(Subject::kRequest);
  } else if (state_ == State::kIdle || state_ == State::kTimeWait) {
    Message reject = Compose(MessageType::kReject);
    Set(reject, Reject::kReason, disconnected_ ? Reason::kStaleConnection : Reason::kConsumer);
    Send(reject);
  }
}

void Connection::OnReply(ByteView reply) {
  if (state_ == State::kEstablished) return Send(Compose(MessageType::kReadyToUse));
  if (state_ == State::kReplyReceived) return SendReceipt(Subject::kReply);
  if (state_ != State::kRequestSent) return;
  Enter(State::kReplyReceived);
  Event event = MakeEvent(EventType::kConnectResponse);
  Parameters& offer = event.param.conn = ParametersOf<Reply>(reply);
  GivePrivateData(At(reply, Reply::kPrivateData), offer);
  peer_id_ = Get(reply, kSenderId);
  terms_.TakeOffer(offer, Get(reply, Reply::kStartingPsn));
  report_(event);
}

void Connection::OnReject(ByteView reject) {
  if (state_ < State::kRequestSent || state_ > State::kDisconnectSent) return;
  Enter(State::kIdle);
  Event event = MakeEvent(EventType::kRejected, Get<int>(reject, Reject::kReason));
  GivePrivateData(At(reject, Reject::kPrivateData), event.param.conn);
  report_(event);
}

void Connection::OnDisconnectRequest(ByteView request) {
  if (Get(request, DisconnectRequest::kRemoteQp) != terms_.qp) return;
  if (state_ == State::kTimeWait || state_ == State::kIdle) return Send(*AnswerToStray(request));
  if (state_ != State::kReplySent && state_ != State::kEstablished &&
      state_ != State::kDisconnectSent) {
    return;
  }
  Enter(State::kDisconnectReceived);
  transaction_ = Get<uint64_t>(request, Header::kTransaction);
  ReportDisconnected(0);
}

void Connection::OnLookupReply(ByteView reply) {
  if (state_ != State::kLookupSent) return;
  Enter(State::kIdle);
  const int status = Get<int>(reply, LookupReply::kStatus);
  Event event = MakeEvent(status == 0 ? EventType::kEstablished : EventType::kUnreachable, status);
  event.param.ud = {};
  if (status == 0) {
    event.param.ud = {.qp_num = Get(reply, LookupReply::kQp),
                      .qkey = Get(reply, LookupReply::kQkey),
                      .ah_attr = route_.AddressVector()};
  }
  GivePrivateData(At(reply, LookupReply::kPrivateData), event.param.ud);
  report_(event);
}

Result<ib_uverbs_qp_attr> Connection::QpAttributes(uint32_t state) const {
  const State first = state == IBV_QPS_INIT ? State::kRequestSent : State::kRequestReceived;
  if (state_ < first || state_ > State::kEstablished) return EINVAL;
  return terms_.QpAttributes(state, route_);
}

}  // namespace weft::process::cm
