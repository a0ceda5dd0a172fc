// A completion queue: a ring in host memory, armed for one event at a time.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "model/core/timer.h"
#include "model/core/units.h"
#include "model/devices/mlx5/layout/cqe.h"
#include "model/devices/mlx5/objects/compressed_block.h"
#include "model/devices/mlx5/objects/event_queue.h"
#include "model/pci/dma.h"

namespace weft::mlx5 {

// The card's free-running timer.
inline uint64_t Timestamp(const Time& time) {
  constexpr uint64_t kPicosecondsPerTick = 1'000'000'000 / Capabilities::kTimerKhz;
  return time.value() / kPicosecondsPerTick;
}

// Keeps the fields that identify the QP and the request.
void TurnIntoError(ByteSpan completion, const Cause& cause);

class CompletionQueue {
 public:
  // Why a program may not have learnt of completions.
  enum class Reason : uint8_t { kEventRaised, kSolicitedOnly, kNeverArmed, kNotArmedAgain };
  struct Unpolled {
    uint64_t count;
    Reason reason;
  };

  // `eq` takes its completion events. Its errors go to whichever of `eqs` subscribes to them.
  CompletionQueue(CardBase& card, const EqTable& eqs, CqNumber number, CreateCq config,
                  EventQueue& eq)
      : card_(card), eqs_(eqs), number_(number), config_(std::move(config)), eq_(eq) {}

  // False if the queue has failed, which it does for good when it overruns.
  // `data`, of at most room_for_data() bytes, goes in the entry.
  [[nodiscard]] bool Post(Completion& completion, pci::WriterId writer, const Payload& data = {});
  // `consumer` is how far the driver has polled. A completion beyond it fires the event at once.
  void Arm(uint32_t consumer, bool solicited_only);
  void Moderate(const Moderation& moderation) { config_.moderation = moderation; }
  // False if either ring lacks room for what is unpolled, and one entry more.
  bool Resize(const ResizeCq& command);
  // For diagnosis. It reads the doorbell record.
  std::optional<Unpolled> FindUnpolled();
  // Its doorbell record has gone with its program, so it can no longer tell an overrun.
  void Abandon() { config_.ignore_overrun = true; }

  CqNumber number() const { return number_; }
  const CreateCq& config() const { return config_; }
  uint32_t entry_bytes() const { return config_.entry_bytes; }
  uint32_t room_for_data() const { return config_.entry_bytes / 2; }

  uint32_t users = 0;  // Work queues

 private:
  enum class Armed : uint8_t { kNo, kForSolicited, kForAny };

  bool ReadConsumer();
  bool HasRoom();
  void ScatterToCqe(const Payload& data, Completion& completion);
  // Of the 64 bytes at `offset` in an entry.
  DmaAddress EntryAt(uint64_t counter, uint32_t offset) const;
  bool Publish(Completion& completion, pci::WriterId writer, uint32_t entries = 1);
  void Compress(const Completion& completion, pci::WriterId writer);
  void CloseBlock();
  bool Write(Completion& completion, pci::WriterId writer, uint32_t entries = 1);
  bool Fail(uint8_t syndrome);
  void NotifyWhenDue();
  void Notify();

  CardBase& card_;
  const EqTable& eqs_;
  CqNumber number_;
  CreateCq config_;
  EventQueue& eq_;
  nic::Use eq_use_{&eq_};
  uint64_t producer_ = 0;
  uint64_t after_last_solicited_ = 0;
  uint32_t consumer_ = 0;  // As last read from the record.
  Armed armed_ = Armed::kNo;
  bool failed_ = false;
  uint64_t producer_at_event_ = 0;
  Time quiet_until_;
  Timer moderation_{card_.simulation, [this] { Notify(); }};

  // Completions that wait for PCIe, on a CQ that compresses.
  CompressedBlock block_{config_.compression.value_or(Compression::kHash)};
  pci::WriterId block_writer_{};
  Timer link_free_{card_.simulation, [this] { CloseBlock(); }};
};

using CqTable = Table<CqNumber, CompletionQueue>;

}  // namespace weft::mlx5
