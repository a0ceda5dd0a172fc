// The bridge's function and its link.
#include "model/devices/ntb/bridge.h"

#include <bit>
#include <utility>

#include "model/devices/ntb/broadwell.h"
#include "model/devices/ntb/skylake.h"
#include "model/pci/causes.h"

namespace weft::ntb {
namespace {

constexpr uint32_t kOtherBridgeClass = 0x068000;

pci::Description Describe(const BridgeConfig& config, uint16_t device, uint8_t revision,
                          uint32_t vectors) {
  const auto window = [](uint32_t bits, bool wide) {
    return pci::Bar{.size = uint64_t{1} << bits, .wide = wide, .prefetchable = wide};
  };
  pci::Description description{.vendor = kIntel,
                               .device = device,
                               .revision = revision,
                               .class_code = kOtherBridgeClass,
                               .subsystem_vendor = kIntel,
                               .peer_to_peer = true,
                               .advanced_errors = Config::kAdvancedErrors,
                               .integrated = !config.root_port};
  description.bars[0] = {.size = Mmio::kBytes, .wide = true, .prefetchable = true};
  description.bars[2] = window(config.bar23_bits, true);
  description.bars[4] = window(config.bar45_bits, !config.split_bar);
  if (config.split_bar) description.bars[5] = window(config.bar5_bits, false);
  if (config.msix) {
    description.msix = {
        .vectors = vectors, .table_offset = Mmio::kMsixTable, .pending_offset = Mmio::kMsixPending};
  }
  return description;
}

}  // namespace

std::unique_ptr<Bridge> Bridge::Make(Simulation& simulation, std::string name,
                                     const BridgeConfig& config) {
  if (config.model == Model::kSkylake)
    return std::make_unique<SkylakeBridge>(simulation, std::move(name), config);
  return std::make_unique<BroadwellBridge>(simulation, std::move(name), config);
}

Bridge::Bridge(Simulation& simulation, std::string name, const BridgeConfig& config,
               const Profile& profile)
    : simulation_(simulation),
      config_(config),
      profile_(profile),
      function_(simulation, std::move(name),
                Describe(config, profile.device, profile.revision, profile.vectors),
                config.timing.uncore(), *this) {}

RegisterSpec Bridge::SecondaryBar(std::string name, uint32_t offset, bool wide, uint64_t base) {
  constexpr uint64_t kWideFlags = PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH;
  return {.name = std::move(name),
          .offset = offset,
          .host = kReadWrite,
          .reset = base | (wide ? kWideFlags : 0),
          .fixed = ~PCI_BASE_ADDRESS_MEM_MASK};
}

RegisterSpec Bridge::BarSize(std::string name, uint32_t offset, Access access, uint32_t bar) const {
  const uint64_t size = function_.description().bars[bar].size;
  return {std::move(name), offset, access, kReadOnly,
          static_cast<uint64_t>(std::bit_width(size / 2))};
}

uint8_t Bridge::Strapping() const {
  return Ppd::kBackToBack | (config_.side == Side::kDownstream ? Ppd::kDownstream : 0) |
         (config_.split_bar ? Ppd::kSplitBar : 0);
}

void Bridge::Reset() {
  // The link first, so that it goes down as it would for software.
  ntbcntl_.SetBits(NtbCntl::kLinkDisable);
  UpdateLink();
  mmio_.Reset();
  csr_.Reset();
  signalled_ = 0;
}

void Bridge::ReadBar(uint32_t bar, uint64_t offset, ByteSpan bytes) {
  ReadAt({bar, offset}, bytes);
  // A read completion cannot pass the peer's earlier writes. So a host that reads a doorbell or a
  // scratchpad also sees the data that the peer wrote before it.
  function_.dma().Flush();
}

void Bridge::WriteBar(uint32_t bar, uint64_t offset, ByteView bytes) {
  if (bar != 0) {
    WriteWindow({bar, offset}, Payload::Copy(bytes));
  } else if (!mmio_.Write(Writer::kHost, offset, bytes)) {
    simulation_.findings().Record(pci::kBadRegisterAccess, name(), 0,
                                  "has no writable register at {:#x} of BAR0.", offset);
  }
}

void Bridge::ReadConfig(uint64_t offset, ByteSpan bytes) { csr_.Read(offset, bytes); }

void Bridge::WriteConfig(uint64_t offset, ByteView bytes) {
  csr_.Write(Writer::kHost, offset, bytes);
}

std::string Bridge::DescribeAccess(uint32_t space, uint64_t offset, ByteView bytes) const {
  if (space == pci::kConfigSpace) return csr_.Describe(offset, bytes);
  return space == 0 ? mmio_.Describe(offset, bytes) : "window = " + pci::ValueOf(bytes);
}

pci::CablePort Bridge::port() const {
  pci::CablePort port{.downstream = config_.side == Side::kDownstream,
                      .link = config_.port,
                      .training = config_.timing.training};
  port.link.latency = config_.timing.bridge_latency;
  return port;
}

void Bridge::UpdateLink() {
  if (cable_ != nullptr) cable_->OnEnabledChanged();
}

void Bridge::OnLinkChanged(std::optional<pci::TrainedLink> link) {
  uint32_t status = 0;
  if (link) {
    status = link->generation | link->lanes << PCI_EXP_LNKSTA_NLW_SHIFT | PCI_EXP_LNKSTA_SLC |
             PCI_EXP_LNKSTA_DLLLA;
    // A link starts at the first generation's speed. The downstream side leads the change.
    if (link->generation > 1) {
      status |= PCI_EXP_LNKSTA_LABS | (config_.side == Side::kDownstream ? PCI_EXP_LNKSTA_LBMS : 0);
    }
  }
  link_status_.Set(static_cast<uint16_t>(status));
  counters_.Add(link ? Counter::kLinkUpEvents : Counter::kLinkDownEvents);
  SignalLinkChange();
}

}  // namespace weft::ntb
