// One function of a Xeon's I/OAT (Crystal Beach) DMA engine, with its channel. It only copies.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/core/timer.h"
#include "model/devices/ntb/bridge.h"
#include "model/devices/ntb/ioat_layout.h"
#include "model/devices/ntb/register_bank.h"
#include "model/pci/function.h"

namespace weft::ntb::ioat {

class Engine;

// Works through a chain of descriptors, as far as DMACOUNT says.
class Channel {
 public:
  Channel(Engine& engine, RegisterBank& mmio);

  void Reset();

 private:
  static constexpr auto kStatusAtReset = static_cast<uint64_t>(State::kHalted);

  static RegisterSpec Spec(std::string name, uint32_t offset, Access access, uint64_t reset = 0);

  // Called after a write to a register.
  void BeginChain();
  void RunCommands();
  void ProcessDescriptors();

  // The stages of a descriptor.
  void Step();
  void Fetch();
  void CopySlice();
  void Finish();
  void Halt(const event::Halt& halt);

  State state() const { return static_cast<State>(*chansts_ % sizeof(Descriptor)); }
  void SetState(State state);
  void Report(bool completion, bool interrupt);

  Engine& engine_;
  RegisterBank& mmio_;
  Timer timer_;
  uint16_t finished_ = 0;  // As DMACOUNT counts.
  // The descriptor that is being worked on, or else the next.
  uint64_t address_ = 0;
  std::optional<Descriptor> current_;
  uint32_t copied_ = 0;
  Payload read_ahead_;

  // clang-format off
  using At = ChannelMmio;
  Register<uint16_t> chanctrl_    {mmio_, Spec("CHANCTRL",     At::kChanCtrl,    kReadWrite)};
  // A command is obeyed at once, so this reads as zero.
  Register<uint8_t>  chancmd_     {mmio_, Spec("CHANCMD",      At::kChanCmd,     kReadWrite),
                                   [this] { RunCommands(); }};
  // The doorbell: descriptors given since the chain began.
  Register<uint16_t> dmacount_    {mmio_, Spec("DMACOUNT",     At::kDmaCount,    kReadWrite),
                                   [this] { ProcessDescriptors(); }};
  Register<uint64_t> chansts_     {mmio_, Spec("CHANSTS", At::kChanSts, kReadOnly, kStatusAtReset)};
  Register<uint64_t> chainaddr_   {mmio_, Spec("CHAINADDR",    At::kChainAddr,   kReadWrite),
                                   [this] { BeginChain(); }};
  // Where CHANSTS is copied to.
  Register<uint64_t> chancmp_     {mmio_, Spec("CHANCMP",      At::kChanCmp,     kReadWrite)};
  Register<uint32_t> chanerr_     {mmio_, Spec("CHANERR",      At::kChanErr,     kOneClears)};
  Register<uint32_t> chanerr_mask_{mmio_, Spec("CHANERR_MASK", At::kChanErrMask, kReadWrite)};
  Register<uint32_t> dcactrl_     {mmio_, Spec("DCACTRL",      At::kDcaCtrl,     kReadWrite)};
  // clang-format on
};

// Its transactions go to memory, or straight to the BARs of the bridges in the same host.
class Engine : private pci::Device {
 public:
  Engine(Simulation& simulation, std::string name, const BridgeConfig& config, uint8_t number);

  void AddNeighbour(Bridge& bridge) { bridges_.push_back(&bridge); }
  pci::Function& function() { return function_; }

 private:
  friend class Channel;

  void ReadBar(uint32_t bar, uint64_t offset, ByteSpan bytes) override;
  void WriteBar(uint32_t bar, uint64_t offset, ByteView bytes) override;

  std::string DescribeAccess(uint32_t space, uint64_t offset, ByteView bytes) const override {
    return space == 0 ? mmio_.Describe(offset, bytes) : "";
  }
  void Reset() override;

  // Both give nothing if the access is refused. A write says when there is room for the next.
  std::optional<Payload> Read(pci::DmaAddress address, uint32_t size);
  std::optional<Time> Write(pci::DmaAddress address, Payload data);

  Simulation& simulation_;
  const Timing timing_;
  pci::Function function_;
  std::vector<Bridge*> bridges_;

  // clang-format off
  RegisterBank mmio_;
  Register<uint8_t>  chancnt_  {mmio_, {"CHANCNT", Mmio::kChanCnt, kReadOnly, kReadOnly, 1}};
  Register<uint8_t>  xfercap_  {mmio_, {"XFERCAP", Mmio::kXferCap, kReadOnly, kReadOnly,
                                        kLogMostBytes}};
  Register<uint8_t>  ver_      {mmio_, {"VER",     Mmio::kVer,     kReadOnly, kReadOnly, kVersion}};
  Register<uint8_t>  intrctrl_ {mmio_, {"INTRCTRL",  Mmio::kIntrCtrl,  kReadWrite}};
  Register<uint16_t> intrdelay_{mmio_, {"INTRDELAY", Mmio::kIntrDelay, kReadWrite}};  // No effect.
  Register<uint32_t> dmacap_   {mmio_, {"DMACAP",    Mmio::kDmaCap,    kReadOnly}};   // Copy only.
  // clang-format on
  Channel channel_{*this, mmio_};
};

}  // namespace weft::ntb::ioat
