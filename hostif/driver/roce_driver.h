// The in-process driver of the RoCE NIC: bring-up, commands, doorbells and events.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "hostif/driver/bus.h"
#include "hostif/driver/steps.h"
#include "model/core/simulation.h"
#include "model/core/timer.h"
#include "model/roce/commands.h"
#include "model/roce/layout/cqe.h"
#include "model/roce/nic.h"

namespace weft::driver {

// The GID table that Linux gives a port with one IPv4 address.
inline constexpr uint8_t kLinkLocalV1Gid = 0;
inline constexpr uint8_t kLinkLocalV2Gid = 1;
inline constexpr uint8_t kIpv4V1Gid = 2;
inline constexpr uint8_t kIpv4V2Gid = 3;

// Any may be left empty.
struct EventHandlers {
  // An armed CQ has a new completion.
  std::function<void(roce::CqNumber)> completion;
  // With Eqe::kCqOverrun or Eqe::kCqAccessViolation.
  std::function<void(roce::CqNumber, uint8_t syndrome)> cq_error;
  // Communication established, fatal, invalid request or access error.
  std::function<void(roce::QpNumber, roce::EventType)> qp_event;
  std::function<void(bool active)> port_change;
  // The card has died or gone, and all its objects with it.
  std::function<void()> failure;
};

// Made before time first moves. Callbacks come from timers, so whatever has a command under way
// must last until the simulation has stopped running.
class RoceDriver : public Bus {
 public:
  // `beyond` serves the bus addresses from Memory::kEnd up; its Interrupt() is never called. The
  // event queue must hold all the events that can come at once.
  RoceDriver(Simulation& simulation, roce::Nic& nic, const net::IpAddress& address,
             pci::Host* beyond = nullptr, uint32_t log_event_entries = 12);
  RoceDriver(const RoceDriver&) = delete;
  RoceDriver& operator=(const RoceDriver&) = delete;

  // Enables the function, and makes a UAR, the event queue, the GID table, a PD and a key. It can
  // be called before time first moves, and again after a failure, when it resets the card first.
  void Start(StatusCallback done);
  // Destroys what Start() made.
  void Stop(StatusCallback done);

  // Any command of model/roce/commands.h.
  template <typename Command>
  void Submit(Command command, std::function<void(roce::Result<typename Command::Reply>)> done) {
    nic_.Submit(std::move(command), std::move(done));
  }
  // A posted write to a doorbell page, at an offset of UarLayout.
  void WriteUar(roce::UarNumber uar, uint32_t offset, ByteView bytes);

  EventHandlers& handlers() { return handlers_; }
  // Takes one CQ's completion events from handlers(). An empty function gives them back.
  void RouteCompletions(roce::CqNumber cq, std::function<void()> handler);

  // By index. An entry changes once the card has taken it.
  std::span<const std::optional<roce::GidEntry>> gids() const { return gids_; }
  void SetGid(uint32_t index, const std::optional<roce::GidEntry>& entry, StatusCallback done);

  // Once started.
  roce::UarNumber uar() const { return uar_; }
  roce::EqNumber eq() const { return eq_; }
  roce::PdNumber pd() const { return pd_; }
  // Of that PD. It maps all of memory(), at its bus addresses, with every right.
  uint32_t key() const { return key_; }

  Simulation& simulation() const { return simulation_; }
  roce::Nic& nic() const { return nic_; }
  const net::IpAddress& address() const { return address_; }

 private:
  void Interrupt(uint32_t vector) override;

  void BringUp();
  roce::CreateEq PrepareEventQueue();
  void ArmEventQueue();
  void Dispatch(ByteView event);

  Simulation& simulation_;
  roce::Nic& nic_;
  net::IpAddress address_;
  Timer starting_;
  StatusCallback started_;
  roce::UarNumber uar_{};
  roce::EqNumber eq_{};
  roce::PdNumber pd_{};
  uint32_t key_ = 0;
  uint32_t log_event_entries_;
  Buffer events_;
  uint32_t events_taken_ = 0;
  std::vector<std::optional<roce::GidEntry>> gids_;
  EventHandlers handlers_;
  std::unordered_map<roce::CqNumber, std::function<void()>> completion_routes_;
};

}  // namespace weft::driver
