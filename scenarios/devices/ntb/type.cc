// The NTB as a type of device. Its sides and windows have defaults that depend on what drives it.
#include <algorithm>
#include <array>

#include "model/devices/ntb/causes.h"
#include "scenarios/devices/ntb/device.h"
#include "scenarios/plan/draft.h"
#include "scenarios/schema/bind/hostif/drivers/ntrdma/config.h"
#include "scenarios/schema/bind/model/devices/ntb/config.h"

namespace weft::scenarios {
namespace {

using ntb::Side;

constexpr std::array<std::string_view, 2> kBlocks{"ntb", "ntb_far_end"};
constexpr traffic::Transport kRcOverNtb{.noun = "an NTB",
                                        .sleeps_on_writes = true,
                                        .max_inline_send = Bytes(256),
                                        .max_inline_write = Bytes(256),
                                        .settings = {"timeout", "retry_count"}};

struct NtbPlan final : DevicePlanOf<NtbPlan> {
  // BridgeReader does, once it is known what drives the host.
  void Read(const Block& /*holder*/) override {}
  std::unique_ptr<Device> Build(const DeviceSite& site) const override {
    const bool attached =
        site.plan.RunsPrograms(ports[0]) && site.plan.machines == MachineKind::kAttached;
    return std::make_unique<Ntb>(site, ports[0], attached ? for_linux : bridges, driver);
  }

  uint32_t mtu() const override { return 9000; }
  std::optional<Rate> max_rate() const override {
    return std::min(bridges.front().port.rate(), bridges.back().port.rate());
  }
  std::string_view provider() const override { return driver.stock_provider ? "rxe" : "ntrdma"; }
  std::vector<std::string> guest_drivers() const override { return modules; }

  std::optional<traffic::FlowProblem> Accept(traffic::Flow& flow,
                                             const Plan& /*plan*/) const override {
    flow.transport = &kRcOverNtb;
    if (flow.operation != traffic::Operation::kAtomic) return std::nullopt;
    return {{.field = "op", .text = "there are no atomics over an NTB"}};
  }

  // Two if the host holds both ends.
  std::vector<ntb::BridgeConfig> bridges;
  // What those become when the user's own virtual machine takes the host's place.
  std::vector<ntb::BridgeConfig> for_linux;
  ntrdma::Config driver;
  std::vector<std::string> modules;
};

// Linux's clients need small windows, since a buffer must be aligned to its window's size. Weft's
// own driver needs one that covers all of the peer's memory.
ntb::BridgeConfig ReadBridge(const Block& block, ntb::Model model, Side side, bool for_linux) {
  const bool can_split = model == ntb::Model::kBroadwell;
  std::optional<uint32_t> asked_bits;
  block.Take("bar45_bits", asked_bits);
  ntb::BridgeConfig config{
      .model = model,
      .side = side,
      .split_bar = can_split && for_linux && asked_bits.value_or(0) <= ntb::kMaxSplitBarBits};
  block.Take("model", config.model);
  block.Take("side", config.side);
  block.Take("split_bar", config.split_bar);
  if (config.split_bar && !can_split)
    block.Refuse("split_bar", "Skylake's bridge cannot split its BAR");
  const uint32_t most = config.split_bar ? ntb::kMaxSplitBarBits : ntb::kMaxBarBits;
  if (!for_linux) {
    config.bar23_bits = ntb::kMaxBarBits;
    config.bar45_bits = config.bar5_bits = most;
  }
  block.Take("bar23_bits", config.bar23_bits, ntb::kMinBarBits, ntb::kMaxBarBits);
  block.Take("bar45_bits", config.bar45_bits, ntb::kMinBarBits, most);
  if (config.split_bar) {
    block.Take("bar5_bits", config.bar5_bits, ntb::kMinBarBits, most);
  } else if (block.Has("bar5_bits")) {
    block.Refuse("bar5_bits", "there is a BAR5 only with split_bar: true");
  }
  block.Take("msix", config.msix);
  block.Take("root_port", config.root_port);
  ReadSlot(block, config.port);
  if (config.port.generation > 3) block.Refuse("pcie", "this bridge goes up to gen3");
  block.TakeBlock("timing", config.timing);
  return config;
}

class BridgeReader {
 public:
  explicit BridgeReader(Draft& draft) : draft_(draft), plan_(draft.plan) {
    for (const Block& block : draft.scenario.Entries("host")) {
      const uint32_t host = draft.HostOf(block);
      if (plan_.DeviceAt<NtbPlan>(host) != nullptr) hosts_.emplace(host, block);
    }
  }

  void Read() {
    for (const auto& [host, block] : hosts_) ReadHost(host, block);
    for (const auto& [host, block] : hosts_) {
      const std::optional<uint32_t> peer = PeerOf(host);
      plan_.hosts[host].guest.awaits_carrier =
          peer && peer != host && HasInterface(host) && HasInterface(*peer);
    }
  }

