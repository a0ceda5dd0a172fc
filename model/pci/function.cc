#include "model/pci/function.h"

#include <algorithm>
#include <utility>

#include "model/pci/causes.h"
#include "model/pci/log.h"
#include "model/pci/module.h"

namespace weft::pci {

Function::Function(Simulation& simulation, std::string name, const Description& description,
                   const LinkConfig& link, Device& device)
    : simulation_(simulation),
      name_(std::move(name)),
      description_(description),
      device_(device),
      config_(description, link),
      msix_(description.msix),
      link_(simulation, link, simulation.RandomStream(name_ + " link").Next()),
      module_(std::make_unique<Module>(sc_core::sc_gen_unique_name("function"), *this)),
      dma_(simulation, name_, config_, link_, module_->bus()),
      posted_(simulation,
              [this](const PostedWrite& write) {
                device_.WriteBar(write.bar, write.offset, write.data.bytes());
              }),
      late_reset_(simulation, [this] { Reset(); }) {
  dma_.SetInterruptHandler([this](uint32_t vector) { DeliverInterrupt(vector); });
}

Function::~Function() = default;

bool Function::Contains(uint32_t space, uint64_t offset, size_t size) {
  uint64_t limit = space == kConfigSpace ? kConfigSpaceBytes : 0;
  if (space < kBars) limit = description_.bars[space].size;
  if (offset < limit && size <= limit - offset) return true;
  if (space < kBars && device_.ExplainOverrun(space, offset, size)) return false;
  simulation_.findings().Record(kBadRegisterAccess, name_, space,
                                "was asked for {} bytes at {:#x} of region {}, which has {:#x}.",
                                size, offset, space, limit);
  return false;
}

void Function::LogAccess(std::string_view verb, uint32_t space, uint64_t offset,
                         ByteView bytes) const {
  const Topic topic = space == kConfigSpace ? Topic::kConfig : Topic::kRegister;
  if (!logs(topic)) return;
  std::string what;
  if (space == kConfigSpace && offset < ConfigSpace::kDeviceSpecific) {
    what = DescribeConfigAccess(description_, offset, bytes);
  } else if (msix_.Claims(space, offset)) {
    what = DescribeMsixAccess(description_.msix, offset, bytes);
  } else {
    what = device_.DescribeAccess(space, offset, bytes);
  }
  Log(topic, "{} {}{:#x} {}", verb, space == kConfigSpace ? "" : fmt::format("BAR{}+", space),
      offset, what.empty() ? "= " + ValueOf(bytes) : what);
}

bool Function::Read(uint32_t space, uint64_t offset, ByteSpan bytes) {
  std::ranges::fill(bytes, 0xff);
  if (!Contains(space, offset, bytes.size())) return false;
  if (removed_) return true;
  FlushPosted();
  if (space == kConfigSpace) {
    config_.Read(offset, bytes);
    if (offset >= ConfigSpace::kDeviceSpecific) device_.ReadConfig(offset, bytes);
  } else if (msix_.Claims(space, offset)) {
    msix_.Read(offset, bytes);
  } else {
    device_.ReadBar(space, offset, bytes);
  }

  LogAccess("read", space, offset, bytes);
  return true;
}

bool Function::Write(uint32_t space, uint64_t offset, ByteView bytes) {
  if (!Contains(space, offset, bytes.size())) return false;
  if (removed_) return true;
  LogAccess("write", space, offset, bytes);
  if (space == kConfigSpace) {
    FlushPosted();
    if (offset >= ConfigSpace::kDeviceSpecific) device_.WriteConfig(offset, bytes);
    if (config_.Write(offset, bytes)) Reset();
    DeliverPendingInterrupts();
  } else if (msix_.Claims(space, offset)) {
    msix_.Write(offset, bytes);
    DeliverPendingInterrupts();
  } else {
    posted_.Push(link_.WriteToDevice(static_cast<uint32_t>(bytes.size())),
                 {space, offset, Payload::Copy(bytes)});
  }
  return true;
}

void Function::FlushPosted() {
  if (!dma_.in_host()) posted_.Flush();
}

void Function::Reset() {
  if (dma_.in_host()) return late_reset_.After({});
  Log(Topic::kConfig, "reset");
  posted_.Clear();
  device_.Reset();
  dma_.Reset();
  config_.Reset();
  msix_.Reset();
}

void Function::Remove() {
  removed_ = true;
  Reset();
}

void Function::DeliverInterrupt(uint32_t vector) {
  if (description_.has_msi()) {
    if (config_.msi_enabled() && !lost_interrupt_fault_.Ask(0)) SendInterrupt(0);
    return;
  }
  if (vector >= msix_.vectors() || lost_interrupt_fault_.Ask(vector)) return;
  msix_.SetPending(vector);
  DeliverPendingInterrupts();
  if (msix_.pending(vector)) {
    Log(Topic::kInterrupt, "vector {} is pending: {}", vector,
        config_.msix_enabled() ? "it is masked" : "MSI-X is off");
  }
}

void Function::SendInterrupt(uint32_t vector) {
  Log(Topic::kInterrupt, "vector {}", vector);
  module_->bus().Interrupt(vector);
}

void Function::DeliverPendingInterrupts() {
  if (!config_.msix_enabled() || config_.msix_masked()) return;
  for (uint32_t vector = 0; vector < msix_.vectors(); ++vector) {
    if (!msix_.pending(vector) || msix_.masked(vector)) continue;
    msix_.ClearPending(vector);
    SendInterrupt(vector);
  }
}

}  // namespace weft::pci
