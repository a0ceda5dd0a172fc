#include "scenarios/record/recorder.h"

#include <optional>
#include <utility>

#include "scenarios/record/ladders.h"
#include "scenarios/record/requests.h"
#include "scenarios/record/trace.h"

namespace weft::scenarios {

class Recorder::Parts {
 public:
  Parts(Simulation& simulation, fabric::Network& network, Gauges::Sources sources, bool traces)
      : simulation(simulation),
        network(network),
        origin(simulation.now()),
        gauges(network, std::move(sources)),
        ladders(network.graph()),
        requests([this](const RequestLife& life) {
          if (trace) trace->Add(life);
        }),
        found(simulation.findings().all().size()) {
    if (traces) trace.emplace(network.graph());
  }

  // The time, with the gauges brought up to it.
  Time Notice() {
    const Time now = simulation.now() - origin;
    if (!finished) gauges.Notice(now);
    return now;
  }

  void OnDeparture(uint32_t host, const net::Frame& frame) {
    const Time now = Notice();
    if (finished || !frame.is_rdma()) return;
    const SeenPacket packet(frame, host, HostAt(frame.ip.destination), now);
    if (trace) trace->Add(packet);
    if (packet.to != host) ladders.OnDeparture(packet);
  }

  void OnArrival(uint32_t host, const net::Frame& frame) {
    const Time now = Notice();
    if (finished || !frame.is_rdma() || frame.flipped_bit) return;
    const uint32_t from = HostAt(frame.ip.source);
    if (from != SeenPacket::kNobody) ladders.OnArrival(from, host, frame.notes.departure, now);
  }

  void OnFinding(const Finding& finding) {
    if (finished) return;
    const Time now = Notice();
    ladders.OnFinding(finding, found.size(), now);
    found.emplace_back(now);
    if (trace) trace->Add(finding, now);
  }

  uint32_t HostAt(const net::IpAddress& address) const {
    return network.addresses().FindHost(address).value_or(SeenPacket::kNobody);
  }

  Simulation& simulation;
  fabric::Network& network;
  const Time origin;
  Gauges gauges;
  Ladders ladders;
  std::optional<Trace> trace;
  Requests requests;
  std::vector<std::optional<Time>> found;
  bool finished = false;
  uint32_t adapters = 0;
  uint64_t strikes = 0;
};

Recorder::Recorder(Simulation& simulation, fabric::Network& network, Gauges::Sources sources,
                   bool traces)
    : parts_(std::make_unique<Parts>(simulation, network, std::move(sources), traces)) {
  Parts& parts = *parts_;
  simulation.findings().Listen([&parts](const Finding& finding) { parts.OnFinding(finding); });
  simulation.probe().SetFollower([&parts](std::string_view device, WorkStep step) {
    step.when -= parts.origin;
    parts.requests.OnStep(device, step, parts.Notice());
  });
}

Recorder::~Recorder() = default;

void Recorder::Watch(uint32_t host, nic::Adapter& adapter) {
  Parts& parts = *parts_;
  ++parts.adapters;
  adapter.transmit_fault().Watch([&parts, host](const net::Frame& frame) {
    parts.OnDeparture(host, frame);
    return std::nullopt;
  });
  adapter.port().WatchArrivals(
      [&parts, host](const net::Frame& frame) { parts.OnArrival(host, frame); });
}

// A bridge sends no packets, so only time shows that it may have sent something.
void Recorder::Look(uint64_t strikes_of_faults) {
  Parts& parts = *parts_;
  if (parts.adapters < parts.network.graph().hosts()) parts.Notice();
  if (std::exchange(parts.strikes, strikes_of_faults) != strikes_of_faults)
    parts.gauges.CountFaults(parts.simulation.now() - parts.origin);
}

Recorder::Record Recorder::Finish() {
  Parts& parts = *parts_;
  const Time now = parts.Notice();
  parts.finished = true;
  parts.simulation.probe().SetFollower({});

  Record record;
  parts.gauges.Finish(now, record.history);
  record.history.found = std::move(parts.found);
  record.history.latencies = parts.requests.Finish(now);
  record.history.ladders = parts.ladders.Finish();
  if (!parts.trace) return record;
  if (parts.trace->cut_short()) {
    record.omission = fmt::format(
        "trace.json holds only the first {0} requests that succeeded, {0} that did not, and {1} "
        "packets",
        Trace::kMostRequests, Trace::kMostPackets);
  }
  record.trace = parts.trace->Finish();
  return record;
}

}  // namespace weft::scenarios
