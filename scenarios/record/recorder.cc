#include "scenarios/record/recorder.h"

#include <utility>

namespace weft::scenarios {

Recorder::Recorder(Simulation& simulation, fabric::Network& network, Gauges::Sources sources,
                   bool traces)
    : simulation_(simulation),
      network_(network),
      origin_(simulation.now()),
      gauges_(simulation, network, std::move(sources)),
      ladders_(network.graph()),
      requests_([this](const RequestLife& life) {
        if (trace_) trace_->Add(life);
      }),
      arrivals_(simulation,
                [this](uint32_t from, uint32_t to, uint32_t departure) {
                  ladders_.OnArrival(from, to, departure, Now());
                }),
      steps_(simulation, [this](std::string_view device, std::string_view name, WorkStep step) {
        step.name = name;
        step.when -= origin_;
        requests_.OnStep(device, step, Now());
      }) {
  if (simulation.divided()) sampling_.At(origin_ + gauges_.due());
  if (traces) trace_.emplace(network.graph());
  subscriptions_ = {
      simulation.findings().added().Subscribe([this](const Finding& finding) {
        if (finding.remark) return;
        const auto peer = net::IpAddress::Parse(finding.subject.peer);
        ladders_.OnFinding(finding, peer ? network_.addresses().FindHost(*peer) : std::nullopt,
                           Now());
      }),
      simulation.work_steps().Subscribe([this](std::string_view device, WorkStep step) {
        const std::string_view name = std::exchange(step.name, {});
        steps_.Report(device, name, step);
      })};
}

Time Recorder::Now() {
  const Time now = simulation_.now() - origin_;
  if (!subscriptions_.empty() && !simulation_.divided()) gauges_.SampleUpTo(now);
  return now;
}

// Nothing happens before the next event, so the gauges stand then as they do now.
void Recorder::SampleGauges() {
  const std::optional<Time> next = simulation_.NextEvent();
  if (!next) return;
  gauges_.CountFaults();
  gauges_.SampleUpTo(*next - origin_);
  sampling_.At(origin_ + gauges_.due());
}

void Recorder::OnDeparture(const SeenPacket& packet) {
  if (trace_) trace_->Add(packet);
  if (packet.to != packet.from) ladders_.OnDeparture(packet);
}

uint32_t Recorder::HostAt(const net::IpAddress& address) const {
  return network_.addresses().FindHost(address).value_or(SeenPacket::kNobody);
}

void Recorder::Watch(uint32_t host, nic::Adapter& adapter) {
  ++adapters_;
  subscriptions_.push_back(
      adapter.port().departures().Subscribe([this, host](const net::Frame& frame) {
        const Time now = Now();
        if (frame.is_rdma()) departures_.Report({frame, host, HostAt(frame.ip.destination), now});
      }));
  subscriptions_.push_back(
      adapter.port().arrivals().Subscribe([this, host](const net::Frame& frame) {
        Now();
        if (!frame.is_rdma() || frame.flipped_bit) return;
        const uint32_t from = HostAt(frame.ip.source);
        if (from != SeenPacket::kNobody) arrivals_.Report(from, host, frame.notes.departure);
      }));
}

// An NTB emits no packet events, so its traffic is sampled here.
void Recorder::Poll(bool fault_fired) {
  if (simulation_.divided()) return;
  if (fault_fired || adapters_ < network_.graph().hosts()) Now();
  if (fault_fired) gauges_.CountFaults();
}

Recorder::Record Recorder::Finish(const Time& length) {
  const Time now = Now();
  subscriptions_.clear();
  sampling_.Cancel();

  Record record;
  gauges_.Finish(length, record.history);
  const std::vector<Finding>& findings = simulation_.findings().all();
  for (const Finding& finding : findings) {
    if (finding.time && trace_) trace_->Add(finding, *finding.time);
  }
  record.history.latencies = requests_.Finish(now);
  record.history.ladders = ladders_.Finish(findings);
  if (!trace_) return record;
  if (trace_->cut_short()) {
    record.omission = fmt::format(
        "trace.json holds only the first {0} requests that succeeded, {0} that did not, and {1} "
        "packets",
        Trace::kMaxRequests, Trace::kMaxPackets);
  }
  record.trace = trace_->Finish();
  return record;
}

}  // namespace weft::scenarios
