// series.csv: chosen ports and flows, sampled at a fixed interval.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fabric/network.h"
#include "hostif/traffic/flows/simulated_hosts.h"
#include "model/core/message.h"
#include "model/core/timer.h"
#include "scenarios/plan/plan.h"

namespace weft::scenarios {

// Made when the hosts are ready. Each shard samples itself, with a timer that rests while it does,
// and the coordinator writes the rows.
class SeriesRecorder {
 public:
  static constexpr size_t kMaxRows = 2'000'000;

  SeriesRecorder(Simulation& simulation, const Plan& plan, fabric::Network& network,
                 traffic::SimulatedHosts& hosts);

  // Once, on all ranks. The last row of each may be for a part of an interval.
  std::string Finish();
  // The time at which the rows ran out, if they did.
  const std::optional<Time>& cut_short() const { return cut_short_; }

 private:
  // Of one port, or of one end of a flow.
  struct Sample {
    bool of_flow;
    uint32_t number;  // Among the chosen ports, or the flows.
    traffic::End end = traffic::kFrom;
    // The counts are those of the interval.
    fabric::PortSample port = {};
    traffic::FlowSample flow = {};
  };
  struct FlowEnd {
    traffic::FlowSample last;
    std::optional<traffic::FlowSample> final;
  };
  struct Sampler {
    explicit Sampler(SeriesRecorder& recorder);

    Timer timer;
    std::map<uint32_t, fabric::PortSample> ports;
    // Those that have run since the last sample.
    std::map<std::pair<uint32_t, traffic::End>, FlowEnd> flows;
  };

  Sampler& SamplerOf(uint32_t node);
  Sampler& SamplerOf(uint32_t flow, traffic::End end);
  void Wake(Sampler& sampler);
  // Leaves out the ports at which nothing moved or waited.
  void Take(Sampler& sampler, std::vector<Sample>& samples);

  void OnSamples(const std::vector<Sample>& samples);
  void WritePending();
  void AddRow(std::string_view kind, std::string_view name, std::string_view figures);

  Simulation& simulation_;
  const Plan& plan_;
  const SeriesPlan& chosen_;
  const fabric::Network& network_;
  traffic::SimulatedHosts& hosts_;
  const Time origin_ = simulation_.now();
  std::map<ShardId, Sampler> samplers_;
  std::vector<Subscription> subscriptions_;
  MessageType<std::vector<Sample>> samples_{
      simulation_, [this](const std::vector<Sample>& samples) { OnSamples(samples); }};

  std::vector<std::string> port_names_;
  // Of one instant.
  std::vector<Sample> pending_;
  Time pending_time_;
  std::string text_;
  size_t rows_ = 0;
  std::optional<Time> cut_short_;
};

}  // namespace weft::scenarios
