// How a run went over time, as the page shows it. Its times count from when the hosts were ready.
// Data only.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/core/units.h"

namespace weft::scenarios {

// One interval in which something happened, or else all those up to the next such one.
struct Period {
  uint64_t first_interval = 0;
  bool idle = false;
};

// A value for each of History::periods, but for zeros at the end.
struct Series {
  std::string name;
  std::vector<float> values;
};

struct LinkHistory {
  std::array<uint32_t, 2> nodes{};
  Rate rate;
  // These are by the end that sends.
  std::array<uint64_t, 2> bytes{};
  std::array<uint64_t, 2> peak_queue{};
  // The pause frames that the other end sent it.
  std::array<uint64_t, 2> times_paused{};
  uint64_t times_down = 0;
  bool up = true;
};

// Of one operation, from its doorbell to its completion.
struct LatencyCurve {
  struct Point {
    Time latency;
    uint64_t requests;  // That took no longer.
  };

  std::string operation;
  std::vector<Point> points;
};

// The packets between two hosts around a failure.
struct Ladder {
  // A packet, or a run of like packets with consecutive PSNs.
  struct Rung {
    Time sent;
    std::optional<Time> arrived;
    bool from_first = true;
    // It refuses a packet, or repeats one.
    bool recovery = false;
    uint32_t packets = 1;
    // Empty for a stretch that is left out.
    std::string text;
  };

  std::string title;
  std::array<std::string, 2> hosts;
  std::vector<Rung> rungs;
  // By their places among the outcome's.
  std::vector<size_t> findings;
};

struct History {
  // Hosts, then switches and routers.
  std::vector<std::string> nodes;
  uint32_t hosts = 0;
  std::vector<LinkHistory> links;

  Time interval;
  std::vector<Period> periods;
  // Bytes sent: by all hosts, and then by the busiest.
  std::vector<Series> sent;
  // The bytes in the deepest queue, of the switches that had the deepest.
  std::vector<Series> queued;
  // The packets marked and the pauses sent, by the switches that had most.
  std::vector<Series> marked;
  std::vector<Series> paused;
  // After the warm-up, over the switches' ports that carried data: lengths of queue, each with the
  // share of the time for which a queue was no longer.
  std::vector<std::pair<uint64_t, double>> queue_shares;
  // How often each fault fired, up to the last that did.
  std::vector<Series> fired;

  std::vector<LatencyCurve> latencies;
  std::vector<Ladder> ladders;
};

}  // namespace weft::scenarios
