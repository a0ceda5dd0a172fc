// The connected QPs of a flow, at one of its two hosts.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "hostif/traffic/flows/flow_shape.h"
#include "hostif/traffic/flows/host.h"
#include "hostif/traffic/flows/message_stream.h"

namespace weft::traffic {

// A lane is one QP at each end. Lanes take the ports in turn.
class Connection {
 public:
  // The flow that is using the connection.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void OnCompletion(uint32_t lane, const Completion& completion) = 0;
    // A write of the peer has landed.
    virtual void OnWritten(uint32_t lane) = 0;
    virtual void OnDeviceFailure() = 0;
  };

  // What programs tell each other over a socket before they connect.
  struct Address {
    struct Lane {
      EndpointAddress qp;
      net::IpAddress ip;
      pci::DmaAddress buffer;
      uint64_t buffer_size;
    };

    static auto Fields(auto& self) { return std::tie(self.path_mtu, self.lanes, self.regions); }

    uint32_t path_mtu = 0;
    std::vector<Lane> lanes;
    std::vector<Region> regions;
  };

  // What such a connection may have in the CQ of each of its ports.
  static uint64_t CompletionsOf(const FlowShape& shape, End end, size_t ports);

  // The hosts have started. Both ends give the same `seed`.
  Connection(Flow flow, End end, std::vector<Host*> ports, uint64_t seed);
  ~Connection();

  SetupTask Create();
  Address address() const;
  // `next_hops` are the MAC addresses to which each port sends. Both outlive the task.
  SetupTask Connect(const Address& peer, std::span<const net::MacAddress> next_hops);
  // Destroys the QPs, which have nothing left to do. Commands must be instant.
  void Close();

  void Listen(Listener* listener) { listener_ = listener; }
  // For a flow that has failed.
  void Abandon();

  // The first is there at `from`, and the second at `to`. An answered flow has both at both.
  RequesterStream& requests(uint32_t lane);
  ResponderStream& responses(uint32_t lane);

  End end() const { return end_; }
  Host& host() const { return *ports_.front(); }
  std::span<Host* const> ports() const { return ports_; }
  const FlowShape& shape() const { return shape_; }
  uint32_t path_mtu() const { return path_mtu_; }
  const std::vector<Region>& regions() const { return regions_; }

  // So far, as FlowResult counts them at `from`.
  uint64_t packets() const;
  std::optional<FlowSample> Sample() const;

 private:
  class Lane;

  const Flow flow_;
  const End end_;
  const FlowShape shape_;
  std::vector<Host*> ports_;
  uint32_t path_mtu_ = UINT32_MAX;
  std::vector<std::unique_ptr<Lane>> lanes_;
  std::vector<Region> regions_;
  Listener* listener_ = nullptr;
  bool abandoned_ = false;
};

}  // namespace weft::traffic
