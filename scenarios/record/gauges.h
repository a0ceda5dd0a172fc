// Reads throughput, queues and faults at intervals, in bounded memory.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "fabric/network.h"
#include "scenarios/report/history.h"

namespace weft::scenarios {

// It has no timer, which would keep an idle simulation running. Whoever sees something happen calls
// SampleUpTo(). Idle time takes no room. When the periods run out, the interval doubles.
class Gauges {
 public:
  static constexpr size_t kMaxPeriods = 400;
  static constexpr size_t kMaxSeries = 6;

  struct Sources {
    // So far.
    std::function<uint64_t(uint32_t host)> bytes_sent;
    // Since the last call, by the fault's index.
    std::function<std::map<size_t, uint64_t>()> take_firings;
    // The distribution of queues leaves this out.
    Time warm_up = {};
  };

  // Each rank reads its own nodes, at the same times.
  Gauges(Simulation& simulation, fabric::Network& network, Sources sources);

  const Time& due() const { return due_; }
  // Before what happens at `now` is counted.
  void SampleUpTo(const Time& now) {
    if (now >= due_) Read(now);
  }
  // Soon after any fault may have fired.
  void CountFaults();
  // On all ranks. Only rank 0 gets the whole history.
  void Finish(const Time& length, History& history);

 private:
  struct Gauge {
    static auto Fields(auto& self) { return std::tie(self.last, self.values); }

    uint64_t last = 0;
    std::vector<float> values;  // Without the zeros at its end.
  };

  void Read(const Time& now);
  void DoubleInterval();
  void ExtendIdlePeriods();
  // Adds each period to that at its place, which is no later than its own.
  void Regroup(const std::vector<size_t>& places);
  void GatherFromRanks(std::vector<LinkHistory>& links);
  void Count(Gauge& gauge, uint64_t total) const;
  // `weight` is for how many microseconds the queues count as they are now.
  void ReadQueues(fabric::NodeId node, bool then_idle, uint64_t weight);
  std::vector<std::pair<uint64_t, double>> QueueShares() const;
  std::vector<Series> Largest(const std::vector<Gauge>& gauges, fabric::NodeId first,
                              bool by_peak) const;
  LinkHistory LinkOf(uint32_t link) const;

  Simulation& simulation_;
  fabric::Network& network_;
  const fabric::Graph& graph_;
  Sources sources_;
  Time interval_;
  // The last is being filled, until `due_`.
  std::vector<Period> periods_{1};
  Time due_;
  std::vector<Gauge> sent_;
  std::vector<Gauge> queued_;
  std::vector<Gauge> marked_;
  std::vector<Gauge> paused_;
  // By period and fault. Most faults fire in few periods.
  std::map<std::pair<size_t, size_t>, float> firings_;
  // For how long queues had each length but zero, which is rounded up to five significant bits.
  std::map<uint64_t, uint64_t> microseconds_of_queue_;
  uint64_t microseconds_observed_ = 0;
  // By link and end.
  std::vector<std::array<uint64_t, 2>> peak_queues_;
};

}  // namespace weft::scenarios
