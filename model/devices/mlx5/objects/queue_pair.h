// A queue pair: its two rings, its attributes and the rules of its states.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "model/devices/mlx5/objects/addresses.h"
#include "model/devices/mlx5/objects/page_fault.h"
#include "model/devices/mlx5/objects/queue_owner.h"
#include "model/devices/mlx5/objects/work_queue.h"
#include "model/net/frame.h"

namespace weft::mlx5 {

class QueuePair;
using QpTable = Table<QpNumber, QueuePair>;

inline constexpr uint8_t kEndlessRnrRetries = 7;

// The state of a connected QP whose oldest request is not complete.
struct PendingRequest {
  bool receiver_not_ready;
  bool peer_has_page_fault;
  Time ack_timeout;
  nic::Silence silence;
};

// What a QP does on the network, from RTR until it is reset.
class Transport {
 public:
  virtual ~Transport() = default;
  // The QP is in RTS, and its send queue may have work.
  virtual void Send() = 0;
  // The QP is in a state that takes packets.
  virtual void Receive(const net::Frame& frame) = 0;
  // The QP has entered the error state: flush the requests that were taken from its rings.
  virtual void Flush() = 0;
  virtual std::optional<PendingRequest> Pending() const { return std::nullopt; }
  // The page fault that holds up its sends, if one does.
  virtual const PageFault* page_fault() const { return nullptr; }
  virtual congestion::Allowance allowance() const { return {}; }
  // The QP's attributes hold a new UDP source port.
  virtual void OnPathChange() {}
  // Of a DC initiator. False unless that stream has failed.
  virtual bool RecoverStream(uint16_t /*stream*/) { return false; }
};

class QueuePair final : public QueueOwner {
 public:
  // The tables in which a QP and its transport look things up.
  struct Tables {
    const KeyTable& keys;
    const EqTable& eqs;
    const SrqTable& srqs;
    const QpTable& qps;
    const Addresses& addresses;
    PageFaults& page_faults;
  };

  // A CQ is null where its queue is absent.
  QueuePair(CardBase& card, const Tables& tables, QpNumber number, CreateQp config,
            CompletionQueue* send_cq, CompletionQueue* receive_cq);
  ~QueuePair() override { card().most_lost_time.KeepGreater(lost_time_); }

  Result<Done> Modify(const ModifyQp& command);
  // Makes a QP of type kDct take requests. It has no other steps.
  Status OpenTarget(const CreateDct& command);
  void Ring(ByteView doorbell);
  void Receive(const net::Frame& frame);
  Subject Identify(Subject subject) const override;
  bool WaitsForPages(Access access) const override;
  CompletionQueue* CqOf(bool responder) const override {
    return responder && receive_cq_ != nullptr ? receive_cq_ : send_cq_;
  }
  const PageFault* page_fault() const {
    return transport_ != nullptr ? transport_->page_fault() : nullptr;
  }
  std::optional<PendingRequest> Pending() const {
    return transport_ != nullptr ? transport_->Pending() : std::nullopt;
  }

  congestion::Allowance allowance() const {
    return transport_ != nullptr ? transport_->allowance() : congestion::Allowance();
  }

  // For the transport.

  // Flushes both queues, now and from now on. An error that no completion shows raises an event.
  void EnterError(std::optional<EventType> event = {});
  // An unreliable QP goes on receiving after a send has failed.
  void EnterSendError();
  // From its own queue, or the one that it shares.
  std::optional<ReceiveWqe> TakeReceive();
  // When the QP's context is on the card.
  Time LoadContext() const;
  std::unique_ptr<PageFault> RaisePageFault(FaultingAccess access, PageFault::Done done) const {
    return std::make_unique<PageFault>(*this, tables_.page_faults, std::move(access),
                                       std::move(done));
  }

  const Tables& tables() const { return tables_; }
  const CreateQp& config() const { return config_; }
  QpType type() const { return config_.type; }
  bool sends_datagrams() const { return type() == QpType::kUd || type() == QpType::kGsi; }
  // Whether it has one peer, from RTR on.
  bool connected() const {
    return !sends_datagrams() && type() != QpType::kDci && type() != QpType::kDct;
  }
  QpState state() const { return status_.state; }
  const QpAttributes& attributes() const { return status_.attributes; }
  const QpStatus& status() const { return status_; }
  QpStatus& status() { return status_; }
  nic::LostTime& lost_time() { return lost_time_; }
  bool given_no_read_depth() const { return given_no_read_depth_; }
  SendQueue& send_queue() { return *send_queue_; }
  ReceiveQueue& receive_queue() { return *receive_queue_; }

 private:
  void Fail() override { EnterError(EventType::kQpFatal); }
  void Reset();
  Status EnterRtr(const QpAttributes& given);
  Status EnterRts(const QpAttributes& given);
  void TakeOptional(const ModifyQp& command);
  Status ChangeWhileReady(const ModifyQp& command);
  void OnSendWork();
  void DropBeforeRtr(const net::Frame& frame);

  Tables tables_;
  CreateQp config_;
  CompletionQueue* send_cq_;
  CompletionQueue* receive_cq_;
  SharedReceiveQueue* srq_;
  nic::Use srq_use_;
  QpStatus status_;
  bool heard_from_peer_ = false;
  bool was_reset_ = false;  // After it had been in use.
  bool given_no_read_depth_ = false;
  ProvisionalFinding early_packets_;
  nic::LostTime lost_time_{number()};
  std::unique_ptr<SendQueue> send_queue_;
  std::unique_ptr<ReceiveQueue> receive_queue_;
  std::unique_ptr<Transport> transport_;
};

// In waits.cc.
std::vector<nic::Wait> WaitsOf(const QpTable& qps);

}  // namespace weft::mlx5
