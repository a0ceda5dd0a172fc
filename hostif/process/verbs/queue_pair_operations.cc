// Operations on queue pairs and address handles.
#include <rdma/ib_user_ioctl_cmds.h>

#include "hostif/process/finding_kinds.h"
#include "hostif/process/verbs/context.h"
#include "hostif/process/verbs/operation.h"
#include "hostif/process/verbs/qp_states.h"
#include "model/core/timer.h"

namespace weft::process::verbs {
namespace {

using enum Binding::Kind;
using QpRequest = ib_uverbs_ex_create_qp;
using QpResponse = ib_uverbs_create_qp_resp;

constexpr uint32_t kKnownAttributes = ((IBV_QP_DEST_QPN << 1) - 1) | IBV_QP_RATE_LIMIT;
// How long Linux waits for a neighbour to answer.
constexpr double kNeighbourSeconds = 1;

// Finds the Ethernet address at which the path begins.
Task<Result<Path>> Resolve(const Device& device, Path path) {
  if (path.gid_index >= device.QueryPort().gid_tbl_len) co_return EINVAL;
  const std::optional<Gid> source = device.GidAt(path.gid_index);
  if (!source) co_return ENODATA;
  const Interface* interface = device.identity().interface;
  if (interface == nullptr) co_return path;

  const Network& network = device.kernel().network;
  // These follow from the address itself, so no neighbour has to answer.
  if (path.destination.multicast() ||
      (path.destination.link_local() && source->type == IB_UVERBS_GID_TYPE_ROCE_V1)) {
    path.mac = network.Resolve(*interface, path.destination).value();

    co_return path;
  }
  if (path.destination.is_v4() != source->address.is_v4()) {
    device.kernel().simulation.findings().Record(
        kUnresolvedAddress, device.identity().place, path.gid_index,
        "cannot reach {} from GID index {}, {}: one is IPv4 and the other is not. Use the same "
        "kind of GID on both sides.",
        ToString(path.destination), path.gid_index, ToString(source->address));
    co_return EINVAL;
  }
  if (const std::optional<net::MacAddress> mac = network.Resolve(*interface, path.destination)) {
    path.mac = *mac;
    path.hop_limit = kHopLimit;
    co_return path;
  }
  device.ReportUnresolved(path.destination);
  if (network.RouteTo(path.destination) == nullptr) co_return ENETUNREACH;
  Awaited<Errno> silence;
  Timer timer(device.kernel().simulation, [end = silence.Callback()] { end(ETIMEDOUT); });
  timer.After(Seconds(kNeighbourSeconds));
  co_return co_await silence;
}

// From either of the ABI's two forms of a route.
template <typename Route>
Path PathOf(const Route& route, uint8_t service_level) {
  return {.destination = net::IpAddress::V6(route.dgid),
          .gid_index = route.sgid_index,
          .hop_limit = route.hop_limit,
          .traffic_class = route.traffic_class,
          .service_level = service_level,
          .flow_label = route.flow_label};
}

Task<Errno> CreateAh(Context& context, Call& call) {
  const auto wanted = call.Request<ib_uverbs_create_ah>();
  Pd* pd = context.Find<Pd>(wanted.pd_handle);
  if (pd == nullptr) co_return context.WhyNot(wanted.pd_handle);
  if (wanted.attr.port_num != kPort || wanted.attr.is_global == 0) co_return EINVAL;
  const auto path = co_await Resolve(context.device(), PathOf(wanted.attr.grh, wanted.attr.sl));
  if (!path.ok()) co_return path.error();
  auto ah = co_await context.provider().CreateAh(call, *pd, *path);
  if (!ah.ok()) co_return ah.error();
  call.Respond(ib_uverbs_create_ah_resp{context.Add(call, std::move(*ah), {pd}).handle});
  co_return 0;
}

Made<Qp> MakeQp(Context& context, Call& call, QpRequest wanted) {
  if ((wanted.comp_mask & ~IB_UVERBS_CREATE_QP_MASK_IND_TABLE) != 0) co_return EINVAL;
  if (wanted.comp_mask != 0 || wanted.is_srq != 0 || wanted.qp_type == IB_UVERBS_QPT_XRC_INI ||
      wanted.qp_type == IB_UVERBS_QPT_XRC_TGT) {
    co_return co_await context.provider().CreateSharingQp(call, wanted);
  }
  Pd* pd = context.Find<Pd>(wanted.pd_handle);
  Cq* send_cq = context.Find<Cq>(wanted.send_cq_handle);
  Cq* receive_cq = context.Find<Cq>(wanted.recv_cq_handle);
  if (pd == nullptr) co_return context.WhyNot(wanted.pd_handle);
  if (send_cq == nullptr) co_return context.WhyNot(wanted.send_cq_handle);
  if (receive_cq == nullptr) co_return context.WhyNot(wanted.recv_cq_handle);
  auto made = co_await context.provider().CreateQp(call, wanted, *pd, *send_cq, *receive_cq);
  if (made.ok()) (*made)->uses = {pd, send_cq, receive_cq};
  co_return std::move(made);
}

Task<Errno> CreateQp(Context& context, Call& call) {
  auto wanted = call.Request<QpRequest>();
  if ((wanted.create_flags & IB_UVERBS_QP_CREATE_SQ_SIG_ALL) != 0) wanted.sq_sig_all = 1;
  wanted.create_flags &= ~IB_UVERBS_QP_CREATE_SQ_SIG_ALL;
  auto made = co_await MakeQp(context, call, wanted);
  if (!made.ok()) co_return made.error();
  const std::vector<Object*> uses = (*made)->uses;
  Qp& qp = context.Add(call, std::move(*made), uses);
  qp.user_handle = wanted.user_handle;
  qp.type = static_cast<ibv_qp_type>(wanted.qp_type);
  qp.signal_all = wanted.sq_sig_all != 0;
  call.Respond(ib_uverbs_ex_create_qp_resp{
      .base = {.qp_handle = qp.handle,
               .qpn = qp.number,
               .max_send_wr = wanted.max_send_wr,
               .max_recv_wr = wanted.max_recv_wr,
               .max_send_sge = wanted.max_send_sge,
               .max_recv_sge = wanted.max_recv_sge,
               .max_inline_data = wanted.max_inline_data},
      .response_length = call.ResponseLength<ib_uverbs_ex_create_qp_resp>()});
  co_return 0;
}

// Nothing if the values suit the device.
std::optional<std::string> CheckValues(const Device& device, const ib_uverbs_modify_qp& change) {
  const auto has = [&](uint32_t attribute) { return (change.attr_mask & attribute) != 0; };
  const ib_uverbs_query_device_resp limits = device.QueryDevice().base;
  if ((has(IBV_QP_STATE) && change.qp_state > IBV_QPS_ERR) ||
      (has(IBV_QP_CUR_STATE) && change.cur_qp_state > IBV_QPS_ERR)) {
    return "was given a state that does not exist.";
  }
  if ((has(IBV_QP_PORT) && change.port_num != kPort) ||
      (has(IBV_QP_AV) && change.dest.port_num != kPort)) {
    return "was given a port that does not exist. The device has only port 1.";
  }
  if (has(IBV_QP_AV) && change.dest.is_global == 0) {
    return "was given a path without a GID. On Ethernet there are no LIDs: set is_global and a "
           "GID index, such as 3.";
  }
  if (has(IBV_QP_ALT_PATH)) return "was given an alternate path, which only InfiniBand has.";
  if (has(IBV_QP_PKEY_INDEX) && change.pkey_index >= limits.max_pkeys) {
    return "was given a P_Key index beyond the table.";
  }
  if (has(IBV_QP_PATH_MTU) && (change.path_mtu < IBV_MTU_256 || change.path_mtu > IBV_MTU_4096)) {
    return "was given a path MTU that is none of IBV_MTU_256 to IBV_MTU_4096.";
  }
  if ((has(IBV_QP_MAX_QP_RD_ATOMIC) && change.max_rd_atomic > limits.max_qp_init_rd_atom) ||
      (has(IBV_QP_MAX_DEST_RD_ATOMIC) && change.max_dest_rd_atomic > limits.max_qp_rd_atom)) {
    return fmt::format("cannot have more than {} reads in flight.", limits.max_qp_rd_atom);
  }
  return std::nullopt;
}

Task<Errno> ModifyQp(Context& context, Call& call) {
  const auto change = call.Request<ib_uverbs_modify_qp>();
  const auto has = [&](uint32_t attribute) { return (change.attr_mask & attribute) != 0; };
  if (has(~kKnownAttributes)) co_return EOPNOTSUPP;
  Qp* qp = context.Find<Qp>(change.qp_handle);
  if (qp == nullptr) co_return context.WhyNot(change.qp_handle);
  const Device& device = context.device();
  const auto refuse = [&](const std::string& problem) {
    context.kernel().simulation.findings().Record(kBadQpTransition, device.identity().place,
                                                  std::hash<std::string>()(problem), "QP {:#x} {}",
                                                  qp->number, problem);
    return EINVAL;
  };

  if (const auto problem = CheckValues(device, change)) co_return refuse(*problem);
  const auto from =
      has(IBV_QP_CUR_STATE) ? static_cast<ibv_qp_state>(change.cur_qp_state) : qp->state;
  const auto to = has(IBV_QP_STATE) ? static_cast<ibv_qp_state>(change.qp_state) : from;
  if (const auto problem = CheckTransition(qp->type, from, to, change.attr_mask)) {
    co_return refuse(*problem);
  }
  if (from == IBV_QPS_RESET && to == IBV_QPS_RESET) co_return 0;

  Result<Path> path = Path{};
  if (has(IBV_QP_AV)) path = co_await Resolve(device, PathOf(change.dest, change.dest.sl));
  if (!path.ok()) co_return path.error();
  if (const Errno error = co_await qp->Modify(from, to, change, *path)) co_return error;
  qp->state = to;
  if (has(IBV_QP_SQ_PSN)) qp->first_psn = change.sq_psn;
  call.Respond(ib_uverbs_ex_modify_qp_resp{.response_length =
                                               call.ResponseLength<ib_uverbs_ex_modify_qp_resp>()});
  co_return 0;
}

Task<Errno> QueryQp(Context& context, Call& call) {
  const uint32_t handle = call.Request<ib_uverbs_query_qp>().qp_handle;
  Qp* qp = context.Find<Qp>(handle);
  if (qp == nullptr) co_return context.WhyNot(handle);
  ib_uverbs_query_qp_resp response{};
  if (const Errno error = co_await qp->Query(response)) co_return error;
  qp->state = static_cast<ibv_qp_state>(response.qp_state);
  response.cur_qp_state = response.qp_state;
  response.sq_sig_all = qp->signal_all ? 1 : 0;
  call.Respond(response);
  co_return 0;
}

Task<Errno> DestroyQp(Context& context, Call& call) {
  const Qp* member = context.Find<Qp>(call.Request<ib_uverbs_destroy_qp>().qp_handle);
  if (member != nullptr && !member->groups.empty() && !context.disassociated()) co_return EBUSY;
  const auto qp = co_await context.Destroy<Qp>(call.Request<ib_uverbs_destroy_qp>().qp_handle);
  if (qp.ok()) call.Respond(ib_uverbs_destroy_qp_resp{(*qp)->async_events_read});
  co_return qp.error();
}

}  // namespace

Operations QueuePairOperations() {
  return {
      {.name = "an address handle",
       .run = CreateAh,
       .writes = {{IB_USER_VERBS_CMD_CREATE_AH, sizeof(ib_uverbs_create_ah),
                   sizeof(ib_uverbs_create_ah_resp)}}},
      {.name = "the end of an address handle",
       .run = DestroyByHandle<Ah>,
       .writes = {{IB_USER_VERBS_CMD_DESTROY_AH, sizeof(ib_uverbs_destroy_ah)}},
       .ioctl = {{UVERBS_OBJECT_AH,
                  UVERBS_METHOD_AH_DESTROY,
                  {{UVERBS_ATTR_DESTROY_AH_HANDLE, kHandleIn, 0, sizeof(uint32_t)}}}},
       .needs = Operation::Needs::kNoDevice},
      {.name = "a QP",
       .run = CreateQp,
       .writes = {{IB_USER_VERBS_CMD_CREATE_QP, sizeof(ib_uverbs_create_qp), sizeof(QpResponse),
                   /*drops_response_address=*/true},
                  {kExtended | IB_USER_VERBS_EX_CMD_CREATE_QP, offsetof(QpRequest, create_flags),
                   sizeof(ib_uverbs_ex_create_qp_resp)}},
       .ioctl = {{UVERBS_OBJECT_QP,
                  UVERBS_METHOD_QP_CREATE,
                  {{UVERBS_ATTR_CREATE_QP_PD_HANDLE, kHandleIn, WEFT_PLACE(QpRequest, pd_handle)},
                   {UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, kHandleIn,
                    WEFT_PLACE(QpRequest, send_cq_handle)},
                   {UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, kHandleIn,
                    WEFT_PLACE(QpRequest, recv_cq_handle)},
                   {UVERBS_ATTR_CREATE_QP_USER_HANDLE, kIn, WEFT_PLACE(QpRequest, user_handle)},
                   {UVERBS_ATTR_CREATE_QP_CAP, kIn, offsetof(QpRequest, max_send_wr),
                    sizeof(ib_uverbs_qp_cap)},
                   {UVERBS_ATTR_CREATE_QP_TYPE, kIn, WEFT_PLACE(QpRequest, qp_type)},
                   {UVERBS_ATTR_CREATE_QP_FLAGS, kIn, WEFT_PLACE(QpRequest, create_flags)},
                   {UVERBS_ATTR_CREATE_QP_HANDLE, kHandleOut, WEFT_PLACE(QpResponse, qp_handle)},
                   {UVERBS_ATTR_CREATE_QP_RESP_CAP, kOut, offsetof(QpResponse, max_send_wr),
                    sizeof(ib_uverbs_qp_cap)},
                   {UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, kOut, WEFT_PLACE(QpResponse, qpn)}}}}},
      {.name = "a change to a QP",
       .run = ModifyQp,
       .writes = {{IB_USER_VERBS_CMD_MODIFY_QP, sizeof(ib_uverbs_modify_qp)},
                  {kExtended | IB_USER_VERBS_EX_CMD_MODIFY_QP, sizeof(ib_uverbs_modify_qp)}}},
      {.name = "a QP's attributes",
       .run = QueryQp,
       .writes = {{IB_USER_VERBS_CMD_QUERY_QP, sizeof(ib_uverbs_query_qp),
                   sizeof(ib_uverbs_query_qp_resp)}}},
      {.name = "the end of a QP",
       .run = DestroyQp,
       .writes = {{IB_USER_VERBS_CMD_DESTROY_QP, sizeof(ib_uverbs_destroy_qp),
                   sizeof(ib_uverbs_destroy_qp_resp)}},
       .ioctl = {{UVERBS_OBJECT_QP,
                  UVERBS_METHOD_QP_DESTROY,
                  {{UVERBS_ATTR_DESTROY_QP_HANDLE, kHandleIn,
                    WEFT_PLACE(ib_uverbs_destroy_qp, qp_handle)},
                   {UVERBS_ATTR_DESTROY_QP_RESP, kOut, 0, sizeof(ib_uverbs_destroy_qp_resp)}}}},
       .needs = Operation::Needs::kNoDevice},
      {.name = "a shared receive queue",
       .writes = {{IB_USER_VERBS_CMD_CREATE_SRQ, 0}, {IB_USER_VERBS_CMD_CREATE_XSRQ, 0}}},
      {.name = "XRC", .writes = {{IB_USER_VERBS_CMD_OPEN_XRCD, 0}}},
      {.name = "multicast", .writes = {{IB_USER_VERBS_CMD_ATTACH_MCAST, 0}}},
      {.name = "flow steering", .writes = {{kExtended | IB_USER_VERBS_EX_CMD_CREATE_FLOW, 0}}},
      {.name = "a work queue", .writes = {{kExtended | IB_USER_VERBS_EX_CMD_CREATE_WQ, 0}}},
  };
}

}  // namespace weft::process::verbs
