// The receive side: the port's checks, the buffer, and the pipeline that hands packets to queues.
#pragma once

#include <cstdint>

#include "model/core/fifo.h"
#include "model/core/timer.h"
#include "model/devices/mlx5/ethernet/steering.h"
#include "model/devices/mlx5/objects/queue_pair.h"
#include "model/net/frame.h"

namespace weft::mlx5 {

// Packets wait here while PCIe is behind with their writes. The peer is paused from the time that
// the buffer is half full until it is a quarter full.
class Receiver {
 public:
  Receiver(CardBase& card, const Addresses& addresses, const QpTable& qps, const Steering& steering)
      : card_(card), addresses_(addresses), qps_(qps), steering_(steering) {}

  void Accept(net::FramePtr frame);
  bool has_room() const { return !congested_; }
  void Clear();

 private:
  struct Waiting {
    Time ready;
    net::FramePtr frame;
  };

  bool Admit(const net::Frame& frame);
  void Drain();
  void SetCongested(bool congested);
  void SendPauses();
  QueuePair* DestinationOf(const net::Frame& frame) const;
  bool HasGidOf(const net::Frame& frame) const;
  void DeliverEthernet(net::FramePtr frame);
  void DeliverRoce(const net::Frame& frame);

  CardBase& card_;
  const Addresses& addresses_;
  const QpTable& qps_;
  const Steering& steering_;
  Time packet_time_ = card_.config.timing.Cycles(card_.config.timing.packet_cycles);
  Time latency_ = card_.config.timing.Cycles(card_.config.timing.receive_cycles);
  Time pipeline_free_;
  Fifo<Waiting> buffer_;
  uint64_t buffered_bytes_ = 0;
  bool congested_ = false;
  Timer drain_{card_.simulation, [this] { Drain(); }};
  Timer renew_pause_{card_.simulation, [this] { SendPauses(); }};
};

}  // namespace weft::mlx5
