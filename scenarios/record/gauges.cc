#include "scenarios/record/gauges.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>
#include <utility>

#include "model/core/ranks.h"

namespace weft::scenarios {
namespace {

// Reading every port is costly in a large fabric, so its intervals start longer.
constexpr size_t kLinksPerMicrosecond = 4096;

float& ValueAt(std::vector<float>& values, size_t index) {
  if (index >= values.size()) values.resize(index + 1);
  return values[index];
}

float Greater(float one, float other) { return std::max(one, other); }

// Moves each value to its place, which is no later than its own.
template <typename Merge>
void Gather(std::vector<float>& values, const std::vector<size_t>& places, Merge merge) {
  if (values.empty()) return;
  for (size_t i = 0; i < values.size(); ++i) {
    const float value = std::exchange(values[i], 0);
    values[places[i]] = merge(values[places[i]], value);
  }
  values.resize(places[values.size() - 1] + 1);
}

}  // namespace

Gauges::Gauges(Simulation& simulation, fabric::Network& network, Sources sources)
    : simulation_(simulation),
      network_(network),
      graph_(network.graph()),
      sources_(std::move(sources)),
      interval_(
          Picoseconds(1'000'000 * (1 + graph_.topology().links.size() / kLinksPerMicrosecond))),
      due_(interval_),
      sent_(graph_.hosts()),
      queued_(graph_.nodes() - graph_.hosts()),
      marked_(queued_.size()),
      paused_(queued_.size()),
      peak_queues_(graph_.topology().links.size()) {
  for (uint32_t host = 0; host < sent_.size(); ++host) sent_[host].last = sources_.bytes_sent(host);
}

void Gauges::Read(const Time& now) {
  const uint64_t last = periods_.back().first_interval;
  const uint64_t next = now.value() / interval_.value();
  for (uint32_t host = 0; host < sent_.size(); ++host)
    Count(sent_[host], sources_.bytes_sent(host));
  const uint64_t weight = now >= sources_.warm_up ? interval_.value() / 1'000'000 : 0;
  microseconds_observed_ += weight;
  for (fabric::NodeId node = graph_.hosts(); node < graph_.nodes(); ++node) {
    if (simulation_.IsLocal(node)) ReadQueues(node, next > last + 1, weight);
  }
  if (next > last + 1) periods_.push_back({last + 1, /*idle=*/true});
  if (next > last) periods_.push_back({next});
  while (periods_.size() > kMaxPeriods) DoubleInterval();
  due_ = Picoseconds(interval_.value() * (periods_.back().first_interval + 1));
}

void Gauges::CountFaults() {
  for (const auto& [fault, count] : sources_.take_firings())
    firings_[{periods_.size() - 1, fault}] += static_cast<float>(count);
}

// An idle period loses the half intervals that merge into its neighbours, and may become empty.
void Gauges::DoubleInterval() {
  std::vector<Period> wider;
  std::vector<size_t> places;
  for (size_t i = 0; i < periods_.size(); ++i) {
    const bool idle = periods_[i].idle;
    const uint64_t first = (periods_[i].first_interval + (idle ? 1 : 0)) / 2;
    if (idle ? first < periods_[i + 1].first_interval / 2
             : wider.empty() || first > wider.back().first_interval)
      wider.push_back({first, idle});
    places.push_back(wider.size() - 1);
  }
  Regroup(places);
  periods_ = std::move(wider);
  interval_ += interval_;
}

void Gauges::Regroup(const std::vector<size_t>& places) {
  for (std::vector<Gauge>* gauges : {&sent_, &marked_, &paused_}) {
    for (Gauge& gauge : *gauges) Gather(gauge.values, places, std::plus());
  }
  for (Gauge& gauge : queued_) Gather(gauge.values, places, Greater);
  for (const auto& [key, count] : std::exchange(firings_, {}))
    firings_[{places[key.first], key.second}] += count;
}

// A timer that sends nothing does not end an idle period.
void Gauges::ExtendIdlePeriods() {
  std::vector<bool> busy(periods_.size());
  busy.back() = true;
  for (const auto& [key, count] : firings_) busy[key.first] = true;
  for (const std::vector<Gauge>* gauges : {&sent_, &marked_, &paused_, &queued_}) {
    for (const Gauge& gauge : *gauges) {
      for (size_t i = 1; i < gauge.values.size(); ++i) {
        if (gauge.values[i] != (gauges == &queued_ ? gauge.values[i - 1] : 0)) busy[i] = true;
      }
    }
  }
  std::vector<Period> kept;
  std::vector<size_t> places;
  for (size_t i = 0; i < periods_.size(); ++i) {
    if (kept.empty() || !kept.back().idle || (busy[i] && !periods_[i].idle))
      kept.push_back(periods_[i]);
    places.push_back(kept.size() - 1);
  }
  Regroup(places);
  periods_ = std::move(kept);
}

void Gauges::Count(Gauge& gauge, uint64_t total) const {
  const uint64_t before = std::exchange(gauge.last, total);
  if (total > before)
    ValueAt(gauge.values, periods_.size() - 1) += static_cast<float>(total - before);
}

// What waits now has waited through the intervals in which nothing happened.
void Gauges::ReadQueues(fabric::NodeId node, bool then_idle, uint64_t weight) {
  fabric::QueueDepth deepest;
  uint64_t marks = 0;
  uint64_t pauses = 0;
  for (uint32_t port = 0; port < graph_.wires(node).size(); ++port) {
    const fabric::QueueDepth depth = network_.TakeQueueDepth({node, port});
    const fabric::PortSample sample = network_.Sample({node, port});
    marks += sample.marks;
    pauses += sample.pauses_sent;
    if (depth.peak == 0) continue;
    if (depth.now != 0 && weight > 0) {
      const uint64_t unit = std::max<uint64_t>(std::bit_floor(depth.now) / 16, 1);
      microseconds_of_queue_[(depth.now + unit - 1) / unit * unit] += weight;
    }
    deepest = {std::max(deepest.now, depth.now), std::max(deepest.peak, depth.peak)};
    const uint32_t link = graph_.wires(node)[port].link;
    uint64_t& peak =
        peak_queues_[link][graph_.ends(link)[0] == fabric::Endpoint{node, port} ? 0 : 1];
    peak = std::max(peak, depth.peak);
  }
  Count(marked_[node - graph_.hosts()], marks);
  Count(paused_[node - graph_.hosts()], pauses);
  if (deepest.peak == 0) return;
  std::vector<float>& values = queued_[node - graph_.hosts()].values;
  float& peak = ValueAt(values, periods_.size() - 1);
  peak = Greater(peak, static_cast<float>(deepest.peak));
  if (then_idle) values.push_back(static_cast<float>(deepest.now));
}

// A port that has only passed on acknowledgements never had as much as a data packet waiting.
std::vector<std::pair<uint64_t, double>> Gauges::QueueShares() const {
  constexpr uint64_t kLargestAcknowledgement = 256;
  double ports = 0;
  for (const std::array<uint64_t, 2>& peaks : peak_queues_) {
    for (const uint64_t peak : peaks) ports += peak > kLargestAcknowledgement ? 1 : 0;
  }
  const double all = ports * static_cast<double>(microseconds_observed_);
  if (all == 0) return {};
  double longer = 0;
  std::vector<std::pair<uint64_t, double>> shares;
  for (const auto& [bytes, microseconds] : std::views::reverse(microseconds_of_queue_)) {
    if (bytes <= kLargestAcknowledgement) break;
    shares.emplace_back(bytes, std::max(0.0, 1 - longer / all));
    longer += static_cast<double>(microseconds);
  }
  shares.emplace_back(0, std::max(0.0, 1 - longer / all));
  std::ranges::reverse(shares);
  return shares;
}

std::vector<Series> Gauges::Largest(const std::vector<Gauge>& gauges, fabric::NodeId first,
                                    bool by_peak) const {
  std::vector<std::pair<float, uint32_t>> ranked;
  for (uint32_t i = 0; i < gauges.size(); ++i) {
    const std::vector<float>& values = gauges[i].values;
    if (values.empty()) continue;
    ranked.emplace_back(
        -(by_peak ? std::ranges::max(values) : std::accumulate(values.begin(), values.end(), 0.F)),
        i);
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), kMaxSeries));
  std::vector<Series> series;
  series.reserve(ranked.size());
  for (const auto& [rank, i] : ranked) series.push_back({graph_.name(first + i), gauges[i].values});
  return series;
}