 private:
  std::optional<uint32_t> PeerOf(uint32_t host) const {
    const auto wires = draft_.graph.value().wires(host);
    return wires.empty() ? std::nullopt : std::optional(wires[0].peer.node);
  }

  bool HasInterface(uint32_t host) const {
    const auto is_netdev = [](const std::string& line) { return line.starts_with("ntb_netdev"); };
    return plan_.hosts[host].runs_programs &&
           (std::ranges::any_of(plan_.DeviceAt<NtbPlan>(host)->modules, is_netdev) ||
            std::ranges::any_of(plan_.hosts[host].guest.modules, is_netdev));
  }

  // The side that the other end is not. If neither says, the first of a cable is upstream.
  Side DefaultSide(uint32_t host, size_t end) const {
    const std::optional<uint32_t> peer = PeerOf(host);
    if (!peer) return Side::kUpstream;
    std::optional<Side> other;
    hosts_.at(*peer).Inner(kBlocks[peer == host ? 1 - end : 0]).Take("side", other);
    if (other) return other == Side::kUpstream ? Side::kDownstream : Side::kUpstream;
    return end == 0 && host <= peer ? Side::kUpstream : Side::kDownstream;
  }

  // That of either end.
  ntb::Model ModelOf(uint32_t host, size_t end) const {
    const Block own = hosts_.at(host).Inner(kBlocks[end]);
    std::optional<ntb::Model> model;
    std::optional<ntb::Model> other;
    own.Take("model", model);
    if (const std::optional<uint32_t> peer = PeerOf(host))
      hosts_.at(*peer).Inner(kBlocks[peer == host ? 1 - end : 0]).Take("model", other);
    if (model && other && model != other)
      own.Refuse("model", "both ends of a cable need the same model of bridge");
    return model.value_or(other.value_or(ntb::Model::kBroadwell));
  }

  void ReadHost(uint32_t host, const Block& block) {
    NtbPlan& device = *plan_.DeviceAt<NtbPlan>(host);
    const bool guest = plan_.hosts[host].runs_programs && plan_.machines == MachineKind::kGuests;
    const size_t ends = plan_.topology.hosts[host].bridges;
    if (ends == 2 && !guest)
      return block.Refuse(kBlocks[1], "only a guest can hold both ends: run a program with --vm");
    for (size_t end = 0; end < ends; ++end) {
      const Block bridge = block.Inner(kBlocks[end]);
      const ntb::Model model = ModelOf(host, end);
      const bool iommu = plan_.hosts[host].guest.iommu;
      device.bridges.push_back(ReadBridge(bridge, model, DefaultSide(host, end), guest));
      device.bridges.back().behind_iommu = guest && iommu;
      if (!block.faultless()) return;
      device.for_linux.push_back(ReadBridge(bridge, model, DefaultSide(host, end), true));
      device.for_linux.back().behind_iommu = iommu;
    }
    if (!guest) {
      block.Inner("ntb").TakeBlock("driver", device.driver.costs);
      block.Inner("ntb").TakeBlock("driver", device.driver);
      return ReadMemory(block, device.driver.memory);
    }
    if (!plan_.hosts[host].guest.modules.empty()) return;
    device.modules = {"ioatdma", "ntb_hw_intel"};
    // Two interfaces in one kernel would not use the cable between them.
    if (ends == 2) return;
    // With these a guest has an Ethernet interface over the bridge, and SoftRoCE on that.
    device.modules.insert(device.modules.end(), {"ntb_transport use_dma=1", "ntb_netdev",
                                                 "crc32_generic", "rdma_rxe", "rdma_ucm"});
    // Newer kernels have no such module, and their SoftRoCE needs none.
    if (plan_.hosts[host].guest.kernel == guest::Kernel::kBackports)
      std::erase(device.modules, "crc32_generic");
  }

  Draft& draft_;
  Plan& plan_;
  std::map<uint32_t, Block> hosts_;
};

const DeviceRegistration kNtb({.name = kBlocks[0],
                               .noun = "an NTB",
                               .make = NtbPlan::Make,
                               .settle = [](Draft& draft) { BridgeReader(draft).Read(); },
                               .counters = ntb::kCounterNames,
                               .findings = {ntb::kFindingKinds, ntrdma::kFindingKinds},
                               .far_end_block = kBlocks[1],
                               .functions = {{},
                                             {"-dma", 0},
                                             {"-dma1", 1},
                                             {"-dma2", 2},
                                             {"-dma3", 3},
                                             {"-dma4", 4},
                                             {"-dma5", 5},
                                             {"-dma6", 6},
                                             {"-dma7", 7}},
                               .built_modules = true});

}  // namespace
}  // namespace weft::scenarios
