#include "model/devices/efa/card.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "model/devices/efa/doorbells.h"
#include "model/devices/efa/events.h"
#include "model/devices/efa/layout/bars.h"
#include "model/devices/efa/log.h"
#include "model/devices/efa/transport/packet.h"

namespace weft::efa {
namespace {

pci::Description Describe(const Limits& limits) {
  constexpr uint32_t kEthernetController = 0x020000;
  pci::Description description{.vendor = kVendorId,
                               .device = kDeviceId,
                               .class_code = kEthernetController,
                               .subsystem_vendor = kVendorId,
                               .subsystem = kDeviceId,
                               .msix = {.vectors = Capabilities::kVectors,
                                        .table_offset = RegisterBar::kMsixTable,
                                        .pending_offset = RegisterBar::kMsixPending}};
  description.bars[RegisterBar::kNumber] = {.size = RegisterBar::kBytes};
  description.bars[SendRingBar::kNumber] = {
      .size = uint64_t{SendRingBar::kBytesPerQp} * std::bit_ceil(limits.qps),
      .wide = true,
      .prefetchable = true};
  description.bars[DoorbellBar::kNumber] = {.size = uint64_t{DoorbellBar::kBytesPerUar} *
                                                    std::bit_ceil(limits.uars)};
  return description;
}

}  // namespace

nic::CommandCost Card::CostOfCommand(std::string_view name) const {
  const bool of_queue = name == CreateQp::kName || name == DestroyQp::kName ||
                        name == CreateCq::kName || name == DestroyCq::kName;
  return {config.timing.command_latency + (of_queue ? config.timing.queue_command : Time())};
}

Status Card::StatusOfFault(uint8_t code) {
  constexpr uint8_t kLimitExceeded = 0x08;
  constexpr uint8_t kNoResources = 0x0f;
  if (code == 0) return Status::kOk;
  return code == kLimitExceeded || code == kNoResources ? Status::kNoResources
                                                        : Status::kUnknownError;
}

Card::Card(Simulation& simulation, std::string name, const NicConfig& config, const Vpc& vpc)
    : CardBase(simulation, std::move(name), Describe(config.limits), config, vpc) {
  dma().SetLateRefusalHandler([this](pci::WriterId writer, ByteSpan entry) {
    if (!entry.empty()) {
      Set(entry, CompletionEntry::kStatus, cause::kDmaFailed.completion);
    } else if (QueuePair* qp = objects.qps.Find(QueuePair::NumberOf(writer))) {
      qp->FailSoon();
    }
  });
}

void Card::Halt() {
  dispatcher.AbortAll();
  objects.Clear();
  request_engine.Clear();
  transmitter.Clear();
  receiver.Clear();
}

void Card::Reset() {
  admin_queue.Reset();
  registers.Reset();
  CardBase::Reset();
}

// Send rings and doorbells can only be written.
void Card::ReadBar(uint32_t bar, uint64_t offset, ByteSpan bytes) {
  std::ranges::fill(bytes, 0);
  if (bar == RegisterBar::kNumber) registers.Read(offset, bytes);
}

std::string Card::DescribeAccess(uint32_t space, uint64_t offset, ByteView bytes) const {
  if (space == RegisterBar::kNumber) return Registers::Describe(offset, bytes);
  if (space == DoorbellBar::kNumber) return DescribeDoorbell(offset, bytes);
  if (space != SendRingBar::kNumber) return "";
  return fmt::format("send ring qp={:#x} entry={}, {} bytes", offset / SendRingBar::kBytesPerQp,
                     offset % SendRingBar::kBytesPerQp / SendEntry::kBytes, bytes.size());
}

void Card::WriteBar(uint32_t bar, uint64_t offset, ByteView bytes) {
  if (bar == RegisterBar::kNumber) {
    registers.Write(offset, bytes);
  } else if (!failed && bar == SendRingBar::kNumber) {
    WriteSendRing(*this, objects.qps, offset, bytes);
  } else if (!failed) {
    RingDoorbell(*this, objects.qps, objects.cqs, offset, bytes);
  }
}

bool Card::AdmitDeparture(const net::Frame& frame) {
  if (frame.encapsulation != net::Encapsulation::kEfa) return true;
  if (frame.ethernet.destination != config.mac) {
    if (const auto obstacle = vpc.WhyBlocked(config.address, frame.ip.destination)) {
      Report(event::kBlocked(frame.ip.destination, *obstacle));
      simulation.Emit(net::PacketLost{frame, "a security group", loss::kBlocked});
      return false;
    }
  }
  if (!IsAcknowledgement(frame)) {
    counters.Add(Counter::kTxPkts);
    counters.Add(Counter::kTxBytes, frame.payload.size());
  }
  return true;
}

void Card::Receive(net::Port& /*port*/, net::FramePtr frame) {
  const net::MacAddress& destination = frame->ethernet.destination;
  if (frame->flipped_bit) {
    Report(cause::kCorruptFrame);
  } else if (frame->encapsulation == net::Encapsulation::kEfa && destination == config.mac) {
    failed ? NoteLoss(*frame, loss::kDeviceFailed) : receiver.Accept(std::move(frame));
  } else if (!frame->is_rdma() && sideband &&
             (destination == config.mac || destination.multicast())) {
    sideband(std::move(frame));
  } else {
    Report(cause::kNotForThisDevice);
  }
}

}  // namespace weft::efa