LinkHistory Gauges::LinkOf(uint32_t link) const {
  LinkHistory history{.rate = graph_.topology().links[link].config.rate,
                      .peak_queue = peak_queues_[link],
                      .up = network_.LinkIsUp(link)};
  for (const size_t end : {0, 1}) {
    const fabric::Endpoint at = graph_.ends(link)[end];
    history.nodes[end] = at.node;
    if (const net::Port* port = network_.PortAt(at)) {
      const net::PortStatistics& statistics = port->statistics();
      history.bytes[end] = statistics.tx_bytes;
      history.times_paused[1 - end] = statistics.tx_pause_frames;
      history.times_down = std::max(history.times_down, statistics.link_down_events);
    } else if (graph_.is_host(at.node)) {
      history.bytes[end] = sent_[at.node].last;
    }
  }
  return history;
}

// What a rank does not have is zero or empty there.
void Gauges::GatherFromRanks(std::vector<LinkHistory>& links) {
  if (simulation_.ranks().size() == 1) return;
  const auto parts = simulation_.ranks().Gather(
      std::tuple(std::vector{sent_, queued_, marked_, paused_}, microseconds_of_queue_, links));
  for (const auto& [gauges, microseconds_of_queue, their_links] : std::span(parts).subspan(1)) {
    for (size_t kind = 0; std::vector<Gauge> * own : {&sent_, &queued_, &marked_, &paused_}) {
      for (size_t i = 0; i < own->size(); ++i) {
        if (!gauges[kind][i].values.empty()) (*own)[i] = gauges[kind][i];
      }
      ++kind;
    }
    for (const auto& [bytes, time] : microseconds_of_queue) microseconds_of_queue_[bytes] += time;
    for (size_t link = 0; link < links.size(); ++link) {
      const LinkHistory& theirs = their_links[link];
      links[link].times_down = std::max(links[link].times_down, theirs.times_down);
      for (const size_t end : {0, 1}) {
        links[link].bytes[end] += theirs.bytes[end];
        links[link].times_paused[end] += theirs.times_paused[end];
        peak_queues_[link][end] = links[link].peak_queue[end] += theirs.peak_queue[end];
      }
    }
  }
}

