// Completion queues, and the event queues through which they interrupt.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "model/devices/efa/card_base.h"
#include "model/devices/efa/layout/io.h"
#include "model/devices/efa/objects/ring.h"
#include "model/nic/table.h"

namespace weft::efa {

// An EQ cannot overrun: it has an entry for every CQ, and a CQ has one event pending at most.
class EventQueue {
 public:
  EventQueue(CardBase& card, const CreateEq& config)
      : card_(card), ring_{config.ring, config.depth}, vector_(config.vector) {}

  void Post(CqNumber cq);
  // The doorbell does not say how far the driver has read, so any event since the last interrupt
  // brings another.
  void Arm();

 private:
  void InterruptIfDue();

  CardBase& card_;
  Ring ring_;
  uint32_t vector_;
  bool armed_ = false;
  bool unannounced_ = false;
};

using EqTable = nic::Table<EqNumber, EventQueue>;
using Completion = std::array<uint8_t, CompletionEntry::kExtendedBytes>;

// Only a CQ with an EQ has a doorbell, and so learns how far it has been polled. A full CQ is
// overwritten.
class CompletionQueue {
 public:
  CompletionQueue(CardBase& card, const EqTable& eqs, CqNumber number, const CreateCq& config)
      : card_(card), eqs_(eqs), number_(number), config_(config) {}

  // False if the ring cannot be reached.
  bool Post(Completion& completion, pci::WriterId writer);
  // `consumer` counts the entries that the program has polled. A request to arm with the `sequence`
  // of the last event was made before the driver took that event, which answers it too.
  void OnDoorbell(uint32_t consumer, bool arm, uint32_t sequence);

  std::optional<uint32_t> doorbell() const;
  bool with_source_gid() const { return config_.with_source_gid; }
  UarNumber uar() const { return config_.uar; }
  CqNumber number() const { return number_; }
  // Zero if it cannot know.
  uint16_t known_unpolled() const { return config_.eq ? unpolled() : 0; }
  bool has_raised_event() const { return answered_sequence_.has_value(); }
  // The latest request to arm it had the sequence of the last event.
  bool ignored_arming() const { return ignored_arming_; }

  uint32_t users = 0;  // Work queues

 private:
  uint16_t unpolled() const { return produced_ - consumed_; }
  void NotifyIfDue();

  CardBase& card_;
  const EqTable& eqs_;
  CqNumber number_;
  CreateCq config_;
  static_assert(Capabilities::kSubCqs == 1, "A CQ is modelled as one ring.");
  Ring ring_{config_.ring, config_.depth};
  uint16_t produced_ = 0;
  uint16_t consumed_ = 0;
  std::optional<uint32_t> armed_sequence_;
  std::optional<uint32_t> answered_sequence_;
  bool ignored_arming_ = false;
};

using CqTable = nic::Table<CqNumber, CompletionQueue>;

}  // namespace weft::efa
