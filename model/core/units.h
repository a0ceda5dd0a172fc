// Quantities with types of their own: time, sizes and rates.
#pragma once

#include <sysc/kernel/sc_time.h>

#include <compare>
#include <cstdint>
#include <cstring>
#include <string>

namespace weft {

// Simulated time, at SystemC's default resolution of one picosecond.
using Time = sc_core::sc_time;

// As Time::from_value(), which costs a call into the library on every hop of a packet.
inline Time Picoseconds(uint64_t count) {
  static_assert(sizeof(Time) == sizeof count);
  Time time;
  std::memcpy(static_cast<void*>(&time), &count, sizeof count);
  return time;
}
// As std::max(), whose reference keeps both out of registers.
inline Time Later(const Time& one, const Time& other) {
  return Picoseconds(one.value() > other.value() ? one.value() : other.value());
}
inline Time Nanoseconds(double count) { return {count, sc_core::SC_NS}; }
inline Time Microseconds(double count) { return {count, sc_core::SC_US}; }
inline Time Milliseconds(double count) { return {count, sc_core::SC_MS}; }
inline Time Seconds(double count) { return {count, sc_core::SC_SEC}; }
inline double InNanoseconds(const Time& time) { return static_cast<double>(time.value()) / 1e3; }

// An amount of memory or data, where it is a setting. Lengths on the data path are plain numbers.
class Bytes {
 public:
  constexpr Bytes() = default;
  constexpr explicit Bytes(uint64_t count) : count_(count) {}

  constexpr uint64_t count() const { return count_; }
  constexpr auto operator<=>(const Bytes&) const = default;

 private:
  uint64_t count_ = 0;
};

constexpr Bytes KiB(uint64_t count) { return Bytes(count << 10); }
constexpr Bytes MiB(uint64_t count) { return Bytes(count << 20); }
constexpr Bytes GiB(uint64_t count) { return Bytes(count << 30); }

// A data rate.
class Rate {
 public:
  constexpr Rate() = default;
  static constexpr Rate BitsPerSecond(double rate) { return Rate(rate); }

  constexpr double bits_per_second() const { return bits_per_second_; }
  constexpr double gbps() const { return bits_per_second_ / 1e9; }
  constexpr auto operator<=>(const Rate&) const = default;

  // How long `bytes` take at this rate, rounded up. The rate must not be zero.
  Time TimeFor(uint64_t bytes) const {
    // Signed numbers convert in one instruction.
    const double exact = static_cast<double>(static_cast<int64_t>(bytes)) * 8e12 / bits_per_second_;
    const auto whole = static_cast<int64_t>(exact < 0x1p63 ? exact : 0x1p62);
    return Picoseconds(whole + (static_cast<double>(whole) < exact ? 1 : 0));
  }

 private:
  constexpr explicit Rate(double rate) : bits_per_second_(rate) {}

  double bits_per_second_ = 0;
};

constexpr Rate Gbps(double rate) { return Rate::BitsPerSecond(rate * 1e9); }

// For people: "1.5 us", "64 KiB", "100 Gb/s".
std::string ToString(const Time& time);
std::string ToString(Bytes bytes);
std::string ToString(Rate rate);

}  // namespace weft
