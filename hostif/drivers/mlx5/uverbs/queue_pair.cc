#include "hostif/drivers/mlx5/uverbs/queue_pair.h"

#include <algorithm>

#include "hostif/drivers/mlx5/uverbs/dc.h"
#include "hostif/drivers/mlx5/uverbs/memory_keys.h"
#include "hostif/drivers/mlx5/uverbs/queue_doorbells.h"
#include "hostif/drivers/mlx5/uverbs/raw_qp.h"
#include "hostif/drivers/mlx5/uverbs/rss.h"
#include "hostif/drivers/mlx5/uverbs/shared_queues.h"
#include "model/devices/mlx5/layout/wqe.h"

namespace weft::process::mlx5 {
namespace {

using model::Capabilities;
using model::ModifyQp;
using model::Transition;

constexpr uint32_t kMaxQueueEntries = 1 << Capabilities::kLogMaxQueueEntries;

std::optional<model::QpType> TypeOf(uint8_t type) {
  switch (type) {
    case IB_UVERBS_QPT_RC:
      return model::QpType::kRc;
    case IB_UVERBS_QPT_UC:
      return model::QpType::kUc;
    case IB_UVERBS_QPT_UD:
      return model::QpType::kUd;
    case IB_UVERBS_QPT_XRC_INI:
    case IB_UVERBS_QPT_XRC_TGT:
      return model::QpType::kXrc;
    case IB_UVERBS_QPT_DRIVER:
      return model::QpType::kDci;
    default:
      return std::nullopt;
  }
}

Errno CheckKind(const Device& device, const ib_uverbs_ex_create_qp& wanted, uint32_t flags) {
  constexpr uint32_t kOptions =
      MLX5_QP_FLAG_SCATTER_CQE | MLX5_QP_FLAG_ALLOW_SCATTER_CQE | MLX5_QP_FLAG_UAR_PAGE_INDEX;
  constexpr uint32_t kRawOptions =
      kOptions | MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_UC | MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_MC;
  const bool raw = wanted.qp_type == IB_UVERBS_QPT_RAW_PACKET;
  const bool dc = wanted.qp_type == IB_UVERBS_QPT_DRIVER;
  constexpr uint32_t kDcTypes = MLX5_QP_FLAG_TYPE_DCI | MLX5_QP_FLAG_TYPE_DCT;
  if (dc && !std::has_single_bit(flags & kDcTypes))
    return Explained(EINVAL, "a QP of type IBV_QPT_DRIVER must be a DC initiator or a DC target");
  const uint32_t streams = device.card().log_max_dc_streams != 0 ? MLX5_QP_FLAG_DCI_STREAM : 0;
  if ((wanted.create_flags & ~(IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK |
                               (raw ? IB_UVERBS_QP_CREATE_CVLAN_STRIPPING : 0))) != 0) {
    return device.Refuse("a QP with creation flags");
  }
  if ((flags & ~(raw ? kRawOptions : dc ? kOptions | kDcTypes | streams : kOptions)) != 0) {
    return device.Refuse("a QP with mlx5 options", EINVAL);
  }
  return 0;
}

std::optional<Transition> TransitionOf(ibv_qp_state from, ibv_qp_state to) {
  switch (to) {
    case IBV_QPS_RESET:
      return Transition::kToReset;
    case IBV_QPS_INIT:
      return from == IBV_QPS_RESET ? Transition::kResetToInit : Transition::kInitToInit;
    case IBV_QPS_RTR:
      return Transition::kInitToRtr;
    case IBV_QPS_RTS:
      if (from == IBV_QPS_RTR) return Transition::kRtrToRts;
      return from == IBV_QPS_RTS ? Transition::kRtsToRts : Transition::kSendErrorToRts;
    case IBV_QPS_ERR:
      return Transition::kToError;
    default:
      return std::nullopt;
  }
}

ibv_qp_state VerbsStateOf(model::QpState state) {
  // The two agree but for this one.
  return state == model::QpState::kSendError ? IBV_QPS_SQE : static_cast<ibv_qp_state>(state);
}

// The card counts reads in powers of two.
uint32_t ReadDepth(uint32_t wanted) { return std::bit_ceil(wanted); }

// Of a connection whose program gave none. Both ends get the same.
uint32_t FlowLabelOf(uint64_t own_qp, uint64_t remote_qp) {
  uint64_t product = own_qp * remote_qp;
  product ^= product >> 20;
  return (product ^ product >> 40) & 0xf'ffff;
}

// Both commands have one form.
template <bool kJoin>
Task<Errno> ChangeMembership(uverbs::Context& context, Call& call) {
  const auto wanted = call.Request<ib_uverbs_attach_mcast>();
  const auto group = net::IpAddress::V6(wanted.gid);
  uverbs::Qp* qp = co_await Try(context.Find<uverbs::Qp>(call, wanted.qp_handle));
  const auto guard = co_await qp->groups_mutex.Lock(context.kernel().simulation);
  const std::pair membership{group, wanted.mlid};
  if (qp->groups.contains(membership) == kJoin)
    co_return kJoin ? 0 : Explained(EINVAL, "the QP is not attached to {}", ToString(group));
  if (qp->type != IBV_QPT_UD || !group.multicast())
    co_return Explained(EINVAL, "only a UD QP can be attached, and {} must be a multicast address",
                        ToString(group));
  if (!kJoin) qp->groups.erase(membership);
  using Command = std::conditional_t<kJoin, model::AttachToGroup, model::DetachFromGroup>;
  co_await Try(ProviderOf(context).Run(Command{model::QpNumber{qp->number}, group}));
  if (kJoin) qp->groups.insert(membership);
  co_return 0;
}

}  // namespace

Made<uverbs::Qp> Provider::CreateQp(Call& call, ib_uverbs_ex_create_qp wanted,
                                    uverbs::QpParts parts) {
  if (parts.table != nullptr) co_return co_await CreateRssQp(*this, call, wanted, parts);
  const auto ring = call.ProviderRequest<mlx5_ib_create_qp>();
  if (const Errno error = CheckKind(device(), wanted, ring.flags)) co_return error;
  if (parts.xrcd != nullptr) co_return co_await CreateXrcTarget(*this, call, *parts.xrcd);
  if ((ring.flags & MLX5_QP_FLAG_TYPE_DCT) != 0) co_return DcTarget::Create(*this, call, parts);
  if (const Errno error = CheckUar((ring.flags & MLX5_QP_FLAG_UAR_PAGE_INDEX) != 0))
    co_return error;
  const bool initiator = wanted.qp_type == IB_UVERBS_QPT_DRIVER;
  if (initiator && (wanted.max_recv_wr != 0 || wanted.max_recv_sge != 0))
    co_return Explained(EINVAL, "a DC initiator takes no max_recv_wr or max_recv_sge");
  const mlx5_ib_create_qp_dci_streams streams = (ring.flags & MLX5_QP_FLAG_DCI_STREAM) != 0
                                                    ? ring.dci_streams
                                                    : mlx5_ib_create_qp_dci_streams{};
  uverbs::Pd& pd = *parts.pd;
  auto& send_cq = static_cast<Cq&>(*parts.send_cq);
  Cq& receive_cq = parts.receive_cq != nullptr ? static_cast<Cq&>(*parts.receive_cq) : send_cq;
  std::optional<model::SrqNumber> srq;
  if (parts.srq != nullptr && !initiator) srq = static_cast<Srq&>(*parts.srq).number();
  if ((srq || parts.receive_cq == nullptr) && ring.rq_wqe_count != 0) co_return Malformed(EINVAL);
  if (srq && wanted.qp_type == IB_UVERBS_QPT_RAW_PACKET) {
    co_return device().Refuse("a raw packet QP with an SRQ");
  }
  if (wanted.max_recv_wr > kMaxQueueEntries || ring.rq_wqe_count > kMaxQueueEntries ||
      ring.sq_wqe_count > kMaxQueueEntries ||
      ring.rq_wqe_shift > std::countr_zero(Capabilities::kMaxReceiveWqeBytes)) {
    co_return Explained(EINVAL,
                        "max_send_wr {} or max_recv_wr {}, with their segments and inline data, "
                        "need more than the {} entries of a queue",
                        wanted.max_send_wr, wanted.max_recv_wr, kMaxQueueEntries);
  }
  const std::optional<model::QpType> type = TypeOf(wanted.qp_type);
  if (!type) co_return co_await RawQp::Create(*this, call, wanted, pd, send_cq, receive_cq);

  const bool scatter = (ring.flags & MLX5_QP_FLAG_SCATTER_CQE) != 0;
  const uint32_t stride = std::max(1U << ring.rq_wqe_shift, model::DataSegment::kBytes);
  const uint32_t bytes = ring.rq_wqe_count * stride + ring.sq_wqe_count * model::kBasicBlockBytes;
  auto rings = PinRings(*this, call.syscall, ring.buf_addr, bytes, ring.db_addr);
  if (!rings.ok()) co_return rings.error();
  const model::CreateQp shape{
      .type = *type,
      .pd = NumberOf(pd),
      .buffer = PagesOf(*rings),
      .record = rings->record->address(),
      .receive_entries = ring.rq_wqe_count,
      .receive_stride = stride,
      .send_blocks = ring.sq_wqe_count,
      .send_cq = send_cq.number(),
      .receive_cq = receive_cq.number(),
      .user_index = ring.uidx & kUserIndexMask,
      .srq = srq,
      .scatter_receives = scatter && (type == model::QpType::kRc || type == model::QpType::kUc),
      // A response that comes inside its CQE would be lost without one.
      .scatter_responses =
          scatter && (type == model::QpType::kRc || initiator) &&
          (wanted.sq_sig_all != 0 || (ring.flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE) != 0),
      .blocks_own_multicast =
          (wanted.create_flags & IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK) != 0,
      .log_streams = streams.log_num_concurent,
      .log_failed_streams = streams.log_num_errored};
  // Linux gives no user the QPs of XRC, which contexts can share.
  const auto number = co_await Try(type == model::QpType::kXrc ? Run(shape) : RunAsUser(shape));
  call.ProviderRespond(mlx5_ib_create_qp_resp{});
  co_return {std::make_unique<Qp>(*this, number, shape, std::move(*rings))};
}

Qp::Qp(Provider& provider, model::QpNumber qp, const model::CreateQp& shape, Rings rings)
    : provider_(provider),
      receive_entries_(shape.receive_entries),
      receive_stride_(shape.receive_stride),
      send_blocks_(shape.send_blocks),
      xrcd_(shape.xrcd),
      rings_(std::move(rings)) {
  number = static_cast<uint32_t>(qp);
  provider_.device().qps().emplace(qp, this);
  if (rings_.buffer != nullptr) rings_.buffer->OnLost([this] { Abandon(); });
}

Qp::~Qp() { EraseIfMappedTo(provider_.device().qps(), card_number(), this); }

void Qp::Abandon() {
  if (provider_.alive() && !shared()) provider_.device().driver().nic().Abandon(card_number());
}

std::unique_ptr<Qp> Qp::Share(Provider& provider) const {
  auto other =
      std::make_unique<Qp>(provider, card_number(), model::CreateQp{.xrcd = xrcd_}, Rings{});
  other->type = type;
  other->state = state;
  other->port = port;
  other->access_ = access_;
  other->responder_reads_ = responder_reads_;
  return other;
}

std::optional<uverbs::Masks> Qp::MasksOf(ibv_qp_state from, ibv_qp_state to) const {
  return type == IBV_QPT_DRIVER ? MasksOfDcInitiator(from, to) : uverbs::Qp::MasksOf(from, to);
}

Task<Errno> Qp::Modify(Call& /*call*/, ibv_qp_state from, ibv_qp_state to,
                       const ib_uverbs_modify_qp& change, const uverbs::Path& path) {
  const auto has = [&](uint32_t attribute) { return (change.attr_mask & attribute) != 0; };
  const std::optional<Transition> transition = TransitionOf(from, to);
  if (!transition) co_return provider_.device().Refuse("a QP in the state SQD", EINVAL);

  if (has(IBV_QP_AV) && !IsStaticRate(change.dest.static_rate))
    co_return Explained(EINVAL, "static_rate is {}, which is no rate that the card has. Use 0",
                        change.dest.static_rate);

  const uint32_t access = has(IBV_QP_ACCESS_FLAGS) ? change.qp_access_flags : access_;
  const uint8_t reads =
      has(IBV_QP_MAX_DEST_RD_ATOMIC) ? change.max_dest_rd_atomic : responder_reads_;
  ModifyQp command{
      .qp = card_number(),
      .transition = *transition,
      .attributes = {
          .rights = RightsOf(reads != 0 ? access : access & IBV_ACCESS_REMOTE_WRITE),
          .qkey = change.qkey,
          .mtu = MtuBytes(has(IBV_QP_PATH_MTU) ? change.path_mtu : uint8_t{IBV_MTU_4096}),
          .path = Device::AddressPathOf(path),
          .remote_qp = model::QpNumber{change.dest_qp_num & net::Psn::kMask},
          .receive_psn = net::Psn(change.rq_psn),
          .responder_reads = reads != 0 ? ReadDepth(reads) : 0,
          .min_rnr_timer = static_cast<uint8_t>(change.min_rnr_timer % 32),
          .send_psn = net::Psn(change.sq_psn),
          .ack_timeout = static_cast<uint8_t>(change.timeout % 32),
          .retry_count = static_cast<uint8_t>(change.retry_cnt % 8),
          .rnr_retry = static_cast<uint8_t>(change.rnr_retry % 8),
          .requester_reads = ReadDepth(change.max_rd_atomic)}};
  if (has(IBV_QP_DEST_QPN) && command.attributes.path.flow_label == 0) {
    command.attributes.path.udp_source_port =
        Device::SourcePortOf(FlowLabelOf(number, change.dest_qp_num));
  }
  if (has(IBV_QP_ACCESS_FLAGS | IBV_QP_MAX_DEST_RD_ATOMIC)) {
    command.optional |= ModifyQp::kRemoteWrite;
    if (type != IBV_QPT_UC) command.optional |= ModifyQp::kRemoteRead | ModifyQp::kRemoteAtomic;
  }
  if (has(IBV_QP_QKEY)) command.optional |= ModifyQp::kQkey;
  if (has(IBV_QP_MIN_RNR_TIMER)) command.optional |= ModifyQp::kMinRnrTimer;
  const Errno error = (co_await provider_.Run(command)).error();
  // A card that has failed has stopped the QP too.
  if (!provider_.alive()) co_return to == IBV_QPS_ERR || to == IBV_QPS_RESET ? 0 : error;
  if (error != 0) co_return error;

  for (auto [each, end] = provider_.device().qps().equal_range(card_number()); each != end;
       ++each) {
    each->second->state = to;
    if (has(IBV_QP_PORT)) each->second->port = change.port_num;
    each->second->access_ = access;
    each->second->responder_reads_ = reads;
  }
  if (to == IBV_QPS_RESET || from == IBV_QPS_RESET) OnReset(to == IBV_QPS_RESET);
  co_return 0;
}

// Libraries clear the record after a reset.
void Qp::OnReset(bool entered) {
  if (rings_.record == nullptr) return;
  if (entered) return rings_.record->Unwatch();
  WatchSendQueue(provider_, *rings_.record, number,
                 {rings_.buffer.get(), uint64_t{receive_entries_} * receive_stride_, send_blocks_});
}

Task<Errno> Qp::Query(ib_uverbs_query_qp_resp& response) {
  const auto status = co_await Try(provider_.Run(model::QueryQp{card_number()}));
  const model::QpAttributes& now = status.attributes;
  response = {
      .max_recv_wr = receive_entries_,
      .max_recv_sge = receive_entries_ == 0 ? 0 : receive_stride_ / model::DataSegment::kBytes,
      .qkey = now.qkey,
      .rq_psn = now.receive_psn.value(),
      .sq_psn = now.send_psn.value(),
      .dest_qp_num = static_cast<uint32_t>(now.remote_qp),
      .qp_access_flags = (now.rights.remote_read ? IBV_ACCESS_REMOTE_READ : 0U) |
                         (now.rights.remote_write ? IBV_ACCESS_REMOTE_WRITE : 0U) |
                         (now.rights.remote_atomic ? IBV_ACCESS_REMOTE_ATOMIC : 0U),
      .qp_state = static_cast<uint8_t>(VerbsStateOf(status.state)),
      .path_mtu = MtuCode(now.mtu),
      .max_rd_atomic = static_cast<uint8_t>(now.requester_reads),
      .max_dest_rd_atomic = static_cast<uint8_t>(now.responder_reads),
      .min_rnr_timer = now.min_rnr_timer,
      .port_num = uverbs::kPort,
      .timeout = now.ack_timeout,
      .retry_cnt = now.retry_count,
      .rnr_retry = now.rnr_retry};
  if (type != IBV_QPT_UD) {
    response.dest = {.flow_label = now.path.flow_label,
                     .sgid_index = now.path.source_gid_index,
                     .hop_limit = now.path.hop_limit,
                     .traffic_class = now.path.traffic_class,
                     .is_global = 1,
                     .port_num = uverbs::kPort};
    CopyBytes(now.path.gid.bytes, response.dest.dgid);
  }
  FinishQuery(response);
  co_return 0;
}

Task<Errno> Qp::Destroy() {
  if (provider_.alive() && shared()) co_return 0;
  // Linux goes on whatever the card answers.
  if (state != IBV_QPS_RESET) {
    static_cast<void>(
        co_await provider_.Run(ModifyQp{.qp = card_number(), .transition = Transition::kToReset}));
  }
  static_cast<void>(co_await provider_.Run(model::DestroyQp{card_number()}));
  co_return 0;
}

uverbs::Operations MulticastOperations() {
  return {
      {.name = "multicast",
       .run = ChangeMembership<true>,
       .writes = {{IB_USER_VERBS_CMD_ATTACH_MCAST, sizeof(ib_uverbs_attach_mcast)}}},
      {.name = "the end of multicast",
       .run = ChangeMembership<false>,
       .writes = {{IB_USER_VERBS_CMD_DETACH_MCAST, sizeof(ib_uverbs_detach_mcast)}}},
  };
}

}  // namespace weft::process::mlx5
