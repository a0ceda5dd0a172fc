// The CM protocol for one connection, or for one lookup of a UD service, from either side.
#pragma once

#include <cstdint>
#include <functional>

#include "hostif/process/cm/event.h"
#include "hostif/process/cm/messages.h"
#include "hostif/process/cm/route.h"
#include "hostif/process/cm/terms.h"
#include "model/core/timer.h"

namespace weft::process::cm {

// The Q_Key of every UD QP that rdma_cm connects.
inline constexpr uint32_t kUdQkey = 0x0123'4567;

// The answer to a message for which there is no connection, if it gets one.
std::optional<Message> AnswerToStray(ByteView message);

class Connection {
 public:
  // `route` outlives it.
  Connection(const Route& route, uint32_t id, uint32_t starting_psn,
             std::function<void(const Event&)> report);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  // Tells the peer, unless it has been dropped.
  ~Connection();

  // The active side begins with one of these two...
  Errno Connect(uint64_t service, const Parameters& parameters);
  Errno LookUp(uint64_t service, const Parameters& parameters);
  // ...and the passive side with either's message. Returns the event for the listener.
  Event TakeRequest(ByteView request);

  // Answers a request, or with no valid parameters a reply.
  Errno Accept(const Parameters& parameters);
  Errno Refuse(Reason reason, ByteView private_data);
  void Disconnect();
  // The QP has received a message before the peer's last word came.
  Errno Establish();
  // Forgets the connection without a word.
  void Drop();

  void Receive(ByteView message);
  uint32_t peer_id() const { return peer_id_; }

  // What the program should give its QP for the step to `state`.
  Result<ib_uverbs_qp_attr> QpAttributes(uint32_t state) const;

 private:
  enum class State : uint8_t {
    kIdle,
    kRequestSent,
    kRequestReceived,
    kReplySent,
    kReplyReceived,
    kEstablished,
    kDisconnectSent,
    kDisconnectReceived,
    kTimeWait,
    kLookupSent,
    kLookupReceived,
  };

  Message Compose(MessageType type) const;
  void Send(const Message& message) const { route_.device->SendMad(message, route_.path); }
  void SendUntilAnswered(State state, const Message& message, const Time& patience);
  void SendReceipt(Subject subject) const;
  void Enter(State state);
  void EnterTimeWait();
  void Expire();
  void Report(EventType type, int status = 0) const { report_(MakeEvent(type, status)); }
  void ReportDisconnected(int status);

  bool WriteIpHeader(ByteSpan room, const Parameters& parameters) const;
  Errno AnswerLookup(LookupStatus status, uint32_t qp, ByteView private_data);
  void OnRepeatedRequest();
  void OnReply(ByteView reply);
  void OnReject(ByteView reject);
  void OnDisconnectRequest(ByteView request);
  void OnLookupReply(ByteView reply);

  const Route& route_;
  uint32_t id_;
  uint32_t peer_id_ = 0;
  std::function<void(const Event&)> report_;
  State state_ = State::kIdle;
  bool disconnected_ = false;
  uint64_t transaction_;
  uint64_t service_ = 0;

  // The message that awaits an answer.
  Message unanswered_{};
  uint32_t retries_left_ = 0;
  Time patience_;
  Timer timer_;

  Terms terms_;
};

}  // namespace weft::process::cm
