#include "model/pci/function.h"

#include <algorithm>
#include <array>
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
      errors_(description),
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

// An access that the function does not decode ends as an unsupported request. The MSI-X table is
// exempt, since hosts keep it in step with their own at any time.
bool Function::Decodes(std::string_view verb, uint32_t space, uint64_t offset) {
  if (removed_) return false;
  if (space == kConfigSpace || msix_.Claims(space, offset)) return true;
  if (frozen_) return false;
  if (config_.memory_space() && config_.in_d0()) return true;
  simulation_.findings().Record(
      kBadRegisterAccess, name_, kConfigSpace + 1, "ignored a {} at {:#x} of BAR{}, since {}.",
      verb, offset, space,
      config_.in_d0() ? "its memory space is not enabled, as after a reset" : "it is in D3hot");
  return false;
}

void Function::LogAccess(std::string_view verb, uint32_t space, uint64_t offset,
                         ByteView bytes) const {
  const Topic topic = space == kConfigSpace ? Topic::kConfig : Topic::kRegister;
  if (!logs(topic)) return;
  std::string what;
  if (space == kConfigSpace) what = DescribeConfigAccess(description_, offset, bytes);
  if (msix_.Claims(space, offset)) what = DescribeMsixAccess(description_.msix, offset, bytes);
  if (what.empty()) what = device_.DescribeAccess(space, offset, bytes);
  Log(topic, "{} {}{:#x} {}", verb, space == kConfigSpace ? "" : fmt::format("BAR{}+", space),
      offset, what.empty() ? "= " + ValueOf(bytes) : what);
}

bool Function::Read(uint32_t space, uint64_t offset, ByteSpan bytes) {
  std::ranges::fill(bytes, 0xff);
  if (!Contains(space, offset, bytes.size())) return false;
  if (!Decodes("read", space, offset)) return true;
  FlushPosted();
  if (space == kConfigSpace) {
    config_.Read(offset, bytes);
    if (offset >= ConfigSpace::kDeviceSpecific) device_.ReadConfig(offset, bytes);
    errors_.Read(offset, bytes);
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
  if (!Decodes("write", space, offset)) return true;
  LogAccess("write", space, offset, bytes);
  if (space == kConfigSpace) {
    FlushPosted();
    if (offset >= ConfigSpace::kDeviceSpecific) device_.WriteConfig(offset, bytes);
    errors_.Write(offset, bytes);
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
  frozen_ = false;
  StopDevice();
  config_.Reset();
  errors_.Reset();
  msix_.Reset();
}

void Function::StopDevice() {
  posted_.Clear();
  device_.Reset();
  dma_.Reset();
}

void Function::DetectError(Error error) {
  if (removed_) return;
  const Severity severity = errors_.SeverityOf(error);
  const bool unmasked = errors_.Log(error);
  const bool wanted = config_.DetectError(severity);
  if (severity == Severity::kFatal && !std::exchange(frozen_, true)) StopDevice();
  if (!unmasked || !wanted) return;
  constexpr std::array kMessages{"ERR_COR", "ERR_NONFATAL", "ERR_FATAL"};
  Log(Topic::kInterrupt, "{}", kMessages[static_cast<size_t>(severity)]);
  module_->bus().OnErrorMessage(severity);
}

void Function::Remove() {
  removed_ = true;
  Reset();
  errors_.ClearStatus();
  module_->bus().OnSlotEvent(SlotEvent::kRemoved);
}

void Function::Reinsert() {
  removed_ = false;
  module_->bus().OnSlotEvent(SlotEvent::kInserted);
}

void Function::PressAttentionButton() {
  if (removed_ || !module_->bus().OnSlotEvent(SlotEvent::kAttentionButton))
    switched_off_fault_.Ask();
}

void Function::DeliverInterrupt(uint32_t vector) {
  if (description_.has_msi()) {
    if (config_.msi_enabled() && config_.in_d0() && !lost_interrupt_fault_.Ask(0)) SendInterrupt(0);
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
  if (!config_.msix_enabled() || config_.msix_masked() || !config_.in_d0()) return;
  for (uint32_t vector = 0; vector < msix_.vectors(); ++vector) {
    if (!msix_.pending(vector) || msix_.masked(vector)) continue;
    msix_.ClearPending(vector);
    SendInterrupt(vector);
  }
}

}  // namespace weft::pci
