// What an SRD sender makes of its round trips: a window, and a time after which a packet is lost.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "model/core/units.h"
#include "model/devices/efa/timing.h"

namespace weft::efa {

// Each answer moves the window a little. Over one round trip it grows by a packet while queues are
// short, and shrinks by up to half as they lengthen or mark packets. A lost packet takes only its
// own size away, so random loss costs little.
class Window {
 public:
  Window(const SrdConfig& config, uint32_t packet_bytes)
      : config_(config), packet_bytes_(packet_bytes) {
    Set(static_cast<double>(config.initial_window.count()));
  }

  bool open() const { return static_cast<double>(in_flight_) < bytes_; }
  void Enter(uint32_t bytes) { in_flight_ += bytes; }
  void Leave(uint32_t bytes) { in_flight_ -= bytes; }

  // True if the answer showed congestion.
  bool OnAnswer(uint32_t bytes, const Time& round_trip, bool marked) {
    shortest_ = std::min(shortest_, round_trip);
    const Time allowed = shortest_ + config_.target_delay;
    if (marked || round_trip > allowed) {
      // It still gains half a packet per round trip, for fairness between near and far senders.
      const double excess = marked ? 1 : (round_trip - allowed) / round_trip;
      Set(bytes_ + 0.5 * bytes * (packet_bytes_ / bytes_ - excess));
      return true;
    }
    // The window grows only while it is in use.
    if (2 * static_cast<double>(in_flight_) >= bytes_) Set(bytes_ + packet_bytes_ * bytes / bytes_);
    return false;
  }
  void OnLoss(uint32_t bytes) { Set(bytes_ - bytes); }

 private:
  void Set(double bytes) {
    bytes_ =
        std::max(std::min(bytes, static_cast<double>(config_.max_window.count())), packet_bytes_);
  }

  const SrdConfig& config_;
  double packet_bytes_;
  double bytes_ = 0;
  uint64_t in_flight_ = 0;
  Time shortest_ = Picoseconds(UINT64_MAX);
};

// The estimator of RFC 6298, with room for a queue that doubles the round trip at once.
class Timeout {
 public:
  explicit Timeout(const SrdConfig& config) : config_(config), value_(config.min_timeout) {}

  const Time& value() const { return value_; }
  bool backed_off() const { return backed_off_; }

  // Only of a packet that was sent once.
  void Measure(const Time& round_trip) {
    const double sample = InNanoseconds(round_trip);
    if (mean_ns_ == 0) mean_ns_ = sample;
    deviation_ns_ += (std::abs(sample - mean_ns_) - deviation_ns_) / 4;
    mean_ns_ += (sample - mean_ns_) / 8;
    value_ = std::max(config_.min_timeout, Nanoseconds(2 * mean_ns_ + 4 * deviation_ns_));
    backed_off_ = false;
  }
  void BackOff() {
    value_ = std::max(value_, std::min(value_ * 2, config_.max_timeout));
    backed_off_ = true;
  }

 private:
  const SrdConfig& config_;
  Time value_;
  double mean_ns_ = 0;
  double deviation_ns_ = 0;
  bool backed_off_ = false;
};

}  // namespace weft::efa
