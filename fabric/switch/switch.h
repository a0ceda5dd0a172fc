// What L2 switches and routers have in common: ports, queues, flow control and marking.
#pragma once

#include <sysc/kernel/sc_module.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "fabric/events.h"
#include "fabric/switch/egress_queues.h"
#include "fabric/switch/shared_buffer.h"
#include "model/core/random.h"
#include "model/core/timer.h"
#include "model/net/port.h"

namespace weft::fabric {

// Stores and forwards, with queues at its outputs. Its latency is added by the links that feed it.
class Switch : public sc_core::sc_module, private net::Port::Owner {
 public:
  // In FrameNotes::ingress_port: the switch made this frame itself.
  static constexpr uint32_t kOwnFrame = UINT32_MAX;

  net::Port& port(uint32_t index) { return ports_[index]->mac; }
  SwitchCounters counters() const;
  EgressQueues& queues(uint32_t port) { return ports_[port]->queues; }
  uint64_t marks(uint32_t port) const { return ports_[port]->marks; }

 protected:
  Switch(const sc_core::sc_module_name& name, ControlPlane& plane, NodeId node);

  // Ends in Send(), Drop() or Ignore().
  virtual void Forward(uint32_t ingress, net::FramePtr frame) = 0;

  void Send(uint32_t egress, net::FramePtr frame);
  // Through one of the `candidates` that has a carrier. Nothing, and a drop, if none has.
  std::optional<uint32_t> ChoosePort(Routes::Ports candidates, uint64_t hash,
                                     const net::Frame& frame);
  // The number that chooses among equal paths.
  uint64_t PathHash(const net::Frame& frame);

  // See FrameDropped for `port` and `limit`.
  void Drop(DropCause cause, const net::Frame& frame, uint32_t port = 0, uint64_t limit = 0);
  // The frame is not for this switch to pass on, and that is no error.
  void Ignore() { Count(Counter::kIgnoredPackets); }
  void Count(Counter counter) { counters_.Add(counter); }

  Endpoint peer(uint32_t port) const { return wires_[port].peer; }

  ControlPlane& plane_;
  const NodeId node_;
  const std::span<const Graph::Wire> wires_;

 private:
  // Made when a port first pauses or is paused.
  struct PauseTimers {
    PauseTimers(Switch& owner, uint32_t port);

    Timer refresh;
    // It fires early by the delay of a message, so that the pause is traced when it is due.
    Timer watchdog;
    std::optional<Time> watchdog_due;
  };

  struct alignas(64) SwitchPort {
    SwitchPort(Switch& owner, uint32_t index);

    // Loads into the cache what a frame of the default priority touches on its way out.
    void PrefetchEgress() const;

    net::Port mac;
    uint32_t mtu;
    uint64_t headroom;
    // The priorities whose frames wait for the peer to end its pause.
    net::PriorityMask held = 0;
    // Those that the watchdog has given up on: their frames are dropped until that pause ends.
    net::PriorityMask stalled = 0;
    std::unique_ptr<PauseTimers> timers;
    EgressQueues queues;
    std::array<SharedBuffer::Account, net::kPriorities> accounts;
    uint64_t marks = 0;
  };

  struct Flowlet {
    Time last_packet;
    std::optional<uint32_t> port;
  };

  void Receive(net::Port& port, net::FramePtr frame) override;
  net::FramePtr NextFrame(net::Port& port, net::PriorityMask allowed) override;
  void OnCarrierChange(net::Port& port) override;

  uint8_t Classify(const net::Frame& frame) const;
  bool Lossless(const net::Frame& frame) const;
  bool Fits(uint32_t port, const net::Frame& frame);
  bool Admit(uint32_t egress, const net::Frame& frame, uint32_t bytes);
  void DropAtDeadPort(uint32_t egress, const net::Frame& frame);
  net::FramePtr Dequeue(SwitchPort& port, uint8_t priority);
  void Flush(SwitchPort& port, net::PriorityMask priorities, DropCause cause);
  void TrimIfFull(const SwitchPort& port, net::Frame& frame);
  void MarkIfCongested(SwitchPort& port, net::Frame& frame, uint64_t queued);
  void AddTelemetry(const SwitchPort& port, net::Feedback& feedback, uint64_t queued) const;

  // In load_balancing.cc, with ChoosePort() and PathHash(). These two give nothing if no candidate
  // has a carrier.
  std::optional<uint32_t> ShortestQueue(Routes::Ports candidates);
  std::optional<uint32_t> PortOfFlowlet(Routes::Ports candidates, uint64_t hash);

  PauseTimers& TimersOf(SwitchPort& port);
  void UpdatePause(SwitchPort& port, uint8_t priority);
  void RefreshPauses(SwitchPort& port);

  // In long_pause.cc.
  void SetHeld(SwitchPort& port, net::PriorityMask held);
  std::optional<uint32_t> HeldPortWithFramesFrom(uint32_t ingress) const;
  Time PauseLimit() const;
  static void TracePause(const ControlPlane& plane, NodeId node, LongPause& pause);
  friend void OnLongPause(ControlPlane& plane, Endpoint port);
  void ActOnLongPause(LongPause pause);

  const SwitchConfig& config_;
  SharedBuffer buffer_;
  Random random_;
  const uint64_t hash_salt_;
  uint64_t peak_buffer_ = 0;
  SwitchCounters counters_;
  std::vector<Flowlet> flowlets_;  // By hash. Flows that collide share one, as in hardware.
  // All are filled. They lie side by side, though a port cannot be moved.
  std::vector<std::optional<SwitchPort>> ports_;
};

}  // namespace weft::fabric
