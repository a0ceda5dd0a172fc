#include <weft/bench.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <iterator>
#include <map>
#include <utility>

#include "model/pci/slot.h"
#include "tools/libweft/parts.h"

namespace weft::api {
namespace {

constexpr uint64_t kPage = 4096;
constexpr uint64_t kFirstAddress = uint64_t{1} << 32;
// The clock's 64 bits of picoseconds last twice as long.
constexpr std::chrono::days kLastTime{100};

// What one host has mapped for its devices.
class Memory {
 public:
  void Add(uint64_t address, ByteSpan bytes) {
    const uint64_t last = address + bytes.size() - 1;
    if (bytes.data() == nullptr || bytes.empty() || last < address)
      throw Error(fmt::format("cannot map {} bytes at {:#x}", bytes.size(), address));
    if (Overlaps(address, last))
      throw Error(fmt::format("memory is mapped between {:#x} and {:#x} already", address, last));
    ranges_.emplace(address, bytes);
  }

  // An unmapped page follows each, to catch an overrun.
  uint64_t AddAnywhere(ByteSpan bytes) {
    const uint64_t alignment = std::bit_ceil(std::max(bytes.size(), kPage));
    uint64_t address = (next_ + alignment - 1) & ~(alignment - 1);
    while (Overlaps(address, address + bytes.size())) address += alignment;
    Add(address, bytes);
    next_ = address + bytes.size() + kPage;
    return address;
  }

  void Remove(uint64_t address) {
    if (ranges_.erase(address) == 0)
      throw Error(fmt::format("no mapping starts at {:#x}", address));
  }

  // From `address` to the end of its mapping. Empty if it has none.
  ByteSpan From(uint64_t address) const {
    const auto after = ranges_.upper_bound(address);
    if (after == ranges_.begin()) return {};
    const auto& [first, bytes] = *std::prev(after);
    return address - first < bytes.size() ? bytes.subspan(address - first) : ByteSpan();
  }

 private:
  bool Overlaps(uint64_t first, uint64_t last) const {
    return !From(first).empty() || ranges_.upper_bound(last) != ranges_.lower_bound(first);
  }

  std::map<uint64_t, ByteSpan> ranges_;
  uint64_t next_ = kFirstAddress;
};

Time After(const Simulation& simulation, std::chrono::nanoseconds span) {
  if (span.count() < 0) throw Error("time does not run backwards");
  if (span > kLastTime - std::chrono::nanoseconds(simulation.now().value() / 1000))
    throw Error(fmt::format("simulated time ends after {} days", kLastTime.count()));
  return simulation.now() + Picoseconds(span.count() * uint64_t{1000});
}

void RequireData(const void* data, size_t bytes) {
  if (data == nullptr || bytes == 0)
    throw Error("an access to registers needs a buffer of at least one byte");
}

}  // namespace

// It grants no direct access, so that a mapping ends at the very moment of Unmap().
class Device::State final : private pci::Host {
 public:
  State(Fabric::Parts& in, pci::Function& of, Memory& with)
      : parts(in), function(of), memory(with), slot(of, *this) {}

  Fabric::Parts& parts;
  pci::Function& function;
  Memory& memory;
  pci::Slot slot;
  std::vector<uint32_t> interrupts;
  Device device{*this};

 private:
  template <typename Copy>
  bool Access(pci::DmaAddress address, size_t size, Copy copy) {
    for (size_t done = 0; done < size;) {
      const ByteSpan part = Clip(memory.From(format_as(address) + done), 0, size - done);
      if (part.empty()) return false;
      copy(part, done);
      done += part.size();
    }
    return true;
  }

