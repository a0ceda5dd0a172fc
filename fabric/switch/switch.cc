#include "fabric/switch/switch.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace weft::fabric {
namespace {

constexpr bool Has(net::PriorityMask mask, uint8_t priority) { return (mask >> priority & 1) != 0; }

// What can still arrive once a port decides to pause: a round trip's worth, and the time of a
// longest frame three times over (the one that the pause waits for, the one that the peer has
// begun, and the one that tipped the balance).
uint64_t HeadroomNeeded(const LinkConfig& link, const Time& pipelines, uint32_t mtu) {
  constexpr uint32_t kFramingAndPauseFrame = 128;
  const double seconds = (2 * link.delay + pipelines).to_seconds();
  return static_cast<uint64_t>(seconds * link.rate.bits_per_second() / 8) +
         uint64_t{3} * (mtu + kFramingAndPauseFrame);
}

}  // namespace

Switch::PauseTimers::PauseTimers(Switch& owner, uint32_t port)
    : refresh(owner.plane_.simulation,
              [&owner, port] { owner.RefreshPauses(*owner.ports_[port]); }),
      watchdog(owner.plane_.simulation, [&owner, port] {
        owner.plane_.long_pauses.Tell(kCommonShard, {owner.node_, port});
      }) {}

Switch::SwitchPort::SwitchPort(Switch& owner, uint32_t index)
    : mac(owner.plane_.simulation, owner, index, AddressPlan::MacOf({owner.node_, index}),
          net::Port::Role::kSwitch) {
  if (owner.plane_.graph.is_router(owner.peer(index).node))
    router_behind = AddressPlan::MacOf(owner.peer(index));
}

Switch::Switch(const sc_core::sc_module_name& name, ControlPlane& plane, NodeId node)
    : sc_module(name),
      plane_(plane),
      node_(node),
      wires_(plane.graph.wires(node)),
      config_(plane.graph.config(node)),
      buffer_(config_),
      random_(plane.simulation.RandomStream(plane.graph.name(node))),
      hash_salt_(random_.Next()),
      watches_queues_(config_.load_balancing == LoadBalancing::kAdaptive ||
                      config_.load_balancing == LoadBalancing::kFlowlet),
      ports_without_carrier_(static_cast<uint32_t>(wires_.size())),
      accounts_(wires_.size() * std::bit_width(config_.pfc.priorities)),
      ports_(wires_.size()) {
  const Graph& graph = plane.graph;
  for (const Graph::Wire& wire : wires_) {
    const LinkConfig& link = graph.topology().links[wire.link].config;
    const NodeId peer = wire.peer.node;
    const Time pipelines =
        config_.latency + (graph.is_host(peer) ? Time() : graph.config(peer).latency);
    const uint32_t mtu = link.mtu.value_or(config_.mtu);
    limits_.push_back({mtu, config_.pfc.headroom ? config_.pfc.headroom->count()
                                                 : HeadroomNeeded(link, pipelines, mtu)});
  }
  for (uint32_t index = 0; index < wires_.size(); ++index) ports_[index].emplace(*this, index);
  plane.switches[node - graph.hosts()] = this;
}

SwitchCounters Switch::counters() const {
  SwitchCounters all = counters_;
  all.Add(Counter::kPeakBufferBytes, peak_buffer_);
  for (const auto& port : ports_) {
    const net::PortStatistics& mac = port->mac.statistics();
    all.Add(Counter::kPauseFramesSent, mac.tx_pause_frames);
    all.Add(Counter::kPauseFramesReceived, mac.rx_pause_frames);
  }
  return all;
}

// The way in.

[[gnu::flatten]] void Switch::Receive(net::Port& port, net::FramePtr frame) {
  Count(Counter::kReceivedPackets);
  frame->notes.ingress_port = port.index();
  if (Fits(port.index(), *frame)) Forward(port.index(), std::move(frame));
}

bool Switch::Fits(uint32_t port, const net::Frame& frame) {
  const uint32_t mtu = limits_[port].mtu;
  if (frame.notes.size <= mtu || frame.network_size() <= mtu) return true;
  Drop(DropCause::kTooLarge, frame, port, mtu);
  return false;
}

