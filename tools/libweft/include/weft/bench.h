// Devices for a driver in this process to drive: registers, memory, interrupts and simulated time.
#pragma once

#include <weft/fabric.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

namespace weft::api {

// One PCI function, in a host that does only what it is told. It lasts as long as its Bench.
class Device {
 public:
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  // Turns on bus mastering and interrupts, with every vector unmasked, as a kernel would.
  void Enable();
  // The slot's reset line. Memory stays mapped.
  void Reset();
  // In bytes. Zero for a BAR that it does not have.
  uint64_t size(Space space) const;

  // A read takes its round trip of simulated time, so a loop that polls a register gets somewhere.
  // Outside the space it gives all ones, and a finding.
  void Read(Space space, uint64_t offset, void* data, size_t bytes);
  // A write to a BAR is posted: it arrives as time runs, and before any later read.
  void Write(Space space, uint64_t offset, const void* data, size_t bytes);

  // Bytes keep the order that they have in memory.
  template <typename T>
  T Read(Space space, uint64_t offset) {
    static_assert(std::is_trivially_copyable_v<T>);
    T value{};
    Read(space, offset, &value, sizeof value);
    return value;
  }
  // Name the type, which is the width of the access: Write<uint32_t>(...).
  template <typename T>
  void Write(Space space, uint64_t offset, const std::common_type_t<T>& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    Write(space, offset, &value, sizeof value);
  }

  // Lets the devices of this host reach exactly these bytes of yours, until Unmap(). Returns their
  // bus address, which lies above 4 GiB, is aligned to their size and to a page, and is not reused.
  uint64_t Map(void* data, size_t bytes);
  // The same at an address of your choice.
  void MapAt(uint64_t address, void* data, size_t bytes);
  void Unmap(uint64_t address);

  // The vector of each interrupt since the last call, in order.
  std::vector<uint32_t> TakeInterrupts();

 private:
  friend class Bench;
  class State;

  explicit Device(State& state) : state_(state) {}

  State& state_;
};

// Has a SystemC kernel of its own, so it is not for a program that has one: see Platform.
class Bench : public Fabric {
 public:
  explicit Bench(const Scenario& scenario);
  ~Bench();

  // By a name from devices().
  Device& device(std::string_view name);

  // Simulated time, which moves only in these calls and in a register's read.
  std::chrono::nanoseconds now() const;
  void RunFor(std::chrono::nanoseconds span);
  // Stops at the first instant at which `done` holds. False if `timeout` passes first.
  bool RunUntil(const std::function<bool()>& done, std::chrono::nanoseconds timeout);

 private:
  struct Hosts;

  std::unique_ptr<Hosts> hosts_;
};

}  // namespace weft::api
