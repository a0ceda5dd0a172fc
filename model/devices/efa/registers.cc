#include "model/devices/efa/registers.h"

#include <array>

#include "model/devices/efa/commands/admin_queue.h"
#include "model/devices/efa/events.h"
#include "model/devices/efa/layout/bars.h"
#include "model/devices/efa/objects/objects.h"
#include "model/nic/firmware.h"
#include "model/pci/causes.h"
#include "model/pci/register_file.h"

namespace weft::efa {

const auto& Registers::File() {
  using Bar = RegisterBar;
  using Queue = QueueRegisters;
  using R = Registers;
  // clang-format off
  static constexpr pci::RegisterFile<Registers, 21> kFile{std::endian::little, {{
      {"VERSION",            Bar::kVersion,           &R::Version},
      {"CONTROLLER_VERSION", Bar::kControllerVersion, &R::ControllerVersion},
      {"CAPS",               Bar::kCaps,              &R::Caps},
      {"AQ_BASE_LO",         Bar::kAqBaseLow,         nullptr, &R::Store<&State::aq, &Queue::base_low>},
      {"AQ_BASE_HI",         Bar::kAqBaseHigh,        nullptr, &R::Store<&State::aq, &Queue::base_high>},
      {"AQ_CAPS",            Bar::kAqCaps,            nullptr, &R::Store<&State::aq, &Queue::caps>},
      {"ACQ_BASE_LO",        Bar::kAcqBaseLow,        nullptr, &R::Store<&State::acq, &Queue::base_low>},
      {"ACQ_BASE_HI",        Bar::kAcqBaseHigh,       nullptr, &R::Store<&State::acq, &Queue::base_high>},
      {"ACQ_CAPS",           Bar::kAcqCaps,           nullptr, &R::Store<&State::acq, &Queue::caps>},
      {"AQ_PROD_DB",         Bar::kAqDoorbell,        nullptr, &R::RingAq},
      {"AENQ_CAPS",          Bar::kAenqCaps,          nullptr, &R::Store<&State::aenq, &Queue::caps>},
      {"AENQ_BASE_LO",       Bar::kAenqBaseLow,       nullptr, &R::Store<&State::aenq, &Queue::base_low>},
      {"AENQ_BASE_HI",       Bar::kAenqBaseHigh,      nullptr, &R::Store<&State::aenq, &Queue::base_high>},
      {"AENQ_CONS_DB",       Bar::kAenqDoorbell,      nullptr, &R::RingAenq},
      {"INTR_MASK",          Bar::kInterruptMask,     nullptr, &R::MaskInterrupt},
      {"DEV_CTL",            Bar::kControl,           nullptr, &R::Control},
      {"DEV_STS",            Bar::kStatus,            &R::DeviceStatus},
      {"MMIO_REG_READ",      Bar::kReadRequest,       nullptr, &R::AnswerRead},
      {"MMIO_RESP_LO",       Bar::kReadResponseLow,   nullptr, &R::Store<&State::read_response, &Queue::base_low>},
      {"MMIO_RESP_HI",       Bar::kReadResponseHigh,  nullptr, &R::Store<&State::read_response, &Queue::base_high>},
      {"EQ_DB",              Bar::kEqDoorbell,        nullptr, &R::RingEq},
  }}};
  // clang-format on
  return kFile;
}

void Registers::Read(uint64_t offset, ByteSpan bytes) const { File().Read(*this, offset, bytes); }

void Registers::Write(uint64_t offset, ByteView bytes) {
  if (File().Write(*this, offset, bytes)) return;
  card_.simulation.findings().Record(
      pci::kBadRegisterAccess, card_.function.name(), 0,
      "ignored a write of {} bytes at {:#x}, which is not a whole, writable register.",
      bytes.size(), offset);
}

std::string Registers::Describe(uint64_t offset, ByteView bytes) {
  return File().Describe(offset, bytes);
}

// Version 0.2 added checksums to the admin queue's answers, and 0.3 its long entries.
uint32_t Registers::Version() const {
  return VersionRegister::kMajor.With(0) | VersionRegister::kMinor.With(3);
}

uint32_t Registers::Caps() const {
  return CapsRegister::kResetTimeout.With(UINT32_MAX) |
         CapsRegister::kDmaWidth.With(Capabilities::kAddressBits);
}

uint32_t Registers::DeviceStatus() const {
  return StatusRegister::kReady.With(1) |
         StatusRegister::kResetInProgress.With(state_.in_reset ? 1 : 0) |
         StatusRegister::kFatalError.With(card_.failed ? 1 : 0);
}

void Registers::Control(uint32_t value) {
  const bool reset = ControlRegister::kReset.Of(value) != 0;
  if (reset && ControlRegister::kReason.Of(value) == 0) {
    nic::ReportObjectsLeft(card_, cause::kLeakedObjects, "reset", objects_.Count());
  }
  if (reset) card_.Reset();
  state_.in_reset = reset;
}

void Registers::AnswerRead(uint32_t request) {
  std::array<uint8_t, ReadResponse::kBytes> response{};
  Set(response, ReadResponse::kRequest, request);
  Read(ReadRequest::kOffset.Of(request), ByteSpan(response).subspan(ReadResponse::kValue.byte));
  card_.dma().WriteEntry(state_.read_response.base(), response, {}, ReadResponse::kRequest.byte);
}

void Registers::RingAq(uint32_t value) { admin_queue_.OnDoorbell(static_cast<uint16_t>(value)); }

void Registers::RingAenq(uint32_t value) {
  admin_queue_.OnEventsTaken(static_cast<uint16_t>(value));
}

void Registers::RingEq(uint32_t value) {
  const auto number = static_cast<EqNumber>(EqDoorbell::kEq.Of(value));
  if (EventQueue* eq = objects_.eqs.Find(number)) {
    if (EqDoorbell::kArm.Of(value) != 0) eq->Arm();
  } else if (!card_.failed) {
    card_.Report(event::kNoSuchEq(number));
  }
}

}  // namespace weft::efa
