#include "model/devices/mlx5/card.h"

#include <utility>

#include "model/devices/mlx5/ethernet/vport_counters.h"
#include "model/devices/mlx5/events.h"
#include "model/devices/mlx5/layout/bar.h"

namespace weft::mlx5 {
namespace {

pci::Description Describe(const NicConfig& config) {
  constexpr uint32_t kEthernetController = 0x020000;
  return {.vendor = kVendorId,
          .device = config.physical_function ? config.card().physical_function_id
                                             : config.card().virtual_function_id,
          .class_code = kEthernetController,
          .subsystem_vendor = kVendorId,
          .subsystem = config.card().subsystem,
          .bars = {{{.size = BarLayout::kBytes,
                     .wide = true,
                     .prefetchable = true,
                     .combining_start = uint64_t{UarLayout::kFirst} * UarLayout::kBytes,
                     .combining_end = BarLayout::kDeviceMemory}}},
          .msix = {.vectors = Capabilities::kVectors,
                   .table_offset = BarLayout::kMsixTable,
                   .pending_offset = BarLayout::kMsixPending},
          // The gateway for firmware tools. Zeros say that it offers none of its address spaces.
          .vendor_capability = config.physical_function};
}

}  // namespace

Card::Card(Simulation& simulation, std::string name, const NicConfig& config)
    : CardBase(simulation, std::move(name), Describe(config), config) {
  dma().SetLateRefusalHandler([this](pci::WriterId writer, ByteSpan entry) {
    if (!entry.empty()) {
      TurnIntoError(entry, cause::kDmaFailed);
    } else if (QueuePair* qp = objects.qps.Find(static_cast<QpNumber>(writer))) {
      qp->FailSoon();
    }
  });
}

const NicCounters& Card::ReadCounters() {
  const auto set = [this](Counter id, uint64_t value) { counters.Add(id, value - counters[id]); };
  const net::PortStatistics& statistics = port.statistics();
  set(Counter::kTxPacketsPhy, statistics.tx_packets);
  set(Counter::kRxPacketsPhy, statistics.rx_packets);
  set(Counter::kTxBytesPhy, statistics.tx_bytes);
  set(Counter::kRxBytesPhy, statistics.rx_bytes);
  set(Counter::kTxPauseCtrlPhy, statistics.tx_pause_frames);
  set(Counter::kRxPauseCtrlPhy, statistics.rx_pause_frames);
  set(Counter::kLinkDownEventsPhy, statistics.link_down_events);
  return counters;
}

void Card::ForgetObjects() {
  objects.Clear();
  memory = {};
}

std::vector<nic::ObjectCount> Card::CountObjects() const {
  std::vector<nic::ObjectCount> counts = objects.Count();
  if (!memory.empty()) counts.push_back({"blocks of device memory", memory.blocks()});
  return counts;
}

void Card::Halt() {
  command_queue.Reset();
  dispatcher.AbortAll();
  ForgetObjects();
  transmitter.Clear();
  receiver.Clear();
}

void Card::Reset() {
  CardBase::Reset();
  registers.Reset();
  if (!function.offline()) port_settings = PortSettings::AtPowerOn(config);
}

bool Card::AdmitDeparture(const net::Frame& frame) {
  if (frame.network_size() > port_settings.mtu) {
    Report(event::kOversizeDeparture(frame.network_size(), port_settings.mtu,
                                     PathMtuFor(port_settings.mtu)));
    NoteLoss(frame, net::kMtuTooSmall);
    return false;
  }
  if (frame.is_roce()) {
    counters.Add(Counter::kTxVportRdmaUnicastPackets);
    counters.Add(Counter::kTxVportRdmaUnicastBytes, frame.size());
  } else {
    CountAtVport(counters, kVportSends, frame);
  }
  return true;
}

void Card::OnCarrierChange(net::Port& /*port*/) {
  Event event(EventType::kPortChange);
  Set(event.bytes, Eqe::kSubtype, link_up() ? Eqe::kPortActive : Eqe::kPortDown);
  Set(event.bytes, Eqe::kPort, 1);
  objects.eqs.Raise(event);
}

}  // namespace weft::mlx5