void Gauges::Finish(const Time& length, History& history) {
  CountFaults();
  Read(length);
  // A divided simulation reads ahead, to its next event.
  std::vector<size_t> places;
  const size_t begun = std::ranges::count_if(periods_, [&](const Period& period) {
    return period.first_interval <= length.value() / interval_.value();
  });
  for (size_t i = 0; i < periods_.size(); ++i) places.push_back(std::min(i, begun - 1));
  Regroup(places);
  periods_.resize(begun);
  if (const uint64_t last = length.value() / interval_.value(); periods_.back().idle) {
    if (periods_.back().first_interval == last) periods_.pop_back();
    periods_.push_back({last});
  }

  history.hosts = graph_.hosts();
  for (fabric::NodeId node = 0; node < graph_.nodes(); ++node)
    history.nodes.push_back(graph_.name(node));
  for (uint32_t link = 0; link < peak_queues_.size(); ++link) history.links.push_back(LinkOf(link));

  GatherFromRanks(history.links);
  ExtendIdlePeriods();
  history.interval = interval_;
  history.periods = periods_;
  Series all{.name = "all hosts"};
  for (const Gauge& gauge : sent_) {
    for (size_t i = 0; i < gauge.values.size(); ++i) ValueAt(all.values, i) += gauge.values[i];
  }
  history.sent = Largest(sent_, 0, /*by_peak=*/false);
  history.sent.insert(history.sent.begin(), std::move(all));
  history.queued = Largest(queued_, graph_.hosts(), /*by_peak=*/true);
  history.marked = Largest(marked_, graph_.hosts(), /*by_peak=*/false);
  history.paused = Largest(paused_, graph_.hosts(), /*by_peak=*/false);
  history.queue_shares = QueueShares();
  for (const auto& [key, count] : firings_) {
    const auto [period, fault] = key;
    while (history.fired.size() <= fault)
      history.fired.push_back({fmt::format("fault {}", history.fired.size() + 1), {}});
    ValueAt(history.fired[fault].values, period) = count;
  }
}

}  // namespace weft::scenarios
