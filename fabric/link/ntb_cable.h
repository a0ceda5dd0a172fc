// A PCI Express cable between two non-transparent bridges, and the training of its link.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "fabric/capture/cable_record.h"
#include "fabric/topology/topology.h"
#include "model/core/timer.h"
#include "model/core/trace_source.h"
#include "model/net/frame.h"
#include "model/pci/cable.h"

namespace weft::fabric {

class NtbCable {
 public:
  // The link runs at the rate to which its ends train, or at that of `config` if it is lower.
  NtbCable(Simulation& simulation, const LinkConfig& config);

  // Once for each end.
  void Plug(pci::CableEnd& end);

  // A cut loses what is on its way. After it the link has to train again.
  void SetIntact(bool intact);
  // Writes that are on their way keep their times.
  void SetSpeed(Rate rate, const Time& delay);

  // Ethernet over the cable, for hosts that do not run Linux's ntb_netdev. Frames take turns with
  // the bridges' writes, but pass through no window and no DMA engine.
  void SendFrame(const pci::CableEnd& from, net::FramePtr frame);
  void ListenForFrames(const pci::CableEnd& at, std::function<void(net::FramePtr)> receive);
  uint64_t link_downs() const { return link_downs_; }

  // Each tells of what arrives, with the end that sent it and the end that gets it.
  TraceSource<pci::CableEnd, pci::CableEnd, CableRecord, Payload>& transactions() {
    return transactions_;
  }
  TraceSource<pci::CableEnd, pci::CableEnd, net::Frame>& frames() { return frames_; }

 private:
  struct PostedWrite {
    uint64_t address;
    Payload data;
  };

  class Lane final : public pci::CableLane {
   public:
    explicit Lane(NtbCable& cable);

    Time Write(uint64_t address, Payload data) override;
    void Read(uint64_t address, ByteSpan bytes) override;
    void OnEnabledChanged() override { cable_.Retrain(); }

    void Trace(const CableRecord& record, const Payload& data = {}) const;
    const Lane& opposite() const { return cable_.lanes_[this == cable_.lanes_.data() ? 1 : 0]; }

    pci::CableEnd* receiver = nullptr;
    DelayLine<PostedWrite> in_flight;
    Time free;
    std::function<void(net::FramePtr)> frame_receiver;
    Fifo<net::FramePtr> waiting_frames;
    Timer frame_turn;
    DelayLine<net::FramePtr> frames_in_flight;

   private:
    // Returns when the bytes arrive.
    Time Occupy(uint32_t bytes);
    void SendNextFrame();
    void Land(const PostedWrite& write);

    NtbCable& cable_;
  };

  void Retrain();
  void ComeUp();
  void GoDown();
  Time TimeFor(uint32_t bytes) const;

  Simulation& simulation_;
  LinkConfig config_;
  std::array<Lane, 2> lanes_;  // By the end that each leads to.
  Timer training_;
  // What both ends can do, with the sum of their latencies.
  pci::LinkConfig trained_;
  TraceSource<pci::CableEnd, pci::CableEnd, CableRecord, Payload> transactions_;
  TraceSource<pci::CableEnd, pci::CableEnd, net::Frame> frames_;
  uint64_t link_downs_ = 0;
  bool intact_ = true;
  bool up_ = false;
};

}  // namespace weft::fabric