[[gnu::flatten]] void Switch::Send(uint32_t egress, net::FramePtr&& frame) {
  SwitchPort& port = *ports_[egress];
  if (!port.mac.carrier()) return DropAtDeadPort(egress, *frame);
  frame->notes.priority = Classify(*frame);
  if (config_.trimming) TrimIfFull(port, *frame);
  const uint8_t priority = frame->notes.priority;
  if (Has(port.stalled, priority)) return Drop(DropCause::kWatchdog, *frame);
  const uint32_t bytes = frame->notes.size;
  if (!Fits(egress, *frame) || !Admit(egress, *frame, bytes)) return;
  peak_buffer_ = std::max(peak_buffer_, buffer_.used());
  const uint32_t account = Lossless(*frame) ? frame->notes.ingress_port : kOwnFrame;
  // The queue of an idle port would give the frame straight back, unless its leaving sends a pause.
  if (port.queues.waiting() != 0 || port.stalled != 0 || !port.mac.idle() || account == egress) {
    port.queues.Push(priority, {std::move(frame), bytes, account});
    return port.mac.Kick();
  }
  port.queues.Pass(bytes);
  Release(account, priority, bytes);
  Depart(port, *frame, /*behind=*/0);
  port.mac.SendAtOnce(std::move(frame));
}

[[gnu::noinline]] void Switch::TrimIfFull(const SwitchPort& port, net::Frame& frame) {
  if (!frame.feedback || !frame.feedback->selective || !frame.is_ip() ||
      frame.payload.size() == 0 || frame.flipped_bit || Lossless(frame) ||
      buffer_.AdmitsLossy(port.queues.bytes(frame.notes.priority), frame.size())) {
    return;
  }
  frame.payload = {};
  frame.feedback->trimmed = true;
  frame.Expedite();
  frame.notes.priority = Classify(frame);
  frame.notes.size = frame.size();
  Count(Counter::kTrimmedPackets);
}

uint8_t Switch::Classify(const net::Frame& frame) const {
  if (frame.ethernet.vlan) return *frame.ethernet.vlan >> 13;
  if (frame.encapsulation == net::Encapsulation::kRaw) return 0;
  return config_.dscp_to_priority[frame.ip.dscp()];
}

bool Switch::Lossless(const net::Frame& frame) const {
  return Has(config_.pfc.priorities, frame.notes.priority) && frame.notes.ingress_port != kOwnFrame;
}

bool Switch::Admit(uint32_t egress, const net::Frame& frame, uint32_t bytes) {
  const uint8_t priority = frame.notes.priority;
  if (!Lossless(frame)) {
    if (buffer_.TakeLossy(ports_[egress]->queues.bytes(priority), bytes)) return true;
    Drop(DropCause::kQueueFull, frame, egress);
    return false;
  }
  const uint32_t ingress = frame.notes.ingress_port;
  const uint64_t headroom = limits_[ingress].headroom;
  SharedBuffer::Account& account = AccountOf(ingress, priority);
  const bool was_pausing = account.pausing;
  if (!buffer_.TakeLossless(account, headroom, bytes)) {
    Drop(DropCause::kHeadroomFull, frame, ingress, headroom);
    return false;
  }
  if (account.pausing != was_pausing) UpdatePause(*ports_[ingress], priority);
  return true;
}

// Drops.

[[gnu::noinline]] void Switch::Drop(DropCause cause, const net::Frame& frame, uint32_t port,
                                    uint64_t limit) {
  Count(Counter::kDroppedPackets);
  Count(CounterOf(cause));
  plane_.simulation.Emit(AtSwitch{plane_, node_}, FrameDropped{cause, frame, port, limit});
}

[[gnu::noinline]] void Switch::DropAtDeadPort(uint32_t egress, const net::Frame& frame) {
  Count(Counter::kDroppedPackets);
  Count(CounterOf(DropCause::kLinkDown));
  plane_.simulation.Emit(LinkDown{plane_.graph.topology().links[wires_[egress].link], frame});
}

// The way out.

[[gnu::flatten]] net::FramePtr Switch::NextFrame(net::Port& mac, net::PriorityMask allowed) {
  SwitchPort& port = *ports_[mac.index()];
  const net::PriorityMask ready = port.queues.waiting() & allowed;
  if (const net::PriorityMask held = port.queues.waiting() & ~allowed; held != port.held)
    SetHeld(port, held);
  port.stalled &= ~allowed;
  if (ready == 0) return nullptr;

  const uint8_t priority = port.queues.Choose(ready, config_.strict_priorities);
  net::FramePtr frame = Dequeue(port, priority);
  Depart(port, *frame, port.queues.bytes(priority));
  if ((port.queues.waiting() & allowed) != 0) mac.Kick();
  return frame;
}

net::FramePtr Switch::Dequeue(SwitchPort& port, uint8_t priority) {
  auto [frame, bytes, account] = port.queues.Pop(priority);
  Release(account, priority, bytes);
  return std::move(frame);
}

