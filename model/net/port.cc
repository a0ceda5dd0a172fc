#include "model/net/port.h"

#include <algorithm>
#include <utility>

#include "model/net/header_layout.h"

namespace weft::net {

Port::Port(Simulation& simulation, Owner& owner, uint32_t index, MacAddress mac, Role role)
    : simulation_(simulation),
      owner_(owner),
      index_(index),
      mac_(mac),
      role_(role),
      wire_free_(simulation, [this] { Transmit(); }) {}

void Port::Plug(Medium& medium, Rate rate) {
  medium_ = &medium;
  rate_ = rate;
  SetCarrier(true);
}

void Port::SetCarrier(bool up) {
  if (carrier_ == up) return;
  carrier_ = up;
  if (!up) ++statistics_.link_down_events;
  pauses_received_ = 0;
  owner_.OnCarrierChange(*this);
  Kick();
}

inline void Port::AskAndSend(PriorityMask allowed) {
  wanted_ = false;
  asking_ = true;
  FramePtr frame = owner_.NextFrame(*this, allowed);
  asking_ = false;
  if (frame == nullptr) return;
  if (role_ == Role::kAdapter) {
    frame->notes.size = frame->size();
    frame->notes.last_switch = 0;
  }
  Send(std::move(frame));
}

[[gnu::flatten]] void Port::Transmit() {
  if (simulation_.now() < busy_until_) return wire_free_.At(busy_until_);
  if ((pauses_to_send_ | pauses_received_) != 0) return TransmitAmidPauses();
  AskAndSend(kAllPriorities);
}

[[gnu::noinline]] void Port::TransmitAmidPauses() {
  if (pauses_to_send_ != 0) {
    Send(TakePauseFrame());
  } else {
    pauses_received_ = paused();
    AskAndSend(static_cast<PriorityMask>(~pauses_received_));
  }
  WakeWhenAPauseEnds();
}

void Port::SendPause(uint8_t priority, uint16_t quanta) {
  pauses_to_send_ |= 1 << priority;
  quanta_to_send_[priority] = quanta;
  Kick();
}

Time Port::PauseTime(uint16_t quanta) const {
  return rate_.TimeFor(uint64_t{quanta} * PauseLayout::kQuantumBytes);
}

PriorityMask Port::paused() const {
  PriorityMask mask = pauses_received_;
  for (uint8_t priority = 0; mask >> priority != 0; ++priority) {
    if (paused_until_[priority] <= simulation_.now()) mask &= ~(1 << priority);
  }
  return mask;
}

Time Port::paused_time() const {
  const Time& now = simulation_.now();
  return paused_time_ - (std::max(now, std::ranges::max(paused_until_)) - now);
}

FramePtr Port::TakePauseFrame() {
  std::array<uint8_t, PauseLayout::kBytes> control{};
  Set(control, PauseLayout::kOpcode, PauseLayout::kPriorityPause);
  Set(control, PauseLayout::kEnabled, pauses_to_send_);
  for (uint8_t priority = 0; priority < kPriorities; ++priority) {
    Set(control, PauseLayout::Quanta(priority), std::exchange(quanta_to_send_[priority], 0));
  }
  pauses_to_send_ = 0;
  ++statistics_.tx_pause_frames;

  auto frame = std::make_unique<Frame>();
  frame->ethernet = {.destination = MacAddress::FromNumber(PauseLayout::kDestination),
                     .source = mac_,
                     .type = EtherType::kMacControl};
  frame->payload = Payload::Copy(control);
  frame->notes.size = frame->size();
  return frame;
}

void Port::ObeyPause(const Frame& frame) {
  const ByteView control = frame.payload.bytes();
  if (frame.flipped_bit || Get(control, PauseLayout::kOpcode) != PauseLayout::kPriorityPause)
    return;
  ++statistics_.rx_pause_frames;
  const Time so_far = paused_time();
  const auto enabled = Get<PriorityMask>(control, PauseLayout::kEnabled);
  for (uint8_t priority = 0; priority < kPriorities; ++priority) {
    if ((enabled >> priority & 1) == 0) continue;
    paused_until_[priority] =
        simulation_.now() + PauseTime(Get<uint16_t>(control, PauseLayout::Quanta(priority)));
  }
  paused_time_ =
      so_far + (std::max(simulation_.now(), std::ranges::max(paused_until_)) - simulation_.now());
  pauses_received_ |= enabled;
  Kick();
}

void Port::WakeWhenAPauseEnds() {
  for (uint8_t priority = 0; pauses_received_ >> priority != 0; ++priority) {
    if ((pauses_received_ >> priority & 1) != 0) wire_free_.NoLaterThan(paused_until_[priority]);
  }
}

}  // namespace weft::net
