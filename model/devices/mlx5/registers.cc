#include "model/devices/mlx5/registers.h"

#include "model/devices/mlx5/events.h"
#include "model/devices/mlx5/layout/bar.h"
#include "model/devices/mlx5/layout/command.h"
#include "model/devices/mlx5/log.h"
#include "model/pci/causes.h"
#include "model/pci/register_file.h"

namespace weft::mlx5 {
namespace {

constexpr uint32_t kCommandInterfaceRevision = 5;

// The low word of the queue's address also carries the state of the interface.
constexpr uint32_t kAddressMask = ~uint32_t{0xfff};
constexpr uint32_t kInterfaceStateMask = 7 << 8;
constexpr uint32_t kInterfaceDisabled = 1 << 8;
constexpr uint32_t kFirmwareInternalError = 1;

}  // namespace

const auto& Registers::File() {
  using R = Registers;
  // clang-format off
  static constexpr pci::RegisterFile<R, 11> kFile{std::endian::big, {{
      {"fw_rev",           0x0000, &R::FirmwareRevision},
      {"cmdif_rev_fw_sub", 0x0004, &R::InterfaceRevision},
      {"cmdq_addr_h",      0x0010, &R::QueueAddressHigh, &R::SetQueueAddressHigh},
      {"cmdq_addr_l_sz",   0x0014, &R::QueueAddressLow,  &R::SetQueueAddressLow},
      {"cmd_dbell",        0x0018, nullptr,              &R::RingCommands},
      {"initializing",     0x01fc},
      {"health.fw_ver",    0x0230, &R::HealthVersion},
      {"health.synd",      0x023c, &R::HealthSyndrome},
      {"internal_timer_h", 0x1000, &R::TimerHigh},
      {"internal_timer_l", 0x1004, &R::TimerLow},
      {"health_counter",   0x1010, &R::HealthCounter},
  }}};
  // clang-format on
  return kFile;
}

void Registers::Read(uint64_t offset, ByteSpan bytes) const {
  if (const ByteView memory = card_.memory.At(offset, bytes.size()); !memory.empty())
    return CopyBytes(memory, bytes);
  File().Read(*this, offset, bytes);
}

void Registers::Write(uint64_t offset, ByteView bytes) {
  const auto uar = static_cast<UarNumber>(offset / UarLayout::kBytes);
  if (format_as(uar) < UarLayout::kFirst) {
    if (File().Write(*this, offset, bytes)) return;
  } else if (card_.failed) {
    return;
  } else if (offset >= BarLayout::kDeviceMemory) {
    if (const ByteSpan memory = card_.memory.At(offset, bytes.size()); !memory.empty())
      return CopyBytes(bytes, memory);
  } else if (!tables_.uars.Contains(uar)) {
    card_.Report(event::kNoSuchUar(uar));
    return;
  } else if (WriteDoorbell(uar, offset % UarLayout::kBytes, bytes)) {
    return;
  }
  card_.simulation.findings().Record(pci::kBadRegisterAccess, card_.function.name(), offset,
                                     "has no register that takes {} bytes at {:#x}.", bytes.size(),
                                     offset);
}

std::string Registers::Describe(uint64_t offset, ByteView bytes) {
  if (offset >= BarLayout::kDeviceMemory) return "device memory";
  const bool doorbell = offset / UarLayout::kBytes >= UarLayout::kFirst;
  return doorbell ? DescribeDoorbell(offset, bytes) : File().Describe(offset, bytes);
}

uint32_t Registers::FirmwareRevision() const {
  const FirmwareVersion& version = card_.config.card().firmware;
  return version.minor << 16 | version.major;
}

uint32_t Registers::InterfaceRevision() const {
  return kCommandInterfaceRevision << 16 | card_.config.card().firmware.subminor;
}

uint32_t Registers::HealthVersion() const {
  const FirmwareVersion& version = card_.config.card().firmware;
  return version.major << 24 | version.minor << 16 | version.subminor;
}

uint32_t Registers::QueueAddressLow() const {
  return queue_address_low_ | (InterfaceDisabled() ? kInterfaceDisabled : 0) |
         CommandSlot::kLogCount << 4 | CommandSlot::kLogBytes;
}

void Registers::SetQueueAddressLow(uint32_t value) {
  if ((value & kInterfaceStateMask) != 0) {
    card_.FailFatally();
    return;
  }
  // A driver that sets up its queue starts a failed firmware again.
  if (card_.failed) {
    const uint32_t high = queue_address_high_;
    card_.Reset();
    queue_address_high_ = high;
  }
  queue_address_low_ = value & kAddressMask;
}

bool Registers::InterfaceDisabled() const {
  return card_.failed || (queue_address_high_ == 0 && queue_address_low_ == 0);
}

void Registers::RingCommands(uint32_t slots) {
  if (card_.failed) return;
  if (InterfaceDisabled()) {
    card_.Report(cause::kUndeliverableCommand,
                 "ignored a command: it has had no command queue since its last reset.");
    return;
  }
  command_queue_.Ring(DmaAddress{uint64_t{queue_address_high_} << 32 | queue_address_low_}, slots);
}

uint32_t Registers::HealthSyndrome() const {
  return card_.failed ? kFirmwareInternalError << 16 : 0;
}

uint32_t Registers::TimerHigh() const { return Timestamp(card_.now()) >> 32; }
uint32_t Registers::TimerLow() const { return static_cast<uint32_t>(Timestamp(card_.now())); }

// The driver checks only that the counter changes. After a fatal error it waits for a change before
// it starts recovery.
uint32_t Registers::HealthCounter() const {
  return card_.now().value() / Microseconds(1).value() & 0xff'ffff;
}

bool Registers::WriteDoorbell(UarNumber uar, uint32_t offset, ByteView bytes) {
  if (offset >= UarLayout::kSend && bytes.size() >= sizeof(uint64_t)) {
    // The rest of a WQE that was not written in one piece rings nothing.
    if (offset % UarLayout::kSendHalfBytes == 0) RingSendQueue(uar, bytes);
  } else if (offset == UarLayout::kArmCq && bytes.size() == CqDoorbell::kBytes) {
    ArmCq(uar, bytes);
  } else if ((offset == UarLayout::kArmEq || offset == UarLayout::kUpdateEq) &&
             bytes.size() == EqDoorbell::kBytes) {
    UpdateEq(uar, bytes, offset == UarLayout::kArmEq);
  } else {
    return false;
  }
  return true;
}

bool Registers::MayRing(UarNumber uar, UserId owner, uint32_t queue) const {
  const UserId user = tables_.uars.OwnerOf(uar);
  if (user == UserId{} || user == owner) return true;
  card_.Report(event::kDoorbellOfOtherUser(uar, queue));
  return false;
}

void Registers::ArmCq(UarNumber uar, ByteView doorbell) {
  const auto number = Get<CqNumber>(doorbell, CqDoorbell::kCq);
  if (CompletionQueue* cq = tables_.cqs.Find(number)) {
    if (!MayRing(uar, tables_.cqs.OwnerOf(number), format_as(number))) return;
    cq->Arm(Get(doorbell, CqDoorbell::kConsumer), Get<bool>(doorbell, CqDoorbell::kSolicitedOnly));
  } else {
    card_.Report(event::kNoSuchCq(number));
  }
}

void Registers::UpdateEq(UarNumber uar, ByteView doorbell, bool arm) {
  const auto number = Get<EqNumber>(doorbell, EqDoorbell::kEq);
  if (EventQueue* eq = tables_.eqs.Find(number)) {
    if (MayRing(uar, tables_.eqs.OwnerOf(number), format_as(number)))
      eq->Update(Get(doorbell, EqDoorbell::kConsumer), arm);
  } else {
    card_.Report(event::kNoSuchEq(number));
  }
}

void Registers::RingSendQueue(UarNumber uar, ByteView doorbell) {
  const uint32_t number = Get(doorbell, ControlSegment::kQueue);
  if (QueuePair* qp = tables_.qps.Find(QpNumber{number})) {
    // Linux gives an XRC QP to no user, since it may outlive its context.
    const UserId owner = tables_.qps.OwnerOf(QpNumber{number});
    if ((qp->type() == QpType::kXrc && owner == UserId{}) || MayRing(uar, owner, number))
      qp->Ring(doorbell);
  } else if (EthernetSendQueue* sq = tables_.sqs.Find(number)) {
    if (MayRing(uar, tables_.sqs.OwnerOf(number), number)) sq->Ring(doorbell);
  } else {
    card_.Report(event::kNoSuchSendQueue(number));
  }
}

}  // namespace weft::mlx5
