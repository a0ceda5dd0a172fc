// An event queue: a ring in host memory, and an interrupt.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "model/devices/mlx5/card_base.h"
#include "model/devices/mlx5/layout/cqe.h"

namespace weft::mlx5 {

struct Event {
  explicit Event(EventType type, uint32_t queue = 0) {
    Set(bytes, Eqe::kType, type);
    Set(bytes, Eqe::kQueue, queue);
  }

  std::array<uint8_t, Eqe::kBytes> bytes{};
};

class EventQueue {
 public:
  EventQueue(CardBase& card, EqNumber number, CreateEq config)
      : card_(card), number_(number), config_(std::move(config)) {}

  bool Takes(EventType type) const { return (config_.events & EventBit(type)) != 0; }
  void Post(Event event);
  // Once armed it interrupts once, as soon as it holds an entry.
  void Update(uint32_t consumer, bool arm);
  // The entries that the driver has not read.
  uint32_t Waiting() const;

  uint32_t users = 0;  // CQs

 private:
  void InterruptIfDue();

  CardBase& card_;
  EqNumber number_;
  CreateEq config_;
  uint32_t producer_ = 0;
  uint32_t consumer_ = 0;
  bool armed_ = false;
};

struct EqTable : Table<EqNumber, EventQueue> {
  using Table::Table;

  // The EQ that takes asynchronous events of this type, if any does.
  EventQueue* SubscriberOf(EventType type) const;
  void Raise(const Event& event) const;
};

}  // namespace weft::mlx5
