// What the non-transparent bridges of all Xeons share, when wired back to back with another.
#pragma once

#include <linux/pci_regs.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "model/core/fault_point.h"
#include "model/devices/ntb/causes.h"
#include "model/devices/ntb/config.h"
#include "model/devices/ntb/events.h"
#include "model/devices/ntb/layout.h"
#include "model/devices/ntb/register_bank.h"
#include "model/pci/cable.h"
#include "model/pci/function.h"

namespace weft::ntb {

// What a fault can do to a write on its way to the host's memory.
struct WriteFault {
  // The bit to flip, modulo the size of the write. With none, the write is lost.
  std::optional<uint64_t> flip_bit;
};

// A place in one of the bridge's BARs.
struct WindowAddress {
  uint32_t bar;
  uint64_t offset;
};

// A host binds a pci::Slot to function(), and the fabric plugs a cable into the bridge.
class Bridge : public pci::CableEnd, private pci::Device {
 public:
  // Of the model that `config` names.
  static std::unique_ptr<Bridge> Make(Simulation& simulation, std::string name,
                                      const BridgeConfig& config);

  const std::string& name() const override { return function_.name(); }
  pci::Function& function() { return function_; }
  const BridgeConfig& config() const { return config_; }
  CounterView counters() const { return counters_.view(); }
  // The bytes that the DMA engine has sent as whole pages. This shows the progress of a long copy,
  // and leaves out small writes such as a driver's heartbeat.
  uint64_t bulk_bytes() const { return bulk_bytes_; }
  bool link_up() const { return (*link_status_ & PCI_EXP_LNKSTA_DLLLA) != 0; }

  // For a DMA engine beside it, whose transactions reach the BARs by their bus addresses.

  std::optional<WindowAddress> Decode(pci::DmaAddress address) const;
  // Returns when the cable could take more.
  Time WriteFromEngine(WindowAddress at, Payload data);
  void ReadAt(WindowAddress at, ByteSpan bytes);

  // For faults. Both are asked about what comes in from the cable, a write with its size.

  FaultPoint<WriteFault, uint32_t>& write_fault() { return write_fault_; }
  FaultPoint<Hit>& lost_doorbell_fault() { return lost_doorbell_fault_; }

 protected:
  // What tells the models apart, beside their registers.
  struct Profile {
    uint16_t device;
    uint8_t revision;
    uint32_t vectors;
    uint32_t ntbcntl_offset;
    uint32_t spcicmd_offset;
  };
  // The registers of one window, whether its BAR is split or not.
  struct Window {
    uint64_t outgoing_limit;
    uint64_t outgoing_xlat;
    uint64_t incoming_limit;
    uint64_t incoming_xlat;
    uint64_t secondary_base;
    uint32_t secondary_bits;
  };
  struct Transaction {
    std::string_view kind;  // "write", "read"
    uint64_t size;
  };

  Bridge(Simulation& simulation, std::string name, const BridgeConfig& config,
         const Profile& profile);

  virtual Window WindowOf(uint32_t bar) const = 0;
  // The link address at which the peer finds BAR0.
  virtual uint64_t SecondaryRegisterBase() const = 0;
  virtual bool IsDoorbell(uint64_t offset) const = 0;
  virtual void SignalLinkChange() = 0;
  virtual void ReadRegisters(uint64_t offset, ByteSpan bytes) { mmio_.Read(offset, bytes); }

  // Of the doorbells that are rung and not masked, those that were not at the last call.
  uint64_t NewlyAsserted(uint64_t asserted) {
    return asserted & ~std::exchange(signalled_, asserted);
  }
  // The interrupt travels behind the writes that came before it.
  void Interrupt(uint32_t vector) { function_.dma().Interrupt(config_.msix ? vector : 0); }
  // For registers that stand for the peer's. `address` is a link address.
  void WriteToPeer(uint64_t address, uint32_t value, uint32_t size);
  void ReadFromPeer(uint64_t address, ByteSpan bytes);

