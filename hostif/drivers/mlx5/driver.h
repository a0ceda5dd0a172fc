// The in-process driver of the RoCE NIC: bring-up, commands, doorbells and events.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "hostif/drivers/common/bus.h"
#include "model/devices/mlx5/commands.h"
#include "model/devices/mlx5/layout/cqe.h"
#include "model/devices/mlx5/nic.h"

namespace weft::driver {

// Runs commands, and fails with the status of the first that fails.
using Mlx5Task = Task<mlx5::Result<Done>>;

// In the GID table that Linux gives a port, these follow the two link-local entries.
inline constexpr uint8_t kIpv4V1Gid = 2;
inline constexpr uint8_t kIpv4V2Gid = 3;

// A handler may be left empty.
struct EventHandlers {
  // An armed CQ that has no route of its own has a new completion.
  std::function<void(mlx5::CqNumber)> completion;
  // With Eqe::kCqOverrun or Eqe::kCqAccessViolation.
  std::function<void(mlx5::CqNumber, uint8_t syndrome)> cq_error;
  // Communication established, fatal, invalid request or access error.
  std::function<void(mlx5::QpNumber, mlx5::EventType)> qp_event;
  std::function<void(bool active)> port_change;
  // Each EQE, before any of those.
  std::function<void(ByteView eqe)> any_event;
  // The card has died or gone, and all its objects with it.
  std::function<void()> failure;
};

class Mlx5Driver : public CardDriver<mlx5::Nic, mlx5::Status, mlx5::CqNumber> {
 public:
  // `beyond` serves the bus addresses from Memory::kEnd up; its Interrupt() is never called. The
  // event queue must hold all the events that can come at once.
  Mlx5Driver(Simulation& simulation, mlx5::Nic& nic, const net::IpAddress& address,
             pci::Host* beyond = nullptr, uint32_t log_event_entries = 12);

  // Enables the function, and makes a UAR, the event queue, the GID table, a PD and a key. It can
  // be called before time first moves, and again after a failure, when it resets the card first.
  Mlx5Task Start();
  // Destroys what Start() made.
  Mlx5Task Stop();

  // For commands whose outcome nobody waits for.
  TaskGroup& background() { return background_; }
  // A posted write to a doorbell page, at an offset of UarLayout. Ring() uses the driver's own.
  void WriteUar(mlx5::UarNumber uar, uint32_t offset, ByteView bytes);
  void Ring(uint32_t offset, ByteView bytes) { WriteUar(uar_, offset, bytes); }

  EventHandlers& handlers() { return handlers_; }

  // By index. An entry changes once the card has taken it.
  std::span<const std::optional<mlx5::GidEntry>> gids() const { return gids_; }
  Mlx5Task SetGid(uint32_t index, std::optional<mlx5::GidEntry> entry);

  // Once started.
  mlx5::UarNumber uar() const { return uar_; }
  mlx5::EqNumber eq() const { return eq_; }
  mlx5::PdNumber pd() const { return pd_; }
  // Of that PD. It maps all of memory(), at its bus addresses, with every right.
  uint32_t key() const { return key_; }

  const net::IpAddress& address() const { return address_; }

 private:
  void Interrupt(uint32_t vector) override;
  // mlx5_core unloads and loads again after any uncorrectable error.
  void OnErrorDetected() override {
    if (!nic_.failed()) nic_.FailFatally();
  }

  mlx5::CreateEq PrepareEventQueue();
  void ArmEventQueue();
  void Dispatch(ByteView event);

  net::IpAddress address_;
  mlx5::UarNumber uar_{};
  mlx5::EqNumber eq_{};
  mlx5::PdNumber pd_{};
  uint32_t key_ = 0;
  uint32_t log_event_entries_;
  Buffer events_;
  uint32_t events_taken_ = 0;
  std::vector<std::optional<mlx5::GidEntry>> gids_;
  EventHandlers handlers_;
  TaskGroup background_;
};

}  // namespace weft::driver
