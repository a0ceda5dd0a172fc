// A learning Ethernet switch.
#pragma once

#include <cstdint>
#include <optional>

#include "fabric/switch/switch.h"

namespace weft::fabric {

// Bridges that are joined learn as one, and forward by shortest paths, so that loops among them do
// no harm and every link is of use. They know the plan's addresses from the start, as if each port
// had announced itself.
class L2Switch final : public Switch {
 public:
  // Addresses that are learned beyond the plan's, in a whole network. Frames for more are flooded.
  static constexpr size_t kMaxLearned = 65'536;

  L2Switch(const sc_core::sc_module_name& name, ControlPlane& plane, NodeId node);

 private:
  void Forward(uint32_t ingress, net::FramePtr&& frame) override;
  void Learn(uint32_t ingress, const net::MacAddress& source);
  // The bridge port behind which an address lies.
  std::optional<Endpoint> Locate(const net::MacAddress& address) const;
  void Flood(uint32_t ingress, const net::Frame& frame);

  uint32_t segment_;
};

}  // namespace weft::fabric
