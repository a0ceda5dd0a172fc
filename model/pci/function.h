// One PCI function: all that devices have in common, between a device's logic and its sockets.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "model/core/fault_point.h"
#include "model/core/payload.h"
#include "model/core/timer.h"
#include "model/pci/advanced_errors.h"
#include "model/pci/config_space.h"
#include "model/pci/description.h"
#include "model/pci/dma.h"
#include "model/pci/link.h"
#include "model/pci/msix.h"

namespace weft::pci {

class Module;

// BARs are spaces 0 to 5. The numbering is VFIO's.
inline constexpr uint32_t kConfigSpace = 7;

// The logic behind a function's BARs. Accesses lie within the BAR.
class Device {
 public:
  virtual ~Device() = default;
  virtual void ReadBar(uint32_t bar, uint64_t offset, ByteSpan bytes) = 0;
  virtual void WriteBar(uint32_t bar, uint64_t offset, ByteView bytes) = 0;
  // Config space from ConfigSpace::kDeviceSpecific on. It reads as zero unless this says otherwise.
  virtual void ReadConfig(uint64_t /*offset*/, ByteSpan /*bytes*/) {}
  virtual void WriteConfig(uint64_t /*offset*/, ByteView /*bytes*/) {}
  // An access has run past the end of a BAR. True if the device has told the user what that means.
  virtual bool ExplainOverrun(uint32_t /*bar*/, uint64_t /*offset*/, size_t /*size*/) {
    return false;
  }
  // For the log: the register at `offset` of a BAR or of config space, with the value of `bytes`.
  // Empty if it has no name.
  virtual std::string DescribeAccess(uint32_t /*space*/, uint64_t /*offset*/,
                                     ByteView /*bytes*/) const {
    return "";
  }

  // Back to the state at power-on. If the function is offline, the device stays stopped.
  virtual void Reset() = 0;
};

class Function {
 public:
  Function(Simulation& simulation, std::string name, const Description& description,
           const LinkConfig& link, Device& device);
  ~Function();

  const std::string& name() const { return name_; }
  const Description& description() const { return description_; }
  // The SystemC module with the function's sockets. A Slot binds to it.
  Module& module() { return *module_; }

  // For the device.

  const ConfigSpace& config() const { return config_; }
  Link& link() { return link_; }
  Dma& dma() { return dma_; }
  // Logs an error, and tells the root port if software asks for that. After a fatal one the link
  // carries only config accesses, until a reset.
  void DetectError(Error error);
  // Only sets its status bit.
  void LogError(Error error) { errors_.Log(error); }
  // It is removed, or has had a fatal error.
  bool offline() const { return removed_ || frozen_; }

  // The simulation's log and work steps, under the function's name.
  bool logs(Topic topic) const { return simulation_.log(topic).active(); }
  template <typename... Args>
  void Log(Topic topic, fmt::format_string<const Args&...> format, const Args&... args) const {
    simulation_.Log(topic, name_, format, args...);
  }
  bool traces_work() const { return simulation_.work_steps().active(); }
  void TraceWork(const WorkStep& step) const { simulation_.work_steps().Emit(name_, step); }

  // For the host, through the sockets. False if the access lies outside the space.

  bool Read(uint32_t space, uint64_t offset, ByteSpan bytes);
  // A write to a BAR is posted: it reaches the device after the link's delay, and before any later
  // read.
  bool Write(uint32_t space, uint64_t offset, ByteView bytes);
  void Reset();

  // For faults.

  // As if pulled from its slot: reads give all ones and nothing else happens, until Reinsert().
  void Remove();
  void Reinsert();
  bool removed() const { return removed_; }
  // Asks the host to let go of the function. The point is asked when it has.
  void PressAttentionButton();
  FaultPoint<Hit>& switched_off_fault() { return switched_off_fault_; }
  // Asked with the vector of each interrupt.
  FaultPoint<Hit, uint32_t>& lost_interrupt_fault() { return lost_interrupt_fault_; }

 private:
  struct PostedWrite {
    uint32_t bar;
    uint64_t offset;
    Payload data;
  };

  bool Contains(uint32_t space, uint64_t offset, size_t size);
  void FlushPosted();
  bool Decodes(std::string_view verb, uint32_t space, uint64_t offset);
  void StopDevice();

  void LogAccess(std::string_view verb, uint32_t space, uint64_t offset, ByteView bytes) const;
  void SendInterrupt(uint32_t vector);
  void DeliverInterrupt(uint32_t vector);
  void DeliverPendingInterrupts();

  Simulation& simulation_;
  std::string name_;
  Description description_;
  Device& device_;
  ConfigSpace config_;
  AdvancedErrors errors_;
  MsixTable msix_;
  Link link_;
  std::unique_ptr<Module> module_;
  Dma dma_;
  DelayLine<PostedWrite> posted_;
  Timer late_reset_;  // For one that came in the middle of a DMA access.
  FaultPoint<Hit, uint32_t> lost_interrupt_fault_;
  FaultPoint<Hit> switched_off_fault_;
  bool removed_ = false;
  bool frozen_ = false;
};

}  // namespace weft::pci
