// BAR 0: the initialisation segment's registers, the doorbells behind it, and the card's memory.
#pragma once

#include <cstdint>
#include <string>

#include "model/core/field.h"
#include "model/devices/mlx5/commands/command_queue.h"
#include "model/devices/mlx5/ethernet/send_queue.h"
#include "model/devices/mlx5/objects/queue_pair.h"

namespace weft::mlx5 {

class Registers {
 public:
  // What doorbells can name.
  struct Tables {
    const Table<UarNumber, nic::EmptyObject>& uars;
    const EqTable& eqs;
    const CqTable& cqs;
    const QpTable& qps;
    const Table<uint32_t, EthernetSendQueue>& sqs;
  };

  Registers(CardBase& card, CommandQueue& command_queue, const Tables& tables)
      : card_(card), command_queue_(command_queue), tables_(tables) {}

  void Read(uint64_t offset, ByteSpan bytes) const;
  void Write(uint64_t offset, ByteView bytes);
  void Reset() { queue_address_high_ = queue_address_low_ = 0; }

  static std::string Describe(uint64_t offset, ByteView bytes);

 private:
  static const auto& File();

  uint32_t FirmwareRevision() const;
  uint32_t InterfaceRevision() const;
  uint32_t HealthVersion() const;
  uint32_t QueueAddressHigh() const { return queue_address_high_; }
  void SetQueueAddressHigh(uint32_t value) { queue_address_high_ = value; }
  uint32_t QueueAddressLow() const;
  void SetQueueAddressLow(uint32_t value);
  // From a reset until a driver gives it a command queue, and after a fatal error.
  bool InterfaceDisabled() const;
  void RingCommands(uint32_t slots);
  uint32_t HealthSyndrome() const;
  uint32_t TimerHigh() const;
  uint32_t TimerLow() const;
  uint32_t HealthCounter() const;

  bool WriteDoorbell(UarNumber uar, uint32_t offset, ByteView bytes);
  // A user's UAR reaches only that user's queues.
  bool MayRing(UarNumber uar, UserId owner, uint32_t queue) const;
  void ArmCq(UarNumber uar, ByteView doorbell);
  void UpdateEq(UarNumber uar, ByteView doorbell, bool arm);
  void RingSendQueue(UarNumber uar, ByteView doorbell);

  CardBase& card_;
  CommandQueue& command_queue_;
  Tables tables_;
  uint32_t queue_address_high_ = 0;
  uint32_t queue_address_low_ = 0;
};

}  // namespace weft::mlx5
