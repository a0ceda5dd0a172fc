#include "hostif/drivers/common/bus.h"

#include <algorithm>

namespace weft::driver {
namespace {

bool IsOurs(pci::DmaAddress address) { return static_cast<uint64_t>(address) < Memory::kEnd; }

}  // namespace

Bus::Bus(pci::Function& function, pci::Host* beyond)
    : beyond_(beyond), slot_(function, *this), memory_([this] { slot_.ForgetWindows(); }) {}

void Bus::EnableFunction(bool reset_first) {
  if (reset_first) slot_.Reset();
  slot_.EnableBusMastering();
  slot_.EnableErrorMessages();
  slot_.EnableMsix(true);
  slot_.MaskVector(kVector, false);
}

void Bus::OnErrorMessage(pci::Severity severity) {
  slot_.ClearErrors();
  if (severity != pci::Severity::kCorrectable) OnErrorDetected();
}

pci::MemoryWindow Bus::WindowAt(pci::DmaAddress address) {
  if (IsOurs(address)) return memory_.WindowAt(address);
  pci::MemoryWindow window = beyond_ != nullptr ? beyond_->WindowAt(address) : pci::MemoryWindow{};
  window.first = std::max(window.first, Memory::kEnd);
  return window;
}

bool Bus::Read(pci::DmaAddress address, ByteSpan bytes) {
  return !IsOurs(address) && beyond_ != nullptr && beyond_->Read(address, bytes);
}

bool Bus::Write(pci::DmaAddress address, ByteView bytes) {
  return !IsOurs(address) && beyond_ != nullptr && beyond_->Write(address, bytes);
}

void Bus::OnWritten(pci::DmaAddress address, uint32_t size) {
  if (IsOurs(address)) {
    memory_.OnWritten(address, size);
  } else {
    beyond_->OnWritten(address, size);
  }
}

}  // namespace weft::driver
