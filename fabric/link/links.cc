#include "fabric/link/links.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "fabric/events.h"
#include "fabric/link/frame_archive.h"
#include "fabric/switch/prefetch.h"

namespace weft::fabric {
namespace {

// A frame's tag has its lane, below the number of times that it had been cut.
constexpr int kLaneBits = 24;
constexpr uint32_t kLaneMask = (1U << kLaneBits) - 1;

}  // namespace

struct Links::Extras {
  Random errors;
  std::optional<net::PacketFaultStage> faults = {};
  TraceSource<net::Frame> frames = {};
  FaultPoint<Hit, const net::Frame&> arrivals = {};
};

Links::Links(Simulation& simulation, const Graph& graph)
    : MessageHandler(simulation, [](void* frame) { delete static_cast<net::Frame*>(frame); }),
      graph_(graph),
      lanes_(2 * graph.topology().links.size()),
      receivers_(lanes_.size()) {
  for (uint32_t link = 0; const LinkSpec& spec : graph.topology().links) {
    for (const uint32_t end : {0, 1}) {
      Lane& lane = lanes_[LaneFrom(link, end)];
      lane.links = this;
      lane.number = static_cast<uint32_t>(LaneFrom(link, end));
      lane.to = simulation.ShardOf(graph.ends(link)[1 - end].node);
      if (spec.config.error_rate > 0) ExtrasOf(lane);
    }
    SetDelay(link++, spec.config.delay);
  }
}

Links::~Links() = default;

void Links::ForPorts(uint32_t link, const auto& change) {
  const std::array<Endpoint, 2>& ends = graph_.ends(link);
  for (const uint32_t end : {0, 1}) {
    if (port(link, end) == nullptr && simulation_.IsLocal(ends[end].node)) return;
  }
  for (const uint32_t end : {0, 1}) {
    const Simulation::Scope scope(simulation_, simulation_.ShardOf(ends[end].node));
    if (net::Port* local = port(link, end)) change(*local, lanes_[LaneFrom(link, end)]);
  }
}

void Links::Plug(uint32_t link, uint32_t end, net::Port& port) {
  receivers_[LaneFrom(link, 1 - end)] = &port;
  const Rate rate = graph_.topology().links[link].config.rate;
  ForPorts(link, [rate](net::Port& each, Lane& lane) { each.Plug(lane, rate); });
}

void Links::Cut(uint32_t link) {
  disturbed_ = true;
  for (const uint32_t end : {0, 1}) {
    Lane& lane = lanes_[LaneFrom(link, end)];
    ++lane.cuts;
    ++lane.times_cut;
    lane.last_arrival = {};
  }
  ForPorts(link, [](net::Port& each, Lane& /*lane*/) { each.SetCarrier(false); });
}

void Links::Mend(uint32_t link) {
  for (const uint32_t end : {0, 1}) --lanes_[LaneFrom(link, end)].cuts;
  ForPorts(link, [](net::Port& each, Lane& lane) { each.SetCarrier(lane.cuts == 0); });
}

void Links::SetSpeed(uint32_t link, Rate rate, const Time& delay) {
  SetDelay(link, delay);
  ForPorts(link, [rate](net::Port& each, Lane& /*lane*/) { each.SetRate(rate); });
}

void Links::SetDelay(uint32_t link, const Time& delay) {
  for (const uint32_t end : {0, 1}) {
    const NodeId to = graph_.ends(link)[1 - end].node;
    lanes_[LaneFrom(link, end)].delay =
        delay + (graph_.is_host(to) ? Time() : graph_.config(to).latency);
  }
}

Links::Extras& Links::ExtrasOf(Lane& lane) {
  if (lane.extras == nullptr)
    lane.extras = std::make_unique<Extras>(Random(Mix(simulation_.seed()) + lane.number, "link"));
  return *lane.extras;
}

net::PacketFaultStage& Links::faults(uint32_t link, uint32_t end) {
  Lane& lane = lanes_[LaneFrom(link, end)];
  std::optional<net::PacketFaultStage>& stage = ExtrasOf(lane).faults;
  if (stage) return *stage;
  const Simulation::Scope scope(simulation_, simulation_.ShardOf(graph_.ends(link)[end].node));
  return stage.emplace(simulation_, [this, &lane, link, end](net::FramePtr frame) {
    const Time finish = simulation_.now() + port(link, end)->rate().TimeFor(frame->wire_size());
    Launch(lane, std::move(frame), finish);
  });
}

TraceSource<net::Frame>& Links::frames(uint32_t link, uint32_t end) {
  return ExtrasOf(lanes_[LaneFrom(link, end)]).frames;
}

FaultPoint<Hit, const net::Frame&>& Links::arrivals(uint32_t link, uint32_t end) {
  disturbed_ = true;
  return ExtrasOf(lanes_[LaneFrom(link, 1 - end)]).arrivals;
}

// No frame overtakes another, even when the delay has just been shortened.
inline void Links::Send(Lane& lane, net::FramePtr&& frame, const Time& finish) {
  lane.last_arrival = Later(lane.last_arrival, finish + lane.delay);
  Post(lane.to, lane.last_arrival, frame.release(),
       uint64_t{lane.times_cut & kLaneMask} << kLaneBits | lane.number);
}

void Links::Lane::Carry(net::FramePtr&& frame, const Time& finish) {
  if (extras == nullptr && cuts == 0) return links->Send(*this, std::move(frame), finish);
  links->Divert(*this, std::move(frame), finish);
}

[[gnu::noinline]] void Links::Divert(Lane& lane, net::FramePtr frame, const Time& finish) {
  if (lane.cuts == 0 && lane.extras->faults) return lane.extras->faults->Pass(std::move(frame));
  Launch(lane, std::move(frame), finish);
}

void Links::Launch(Lane& lane, net::FramePtr frame, const Time& finish) {
  if (lane.cuts != 0) return Lose(lane, *frame);
  lane.extras->frames.Emit(*frame);
  const LinkSpec& spec = graph_.topology().links[lane.number / 2];
  if (spec.config.error_rate > 0 && lane.extras->errors.Chance(spec.config.error_rate)) {
    ++damaged_;
    return simulation_.Emit(LinkError{spec, *frame});
  }
  Send(lane, std::move(frame), finish);
}

void Links::Lose(const Lane& lane, const net::Frame& frame) {
  ++lost_;
  simulation_.Emit(LinkDown{graph_.topology().links[lane.number / 2], frame});
}

[[gnu::noinline]] bool Links::Arrives(uint64_t tag, const net::Frame& frame) {
  const Lane& lane = lanes_[tag & kLaneMask];
  if (tag >> kLaneBits == (lane.times_cut & kLaneMask))
    return lane.extras == nullptr || !lane.extras->arrivals.Ask(frame);
  Lose(lane, frame);
  return false;
}

void Links::Prefetch(const void* item, uint64_t tag) const {
  PrefetchLines(item, 3);
  PrefetchLines(receivers_[tag & kLaneMask], 2);
}

[[gnu::flatten]] void Links::Deliver(void* item, uint64_t tag) {
  net::FramePtr frame(static_cast<net::Frame*>(item));
  if (!disturbed_ || Arrives(tag, *frame)) receivers_[tag & kLaneMask]->Deliver(std::move(frame));
}

void Links::Pack(const void* item, Packer& packer) const {
  packer(*static_cast<const net::Frame*>(item));
}

void* Links::Unpack(Unpacker& unpacker) const {
  auto frame = std::make_unique<net::Frame>();
  unpacker(*frame);
  return frame.release();
}

}  // namespace weft::fabric