  bool Read(pci::DmaAddress address, ByteSpan bytes) override {
    return Access(address, bytes.size(),
                  [&](ByteSpan part, size_t at) { std::ranges::copy(part, &bytes[at]); });
  }
  bool Write(pci::DmaAddress address, ByteView bytes) override {
    return Access(address, bytes.size(), [&](ByteSpan part, size_t at) {
      std::copy_n(&bytes[at], part.size(), part.begin());
    });
  }
  void Interrupt(uint32_t vector) override { interrupts.push_back(vector); }
};

void Device::Enable() {
  state_.parts.Act([&slot = state_.slot] {
    slot.EnableBusMastering();
    slot.description().has_msi() ? slot.EnableMsi(true) : slot.EnableMsix(true);
    for (uint32_t vector = 0; vector < slot.description().msix.vectors; ++vector)
      slot.MaskVector(vector, false);
  });
}

void Device::Reset() {
  state_.parts.Act([this] {
    state_.slot.Reset();
    state_.slot.EnableMemorySpace();
  });
}

uint64_t Device::size(Space space) const {
  if (space == Space::kConfig) return pci::kConfigSpaceBytes;
  const auto bar = static_cast<size_t>(space);
  return bar < pci::kBars ? state_.slot.description().bars[bar].size : 0;
}

void Device::Read(Space space, uint64_t offset, void* data, size_t bytes) {
  RequireData(data, bytes);
  Simulation& simulation = state_.parts.world().simulation();
  const Time one_way = state_.function.link().config().latency;
  state_.parts.Act([&] {
    simulation.RunFor(one_way);
    state_.function.Read(static_cast<uint32_t>(space), offset,
                         {static_cast<uint8_t*>(data), bytes});
    simulation.RunFor(one_way);
  });
}

void Device::Write(Space space, uint64_t offset, const void* data, size_t bytes) {
  RequireData(data, bytes);
  state_.parts.Act([&] {
    state_.function.Write(static_cast<uint32_t>(space), offset,
                          {static_cast<const uint8_t*>(data), bytes});
  });
}

uint64_t Device::Map(void* data, size_t bytes) {
  if (bytes > uint64_t{1} << 47) throw Error(fmt::format("cannot map {} bytes", bytes));
  return state_.memory.AddAnywhere({static_cast<uint8_t*>(data), bytes});
}

void Device::MapAt(uint64_t address, void* data, size_t bytes) {
  state_.memory.Add(address, {static_cast<uint8_t*>(data), bytes});
}

void Device::Unmap(uint64_t address) { state_.memory.Remove(address); }

std::vector<uint32_t> Device::TakeInterrupts() { return std::exchange(state_.interrupts, {}); }

struct Bench::Hosts {
  std::map<uint32_t, Memory> memories;
  std::deque<Device::State> devices;
};

Bench::Bench(const Scenario& scenario)
    : Fabric(scenario, /*owns_kernel=*/true), hosts_(std::make_unique<Hosts>()) {
  Simulation& simulation = parts().world().simulation();
  for (const auto& [host, function] : parts().devices())
    hosts_->devices.emplace_back(parts(), *function, hosts_->memories[host]);
  simulation.RunFor({});  // Elaborates.
  // As a machine's firmware does.
  for (Device::State& device : hosts_->devices) device.slot.EnableMemorySpace();
  parts().world().Start();
  simulation.RunFor({});
}

Bench::~Bench() = default;

Device& Bench::device(std::string_view name) {
  return hosts_->devices[parts().IndexOf(name)].device;
}

std::chrono::nanoseconds Bench::now() const {
  return std::chrono::nanoseconds(parts().world().simulation().now().value() / 1000);
}

void Bench::RunFor(std::chrono::nanoseconds span) {
  Simulation& simulation = parts().world().simulation();
  parts().Act([&] { simulation.RunUntil(After(simulation, span)); });
}

bool Bench::RunUntil(const std::function<bool()>& done, std::chrono::nanoseconds timeout) {
  Simulation& simulation = parts().world().simulation();
  const Time end = After(simulation, timeout);
  while (!done()) {
    if (simulation.now() >= end) return false;
    parts().Act([&] { simulation.RunUntil(std::min(simulation.NextEvent().value_or(end), end)); });
  }
  return true;
}

}  // namespace weft::api
