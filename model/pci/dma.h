// A function's DMA engine: reads, ordered posted writes, and the interrupts behind them.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/core/fault_point.h"
#include "model/core/payload.h"
#include "model/core/timer.h"
#include "model/pci/config_space.h"
#include "model/pci/host.h"
#include "model/pci/link.h"

namespace weft::pci {

struct DmaAccess {
  DmaAddress address;
  uint32_t size;
  bool write;
  // Message data, as against queues and other control structures.
  bool payload;
};

// Names the queue on whose behalf a write is made. Zero is nobody.
enum class WriterId : uint32_t {};

// What a read returns and how long it takes are asked apart: contents here, in large runs, and time
// from Link::ReadFromHost(), packet by packet. A refused access is recorded as a finding.
class Dma {
 public:
  // A posted write is refused only when it lands, after the device has moved on. The handler is
  // told at once, with an empty entry, and again with the writer's next entry, which it may amend.
  using LateRefusal = std::function<void(WriterId writer, ByteSpan entry)>;

  Dma(Simulation& simulation, const std::string& name, const ConfigSpace& config, Link& link,
      Host& bus);

  // Reads see the device's own earlier writes, landed or not.
  [[nodiscard]] bool Read(DmaAddress address, ByteSpan bytes) {
    return Read(address, bytes, false);
  }
  [[nodiscard]] bool ReadPayload(DmaAddress address, ByteSpan bytes) {
    return Read(address, bytes, true);
  }
  std::optional<Payload> Snapshot(DmaAddress address, uint32_t size);

  // These are false if the write is known at once to be refused.
  [[nodiscard]] bool WritePayload(DmaAddress address, Payload data, WriterId writer = {});
  bool Write(DmaAddress address, ByteView bytes);
  // A ring entry of which one byte hands it over, and so lands last. By default that is its last.
  bool WriteEntry(DmaAddress address, ByteView entry, WriterId writer = {},
                  std::optional<uint8_t> owner_byte = {});
  // Calls `deliver` of SetInterruptHandler() once all earlier writes have landed.
  void Interrupt(uint32_t vector);

  void SetInterruptHandler(std::function<void(uint32_t)> deliver) { deliver_ = std::move(deliver); }
  void SetLateRefusalHandler(LateRefusal handler) { late_refusal_ = std::move(handler); }
  void ForgetWindows() { known_windows_ = 0; }
  // Lands what is in flight, as the answer to a read by the host does when it follows them.
  void Flush();
  // Loses what is in flight.
  void Reset();

  // For a host that has to ask somebody else, and may take a while.

  // Whether an access is inside the host. The device is then in the middle of a step, so a register
  // access that comes meanwhile must not run it further.
  bool in_host() const { return in_host_; }
  // Why the access that is inside the host fails, if not for lack of memory. It must be a literal.
  void ExplainRefusal(std::string_view reason) { host_reason_ = reason; }
  // A write that the host had taken was refused further on.
  void ReportLostWrite(DmaAddress address, uint32_t size);

  FaultPoint<Hit, const DmaAccess&>& refusal_fault() { return refusal_fault_; }

 private:
  struct Posted {
    enum class Kind : uint8_t { kData, kEntry, kInterrupt } kind;
    WriterId writer;
    uint64_t address;  // Or the vector.
    Payload data;
    uint32_t owner_byte = 0;
  };

  // Writes to an indirect window are costly, so slices of one snapshot that land side by side are
  // handed over as one. The next slice is awaited for this long.
  static constexpr double kRunLingerNanoseconds = 2000;

  bool Read(DmaAddress address, ByteSpan bytes, bool payload);
  bool Fetch(uint64_t address, ByteSpan bytes, bool payload);
  bool Post(const DmaAccess& access, Posted write);
  bool Permitted(const DmaAccess& access);
  bool Refuse(const DmaAccess& access, std::string_view reason, std::string_view fault = {});
  bool RefuseForHost(const DmaAccess& access);
  const MemoryWindow& WindowAt(uint64_t address);
  template <typename Access>
  bool InHost(Access access);

  void Land(Posted write);
  void LandEntry(const Posted& write);
  void FlushRun();
  void StoreOrRefuse(const Posted& write);
  bool Store(uint64_t address, const Payload& data);

  Simulation& simulation_;
  const std::string& name_;
  const ConfigSpace& config_;
  Link& link_;
  Host& bus_;
  std::array<MemoryWindow, 4> windows_;
  size_t known_windows_ = 0;
  bool in_host_ = false;
  std::string_view host_reason_;
  DelayLine<Posted> posted_;
  Posted run_{};
  Timer run_linger_;
  std::vector<WriterId> refused_writers_;
  std::function<void(uint32_t)> deliver_;
  LateRefusal late_refusal_;
  FaultPoint<Hit, const DmaAccess&> refusal_fault_;
};

}  // namespace weft::pci
