// The card's counters and attributes, as Linux's drivers show them in sysfs and through ethtool.
#include <linux/ethtool.h>

#include <algorithm>
#include <ranges>

#include "hostif/drivers/mlx5/uverbs/device.h"
#include "hostif/process/uverbs/context.h"
#include "model/devices/mlx5/counters.h"
#include "model/devices/mlx5/layout/port.h"

namespace weft::process::mlx5 {
namespace {

using model::Counter;

// The names that ethtool lists for a card with one channel, in order. Those that neither the card
// nor the host's IP layer counts are zero.
constexpr std::string_view kSoftwareCounters =
    "rx_packets rx_bytes tx_packets tx_bytes tx_tso_packets tx_tso_bytes tx_tso_inner_packets "
    "tx_tso_inner_bytes tx_added_vlan_packets tx_nop tx_mpwqe_blks tx_mpwqe_pkts rx_lro_packets "
    "rx_lro_bytes rx_gro_packets rx_gro_bytes rx_gro_skbs rx_gro_large_hds "
    "rx_hds_nodata_packets rx_hds_nodata_bytes rx_hds_nosplit_packets rx_hds_nosplit_bytes "
    "rx_ecn_mark rx_removed_vlan_packets rx_csum_unnecessary rx_csum_none rx_csum_complete "
    "rx_csum_complete_tail rx_csum_complete_tail_slow rx_csum_unnecessary_inner rx_xdp_drop "
    "rx_xdp_redirect rx_xdp_tx_xmit rx_xdp_tx_mpwqe rx_xdp_tx_inlnw rx_xdp_tx_nops "
    "rx_xdp_tx_full rx_xdp_tx_err rx_xdp_tx_cqe tx_csum_none tx_csum_partial "
    "tx_csum_partial_inner tx_queue_stopped tx_queue_dropped tx_xmit_more tx_recover tx_cqes "
    "tx_queue_wake tx_cqe_err tx_xdp_xmit tx_xdp_mpwqe tx_xdp_inlnw tx_xdp_nops tx_xdp_full "
    "tx_xdp_err tx_xdp_cqes rx_wqe_err rx_mpwqe_filler_cqes rx_mpwqe_filler_strides "
    "rx_oversize_pkts_sw_drop rx_buff_alloc_err rx_cqe_compress_blks rx_cqe_compress_pkts "
    "rx_congst_umr rx_arfs_add rx_arfs_request_in rx_arfs_request_out rx_arfs_expired "
    "rx_arfs_err rx_recover ch_events ch_poll ch_arm ch_aff_change ch_force_irq ch_eq_rearm "
    "rx_xsk_packets rx_xsk_bytes rx_xsk_csum_complete rx_xsk_csum_unnecessary "
    "rx_xsk_csum_unnecessary_inner rx_xsk_csum_none rx_xsk_ecn_mark rx_xsk_removed_vlan_packets "
    "rx_xsk_xdp_drop rx_xsk_xdp_redirect rx_xsk_wqe_err rx_xsk_mpwqe_filler_cqes "
    "rx_xsk_mpwqe_filler_strides rx_xsk_oversize_pkts_sw_drop rx_xsk_buff_alloc_err "
    "rx_xsk_cqe_compress_blks rx_xsk_cqe_compress_pkts rx_xsk_congst_umr tx_xsk_xmit "
    "tx_xsk_mpwqe tx_xsk_inlnw tx_xsk_full tx_xsk_err tx_xsk_cqes";
constexpr std::string_view kPortCounters =
    "rx_out_of_buffer rx_if_down_packets rx_vport_unicast_packets rx_vport_unicast_bytes "
    "tx_vport_unicast_packets tx_vport_unicast_bytes rx_vport_multicast_packets "
    "rx_vport_multicast_bytes tx_vport_multicast_packets tx_vport_multicast_bytes "
    "rx_vport_broadcast_packets rx_vport_broadcast_bytes tx_vport_broadcast_packets "
    "tx_vport_broadcast_bytes rx_vport_rdma_unicast_packets rx_vport_rdma_unicast_bytes "
    "tx_vport_rdma_unicast_packets tx_vport_rdma_unicast_bytes rx_vport_rdma_multicast_packets "
    "rx_vport_rdma_multicast_bytes tx_vport_rdma_multicast_packets "
    "tx_vport_rdma_multicast_bytes tx_packets_phy rx_packets_phy rx_crc_errors_phy tx_bytes_phy "
    "rx_bytes_phy tx_multicast_phy tx_broadcast_phy rx_multicast_phy rx_broadcast_phy "
    "rx_in_range_len_errors_phy rx_out_of_range_len_phy rx_oversize_pkts_phy rx_symbol_err_phy "
    "tx_mac_control_phy rx_mac_control_phy rx_unsupported_op_phy rx_pause_ctrl_phy "
    "tx_pause_ctrl_phy rx_discards_phy tx_discards_phy tx_errors_phy rx_undersize_pkts_phy "
    "rx_fragments_phy rx_jabbers_phy rx_64_bytes_phy rx_65_to_127_bytes_phy "
    "rx_128_to_255_bytes_phy rx_256_to_511_bytes_phy rx_512_to_1023_bytes_phy "
    "rx_1024_to_1518_bytes_phy rx_1519_to_2047_bytes_phy rx_2048_to_4095_bytes_phy "
    "rx_4096_to_8191_bytes_phy rx_8192_to_10239_bytes_phy link_down_events_phy";
// Each list of these two is repeated for every priority, which stands at the braces.
constexpr std::string_view kPriorityTrafficCounters =
    "rx_prio{}_bytes rx_prio{}_packets rx_prio{}_discards tx_prio{}_bytes tx_prio{}_packets";
constexpr std::string_view kPriorityPauseCounters =
    "rx_prio{}_pause rx_prio{}_pause_duration tx_prio{}_pause tx_prio{}_pause_duration "
    "rx_prio{}_pause_transition";
constexpr std::string_view kModuleCounters =
    "module_unplug module_bus_stuck module_high_temp module_bad_shorted";
constexpr std::string_view kChannelCounters =
    "ch0_events ch0_poll ch0_arm ch0_aff_change ch0_force_irq ch0_eq_rearm rx0_packets "
    "rx0_bytes rx0_csum_complete rx0_csum_complete_tail rx0_csum_complete_tail_slow "
    "rx0_csum_unnecessary rx0_csum_unnecessary_inner rx0_csum_none rx0_xdp_drop "
    "rx0_xdp_redirect rx0_lro_packets rx0_lro_bytes rx0_gro_packets rx0_gro_bytes rx0_gro_skbs "
    "rx0_gro_large_hds rx0_hds_nodata_packets rx0_hds_nodata_bytes rx0_hds_nosplit_packets "
    "rx0_hds_nosplit_bytes rx0_ecn_mark rx0_removed_vlan_packets rx0_wqe_err "
    "rx0_mpwqe_filler_cqes rx0_mpwqe_filler_strides rx0_oversize_pkts_sw_drop "
    "rx0_buff_alloc_err rx0_cqe_compress_blks rx0_cqe_compress_pkts rx0_congst_umr rx0_arfs_add "
    "rx0_arfs_request_in rx0_arfs_request_out rx0_arfs_expired rx0_arfs_err rx0_recover "
    "rx0_xdp_tx_xmit rx0_xdp_tx_mpwqe rx0_xdp_tx_inlnw rx0_xdp_tx_nops rx0_xdp_tx_full "
    "rx0_xdp_tx_err rx0_xdp_tx_cqes tx0_packets tx0_bytes tx0_tso_packets tx0_tso_bytes "
    "tx0_tso_inner_packets tx0_tso_inner_bytes tx0_csum_partial tx0_csum_partial_inner "
    "tx0_added_vlan_packets tx0_nop tx0_timestamps tx0_mpwqe_blks tx0_mpwqe_pkts tx0_csum_none "
    "tx0_stopped tx0_dropped tx0_xmit_more tx0_recover tx0_cqes tx0_wake tx0_cqe_err "
    "tx0_xdp_xmit tx0_xdp_mpwqe tx0_xdp_inlnw tx0_xdp_nops tx0_xdp_full tx0_xdp_err "
    "tx0_xdp_cqes";
constexpr int kPriorities = 8;

// Files of ports/1/counters for which the card answers zero.
constexpr std::string_view kUncountedPortEvents =
    "VL15_dropped excessive_buffer_overrun_errors link_error_recovery "
    "local_link_integrity_errors multicast_rcv_packets multicast_xmit_packets "
    "port_rcv_constraint_errors port_rcv_remote_physical_errors port_rcv_switch_relay_errors "
    "port_xmit_constraint_errors port_xmit_wait symbol_error";

constexpr auto kLinkModes = std::to_array<uint32_t>(
    {ETHTOOL_LINK_MODE_1000baseKX_Full_BIT, ETHTOOL_LINK_MODE_10000baseKR_Full_BIT,
     ETHTOOL_LINK_MODE_25000baseCR_Full_BIT, ETHTOOL_LINK_MODE_40000baseCR4_Full_BIT,
     ETHTOOL_LINK_MODE_50000baseCR2_Full_BIT, ETHTOOL_LINK_MODE_100000baseCR4_Full_BIT,
     ETHTOOL_LINK_MODE_Autoneg_BIT, ETHTOOL_LINK_MODE_FIBRE_BIT, ETHTOOL_LINK_MODE_Backplane_BIT,
     ETHTOOL_LINK_MODE_200000baseCR4_Full_BIT, ETHTOOL_LINK_MODE_400000baseCR4_Full_BIT});

std::vector<std::string_view> Words(std::string_view text) {
  std::vector<std::string_view> words;
  for (const auto word : std::views::split(text, ' ')) words.emplace_back(word.begin(), word.end());
  return words;
}

uint64_t ValueOf(model::Nic& nic, Counter counter) {
  return nic.counters().values[static_cast<size_t>(counter)];
}

uint64_t RegisteredPages(const uverbs::Device& device) {
  uint64_t pages = 0;
  for (const uverbs::Context* context : device.contexts()) {
    for (const auto& [handle, object] : context->objects()) {
      const auto* mr = dynamic_cast<const uverbs::Mr*>(object.get());
      if (mr == nullptr ||
          (mr->region.access & (IBV_ACCESS_ON_DEMAND | IBV_ACCESS_ZERO_BASED)) != 0)
        continue;
      pages += (mr->region.start % kPageBytes + mr->region.length + kPageBytes - 1) / kPageBytes;
    }
  }
  return pages;
}

}  // namespace

uverbs::NamedCounters Device::HardwareCounters() const {
  return uverbs::FirstCounters(nic_.counters(), model::kSysfsCounters);
}

uverbs::NamedCounters Device::InterfaceCounters() const {
  const CounterView own = nic_.counters();
  uverbs::NamedCounters counters;
  const auto add = [&](std::string_view names, int priority = 0) {
    for (const std::string_view pattern : Words(names)) {
      std::string name = fmt::format(fmt::runtime(pattern), priority);
      const auto found = std::ranges::find(own.names, name);
      counters.push_back(
          {std::move(name), found == own.names.end() ? 0 : own.values[found - own.names.begin()]});
    }
  };
  add(kSoftwareCounters);
  add(kPortCounters);
  for (const std::string_view names : {kPriorityTrafficCounters, kPriorityPauseCounters}) {
    for (int priority = 0; priority < kPriorities; ++priority) add(names, priority);
  }
  add(kModuleCounters);
  add(kChannelCounters);

  // These leave out what programs send and receive through queues of their own.
  const Traffic& stack = identity().interface->traffic;
  const auto show = [&counters](std::string_view direction, const Traffic::Count& count) {
    for (const std::string_view queue : {"", "0"}) {
      const std::string prefix = fmt::format("{}{}_", direction, queue);
      for (uverbs::NamedCounter& counter : counters) {
        if (counter.name == prefix + "packets") counter.value = count.packets;
        if (counter.name == prefix + "bytes") counter.value = count.bytes;
      }
    }
  };
  show("rx", stack.received);
  show("tx", stack.sent);
  return counters;
}

std::optional<uverbs::EthernetStatus> Device::QueryEthernet() const {
  const size_t faster_modes = (card().gbps < 400 ? 1 : 0) + (card().gbps < 200 ? 1 : 0);
  return uverbs::EthernetStatus{
      .board_id = card().board_id,
      .link_modes = std::span(kLinkModes).first(kLinkModes.size() - faster_modes),
      .max_mtu = model::Capabilities::kMaxMtu,
      .link_downs = ValueOf(nic_, Counter::kLinkDownEventsPhy),
      .crc_errors = ValueOf(nic_, Counter::kRxCrcErrorsPhy),
      .missed_packets = ValueOf(nic_, Counter::kRxOutOfBuffer)};
}

std::vector<uverbs::Attribute> Device::Attributes() const {
  const auto counter = [this](std::string_view name, Counter source, uint64_t unit = 1,
                              uint64_t most = UINT64_MAX) {
    return uverbs::Attribute{fmt::format("ports/1/counters/{}", name), [this, source, unit, most] {
                               return std::to_string(std::min(ValueOf(nic_, source) / unit, most));
                             }};
  };
  const auto zero = [] { return std::string("0"); };
  constexpr uint64_t kDataUnit = 4;
  std::vector<uverbs::Attribute> attributes{
      {"node_desc", [this] { return std::string(card().node_description); }},
      {"hca_type", [this] { return fmt::format("MT{}", identity().pci.device); }},
      {"board_id", [this] { return std::string(card().board_id); }},
      {"hw_rev", [this] { return fmt::format("{:x}", identity().pci.revision); }},
      // The firmware asks for none of the host's memory.
      {"fw_pages", zero},
      {"reg_pages", [this] { return std::to_string(RegisteredPages(*this)); }},
      counter("port_xmit_data", Counter::kTxVportRdmaUnicastBytes, kDataUnit),
      counter("port_rcv_data", Counter::kRxVportRdmaUnicastBytes, kDataUnit),
      counter("port_xmit_packets", Counter::kTxVportRdmaUnicastPackets),
      counter("port_rcv_packets", Counter::kRxVportRdmaUnicastPackets),
      counter("unicast_xmit_packets", Counter::kTxVportRdmaUnicastPackets),
      counter("unicast_rcv_packets", Counter::kRxVportRdmaUnicastPackets),
      counter("port_rcv_errors", Counter::kRxCrcErrorsPhy, 1, UINT16_MAX),
      counter("port_xmit_discards", Counter::kTxErrorsPhy, 1, UINT16_MAX),
      counter("link_downed", Counter::kLinkDownEventsPhy, 1, UINT8_MAX),
  };
  for (const std::string_view name : Words(kUncountedPortEvents)) {
    attributes.push_back({fmt::format("ports/1/counters/{}", name), zero});
  }
  return attributes;
}

}  // namespace weft::process::mlx5
