// The full-duplex cables of a network. A frame on its way is a message to its receiver's shard.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "fabric/topology/graph.h"
#include "model/core/message.h"
#include "model/net/packet_fault.h"
#include "model/net/port.h"

namespace weft::fabric {

// A link's `end` is its place in Graph::ends(). Every rank knows the state of every link, which
// only the common shard changes.
class Links final : private MessageHandler {
 public:
  Links(Simulation& simulation, const Graph& graph);
  ~Links() override;

  // The carrier comes up once both ends are plugged. Those on other ranks count as plugged.
  void Plug(uint32_t link, uint32_t end, net::Port& port);

  // Calls nest. A cut loses what is on its way.
  void Cut(uint32_t link);
  void Mend(uint32_t link);
  void SetSpeed(uint32_t link, Rate rate, const Time& delay);

  // These two see what enters the link at `end`: first the faults, then the observers.
  net::PacketFaultStage& faults(uint32_t link, uint32_t end);
  TraceSource<net::Frame>& frames(uint32_t link, uint32_t end);
  // Asked about each frame that is about to come out at `end`. A hit loses the frame.
  FaultPoint<Hit, const net::Frame&>& arrivals(uint32_t link, uint32_t end);

  bool up(uint32_t link) const { return lanes_[LaneFrom(link, 0)].cuts == 0; }
  // Null unless it is plugged on this rank.
  net::Port* port(uint32_t link, uint32_t end) const { return receivers_[LaneFrom(link, 1 - end)]; }
  // On this rank: the frames that met a link while it was down, or that one damaged.
  uint64_t lost() const { return lost_; }
  uint64_t damaged() const { return damaged_; }

 private:
  // What few lanes have.
  struct Extras;

  // One direction of a link.
  struct alignas(64) Lane final : net::Port::Medium {
    void Carry(net::FramePtr&& frame, const Time& finish) override;

    Links* links = nullptr;
    uint32_t number = 0;
    ShardId to{};
    // With the latency of a switch that it leads to, so that a hop costs one event.
    Time delay;
    Time last_arrival;
    uint32_t cuts = 0;  // In force.
    uint32_t times_cut = 0;
    std::unique_ptr<Extras> extras;
  };

  static size_t LaneFrom(uint32_t link, uint32_t end) { return 2 * size_t{link} + end; }

  void Deliver(void* item, uint64_t tag) override;
  void Prefetch(const void* item, uint64_t tag) const override;
  void Pack(const void* item, Packer& packer) const override;
  void* Unpack(Unpacker& unpacker) const override;

  Extras& ExtrasOf(Lane& lane);
  void Send(Lane& lane, net::FramePtr&& frame, const Time& finish);
  // The same, for a lane that is cut or has extras.
  void Divert(Lane& lane, net::FramePtr frame, const Time& finish);
  void Launch(Lane& lane, net::FramePtr frame, const Time& finish);
  bool Arrives(uint64_t tag, const net::Frame& frame);
  void Lose(const Lane& lane, const net::Frame& frame);
  void SetDelay(uint32_t link, const Time& delay);
  // Calls `change` with each of its ports on this rank, if both ends are plugged.
  void ForPorts(uint32_t link, const auto& change);

  const Graph& graph_;
  std::vector<Lane> lanes_;
  std::vector<net::Port*> receivers_;  // By lane.
  // Whether a link has been cut, or has a fault at an exit.
  bool disturbed_ = false;
  uint64_t lost_ = 0;
  uint64_t damaged_ = 0;
};

}  // namespace weft::fabric
