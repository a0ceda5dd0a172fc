// BAR 0: reset, the set-up of the admin queues, and reads that are answered by DMA.
#pragma once

#include <cstdint>
#include <string>

#include "model/core/field.h"
#include "model/devices/efa/card_base.h"

namespace weft::efa {

class AdminQueue;
struct Objects;

// The registers through which the driver places one of the admin queues.
struct QueueRegisters {
  uint32_t base_low = 0;
  uint32_t base_high = 0;
  uint32_t caps = 0;

  pci::DmaAddress base() const { return pci::DmaAddress{uint64_t{base_high} << 32 | base_low}; }
};

class Registers {
 public:
  // It arms the EQs among `objects`, and at a reset reports all objects that are left.
  Registers(CardBase& card, AdminQueue& admin_queue, const Objects& objects)
      : card_(card), admin_queue_(admin_queue), objects_(objects) {}

  void Read(uint64_t offset, ByteSpan bytes) const;
  void Write(uint64_t offset, ByteView bytes);

  static std::string Describe(uint64_t offset, ByteView bytes);
  void Reset() { state_ = {}; }

  const QueueRegisters& aq() const { return state_.aq; }
  const QueueRegisters& acq() const { return state_.acq; }
  const QueueRegisters& aenq() const { return state_.aenq; }
  bool admin_interrupt_masked() const { return state_.admin_interrupt_masked; }

 private:
  struct State {
    QueueRegisters aq;
    QueueRegisters acq;
    QueueRegisters aenq;
    QueueRegisters read_response;
    bool admin_interrupt_masked = false;
    bool in_reset = false;
  };

  static const auto& File();

  uint32_t Version() const;
  uint32_t ControllerVersion() const { return 1; }  // The lowest version that the driver accepts.
  uint32_t Caps() const;
  uint32_t DeviceStatus() const;
  template <QueueRegisters State::* kQueue, uint32_t QueueRegisters::* kRegister>
  void Store(uint32_t value) {
    state_.*kQueue.*kRegister = value;
  }
  void RingAq(uint32_t value);
  void RingAenq(uint32_t value);
  void RingEq(uint32_t value);
  void MaskInterrupt(uint32_t value) { state_.admin_interrupt_masked = (value & 1) != 0; }
  void Control(uint32_t value);
  void AnswerRead(uint32_t request);

  CardBase& card_;
  AdminQueue& admin_queue_;
  const Objects& objects_;
  State state_;
};

}  // namespace weft::efa
