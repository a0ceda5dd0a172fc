#include "tests/fuzz/library.h"

#include <rdma/ib_user_ioctl_cmds.h>

namespace weft::fuzz {
namespace {

using process::uverbs::kExtended;
using process::uverbs::kPort;

constexpr uint32_t kAccess =
    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

// What each step must bring.
uint32_t MaskFor(uint8_t type, uint8_t state) {
  constexpr uint32_t kPartition = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
  const bool reliable = type != IBV_QPT_UC;
  if (type == IBV_QPT_RAW_PACKET) return state == IBV_QPS_INIT ? IBV_QP_PORT : 0;
  if (type == IBV_QPT_UD || type == IBV_QPT_DRIVER) {
    if (state == IBV_QPS_INIT) return kPartition | IBV_QP_QKEY;
    return state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0;
  }
  switch (state) {
    case IBV_QPS_INIT:
      return kPartition | IBV_QP_ACCESS_FLAGS;
    case IBV_QPS_RTR:
      return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
             (reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
    case IBV_QPS_RTS:
      return IBV_QP_SQ_PSN | (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                             IBV_QP_MAX_QP_RD_ATOMIC
                                       : 0);
    default:
      return 0;
  }
}

}  // namespace

void Library::Start() {
  if (input_.OneIn(4)) {
    context_.RunMethod(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT, ContextRequest());
    context_.RunMethod(UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC);
  } else {
    Run(IB_USER_VERBS_CMD_GET_CONTEXT, ib_uverbs_get_context{}, ContextRequest());
  }
  pd_ = Run(IB_USER_VERBS_CMD_ALLOC_PD, ib_uverbs_alloc_pd{}).Common();
  Register();
  MakeCq();
}

// The last that the device has: of IPv4 and RoCE v2, if there is a choice.
uint8_t Library::GidIndex() const {
  uint8_t index = 0;
  while (context_.host().device().GidAt(index + 1)) ++index;
  return index;
}

net::IpAddress Library::Gid() const {
  return context_.host().device().GidAt(GidIndex()).value_or(process::uverbs::Gid{}).address;
}

void Library::Register() {
  data_ = program_.Allocate(3 * Bus::kPageBytes);
  const auto region =
      Run(IB_USER_VERBS_CMD_REG_MR,
          ib_uverbs_reg_mr{.start = data_.address,
                           .length = data_.bytes.size(),
                           .hca_va = data_.address,
                           .pd_handle = pd_,
                           .access_flags = kAccess | (input_.OneIn(4) ? IBV_ACCESS_ON_DEMAND : 0U)})
          .Common<ib_uverbs_reg_mr_resp>();
  region_ = region.mr_handle;
  key_ = region.lkey;
}

void Library::ChangeRegion() {
  if (input_.OneIn(3)) return (void)Run(IB_USER_VERBS_CMD_DEREG_MR, region_);
  Run(IB_USER_VERBS_CMD_REREG_MR, ib_uverbs_rereg_mr{.mr_handle = region_,
                                                     .flags = input_.Below(8),
                                                     .start = data_.address,
                                                     .length = input_.Below(data_.bytes.size()),
                                                     .hca_va = data_.address,
                                                     .pd_handle = pd_,
                                                     .access_flags = input_.Below(128) ^ kAccess});
}

driver::Segment Library::Segment() {
  return {data_.address + input_.Below(256), input_.Below(input_.OneOf({32, 1024, 9000})), key_};
}

void Library::MakeCq() {
  ib_uverbs_ex_create_cq wanted{.cqe = input_.OneOf({32U, 2U}), .comp_channel = -1};
  if (input_.OneIn(4)) {
    Run(IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, ib_uverbs_create_comp_channel{});
    wanted.comp_channel = program_.given();
  }
  cq_ = Run(kExtended | IB_USER_VERBS_EX_CMD_CREATE_CQ, wanted, CqRequest());
}

Library::Qp& Library::MakeQp() {
  Qp& qp = qps_.emplace_back();
  ib_uverbs_ex_create_qp wanted{.pd_handle = pd_,
                                .send_cq_handle = cq_.Common(),
                                .recv_cq_handle = cq_.Common(),
                                .max_send_wr = kDepth - 1,
                                .max_recv_wr = kDepth - 1,
                                .max_send_sge = 2,
                                .max_recv_sge = 2,
                                .max_inline_data = 32};
  const std::vector<uint8_t> provider_request = QpRequest(qp, wanted);
  qp.created = Run(kExtended | IB_USER_VERBS_EX_CMD_CREATE_QP, wanted, provider_request);
  qp.handle = qp.created.Common();
  qp.number = qp.created.Common<ib_uverbs_create_qp_resp>().qpn;
  qp.type = wanted.qp_type;
  return qp;
}

void Library::Move(const Qp& qp, uint8_t state, const net::IpAddress& to) {
  const uint32_t step = state - IBV_QPS_INIT;
  const uint32_t mask =
      qp.masks && step < qp.masks->size() ? (*qp.masks)[step] : MaskFor(qp.type, state);
  ib_uverbs_modify_qp change{
      .dest = {.sgid_index = GidIndex(), .is_global = 1, .port_num = kPort},
      .qp_handle = qp.handle,
      .attr_mask = (IBV_QP_STATE | mask) ^ (input_.OneIn(8) ? 1U << input_.Below(26) : 0),
      .qkey = kQkey,
      .dest_qp_num = qp.peer,
      .qp_access_flags = kAccess,
      .qp_state = state,
      .path_mtu = IBV_MTU_1024,
      .max_rd_atomic = 1,
      .max_dest_rd_atomic = 1,
      .min_rnr_timer = 1,
      .port_num = kPort,
      .timeout = 8,
      .retry_cnt = 2,
      .rnr_retry = 2};
  CopyBytes(to.bytes, change.dest.dgid);
  Run(IB_USER_VERBS_CMD_MODIFY_QP, change);
}

void Library::MakeAh(const net::IpAddress& to) {
  ib_uverbs_create_ah wanted{
      .pd_handle = pd_,
      .attr = {.grh = {.sgid_index = GidIndex()}, .is_global = 1, .port_num = kPort}};
  CopyBytes(to.bytes, wanted.attr.grh.dgid);
  ah_ = Run(IB_USER_VERBS_CMD_CREATE_AH, wanted);
}

void Library::Connect(Library& peer) {
  const size_t own = qps_.size();
  MakeQp();
  Qp& far = peer.MakeQp();
  Qp& near = qps_[own];
  near.peer = far.number;
  far.peer = near.number;
  for (const uint8_t state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    Move(near, state, peer.Gid());
    peer.Move(far, state, Gid());
  }
  if (near.type == IBV_QPT_UD || near.type == IBV_QPT_DRIVER) MakeAh(peer.Gid());
}

void Library::Store(uint64_t offset, ByteSpan bytes) {
  input_.MaybeDamage(8, bytes);
  program_.WriteFile(context_.file(), offset, bytes);
}

Library::Qp Library::SomeQp() {
  if (qps_.empty()) return {};
  return input_.OneIn(4) ? input_.Among(qps_) : qps_.back();
}

void Library::Act() {
  switch (input_.Below(16)) {
    case 0:
      return input_.OneIn(4) ? Register() : ChangeRegion();
    case 1:
      return input_.OneIn(2) ? MakeCq() : MakeAh(Gid());
    case 2:
      return (void)Run(input_.OneOf({IB_USER_VERBS_CMD_QUERY_QP, IB_USER_VERBS_CMD_DESTROY_QP}),
                       ib_uverbs_query_qp{.qp_handle = SomeQp().handle});
    case 3:
      return program_.Drain(input_.Below(Program::kFiles));
    case 4:
      return context_.AskAside(SomeQp().handle);
    case 5:
      return (void)MakeQp();
    case 6:
    case 7:
    case 8:
      return context_.RunAny();
    default:
      return Specialise();
  }
}

void Library::ActWith(Library& peer) {
  const uint32_t choice = input_.Below(8);
  if (qps_.empty() || choice == 7) Connect(peer);
  Qp& qp = input_.OneIn(4) ? input_.Among(qps_) : qps_.back();
  if (choice == 6) return Move(qp, input_.Below(IBV_QPS_UNKNOWN), peer.Gid());
  for (Qp& far : peer.qps_) {
    if (choice < 5 && far.number == qp.peer) peer.PostReceive(far);
  }
  if (choice < 6) PostSend(qp, peer.Segment());
}

}  // namespace weft::fuzz
