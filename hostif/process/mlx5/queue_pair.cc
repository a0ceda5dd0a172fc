#include "hostif/process/mlx5/queue_pair.h"

#include <endian.h>

#include <algorithm>
#include <array>

#include "hostif/process/mlx5/memory_keys.h"
#include "hostif/process/mlx5/raw_qp.h"
#include "model/roce/layout/bar.h"
#include "model/roce/layout/wqe.h"

namespace weft::process::mlx5 {
namespace {

using roce::Capabilities;
using roce::ModifyQp;
using roce::Transition;

constexpr uint32_t kBlueFlameBytes = 256;
constexpr uint32_t kMostQueueEntries = 1 << Capabilities::kLogMaxQueueEntries;

std::optional<roce::QpType> TypeOf(uint8_t type) {
  switch (type) {
    case IB_UVERBS_QPT_RC:
      return roce::QpType::kRc;
    case IB_UVERBS_QPT_UC:
      return roce::QpType::kUc;
    case IB_UVERBS_QPT_UD:
      return roce::QpType::kUd;
    case IB_UVERBS_QPT_XRC_INI:
      return roce::QpType::kXrc;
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
  // UCX learns whether there is DC by asking for such a QP, so this is worth no finding.
  if (!raw && !TypeOf(wanted.qp_type)) return EOPNOTSUPP;
  if ((wanted.create_flags & ~(raw ? IB_UVERBS_QP_CREATE_CVLAN_STRIPPING : 0)) != 0) {
    return device.Refuse("a QP with creation flags");
  }
  if ((flags & ~(raw ? kRawOptions : kOptions)) != 0) {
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

ibv_qp_state VerbsStateOf(roce::QpState state) {
  // The two agree but for this one.
  return state == roce::QpState::kSendError ? IBV_QPS_SQE : static_cast<ibv_qp_state>(state);
}

// The card counts reads in powers of two.
uint32_t ReadDepth(uint32_t wanted) { return std::bit_ceil(wanted); }

// Both commands have one form.
template <bool kJoin>
Task<Errno> ChangeMembership(verbs::Context& context, Call& call) {
  const auto wanted = call.Request<ib_uverbs_attach_mcast>();
  const auto group = net::IpAddress::V6(wanted.gid);
  Qp* qp = context.Find<Qp>(wanted.qp_handle);
  if (qp == nullptr || qp->type != IBV_QPT_UD || !group.multicast()) co_return EINVAL;
  if (qp->groups.contains(group) == kJoin) co_return kJoin ? 0 : EINVAL;
  using Command = std::conditional_t<kJoin, roce::AttachToGroup, roce::DetachFromGroup>;
  const auto done = co_await ProviderOf(context).Run(Command{roce::QpNumber{qp->number}, group});
  if (!done.ok()) co_return done.error();
  if (kJoin) {
    qp->groups.insert(group);
  } else {
    qp->groups.erase(group);
  }
  co_return 0;
}

}  // namespace

void RingSendQueue(Provider& provider, uint32_t number, size_t request_bytes) {
  std::array<uint8_t, kBlueFlameBytes> doorbell{};
  Set(doorbell, roce::ControlSegment::kQueue, number);
  provider.Ring(roce::UarLayout::kSend,
                ByteView(doorbell).first(std::max(request_bytes, sizeof(uint64_t))));
}

Made<verbs::Qp> Provider::CreateQp(Call& call, ib_uverbs_ex_create_qp wanted, verbs::Pd& pd,
                                   verbs::Cq& send_cq, verbs::Cq& receive_cq) {
  return MakeQp(call, wanted, static_cast<Pd&>(pd), static_cast<Cq&>(send_cq),
                static_cast<Cq&>(receive_cq), std::nullopt);
}

Made<verbs::Qp> Provider::MakeQp(Call& call, ib_uverbs_ex_create_qp wanted, Pd& pd, Cq& send_cq,
                                 Cq& receive_cq, std::optional<roce::SrqNumber> srq) {
  const auto ring = call.ProviderRequest<mlx5_ib_create_qp>();
  if (const Errno error = CheckKind(device(), wanted, ring.flags)) co_return error;
  if (wanted.max_recv_wr > kMostQueueEntries || ring.rq_wqe_count > kMostQueueEntries ||
      ring.sq_wqe_count > kMostQueueEntries ||
      ring.rq_wqe_shift > std::countr_zero(Capabilities::kMaxReceiveWqeBytes)) {
    co_return EINVAL;
  }
  const std::optional<roce::QpType> type = TypeOf(wanted.qp_type);
  if (!type) co_return co_await RawQp::Create(*this, call, wanted, pd, send_cq, receive_cq);

  const bool scatter = (ring.flags & MLX5_QP_FLAG_SCATTER_CQE) != 0;
  const uint32_t stride = std::max(1U << ring.rq_wqe_shift, roce::DataSegment::kBytes);
  const uint32_t bytes = ring.rq_wqe_count * stride + ring.sq_wqe_count * roce::kBasicBlockBytes;
  auto rings = PinRings(*this, call.caller, ring.buf_addr, bytes, ring.db_addr);
  if (!rings.ok()) co_return rings.error();
  const roce::CreateQp shape{
      .type = *type,
      .pd = pd.number,
      .buffer = PagesOf(*rings),
      .record = rings->record->address(),
      .receive_entries = ring.rq_wqe_count,
      .receive_stride = stride,
      .send_blocks = ring.sq_wqe_count,
      .send_cq = send_cq.number(),
      .receive_cq = receive_cq.number(),
      .user_index = ring.uidx & kUserIndexMask,
      .srq = srq,
      .scatter_receives = scatter && (type == roce::QpType::kRc || type == roce::QpType::kUc),
      // A response that comes inside its CQE would be lost without one.
      .scatter_responses =
          scatter && type == roce::QpType::kRc &&
          (wanted.sq_sig_all != 0 || (ring.flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE) != 0)};
  const auto number = co_await Run(shape);
  if (!number.ok()) co_return number.error();
  call.ProviderRespond(mlx5_ib_create_qp_resp{});
  co_return {std::make_unique<Qp>(*this, *number, shape, std::move(*rings))};
}

Qp::Qp(Provider& provider, roce::QpNumber qp, const roce::CreateQp& shape, Rings rings)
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

Qp::~Qp() { Unlist(provider_.device().qps(), card_number(), this); }

void Qp::Abandon() {
  if (provider_.alive() && !shared()) provider_.device().driver().nic().Abandon(card_number());
}

std::unique_ptr<Qp> Qp::Share(Provider& provider) const {
  auto other =
      std::make_unique<Qp>(provider, card_number(), roce::CreateQp{.xrcd = xrcd_}, Rings{});
  other->type = type;
  other->state = state;
  other->access_ = access_;
  other->responder_reads_ = responder_reads_;
  return other;
}

Task<Errno> Qp::Modify(ibv_qp_state from, ibv_qp_state to, const ib_uverbs_modify_qp& change,
                       const verbs::Path& path) {
  const auto has = [&](uint32_t attribute) { return (change.attr_mask & attribute) != 0; };
  const std::optional<Transition> transition = TransitionOf(from, to);
  if (!transition) co_return provider_.device().Refuse("a QP in the state SQD", EINVAL);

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
          .remote_qp = roce::QpNumber{change.dest_qp_num & net::Psn::kMask},
          .receive_psn = net::Psn(change.rq_psn),
          .responder_reads = ReadDepth(reads),
          .min_rnr_timer = static_cast<uint8_t>(change.min_rnr_timer % 32),
          .send_psn = net::Psn(change.sq_psn),
          .ack_timeout = static_cast<uint8_t>(change.timeout % 32),
          .retry_count = static_cast<uint8_t>(change.retry_cnt % 8),
          .rnr_retry = static_cast<uint8_t>(change.rnr_retry % 8),
          .requester_reads = ReadDepth(change.max_rd_atomic)}};
  if (has(IBV_QP_ACCESS_FLAGS | IBV_QP_MAX_DEST_RD_ATOMIC)) {
    command.optional |= ModifyQp::kRemoteRead | ModifyQp::kRemoteWrite | ModifyQp::kRemoteAtomic;
  }
  if (has(IBV_QP_QKEY)) command.optional |= ModifyQp::kQkey;
  if (has(IBV_QP_MIN_RNR_TIMER)) command.optional |= ModifyQp::kMinRnrTimer;
  if (const Errno error = (co_await provider_.Run(command)).error()) co_return error;

  for (auto [each, end] = provider_.device().qps().equal_range(card_number()); each != end;
       ++each) {
    each->second->state = to;
    each->second->access_ = access;
    each->second->responder_reads_ = reads;
  }
  if (rings_.record == nullptr) co_return 0;
  // The library clears the record after a reset.
  if (to == IBV_QPS_RESET) rings_.record->Unwatch();
  if (from == IBV_QPS_RESET) {
    rung_ = 0;
    rings_.record->Watch({roce::UarLayout::kSend, number},
                         [this](ByteView counter) { Ring(counter); });
  }
  co_return 0;
}

// A short request that comes alone travels in the doorbell, as the library would have it do if the
// page could combine writes.
void Qp::Ring(ByteView counter) {
  const auto posted = static_cast<uint16_t>(be32toh(FromBytes<uint32_t>(counter)));
  const uint16_t first = std::exchange(rung_, posted);
  const uint32_t bytes = static_cast<uint16_t>(posted - first) * roce::kBasicBlockBytes;
  const bool alone =
      bytes == roce::kBasicBlockBytes ||
      (bytes <= kBlueFlameBytes && bytes - RequestBytes(first) < roce::kBasicBlockBytes);
  RingSendQueue(provider_, number, alone ? bytes : 0);
}

uint32_t Qp::RequestBytes(uint16_t index) const {
  std::array<uint8_t, roce::ControlSegment::kBytes> control{};
  const uint64_t block = index & (send_blocks_ - 1);
  const uint64_t offset =
      uint64_t{receive_entries_} * receive_stride_ + block * roce::kBasicBlockBytes;
  if (send_blocks_ == 0 || !rings_.buffer->Read(offset, control)) return 0;
  return Get(control, roce::ControlSegment::kOctwords) * roce::kOctwordBytes;
}

Task<Errno> Qp::Query(ib_uverbs_query_qp_resp& response) {
  const auto status = co_await provider_.Run(roce::QueryQp{card_number()});
  if (!status.ok()) co_return status.error();
  const roce::QpAttributes& now = status->attributes;
  const uint8_t port = status->state == roce::QpState::kReset ? 0 : verbs::kPort;
  response = {
      .max_recv_wr = receive_entries_,
      .max_recv_sge = receive_entries_ == 0 ? 0 : receive_stride_ / roce::DataSegment::kBytes,
      .qkey = now.qkey,
      .rq_psn = now.receive_psn.value(),
      .sq_psn = now.send_psn.value(),
      .dest_qp_num = static_cast<uint32_t>(now.remote_qp),
      .qp_access_flags = (now.rights.remote_read ? IBV_ACCESS_REMOTE_READ : 0U) |
                         (now.rights.remote_write ? IBV_ACCESS_REMOTE_WRITE : 0U) |
                         (now.rights.remote_atomic ? IBV_ACCESS_REMOTE_ATOMIC : 0U),
      .qp_state = static_cast<uint8_t>(VerbsStateOf(status->state)),
      .path_mtu = MtuCode(now.mtu),
      .max_rd_atomic = static_cast<uint8_t>(now.requester_reads),
      .max_dest_rd_atomic = static_cast<uint8_t>(now.responder_reads),
      .min_rnr_timer = now.min_rnr_timer,
      .port_num = port,
      .timeout = now.ack_timeout,
      .retry_cnt = now.retry_count,
      .rnr_retry = now.rnr_retry};
  if (type != IBV_QPT_UD && port != 0) {
    response.dest = {.flow_label = now.path.flow_label,
                     .sgid_index = now.path.source_gid_index,
                     .hop_limit = now.path.hop_limit,
                     .traffic_class = now.path.traffic_class,
                     .is_global = 1,
                     .port_num = port};
    CopyBytes(now.path.gid.bytes, response.dest.dgid);
  }
  co_return 0;
}

Task<Errno> Qp::Destroy() {
  if (provider_.alive() && shared()) co_return 0;
  co_return (co_await provider_.Run(roce::DestroyQp{card_number()})).error();
}

verbs::Operations MulticastOperations() {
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
