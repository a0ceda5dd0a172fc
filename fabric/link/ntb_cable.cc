#include "fabric/link/ntb_cable.h"

#include <algorithm>
#include <utility>

#include "fabric/events.h"

namespace weft::fabric {

NtbCable::NtbCable(Simulation& simulation, const LinkConfig& config)
    : simulation_(simulation),
      config_(config),
      lanes_{Lane(*this), Lane(*this)},
      training_(simulation, [this] { ComeUp(); }) {}

void NtbCable::Plug(pci::CableEnd& end) {
  const size_t place = lanes_[0].receiver == nullptr ? 0 : 1;
  lanes_[place].receiver = &end;
  end.OnPlugged(lanes_[1 - place]);
  Retrain();
}

void NtbCable::SetIntact(bool intact) {
  intact_ = intact;
  Retrain();
}

void NtbCable::SetSpeed(Rate rate, const Time& delay) {
  config_.rate = rate;
  config_.delay = delay;
}

void NtbCable::SendFrame(const pci::CableEnd& from, net::FramePtr frame) {
  constexpr size_t kMaxWaitingFrames = 4096;
  Lane& lane = lanes_[lanes_[0].receiver == &from ? 1 : 0];
  if (!up_ || lane.waiting_frames.size() >= kMaxWaitingFrames) return;
  lane.waiting_frames.Push(std::move(frame));
  if (!lane.frame_turn.armed()) lane.frame_turn.At(lane.free);
}

void NtbCable::ListenForFrames(const pci::CableEnd& at,
                               std::function<void(net::FramePtr)> receive) {
  lanes_[lanes_[0].receiver == &at ? 0 : 1].frame_receiver = std::move(receive);
}

void NtbCable::Retrain() {
  const auto willing = [](const Lane& lane) {
    return lane.receiver != nullptr && lane.receiver->enabled();
  };
  if (!intact_ || !std::ranges::all_of(lanes_, willing)) return GoDown();
  if (up_ || training_.armed()) return;
  training_.After(
      std::max(lanes_[0].receiver->port().training, lanes_[1].receiver->port().training));
}

void NtbCable::ComeUp() {
  const pci::CablePort one = lanes_[0].receiver->port();
  const pci::CablePort other = lanes_[1].receiver->port();
  if (one.downstream == other.downstream) {
    return simulation_.Emit(
        CableUntrained{lanes_[0].receiver->name(), lanes_[1].receiver->name(), one.downstream});
  }
  trained_ = one.link;
  trained_.generation = std::min(one.link.generation, other.link.generation);
  trained_.lanes = std::min(one.link.lanes, other.link.lanes);
  trained_.max_payload = std::min(one.link.max_payload, other.link.max_payload);
  trained_.latency += other.link.latency;
  up_ = true;
  for (Lane& lane : lanes_) {
    lane.free = simulation_.now();
    lane.Trace({.type = CableRecord::Type::kLinkUp,
                .generation = static_cast<uint8_t>(trained_.generation),
                .lanes = static_cast<uint8_t>(trained_.lanes)});
    lane.receiver->OnLinkChanged(pci::TrainedLink{trained_.generation, trained_.lanes});
  }
}

// A link that software disables delivers what it has taken first.
void NtbCable::GoDown() {
  training_.Cancel();
  if (!std::exchange(up_, false)) return;
  ++link_downs_;
  for (Lane& lane : lanes_) {
    lane.waiting_frames.Clear();
    lane.frame_turn.Cancel();
    lane.frames_in_flight.Clear();
  }
  for (Lane& lane : lanes_) intact_ ? lane.in_flight.Flush() : lane.in_flight.Clear();
  for (Lane& lane : lanes_) {
    lane.Trace({.type = CableRecord::Type::kLinkDown});
    lane.receiver->OnLinkChanged(std::nullopt);
  }
}

Time NtbCable::TimeFor(uint32_t bytes) const {
  const Rate rate = Gbps(std::min(trained_.rate(), config_.rate).gbps() * trained_.efficiency);
  return rate.TimeFor(trained_.WireBytes(bytes));
}

NtbCable::Lane::Lane(NtbCable& cable)
    : in_flight(cable.simulation_, [this](const PostedWrite& write) { Land(write); }),
      frame_turn(cable.simulation_, [this] { SendNextFrame(); }),
      frames_in_flight(cable.simulation_,
                       [this](net::FramePtr frame) {
                         cable_.frames_.Emit(*opposite().receiver, *receiver, *frame);
                         if (frame_receiver) frame_receiver(std::move(frame));
                       }),
      cable_(cable) {}

Time NtbCable::Lane::Occupy(uint32_t bytes) {
  free = std::max(free, cable_.simulation_.now()) + cable_.TimeFor(bytes);
  return free + cable_.config_.delay + cable_.trained_.latency;
}

Time NtbCable::Lane::Write(uint64_t address, Payload data) {
  const Time arrival = Occupy(data.size());
  in_flight.Push(arrival, {address, std::move(data)});
  return free;
}

void NtbCable::Lane::SendNextFrame() {
  const Time arrival = Occupy(waiting_frames.front()->size());
  frames_in_flight.Push(arrival, waiting_frames.Pop());
  if (!waiting_frames.empty()) frame_turn.At(free);
}

void NtbCable::Lane::Read(uint64_t address, ByteSpan bytes) {
  // The request pushes the writes before it, and so does the answer.
  for (Lane& lane : cable_.lanes_) lane.in_flight.Flush();
  const pci::Landing landing = receiver->OnRead(address, bytes);
  if (!cable_.transactions_.active()) return;
  CableRecord record{.type = CableRecord::Type::kRead,
                     .target = landing.target,
                     .size = static_cast<uint32_t>(bytes.size()),
                     .link_address = address,
                     .target_address = landing.address};
  Trace(record);
  record.type = CableRecord::Type::kCompletion;
  opposite().Trace(record, Payload::Copy(bytes));
}

void NtbCable::Lane::Land(const PostedWrite& write) {
  const pci::Landing landing = receiver->OnWrite(write.address, write.data);
  Trace({.type = CableRecord::Type::kWrite,
         .target = landing.target,
         .size = write.data.size(),
         .link_address = write.address,
         .target_address = landing.address},
        write.data);
}

void NtbCable::Lane::Trace(const CableRecord& record, const Payload& data) const {
  cable_.transactions_.Emit(*opposite().receiver, *receiver, record, data);
}

}  // namespace weft::fabric
