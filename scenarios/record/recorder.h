// Observes a running fabric, for the page and the trace. It changes nothing that happens.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "fabric/network.h"
#include "model/core/message.h"
#include "model/core/timer.h"
#include "model/nic/adapter.h"
#include "scenarios/record/gauges.h"
#include "scenarios/record/ladders.h"
#include "scenarios/record/trace.h"

namespace weft::scenarios {

// Made on every rank when the hosts are ready. Ladders, requests and the trace are the
// coordinator's.
class Recorder {
 public:
  Recorder(Simulation& simulation, fabric::Network& network, Gauges::Sources sources, bool traces);
  Recorder(const Recorder&) = delete;

  void Watch(uint32_t host, nic::Adapter& adapter);
  // Between slices of time, for what happens with no packet and no request.
  void Poll(bool fault_fired);

  struct Record {
    History history;
    std::string trace;
    // What the trace leaves out, as a sentence, if anything.
    std::string omission;
  };
  // Once, on all ranks, for a run of that length. What happens later is not seen.
  Record Finish(const Time& length);

 private:
  // The time since the hosts were ready. Unless the simulation is divided, it also samples the
  // gauges up to then.
  Time Now();
  // If it is, the common shard samples them.
  void SampleGauges();
  void OnDeparture(const SeenPacket& packet);
  uint32_t HostAt(const net::IpAddress& address) const;

  Simulation& simulation_;
  fabric::Network& network_;
  const Time origin_;
  Gauges gauges_;
  Ladders ladders_;
  std::optional<Trace> trace_;
  Requests requests_;
  Timer sampling_{simulation_, [this] { SampleGauges(); }};
  MessageType<SeenPacket> departures_{simulation_,
                                      [this](const SeenPacket& packet) { OnDeparture(packet); }};
  // From, to, and FrameNotes::departure.
  MessageType<uint32_t, uint32_t, uint32_t> arrivals_;
  // The device, the step's name, and the step without that.
  MessageType<std::string_view, std::string_view, WorkStep> steps_;
  std::vector<Subscription> subscriptions_;  // Empty once the record is finished.
  uint32_t adapters_ = 0;
};

}  // namespace weft::scenarios