void Switch::Release(uint32_t account, uint8_t priority, uint32_t bytes) {
  if (account == kOwnFrame) return buffer_.ReturnLossy(bytes);
  SharedBuffer::Account& held = AccountOf(account, priority);
  const bool was_pausing = held.pausing;
  buffer_.ReturnLossless(held, bytes);
  if (held.pausing != was_pausing) UpdatePause(*ports_[account], priority);
}

void Switch::Depart(SwitchPort& port, net::Frame& frame, uint64_t behind) {
  const net::FrameNotes& notes = frame.notes;
  if (!Has(config_.strict_priorities, notes.priority))
    port.queues.Charge(notes.priority, notes.size);
  Count(Counter::kSentPackets);
  counters_.Add(Counter::kSentBytes, notes.size);
  if (behind != 0) MarkIfCongested(port, frame, behind);
  if (!frame.feedback || !frame.feedback->wants_telemetry) return;
  AddTelemetry(port, *frame.feedback, behind);
  frame.notes.size = frame.size();
}

[[gnu::noinline]] void Switch::AddTelemetry(const SwitchPort& port, net::Feedback& feedback,
                                            uint64_t queued) const {
  using net::HopRecord;
  if (feedback.hops.size() == net::Feedback::kMaxHops) return;
  const net::PortStatistics& sent = port.mac.statistics();
  feedback.hops.push_back(
      {.port = node_ << 16 | port.mac.index(),
       .ticks =
           static_cast<uint32_t>(plane_.simulation.now().value() / HopRecord::kPicosecondsPerTick),
       .sent_bytes =
           static_cast<uint32_t>(sent.tx_bytes + sent.tx_packets * net::kPreambleAndGapBytes),
       .queue =
           static_cast<uint16_t>(std::min<uint64_t>(queued / HopRecord::kQueueUnit, UINT16_MAX)),
       .rate = HopRecord::EncodeRate(port.mac.rate().bits_per_second())});
}

void Switch::MarkIfCongested(SwitchPort& port, net::Frame& frame, uint64_t queued) {
  const EcnConfig& ecn = config_.ecn;
  if (ecn.rate) {
    queued = static_cast<uint64_t>(static_cast<double>(queued) * ecn.rate->bits_per_second() /
                                   port.mac.rate().bits_per_second());
  }
  if (queued <= ecn.min.count() || !ecn.enabled || !frame.is_ip()) return;
  if (frame.ip.ecn() == net::Ecn::kNotCapable || frame.ip.ecn() == net::Ecn::kCongested) return;
  if (queued <= ecn.max.count()) {
    const double along = static_cast<double>(queued - ecn.min.count()) /
                         static_cast<double>(ecn.max.count() - ecn.min.count());
    if (!random_.Chance(along * ecn.probability)) return;
  }
  frame.ip.set_ecn(net::Ecn::kCongested);
  Count(Counter::kEcnMarkedPackets);
  ++port.marks;
}

void Switch::Flush(SwitchPort& port, net::PriorityMask priorities, DropCause cause) {
  for (uint8_t priority = 0; priority < net::kPriorities; ++priority) {
    while (Has(port.queues.waiting() & priorities, priority)) {
      Drop(cause, *Dequeue(port, priority));
    }
  }
  SetHeld(port, 0);
}

void Switch::OnCarrierChange(net::Port& mac) {
  SwitchPort& port = *ports_[mac.index()];
  ports_without_carrier_ += mac.carrier() ? -1 : 1;
  if (mac.carrier()) {
    RefreshPauses(port);
  } else {
    Flush(port, net::kAllPriorities, DropCause::kLinkDown);
  }
}

// Flow control.

Switch::PauseTimers& Switch::TimersOf(SwitchPort& port) {
  if (port.timers == nullptr) port.timers = std::make_unique<PauseTimers>(*this, port.mac.index());
  return *port.timers;
}

// A pause is always the longest, and is renewed half-way through until it is called off.
[[gnu::noinline]] void Switch::UpdatePause(SwitchPort& port, uint8_t priority) {
  if (!port.mac.carrier()) return;
  const bool pausing = AccountOf(port.mac.index(), priority).pausing;
  port.mac.SendPause(priority, pausing ? net::Port::kLongestPause : 0);
  if (pausing) {
    TimersOf(port).refresh.NoLaterThan(plane_.simulation.now() +
                                       port.mac.PauseTime(net::Port::kLongestPause / 2));
  }
}

void Switch::RefreshPauses(SwitchPort& port) {
  for (uint8_t priority = 0; priority < net::kPriorities; ++priority) {
    if (Has(config_.pfc.priorities, priority) && AccountOf(port.mac.index(), priority).pausing)
      UpdatePause(port, priority);
  }
}

}  // namespace weft::fabric
