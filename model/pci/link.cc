#include "model/pci/link.h"

#include <algorithm>
#include <array>

namespace weft::pci {

Rate LinkConfig::rate() const {
  constexpr std::array kGbpsPerLane{2.5 * 8 / 10, 5.0 * 8 / 10, 8.0 * 128 / 130, 16.0 * 128 / 130,
                                    32.0 * 128 / 130};
  return Gbps(kGbpsPerLane.at(generation - 1) * lanes);
}

uint64_t LinkConfig::WireBytes(uint32_t data_bytes) const {
  const auto most = static_cast<uint32_t>(max_payload.count());
  const uint32_t packets = std::max(1U, (data_bytes + most - 1) / most);
  return ((data_bytes + 3) & ~3U) + packets * packet_overhead.count();
}

Link::Link(Simulation& simulation, const LinkConfig& config, uint64_t seed)
    : simulation_(simulation),
      config_(config),
      rate_(Gbps(config.rate().gbps() * config.efficiency)),
      request_time_(TimeForPackets(0)),
      read_time_(TimeForPackets(static_cast<uint32_t>(config.max_read_request.count()))),
      stalls_(config.stall_interval, config.stall, seed),
      tag_free_(config.outstanding_reads) {}

Time Link::TimeForPackets(uint32_t data_bytes) const {
  return rate_.TimeFor(config_.WireBytes(data_bytes));
}

Time Link::WriteToHost(uint32_t bytes) {
  booked_->upstream = std::max(booked_->upstream, simulation_.now()) + TimeForPackets(bytes);
  return last_write_lands();
}

Time Link::ReadFromHost(uint32_t bytes) {
  const auto most = static_cast<uint32_t>(config_.max_read_request.count());
  auto tag = tag_free_.begin() + static_cast<ptrdiff_t>(next_tag_);
  const Time to_memory = config_.latency + config_.memory_latency;
  Time upstream = std::max(booked_->upstream, simulation_.now());
  Time completions = booked_->completions;
  for (uint32_t done = 0; done < bytes; done += most) {
    // A request that waits for a tag does not hold up the writes behind it.
    upstream += request_time_;
    completions = Later(completions, Later(upstream, *tag) + to_memory) +
                  (bytes - done >= most ? read_time_ : TimeForPackets(bytes - done));
    *tag = completions + config_.latency;
    if (++tag == tag_free_.end()) tag = tag_free_.begin();
  }
  next_tag_ = tag - tag_free_.begin();
  booked_->upstream = upstream;
  booked_->completions = completions;
  return bytes == 0 ? simulation_.now() : stalls_.After(completions + config_.latency);
}

Time Link::WriteToDevice(uint32_t bytes) {
  // Completions are booked ahead of their time. A write slips in before them, and moves them back.
  const Time duration = TimeForPackets(bytes);
  booked_->completions += duration;
  booked_->processor = std::max(booked_->processor, simulation_.now()) + duration;
  return stalls_.After(booked_->processor + config_.doorbell_latency + config_.latency);
}

}  // namespace weft::pci
