// A running network: the switches, routers and links of a topology, with hosts' ports plugged in.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/causes.h"
#include "fabric/topology/address_plan.h"
#include "fabric/topology/graph.h"
#include "fabric/topology/topology.h"
#include "model/core/simulation.h"
#include "model/net/packet_fault.h"
#include "model/net/port.h"
#include "model/pci/cable.h"

namespace weft::fabric {

class NtbCable;

// A shortest way from one host to another, with no fault and no other traffic.
struct Path {
  uint32_t links = 0;
  // Of cables and switches.
  Time delay;
  // Zero if there is no link: the two hosts are one.
  Rate slowest;
  // Each link takes a frame in whole before the next sends it on. This is the sum of their times.
  double picoseconds_per_byte = 0;

  // From the first bit of a frame leaving to its last bit arriving.
  Time Transit(uint32_t wire_bytes) const {
    return delay + Picoseconds(static_cast<uint64_t>(picoseconds_per_byte * wire_bytes));
  }
};

// What a port of a switch has done so far, and the bytes that wait there now.
struct PortSample {
  uint64_t queue = 0;
  uint64_t sent_bytes = 0;
  uint64_t marks = 0;
  uint64_t pauses_sent = 0;
};

// Of what waits at a switch's port, in bytes.
struct QueueDepth {
  uint64_t now = 0;
  // Since it was last taken.
  uint64_t peak = 0;
};

struct CaptureConfig {
  std::string path;
  // These links are captured in both directions. With none, each frame is captured once, as it
  // leaves the host or switch that made it.
  std::vector<uint32_t> links;
  // Frames are cut to this many bytes. Zero keeps them whole.
  uint32_t snap_length = 0;
};

// Made before time first moves. The simulation must not run once a plugged port has gone. Each
// rank makes one, which has the switches of that rank alone.
class Network {
 public:
  // The topology must be valid.
  Network(Simulation& simulation, Topology topology);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  const Graph& graph() const;
  const AddressPlan& addresses() const;

  // Connects a device's port, which has the plan's MAC address, to the host's link if it has one.
  // Findings call the device by `device`: "a/mlx5_0".
  void Plug(uint32_t host, net::Port& port, std::string device);
  // The same name, for a device on another rank.
  void NameDevice(uint32_t host, std::string device);
  // Makes the host's link, if it has one, a PCI Express cable, and connects a bridge to it.
  // Returns that cable, or null.
  NtbCable* Plug(uint32_t host, pci::CableEnd& bridge);
  // For a host without an IP stack: its reply to ARP, neighbour discovery or ping, or else null.
  net::FramePtr Answer(uint32_t host, const net::Frame& request) const;

  std::optional<Path> PathBetween(uint32_t from, uint32_t to) const;
  // The ports through which a frame leaves on that path, from the first host's own.
  std::optional<std::vector<Endpoint>> ExitsBetween(uint32_t from, uint32_t to) const;
  // Between the host that is furthest from the first, and the host that is furthest from that.
  const Path& LongestPath() const;

  // All ranks call these two together.
  // Visits each of its switches and routers, and then kWholeFabric. All have the names of
  // kCounterNames. A view lasts for the call.
  void ForEachCounters(const std::function<void(std::string_view owner, CounterView)>& visit) const;
  // Of a switch, a router or kWholeFabric.
  std::optional<uint64_t> ReadCounter(std::string_view owner, std::string_view counter) const;

  // Of a port of a switch or a router on this rank.
  QueueDepth TakeQueueDepth(Endpoint port);
  PortSample Sample(Endpoint port) const;
  bool LinkIsUp(uint32_t link) const;

  // Writes a pcapng file. Both return what went wrong, if anything.
  [[nodiscard]] std::optional<std::string> StartCapture(const CaptureConfig& config);
  [[nodiscard]] std::optional<std::string> FinishCapture();

  // For faults, in the common shard.

  // Calls nest: a link is up when each CutLink() has had its MendLink().
  void CutLink(uint32_t link);
  void MendLink(uint32_t link);
  // Frames that are on their way keep their times.
  void SetLinkSpeed(uint32_t link, Rate rate, const Time& delay);
  // What enters a link from one of Graph::ends() passes through here.
  net::PacketFaultStage& LinkFaults(uint32_t link, uint32_t end);
  // Asked about each frame that reaches a host, which must have a link. A hit loses the frame.
  FaultPoint<Hit, const net::Frame&>& ArrivalFault(uint32_t host);
  // Null for a host that is not plugged, and on another rank.
  net::Port* PortAt(Endpoint endpoint);

 private:
  class Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace weft::fabric
