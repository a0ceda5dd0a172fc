// The distributions of flows' times and slowdowns.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "scenarios/report/outcome.h"

namespace weft::scenarios {

struct Distribution {
  double mean = 0;
  double p50 = 0;
  double p95 = 0;
  double p99 = 0;
  double max = 0;
};

struct FlowStatistics {
  uint64_t flows = 0;
  uint64_t min_size = 0;
  uint64_t max_size = 0;
  Distribution completion_ns;
  Distribution slowdown;
};

struct MeasuredFlow {
  uint64_t bytes;
  Time duration;
  double slowdown;
};

// Those that started after the warm-up and succeeded, from the smallest.
std::vector<MeasuredFlow> MeasuredFlows(const Outcome& outcome);
// These two take them in that order.
FlowStatistics StatisticsOf(std::span<const MeasuredFlow> flows);
// Up to 20 ranges with about as many flows in each, as HPCC's paper has them.
std::vector<FlowStatistics> StatisticsBySize(std::span<const MeasuredFlow> flows);

}  // namespace weft::scenarios
