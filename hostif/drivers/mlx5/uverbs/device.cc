#include "hostif/drivers/mlx5/uverbs/device.h"

#include <endian.h>

#include <algorithm>
#include <bit>
#include <climits>

#include "hostif/drivers/mlx5/uverbs/provider.h"
#include "hostif/drivers/mlx5/uverbs/queue_pair.h"
#include "hostif/drivers/mlx5/uverbs/shared_queues.h"

namespace weft::process::mlx5 {
namespace {

using model::Capabilities;
using model::Status;
using uverbs::kFourLanes;
using uverbs::kOneLane;

// From a fatal error to the driver's attempt to start the card again: one health poll.
constexpr double kRecoverySeconds = 2;

// Room for a few events of each queue that the card can have, up to a mebibyte.
uint32_t LogEventEntries(const model::Nic& nic) {
  const uint64_t queues = uint64_t{nic.config().limits.qps} + nic.config().limits.cqs;
  return std::clamp<uint32_t>(std::bit_width(4 * queues), 8, 14);
}

// InfiniBand's codes for a link's lanes and their speed, by the Ethernet rate that they stand for.
struct LinkCodes {
  uint32_t gbps;
  uint8_t width;
  uint8_t speed;
};
constexpr auto kLinkCodes = std::to_array<LinkCodes>({{1, kOneLane, 1},
                                                      {10, kOneLane, 4},
                                                      {25, kOneLane, 32},
                                                      {40, kFourLanes, 4},
                                                      {50, kOneLane, 64},
                                                      {100, kFourLanes, 32},
                                                      {200, kFourLanes, 64},
                                                      {400, kFourLanes, 128}});

uverbs::Identity IdentityOf(model::Nic& nic, const Interface& interface, uint32_t index) {
  const auto [major, minor, subminor] = nic.config().card().firmware;
  return {.name = fmt::format("mlx5_{}", index),
          .place = nic.name(),
          .index = index,
          .driver = RDMA_DRIVER_MLX5,
          .abi_version = MLX5_IB_UVERBS_ABI_VERSION,
          .module = "mlx5_core",
          .guid = nic.config().mac.eui64(),
          .firmware = fmt::format("{}.{}.{:04}", major, minor, subminor),
          .completion_vectors = uverbs::CompletionVectors(Capabilities::kVectors - 1),
          .pci = nic.function().description(),
          .interface = &interface};
}

ib_uverbs_gid_type TypeOf(model::RoceVersion version) {
  return version == model::RoceVersion::kV1 ? IB_UVERBS_GID_TYPE_ROCE_V1
                                            : IB_UVERBS_GID_TYPE_ROCE_V2;
}

ibv_event_type VerbsEventOf(model::EventType type) {
  switch (type) {
    case model::EventType::kCommunicationEstablished:
      return IBV_EVENT_COMM_EST;
    case model::EventType::kQpInvalidRequest:
      return IBV_EVENT_QP_REQ_ERR;
    case model::EventType::kQpAccessError:
      return IBV_EVENT_QP_ACCESS_ERR;
    case model::EventType::kLastReceiveTaken:
      return IBV_EVENT_QP_LAST_WQE_REACHED;
    case model::EventType::kSrqLimit:
      return IBV_EVENT_SRQ_LIMIT_REACHED;
    case model::EventType::kSrqFatal:
      return IBV_EVENT_SRQ_ERR;
    default:
      return IBV_EVENT_QP_FATAL;
  }
}

}  // namespace

Errno Device::ErrnoOf(Status status) {
  switch (status) {
    case Status::kOk:
      return 0;
    case Status::kInternalError:
    case Status::kBadInputLength:
      return Reported(EIO);
    case Status::kResourceBusy:
      return Reported(EBUSY);
    case Status::kLimitExceeded:
      return Reported(ENOMEM);
    case Status::kNoResources:
      return Reported(EAGAIN);
    default:
      return Reported(EINVAL);
  }
}

Device::Device(Kernel& kernel, model::Nic& nic, const Interface& interface, uint32_t index)
    : uverbs::Device(kernel, IdentityOf(nic, interface, index)),
      nic_(nic),
      driver_(kernel.simulation, nic, interface.address, &kernel.memory, LogEventEntries(nic)),
      gsi_(
          driver_,
          [this](const driver::ReceivedMad& mad) {
            DeliverMad(
                {mad.bytes, mad.source, {mad.destination, TypeOf(mad.version)}, mad.traffic_class});
          }),
      recovery_(kernel.simulation, [this] { Start([] {}); }) {
  ListenToCard();
}

void Device::ListenToCard() {
  driver::EventHandlers& on = driver_.handlers();
  on.completion = [this](model::CqNumber number) {
    if (const auto cq = cqs_.find(number); cq != cqs_.end()) cq->second->Notify();
  };
  on.cq_error = [this](model::CqNumber number, uint8_t /*syndrome*/) {
    if (const auto cq = cqs_.find(number); cq != cqs_.end()) cq->second->Raise(IBV_EVENT_CQ_ERR);
  };
  on.qp_event = [this](model::QpNumber number, model::EventType type) {
    if (type == model::EventType::kSrqLimit || type == model::EventType::kSrqFatal) {
      const auto srq = srqs_.find(model::SrqNumber{format_as(number)});
      if (srq != srqs_.end()) srq->second->Raise(VerbsEventOf(type));
      return;
    }
    for (auto [qp, end] = qps_.equal_range(number); qp != end; ++qp) {
      qp->second->Raise(VerbsEventOf(type));
    }
  };
  on.any_event = [this](ByteView eqe) {
    if (Get<model::EventType>(eqe, model::Eqe::kType) == model::EventType::kPageFault)
      return ServePageFault(*this, eqe);
    subscriptions_.Deliver(eqe);
  };
  on.port_change = [this](bool active) { AnnouncePort(active); };
  on.failure = [this] { Fail(); };
}

Task<Done> Device::Probe() {
  if ((co_await driver_.Start()).ok() && (co_await TagGid(driver::kIpv4V1Gid)).ok() &&
      (co_await TagGid(driver::kIpv4V2Gid)).ok() && (co_await gsi_.Start()).ok()) {
    Register();
  }
  co_return Done{};
}

driver::Mlx5Task Device::TagGid(uint32_t index) {
  std::optional<model::GidEntry> entry = driver_.gids()[index];
  if (!entry || !identity().interface->vlan) co_return Done{};
  entry->vlan = identity().interface->vlan;
  co_return co_await driver_.SetGid(index, entry);
}

void Device::Fail() {
  cqs_.clear();
  qps_.clear();
  srqs_.clear();
  xrc_domains_.clear();
  flows_ = FlowRules(/*egress=*/false);
  egress_flows_ = FlowRules(/*egress=*/true);
  rates_ = {};
  paged_regions_.clear();
  memory_pages_.reset();
  subscriptions_.End();
  keys_ = {};
  key_variant_ = 0;
  Unregister();
  recovery_.After(Seconds(kRecoverySeconds));
}

ib_uverbs_ex_query_device_resp Device::QueryDevice() const {
  constexpr uint32_t kReads = 1 << Capabilities::kLogMaxReads;
  constexpr uint32_t kFlags = IB_UVERBS_DEVICE_CHANGE_PHY_PORT |
                              IB_UVERBS_DEVICE_PORT_ACTIVE_EVENT | IB_UVERBS_DEVICE_SYS_IMAGE_GUID |
                              IB_UVERBS_DEVICE_RC_RNR_NAK_GEN |
                              IB_UVERBS_DEVICE_MEM_MGT_EXTENSIONS | IB_UVERBS_DEVICE_XRC |
                              IB_UVERBS_DEVICE_MEM_WINDOW | IB_UVERBS_DEVICE_MEM_WINDOW_TYPE_2B |
                              IB_UVERBS_DEVICE_RAW_IP_CSUM | IB_UVERBS_DEVICE_MANAGED_FLOW_STEERING;
  // Linux reckons with a request of four basic blocks, and one of 512 bytes for the segments.
  constexpr uint32_t kRequests = (1 << Capabilities::kLogMaxQueueEntries) / 4;
  constexpr uint32_t kSegments = 30;
  constexpr uint32_t kPagedOperations = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_WRITE |
                                        IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC |
                                        IBV_ODP_SUPPORT_SRQ_RECV;
  const model::FirmwareVersion firmware = card().firmware;
  constexpr uint32_t kGroups = 1 << Capabilities::kLogMaxMulticastGroups;
  return {
      .base = {.fw_ver = uint64_t{firmware.major} << 32 | firmware.minor << 16 | firmware.subminor,
               .node_guid = htobe64(identity().guid),
               .sys_image_guid = htobe64(nic_.config().system_guid()),
               .max_mr_size = UINT64_MAX,
               .page_size_cap = ~(kPageBytes - 1),
               .vendor_id = model::kIeeeVendorId,
               .vendor_part_id = identity().pci.device,
               .hw_ver = identity().pci.revision,
               .max_qp = 1U << card().log_max_qps,
               .max_qp_wr = kRequests,
               .device_cap_flags = kFlags,
               .max_sge = kSegments,
               .max_sge_rd = kSegments,
               .max_cq = 1 << Capabilities::kLogMaxCqs,
               .max_cqe = (1 << Capabilities::kLogMaxCqEntries) - 1,
               .max_mr = 1 << Capabilities::kLogMaxKeys,
               .max_pd = 1 << Capabilities::kLogMaxPds,
               .max_qp_rd_atom = kReads,
               .max_res_rd_atom = kReads << card().log_max_qps,
               .max_qp_init_rd_atom = kReads,
               .atomic_cap = IBV_ATOMIC_HCA,
               .max_mw = 1 << Capabilities::kLogMaxKeys,
               .max_mcast_grp = kGroups,
               .max_mcast_qp_attach = Capabilities::kMaxQpsInGroup,
               .max_total_mcast_qp_attach = kGroups * Capabilities::kMaxQpsInGroup,
               .max_ah = INT_MAX,
               .max_srq = 1 << Capabilities::kLogMaxSrqs,
               .max_srq_wr = (1 << Capabilities::kLogMaxQueueEntries) - 1,
               .max_srq_sge = kMaxSrqSegments,
               .max_pkeys = 128,
               .local_ca_ack_delay = 16,
               .phys_port_cnt = 1},
      .odp_caps = {.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
                   .per_transport_caps = {.rc_odp_caps = kPagedOperations | IBV_ODP_SUPPORT_RECV,
                                          .ud_odp_caps = IBV_ODP_SUPPORT_SEND}},
      .timestamp_mask = INT64_MAX,
      .hca_core_clock = Capabilities::kTimerKhz,
      .device_cap_flags_ex = kFlags,
      .rss_caps = {.supported_qpts = 1 << IBV_QPT_RAW_PACKET,
                   .max_rwq_indirection_tables = 1 << Capabilities::kLogMaxEthernetObjects,
                   .max_rwq_indirection_table_size = 1 << Capabilities::kLogMaxRqtEntries},
      .max_wq_type_rq = 1 << Capabilities::kLogMaxEthernetQueues,
      .raw_packet_caps = IBV_RAW_PACKET_CAP_CVLAN_STRIPPING | IBV_RAW_PACKET_CAP_IP_CSUM,
      .cq_moderation_caps = {.max_cq_moderation_count = UINT16_MAX,
                             .max_cq_moderation_period = kLongestModeration},
      .max_dm_size = card().device_memory_bytes,
      .xrc_odp_caps = kPagedOperations};
}

ib_uverbs_query_port_resp Device::QueryPort() const {
  const Interface& interface = *identity().interface;
  LinkCodes link = kLinkCodes.front();
  for (const LinkCodes& codes : kLinkCodes) {
    if (codes.gbps * 1000 <= interface.megabits_per_second()) link = codes;
  }
  const bool up = interface.carrier();
  return {.port_cap_flags = IB_UVERBS_PCF_CM_SUP | IB_UVERBS_PCF_IP_BASED_GIDS,
          .max_msg_sz = 1 << Capabilities::kLogMaxMessage,
          .gid_tbl_len = Capabilities::kGids,
          .pkey_tbl_len = 1,
          .state = static_cast<uint8_t>(up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN),
          .max_mtu = IBV_MTU_4096,
          .active_mtu = MtuCode(model::PathMtuFor(interface.mtu)),
          .active_width = link.width,
          .active_speed = link.speed,
          .phys_state = up ? uverbs::kPhysicallyUp : uverbs::kPhysicallyDisabled,
          .link_layer = IBV_LINK_LAYER_ETHERNET,
          .flags = IB_UVERBS_QPF_GRH_REQUIRED};
}

std::optional<uverbs::Gid> Device::GidAt(uint32_t index) const {
  const auto gids = driver_.gids();
  if (index >= gids.size() || !gids[index]) return std::nullopt;
  return uverbs::Gid{gids[index]->gid, TypeOf(gids[index]->version)};
}

std::vector<uverbs::BoundFunction> Device::Functions() const {
  return {{nic_.function(), identity().module}};
}

std::unique_ptr<uverbs::Provider> Device::NewProvider(uverbs::Context& context) {
  return std::make_unique<Provider>(*this, context);
}

void Device::SendMad(ByteView mad, const uverbs::Path& path) {
  if (!present()) return;
  CountSentMad(mad);
  gsi_.Send(mad, AddressPathOf(path));
}

// A flow label is folded into the 14 bits of the source port that may vary.
uint16_t Device::SourcePortOf(uint32_t flow_label) {
  return static_cast<uint16_t>((flow_label ^ flow_label >> 14) | Capabilities::kFirstUdpSourcePort);
}

model::AddressPath Device::AddressPathOf(const uverbs::Path& path) {
  const uint32_t label = path.flow_label & 0xf'ffff;
  return {.mac = path.mac,
          .gid = path.destination,
          .source_gid_index = path.gid_index,
          .traffic_class = path.traffic_class,
          .hop_limit = path.hop_limit,
          .vlan_priority = static_cast<uint8_t>(path.service_level & 7),
          .flow_label = label,
          .udp_source_port = label == 0 ? uint16_t{0} : SourcePortOf(label)};
}

}  // namespace weft::process::mlx5
