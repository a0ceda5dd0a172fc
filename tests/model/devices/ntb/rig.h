// Two hosts with a bridge and a DMA engine each, and the cable between them.
#pragma once

#include <cstring>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "fabric/link/ntb_cable.h"
#include "model/devices/ntb/skylake_layout.h"
#include "model/devices/ntb/uncore.h"
#include "model/pci/slot.h"
#include "scenarios/diagnosis/diagnosis.h"

namespace weft::ntb {

// BAR2 is the data window. BAR4 leads to the peer's registers.
inline constexpr uint32_t kData = 2;
inline constexpr uint32_t kPeer = 4;
inline constexpr uint64_t kRegistersBusAddress = 0x70'0000'0000;
inline constexpr uint64_t kDataBusAddress = 0x80'0000'0000;
inline constexpr uint64_t kDataLinkAddress = 0x2000'0000'0000'0000;
inline constexpr uint32_t kPeerLinkAddress = 0x2000'0000;
// Where the data window leads, in the host's memory.
inline constexpr uint64_t kBuffer = 1 << 20;

class Node : private pci::Host {
 public:
  Node(Simulation& simulation, const std::string& name, const BridgeConfig& config)
      : uncore(simulation, name, 0, config), bridge(uncore.bridge.function(), *this) {
    for (ioat::Engine& engine : uncore.engines)
      engines.emplace_back(engine.function(), static_cast<pci::Host&>(*this));
  }

  template <typename T>
  static T Get(pci::Slot& slot, uint32_t space, uint64_t offset) {
    T value{};
    slot.Read(space, offset, {reinterpret_cast<uint8_t*>(&value), sizeof value});
    return value;
  }
  template <typename T>
  static void Put(pci::Slot& slot, uint32_t space, uint64_t offset, T value) {
    slot.Write(space, offset, {reinterpret_cast<uint8_t*>(&value), sizeof value});
  }
  template <typename T>
  T Get(uint32_t space, uint64_t offset) {
    return Get<T>(bridge, space, offset);
  }
  template <typename T>
  void Put(uint32_t space, uint64_t offset, T value) {
    Put(bridge, space, offset, value);
  }
  template <typename T>
  T& At(uint64_t address) {
    return *reinterpret_cast<T*>(&memory[address]);
  }

  // As a BIOS and then a driver would.
  void SetUp() {
    const auto enable = [](pci::Slot& slot) {
      slot.EnableBusMastering();
      slot.description().has_msi() ? slot.EnableMsi(true) : slot.EnableMsix(true);
      for (uint32_t i = 0; i < slot.description().msix.vectors; ++i) slot.MaskVector(i, false);
    };
    enable(bridge);
    for (pci::Slot& engine : engines) enable(engine);
    Put<uint64_t>(pci::kConfigSpace, PCI_BASE_ADDRESS_0, kRegistersBusAddress);
    Put<uint64_t>(pci::kConfigSpace, PCI_BASE_ADDRESS_2, kDataBusAddress);
    skylake() ? SetUpSkylake() : SetUpBroadwell();
    Enable(true);
  }
  bool skylake() const { return uncore.bridge.config().model == Model::kSkylake; }
  void SetUpSkylake() {
    Put<uint64_t>(0, SkylakeMmio::kImbar1Xbase, kBuffer);
    Put<uint64_t>(0, SkylakeMmio::kEmbar1Xlmt, SkylakeLinkAddress::kEmbar1 + (1 << 20));
    Put<uint16_t>(0, SkylakeMmio::kSpciCmd, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    Put<uint64_t>(0, SkylakeMmio::kImIntDisable, 0);
  }
  void SetUpBroadwell() {
    Put<uint8_t>(pci::kConfigSpace, Config::kSbar45Sz, 0);
    Put<uint64_t>(0, Mmio::kSbar0Base, kPeerLinkAddress);
    Put<uint32_t>(0, Mmio::kPbar45Xlat, kPeerLinkAddress);
    Put<uint64_t>(0, Mmio::kB2bXlat, kPeerLinkAddress);
    Put<uint64_t>(0, Mmio::kSbar23Base, kDataLinkAddress);
    Put<uint64_t>(0, Mmio::kPbar23Xlat, kDataLinkAddress);
    Put<uint64_t>(0, Mmio::kSbar23Xlat, kBuffer);
    Put<uint16_t>(0, Mmio::kSpciCmd, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    Put<uint16_t>(0, Mmio::kPdbMsk, 0);
  }
  void Enable(bool enabled) {
    Put<uint32_t>(0, skylake() ? SkylakeMmio::kNtbCntl : Mmio::kNtbCntl,
                  enabled ? 0 : NtbCntl::kLinkDisable);
  }
  uint16_t LinkStatus() { return Get<uint16_t>(pci::kConfigSpace, Config::kLinkStatus); }
  uint16_t Misses() { return Get<uint16_t>(0, Mmio::kUsMemMiss); }
  std::vector<uint32_t> TakeInterrupts() { return std::exchange(interrupts_, {}); }

  Uncore uncore;
  pci::Slot bridge;
  std::deque<pci::Slot> engines;
  std::vector<uint8_t> memory = std::vector<uint8_t>(4 << 20);
  std::function<void()> on_written = [] {};
  std::function<void()> on_interrupt = [] {};

 private:
  pci::MemoryWindow WindowAt(pci::DmaAddress address) override {
    if (format_as(address) >= memory.size()) return {.first = memory.size()};
    return {pci::MemoryWindow::Kind::kDirect, 0, memory.size() - 1, memory.data()};
  }
  void OnWritten(pci::DmaAddress /*address*/, uint32_t /*size*/) override { on_written(); }
  void Interrupt(uint32_t vector) override {
    interrupts_.push_back(vector);
    on_interrupt();
  }

  std::vector<uint32_t> interrupts_;
};

struct Rig {
  // The link is up, and its interrupts have been taken.
  explicit Rig(const BridgeConfig& of_a = {},
               const BridgeConfig& of_b = {.side = Side::kDownstream})
      : a(simulation, "a", of_a), b(simulation, "b", of_b) {
    simulation.RunFor({});
    for (Node* node : {&a, &b}) {
      cable.Plug(node->uncore.bridge);
      node->SetUp();
    }
    Train();
    for (Node* node : {&a, &b}) {
      node->skylake() ? node->Put(0, SkylakeMmio::kImIntStatus, SkylakeInterrupt::kLinkChange)
                      : node->Put(0, Mmio::kPdoorbell, Doorbell::kLinkChange);
      node->TakeInterrupts();
    }
    Settle();
  }

  void Settle() { simulation.RunFor(Milliseconds(1)); }
  void Train() { simulation.RunFor(Milliseconds(101)); }
  // The kinds of the findings so far.
  std::string Findings() {
    std::string kinds;
    for (const Finding& finding : simulation.findings().all()) {
      kinds += (kinds.empty() ? "" : ", ") + finding.where + " " + finding.kind;
    }
    return kinds;
  }

  Simulation simulation;
  scenarios::Diagnosis diagnosis{simulation};
  fabric::NtbCable cable{simulation, {}};
  Node a;
  Node b;
};

}  // namespace weft::ntb
