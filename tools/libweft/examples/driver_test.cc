// Tests a small driver for the I/OAT DMA engine against the model, through registers and DMA alone.
//
//   c++ driver_test.cc $(pkg-config --cflags --libs weft)
#include <weft/bench.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>

using weft::api::Bench;
using weft::api::Device;
using weft::api::Space;

// The driver. It knows the hardware, and of the bench only a Device.
class Copier {
 public:
  explicit Copier(Device& device) : device_(device), ring_at_(device.Map(&ring_, sizeof ring_)) {
    device.Enable();
    device.Write<uint8_t>(Space::kBar0, kIntrCtrl, 1);
    device.Write<uint16_t>(Space::kBar0, kChanCtrl, kInterruptOnError);
    device.Write<uint64_t>(Space::kBar0, kChainAddr, ring_at_);
  }
  Copier(const Copier&) = delete;
  ~Copier() { device_.Unmap(ring_at_); }

  void Submit(uint64_t from, uint64_t to, uint32_t size) {
    const size_t index = count_++ % ring_.size();
    const uint64_t next = ring_at_ + count_ % ring_.size() * sizeof(Descriptor);
    ring_[index] = {size, kInterruptWhenDone, from, to, next, {}};
    device_.Write<uint16_t>(Space::kBar0, kDmaCount, count_);
  }
  uint32_t errors() { return device_.Read<uint32_t>(Space::kBar0, kChanErr); }

 private:
  static constexpr uint64_t kIntrCtrl = 0x03, kChanCtrl = 0x80, kDmaCount = 0x86;
  static constexpr uint64_t kChainAddr = 0x90, kChanErr = 0xa8;
  static constexpr uint16_t kInterruptOnError = 0x10, kInterruptWhenDone = 0x01;
  struct Descriptor {
    uint32_t size, control;
    uint64_t source, destination, next, reserved[4];
  };

  std::array<Descriptor, 16> ring_{};
  Device& device_;
  uint64_t ring_at_;
  uint16_t count_ = 0;
};

static void Expect(bool holds, const char* what) {
  std::cout << (holds ? "ok: " : "FAILED: ") << what << '\n';
  if (!holds) std::exit(1);
}

int main() {
  using namespace std::chrono_literals;
  Bench bench(weft::api::Model::kNtb);
  Device& engine = bench.device("a/ioat0");
  const auto interrupted = [&] { return !engine.TakeInterrupts().empty(); };
  Copier copier(engine);

  std::string source = "through the engine";
  std::string target(source.size(), '.');
  const uint64_t from = engine.Map(source.data(), source.size());
  const uint64_t to = engine.Map(target.data(), target.size());
  copier.Submit(from, to, source.size());
  Expect(bench.RunUntil(interrupted, 1ms) && target == source, "it copies");
  Expect(bench.findings().empty(), "the device has no complaint");

  // The mistake: the source is unmapped while the copy is still under way.
  copier.Submit(from, to, source.size());
  engine.Unmap(from);
  Expect(bench.RunUntil(interrupted, 1ms) && copier.errors() != 0, "the driver sees an error");
  for (const auto& finding : bench.findings())
    std::cout << finding.kind << ": " << finding.where << ' ' << finding.text << '\n';
}
