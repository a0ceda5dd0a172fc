// NTBs: their sides, and their windows, whose defaults depend on what drives them.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "scenarios/plan/draft.h"

namespace weft::scenarios {
namespace {

using ntb::Side;

constexpr std::array<std::string_view, 2> kFields{"ntb", "ntb_far_end"};

// With these a guest has an Ethernet interface over the bridge, and SoftRoCE on that.
const std::vector<std::string> kGuestModules{
    "ioatdma",  "ntb_hw_intel", "ntb_transport use_dma=1", "ntb_netdev", "crc32_generic",
    "rdma_rxe", "rdma_ucm"};
// Two interfaces in one kernel would not use the cable between them.
const std::vector<std::string> kModulesForBothEnds{"ioatdma", "ntb_hw_intel"};

void ReadTiming(const Block& block, ntb::Timing& timing) {
  block.Take("training", timing.training, {}, Seconds(10));
  block.Take("uncore_latency", timing.uncore_latency, {}, Milliseconds(1));
  block.Take("bridge_latency", timing.bridge_latency, {}, Milliseconds(1));
  block.Take("copy_rate", timing.copy_rate);
  if (timing.copy_rate < fabric::kSlowestLink) {
    block.Refuse("copy_rate", "copy_rate must be at least " + ToString(fabric::kSlowestLink));
  }
  block.Take("per_descriptor", timing.descriptor, Nanoseconds(1), Milliseconds(1));
}

void ReadDriver(const Block& block, ntrdma::Costs& costs) {
  block.Take("post", costs.post, {}, Milliseconds(10));
  block.Take("message", costs.message, {}, Milliseconds(10));
  block.Take("interrupt", costs.interrupt, {}, Milliseconds(10));
  block.Take("deferral", costs.deferral, {}, Milliseconds(10));
  block.Take("wake", costs.wake, {}, Milliseconds(10));
  block.Take("heartbeat", costs.heartbeat, Milliseconds(1), Seconds(10));
}

// Linux's clients need small windows, since a buffer must be aligned to its window's size. Weft's
// own driver needs one that covers all of the peer's memory.
ntb::BridgeConfig ReadBridge(const Block& block, Side side, bool for_linux) {
  std::optional<uint32_t> asked_bits;
  block.Take("bar45_bits", asked_bits);
  ntb::BridgeConfig config{
      .side = side, .split_bar = for_linux && asked_bits.value_or(0) <= ntb::kMostSplitBarBits};
  block.Take("side", config.side);
  block.Take("split_bar", config.split_bar);
  const uint32_t most = config.split_bar ? ntb::kMostSplitBarBits : ntb::kMostBarBits;
  if (!for_linux) {
    config.bar23_bits = ntb::kMostBarBits;
    config.bar45_bits = config.bar5_bits = most;
  }
  block.Take("bar23_bits", config.bar23_bits, ntb::kLeastBarBits, ntb::kMostBarBits);
  block.Take("bar45_bits", config.bar45_bits, ntb::kLeastBarBits, most);
  if (config.split_bar) {
    block.Take("bar5_bits", config.bar5_bits, ntb::kLeastBarBits, most);
  } else if (block.Has("bar5_bits")) {
    block.Refuse("bar5_bits", "there is a BAR5 only with split_bar: true");
  }
  block.Take("msix", config.msix);
  ReadSlot(block, config.port);
  if (config.port.generation > 3) block.Refuse("pcie", "this bridge goes up to gen3");
  ReadTiming(block.Inner("timing"), config.timing);
  return config;
}

class BridgeReader {
 public:
  explicit BridgeReader(Draft& draft) : draft_(draft), graph_(*draft.graph) {
    for (const Block& block : draft.scenario.Entries("host")) {
      hosts_.emplace(draft.HostOf(block), block);
    }
  }

  void Read() {
    for (const auto& [host, block] : hosts_) {
      if (plan(host).device == DeviceKind::kNtb) ReadHost(host, block);
    }
    for (const auto& [host, block] : hosts_) {
      const std::optional<uint32_t> peer = PeerOf(host);
      plan(host).guest.awaits_carrier =
          peer && peer != host && HasInterface(host) && HasInterface(*peer);
    }
  }

 private:
  HostPlan& plan(uint32_t host) const { return draft_.plan.hosts[host]; }

  std::optional<uint32_t> PeerOf(uint32_t host) const {
    if (plan(host).device != DeviceKind::kNtb || graph_.wires(host).empty()) return std::nullopt;
    return graph_.wires(host)[0].peer.node;
  }

  bool HasInterface(uint32_t host) const {
    const guest::GuestConfig& guest = plan(host).guest;
    const auto is_netdev = [](const std::string& line) { return line.starts_with("ntb_netdev"); };
    return plan(host).runs_programs && (std::ranges::any_of(guest.drivers, is_netdev) ||
                                        std::ranges::any_of(guest.modules, is_netdev));
  }

  // The side that the other end is not. If neither says, the first of a cable is upstream.
  Side DefaultSide(uint32_t host, size_t end) const {
    const std::optional<uint32_t> peer = PeerOf(host);
    if (!peer) return Side::kUpstream;
    std::optional<Side> other;
    hosts_.at(*peer).Inner(kFields[peer == host ? 1 - end : 0]).Take("side", other);
    if (other) return other == Side::kUpstream ? Side::kDownstream : Side::kUpstream;
    return end == 0 && host <= peer ? Side::kUpstream : Side::kDownstream;
  }

  void ReadHost(uint32_t host, const Block& block) {
    HostPlan& wanted = plan(host);
    const bool guest = wanted.runs_programs && draft_.plan.machines == MachineKind::kGuests;
    const size_t ends = draft_.plan.topology.hosts[host].bridges;
    if (ends == 2 && !guest) {
      return block.Refuse(kFields[1], "only a guest can hold both ends: run a program with --vm");
    }
    for (size_t end = 0; end < ends; ++end) {
      const Block bridge = block.Inner(kFields[end]);
      wanted.ntb.bridges.push_back(ReadBridge(bridge, DefaultSide(host, end), guest));
      if (!draft_.scenario.faultless()) return;
      if (!guest) wanted.ntb.when_attached = ReadBridge(bridge, DefaultSide(host, end), true);
    }
    if (guest) {
      wanted.guest.drivers = ends == 2 ? kModulesForBothEnds : kGuestModules;
      if (!wanted.guest.modules.empty()) wanted.guest.drivers.clear();
    } else {
      ReadDriver(block.Inner("ntb").Inner("driver"), wanted.ntb.driver.costs);
      block.Inner("ntb").Inner("driver").Take("stock_provider", wanted.ntb.driver.stock_provider);
    }
    Bytes memory = guest ? Bytes(wanted.guest.memory_bytes) : wanted.ntb.driver.memory;
    ReadMemory(block, memory);
    wanted.ntb.driver.memory = memory;
    if (block.Has("memory")) wanted.guest.memory_bytes = memory.count();
  }

  Draft& draft_;
  const fabric::Graph& graph_;
  std::map<uint32_t, Block> hosts_;
};

}  // namespace

void ReadBridges(Draft& draft) { BridgeReader(draft).Read(); }

}  // namespace weft::scenarios
