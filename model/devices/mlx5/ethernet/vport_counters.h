// Counts the frames other than RoCE that pass the function's vport, whichever queue has them.
#pragma once

#include <array>

#include "model/devices/mlx5/counters.h"
#include "model/net/frame.h"

namespace weft::mlx5 {

struct VportCounter {
  Counter packets;
  Counter bytes;
};
// For unicast, multicast and broadcast.
using VportDirection = std::array<VportCounter, 3>;

inline constexpr VportDirection kVportReceives{{
    {Counter::kRxVportUnicastPackets, Counter::kRxVportUnicastBytes},
    {Counter::kRxVportMulticastPackets, Counter::kRxVportMulticastBytes},
    {Counter::kRxVportBroadcastPackets, Counter::kRxVportBroadcastBytes},
}};
inline constexpr VportDirection kVportSends{{
    {Counter::kTxVportUnicastPackets, Counter::kTxVportUnicastBytes},
    {Counter::kTxVportMulticastPackets, Counter::kTxVportMulticastBytes},
    {Counter::kTxVportBroadcastPackets, Counter::kTxVportBroadcastBytes},
}};

inline void CountAtVport(NicCounters& counters, const VportDirection& direction,
                         const net::Frame& frame) {
  const net::MacAddress& to = frame.ethernet.destination;
  const VportCounter& counter =
      direction[to == net::MacAddress::Broadcast() ? 2 : (to.multicast() ? 1 : 0)];
  counters.Add(counter.packets);
  counters.Add(counter.bytes, frame.size());
}

}  // namespace weft::mlx5
