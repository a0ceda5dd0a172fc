// An Ethernet port: the MAC that serialises frames and obeys priority flow control.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "model/core/simulation.h"
#include "model/core/timer.h"
#include "model/core/units.h"
#include "model/net/frame.h"

namespace weft::net {

// Bit N stands for priority N.
using PriorityMask = uint8_t;
inline constexpr PriorityMask kAllPriorities = 0xff;

struct PortStatistics {
  uint64_t tx_packets = 0;
  uint64_t tx_bytes = 0;
  uint64_t rx_packets = 0;
  uint64_t rx_bytes = 0;
  uint64_t tx_pause_frames = 0;
  uint64_t rx_pause_frames = 0;
  uint64_t link_down_events = 0;
};

// A port holds no queue. It asks its owner for a frame whenever the wire is free.
class Port {
 public:
  // The device or switch behind the port.
  class Owner {
   public:
    virtual ~Owner() = default;
    // The next frame of one of the `allowed` priorities, or null. An owner that has more to send
    // after this one calls Kick(), which it may do from in here.
    virtual FramePtr NextFrame(Port& port, PriorityMask allowed) = 0;
    // The last bit of `frame` has arrived. Pause frames end in the port.
    virtual void Receive(Port& port, FramePtr frame) = 0;
    virtual void OnCarrierChange(Port& port) = 0;
  };

  // What is plugged into the port.
  class Medium {
   public:
    virtual ~Medium() = default;
    // The first bit of `frame` leaves now, and the last at `finish`.
    virtual void Carry(FramePtr&& frame, const Time& finish) = 0;
  };

  static constexpr uint16_t kLongestPause = 0xffff;

  enum class Role : uint8_t {
    kAdapter,
    kSwitch,  // It keeps FrameNotes::size true of the frames that it sends.
  };

  // `index` is the owner's own number for the port.
  Port(Simulation& simulation, Owner& owner, uint32_t index, MacAddress mac,
       Role role = Role::kAdapter);

  // For the owner.

  // The owner has a frame. Without a carrier frames are still taken, and the medium loses them; a
  // port with nothing plugged in takes none.
  void Kick() {
    wanted_ = true;
    if (asking_ || !plugged()) return;
    simulation_.now() < busy_until_ ? wire_free_.NoLaterThan(busy_until_) : Transmit();
  }
  // Whether a kick would make it ask at once, for any priority.
  bool idle() const {
    return busy_until_ <= simulation_.now() && (pauses_to_send_ | pauses_received_) == 0 &&
           !asking_ && plugged();
  }
  // If it is idle, and the owner has no other frame: what a kick and NextFrame() would come to.
  void SendAtOnce(FramePtr&& frame) {
    wanted_ = false;
    Send(std::move(frame));
  }
  // Asks the peer to hold `priority` for `quanta` of 512 bit times, or with zero to resume. The
  // pause frame goes ahead of all others.
  void SendPause(uint8_t priority, uint16_t quanta);
  Time PauseTime(uint16_t quanta) const;
  PriorityMask paused() const;
  // For how long it has been paused so far, for any priority.
  Time paused_time() const;

  // For the medium.

  void Plug(Medium& medium, Rate rate);
  void SetRate(Rate rate) { rate_ = rate; }
  void SetCarrier(bool up);
  void Deliver(FramePtr frame) {
    ++statistics_.rx_packets;
    statistics_.rx_bytes +=
        (role_ == Role::kSwitch ? frame->notes.size : frame->size()) + kFcsBytes;
    if (frame->ethernet.type == EtherType::kMacControl) [[unlikely]]
      return ObeyPause(*frame);
    arrivals_.Emit(*frame);
    owner_.Receive(*this, std::move(frame));
  }

  // Each frame that reaches the owner.
  TraceSource<Frame>& arrivals() { return arrivals_; }
  // Each frame that an adapter sends or loops back, before any fault acts on it.
  TraceSource<Frame>& departures() { return departures_; }

  uint32_t index() const { return index_; }
  const MacAddress& mac() const { return mac_; }
  bool plugged() const { return medium_ != nullptr; }
  bool carrier() const { return carrier_; }
  Rate rate() const { return rate_; }
  // Until the frame that it is sending has left.
  Time busy_for() const { return std::max(busy_until_, simulation_.now()) - simulation_.now(); }
  const PortStatistics& statistics() const { return statistics_; }

 private:
  void Transmit();
  void AskAndSend(PriorityMask allowed);
  void Send(FramePtr&& frame) {
    const uint32_t size = frame->notes.size;
    busy_until_ = simulation_.now() + rate_.TimeFor(Frame::WireSize(size));
    ++statistics_.tx_packets;
    statistics_.tx_bytes += size + kFcsBytes;
    if (wanted_ || pauses_to_send_ != 0) wire_free_.At(busy_until_);
    medium_->Carry(std::move(frame), busy_until_);
  }
  void TransmitAmidPauses();
  FramePtr TakePauseFrame();
  void ObeyPause(const Frame& frame);
  void WakeWhenAPauseEnds();

  // What every frame touches lies together: first for arrivals, and then for departures.
  TraceSource<Frame> arrivals_;
  PortStatistics statistics_;
  Simulation& simulation_;
  Owner& owner_;
  Medium* medium_ = nullptr;
  uint32_t index_;
  MacAddress mac_;
  Role role_;
  bool carrier_ = false;
  bool asking_ = false;  // Inside Owner::NextFrame().
  bool wanted_ = false;  // The owner has kicked since it was last asked.
  PriorityMask pauses_to_send_ = 0;
  PriorityMask pauses_received_ = 0;
  Rate rate_;
  Time busy_until_;
  Timer wire_free_;
  std::array<uint16_t, kPriorities> quanta_to_send_{};
  std::array<Time, kPriorities> paused_until_;
  TraceSource<Frame> departures_;
  // Up to the end of the pauses that are in force.
  Time paused_time_;
};

}  // namespace weft::net