  // Values at reset.
  static constexpr bool kWide = true;  // A 64-bit BAR.
  static RegisterSpec SecondaryBar(std::string name, uint32_t offset, bool wide, uint64_t base = 0);
  RegisterSpec BarSize(std::string name, uint32_t offset, Access access, uint32_t bar) const;

  RegisterBank& mmio() { return mmio_; }  // BAR0.
  RegisterBank& csr() { return csr_; }    // Config space.
  uint16_t link_status() const { return *link_status_; }

 private:
  // From the host: bridge.cc.
  void ReadBar(uint32_t bar, uint64_t offset, ByteSpan bytes) override;
  void WriteBar(uint32_t bar, uint64_t offset, ByteView bytes) override;

  std::string DescribeAccess(uint32_t space, uint64_t offset, ByteView bytes) const override;
  void ReadConfig(uint64_t offset, ByteSpan bytes) override;
  void WriteConfig(uint64_t offset, ByteView bytes) override;
  void Reset() override;

  // The link: bridge.cc.
  pci::CablePort port() const override;
  bool enabled() const override { return (*ntbcntl_ & NtbCntl::kLinkDisable) == 0; }
  void OnPlugged(pci::CableLane& outgoing) override { cable_ = &outgoing; }
  void OnLinkChanged(std::optional<pci::TrainedLink> link) override;
  void UpdateLink();
  uint8_t Strapping() const;

  // Through the windows: translation.cc.
  std::optional<uint64_t> TranslateOutgoing(WindowAddress at, Transaction transaction);
  std::optional<pci::DmaAddress> TranslateIncoming(uint64_t address, Transaction transaction);
  std::optional<uint64_t> RegisterOffset(uint64_t address) const;
  Time WriteWindow(WindowAddress at, Payload data);
  void ReadWindow(WindowAddress at, ByteSpan bytes);
  Time Send(uint64_t address, Payload data);
  pci::Landing OnWrite(uint64_t address, Payload data) override;
  pci::Landing OnRead(uint64_t address, ByteSpan bytes) override;
  pci::Landing AtRegister(uint64_t offset) const;
  pci::Landing WriteFromPeer(uint64_t offset, const Payload& data);
  bool ExplainOverrun(uint32_t bar, uint64_t offset, size_t size) override;
  bool RequireLink(Transaction transaction);
  template <typename... Facts>
  std::nullopt_t Miss(const event::Miss<Facts...>& miss,
                      const std::type_identity_t<Facts>&... facts);

  Simulation& simulation_;
  const BridgeConfig config_;
  const Profile profile_;
  pci::Function function_;
  pci::CableLane* cable_ = nullptr;
  // The unmasked doorbells for which an interrupt has been sent.
  uint64_t signalled_ = 0;
  uint64_t bulk_bytes_ = 0;
  Counters<Counter, kCounterNames> counters_;
  FaultPoint<WriteFault, uint32_t> write_fault_;
  FaultPoint<Hit> lost_doorbell_fault_;

  // clang-format off
  // Each line has the name, the offset, what a write by the host does, and what one by the peer
  // does.
  RegisterBank mmio_;
  Register<uint32_t> ntbcntl_     {mmio_, {"NTBCNTL", profile_.ntbcntl_offset, kReadWrite,
                                           kReadOnly, NtbCntl::kLinkDisable},
                                   [this] { UpdateLink(); }};
  Register<uint16_t> usmemmiss_   {mmio_, {"USMEMMISS",  Mmio::kUsMemMiss,  kReadWrite}};
  RegisterArray<uint32_t, kScratchpads>
                     spad_        {mmio_, {"SPAD",       Mmio::kSpad, kReadWrite, kReadWrite}};
  // Of the secondary side's config space. Nothing comes in until its memory space is enabled.
  Register<uint16_t> spcicmd_     {mmio_, {"SPCICMD", profile_.spcicmd_offset, kReadWrite}};

  RegisterBank csr_;
  Register<uint8_t>  ppd_         {csr_, {"PPD", Config::kPpd, kReadOnly, kReadOnly, Strapping()}};
  Register<uint16_t> link_status_ {csr_, {"LINK_STATUS", Config::kLinkStatus, kReadOnly}};
  // clang-format on
};

}  // namespace weft::ntb
