// The admin queue and its completion queue, and the asynchronous queue that shares their vector.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <utility>

#include "model/core/timer.h"
#include "model/devices/efa/layout/admin.h"
#include "model/devices/efa/registers.h"
#include "model/nic/dispatcher.h"

namespace weft::efa {

// The driver gives the address and depth of each ring in the registers.
class AdminQueue {
 public:
  static constexpr uint32_t kAsyncGroups = 0x1e;

  // Executes one command, and fills in its answer.
  using Firmware = std::function<Status(ByteView in, ByteSpan out)>;

  AdminQueue(CardBase& card, const Registers& registers, nic::Dispatcher<Status>& dispatcher,
             Firmware firmware)
      : card_(card),
        registers_(registers),
        dispatcher_(dispatcher),
        firmware_(std::move(firmware)) {}

  void OnDoorbell(uint16_t producer);
  void Reset();

  // Bit N stands for group N.
  uint32_t enabled_groups() const { return state_.enabled_groups; }
  void EnableGroups(uint32_t groups);
  // An event for which there is no room is lost, as is one of a group that is not enabled.
  void Raise(AsyncGroup group);
  void OnEventsTaken(uint16_t consumer) { state_.events_taken = consumer; }

 private:
  using Entry = std::array<uint8_t, AdminEntry::kBytes>;

  struct State {
    uint64_t fetched = 0;
    uint64_t answered = 0;
    uint32_t enabled_groups = 0;
    uint64_t events_raised = 0;
    uint16_t events_taken = 0;
  };

  // Null if the command may run.
  const Cause* CheckHeader(ByteView entry, uint32_t phase) const;
  void Answer(const Entry& command, Status status);
  void KeepAlive();
  void Post(const QueueRegisters& queue, uint64_t& produced, ByteSpan entry, Bits phase);

  CardBase& card_;
  const Registers& registers_;
  nic::Dispatcher<Status>& dispatcher_;
  Firmware firmware_;
  State state_;
  uint64_t resets_ = 0;
  Timer keep_alive_{card_.simulation, [this] { KeepAlive(); }};
};

}  // namespace weft::efa
