// What L2 switches and routers have in common: ports, queues, flow control and marking.
#pragma once

#include <sysc/kernel/sc_module.h>

#include <array>
#include <bit>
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
  virtual void Forward(uint32_t ingress, net::FramePtr&& frame) = 0;

  void Send(uint32_t egress, net::FramePtr&& frame);
  // Through one of the `candidates` that has a carrier. Nothing, and a drop, if none has.
  std::optional<uint32_t> ChoosePort(Routes::Ports candidates, uint64_t hash,
                                     const net::Frame& frame) {
    const uint32_t hashed = candidates[(hash >> 32) * candidates.size() >> 32];
    ports_[hashed]->PrefetchEgress();
    if (!watches_queues_ && ports_without_carrier_ == 0) return hashed;
    return ChooseByState(candidates, hash, hashed, frame);
  }
  // The number that chooses among equal paths.
  uint64_t PathHash(const net::Frame& frame) {
    if (config_.load_balancing == LoadBalancing::kSpray) return random_.Next();
    if (frame.encapsulation == net::Encapsulation::kRaw) return HashOfAddresses(frame.ethernet);
    const net::IpHeader& ip = frame.ip;
    const uint64_t ports = uint64_t{ip.source_port} << 48 | uint64_t{ip.destination_port} << 32;
    return Mix(Mix(hash_salt_ ^ ip.source.low() ^ std::rotl(ip.destination.low(), 32)) ^ ports ^
               ip.flow_label);
  }
  // That of the router at the far end, if it is one.
  const std::optional<net::MacAddress>& router_behind(uint32_t port) const {
    return ports_[port]->router_behind;
  }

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
    void PrefetchEgress() const {
      PrefetchLines(&mac, 3);
      PrefetchLines(&router_behind, 2);
    }

    net::Port mac;
    std::optional<net::MacAddress> router_behind;
    // The priorities whose frames wait for the peer to end its pause.
    net::PriorityMask held = 0;
    // Those that the watchdog has given up on: their frames are dropped until that pause ends.
    net::PriorityMask stalled = 0;
    EgressQueues queues;
    std::unique_ptr<PauseTimers> timers;
    uint64_t marks = 0;
  };

  // Of a port. They lie apart from the ports, with the accounts, so that a frame's way in touches
  // few cache lines.
  struct PortLimits {
    uint32_t mtu;
    uint64_t headroom;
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
  SharedBuffer::Account& AccountOf(uint32_t port, uint8_t priority) {
    return accounts_[priority * limits_.size() + port];
  }
  bool Admit(uint32_t egress, const net::Frame& frame, uint32_t bytes);
  void DropAtDeadPort(uint32_t egress, const net::Frame& frame);
  // `account` is the port whose account it is on, if it is lossless.
  void Release(uint32_t account, uint8_t priority, uint32_t bytes);
  net::FramePtr Dequeue(SwitchPort& port, uint8_t priority);
  // The last steps of a frame that leaves, with so many bytes queued behind it.
  void Depart(SwitchPort& port, net::Frame& frame, uint64_t behind);
  void Flush(SwitchPort& port, net::PriorityMask priorities, DropCause cause);
  void TrimIfFull(const SwitchPort& port, net::Frame& frame);
  void MarkIfCongested(SwitchPort& port, net::Frame& frame, uint64_t queued);
  void AddTelemetry(const SwitchPort& port, net::Feedback& feedback, uint64_t queued) const;

  // In load_balancing.cc.
  uint64_t HashOfAddresses(const net::EthernetHeader& ethernet) const;
  std::optional<uint32_t> ChooseByState(Routes::Ports candidates, uint64_t hash, uint32_t hashed,
                                        const net::Frame& frame);
  // These two give nothing if no candidate has a carrier.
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
  const bool watches_queues_;  // To choose among paths.
  uint32_t ports_without_carrier_;
  uint64_t peak_buffer_ = 0;
  std::vector<PortLimits> limits_;
  std::vector<SharedBuffer::Account> accounts_;  // By priority, and then by port.
  SwitchCounters counters_;
  std::vector<Flowlet> flowlets_;  // By hash. Flows that collide share one, as in hardware.
  // All are filled. They lie side by side, though a port cannot be moved.
  std::vector<std::optional<SwitchPort>> ports_;
};

}  // namespace weft::fabric
