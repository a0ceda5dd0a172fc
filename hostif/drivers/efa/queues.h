// An EFA's CQs and QPs, driven as libefa drives them, with their rings in the driver's memory.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "hostif/drivers/common/verbs.h"
#include "hostif/drivers/efa/driver.h"
#include "model/devices/efa/layout/io.h"

namespace weft::driver {

// A completion entry, decoded.
struct EfaCompletion {
  bool ok() const { return vendor_error == efa::CompletionStatus::kOk; }
  // The vendor's code, mapped as the newest libefa maps it.
  WcStatus status() const;

  efa::CompletionStatus vendor_error{};
  efa::QpNumber qp{};
  uint16_t id = 0;
  bool of_send_queue = false;
  efa::Operation operation{};
  // Of a receive.
  uint32_t length = 0;
  std::optional<uint32_t> immediate;
  std::optional<efa::AhNumber> ah;
  net::IpAddress source_gid;  // If there is no AH.
};

class EfaCompletionQueue {
 public:
  // `depth` is rounded up to a power of two.
  EfaCompletionQueue(EfaContext& context, uint32_t depth);
  EfaCompletionQueue(const EfaCompletionQueue&) = delete;
  ~EfaCompletionQueue();

  // Only a CQ with `on_event` has a doorbell, and can be armed.
  EfaTask Create(std::function<void()> on_event = {});
  std::optional<EfaCompletion> Poll();
  void Arm() { RingDoorbell(true); }
  // Calls `handler` as each entry lands, with no interrupt: what a thread that spins would see.
  void OnEntry(std::function<void()> handler);

  efa::CqNumber number() const { return created_.cq; }
  std::optional<uint32_t> doorbell() const { return created_.doorbell; }

 private:
  Buffer Entries() const;
  Buffer Watched() const;
  void RingDoorbell(bool arm);

  EfaContext& context_;
  uint32_t depth_;
  Buffer memory_;
  efa::CreateCq::Reply created_;
  std::array<uint64_t, efa::Capabilities::kSubCqs> taken_{};
  size_t next_sub_cq_ = 0;
  uint32_t events_taken_ = 0;
};

struct EfaRequest {
  uint16_t id = 0;
  efa::Operation operation = efa::Operation::kSend;
  efa::AhNumber ah{};
  efa::QpNumber qp{};
  uint32_t qkey = 0;
  // The data: in memory, or copied into the entry. Either must fit it.
  std::span<const Segment> segments;
  ByteView inline_data;
  std::optional<uint32_t> immediate;
  // For reads and writes.
  uint64_t remote_address = 0;
  uint32_t rkey = 0;
};

using EfaSendEntry = std::array<uint8_t, efa::SendEntry::kBytes>;
EfaSendEntry Encode(const EfaRequest& request);

// The caller keeps within the depths, which are rounded up to powers of two. A receive takes one
// entry for each segment.
class EfaQueuePair {
 public:
  EfaQueuePair(EfaContext& context, efa::QpType type, uint32_t send_depth, uint32_t receive_depth);

  // Creates the QP and moves it to RTS.
  EfaTask Create(const EfaCompletionQueue& cq, uint32_t qkey, uint8_t rnr_retry);

  // These ring the doorbell.
  void Post(EfaSendEntry entry);
  void PostReceive(std::span<const Segment> segments, uint16_t id = 0);

  efa::QpNumber number() const { return created_.qp; }
  const efa::CreateQp::Reply& places() const { return created_; }

 private:
  EfaContext& context_;
  efa::QpType type_;
  uint32_t send_depth_;
  Buffer receives_;
  efa::CreateQp::Reply created_;
  uint16_t sends_posted_ = 0;
  uint16_t receives_posted_ = 0;
};

}  // namespace weft::driver
