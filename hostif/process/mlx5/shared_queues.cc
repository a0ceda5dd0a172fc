#include "hostif/process/mlx5/shared_queues.h"

#include <fcntl.h>

#include "hostif/process/mlx5/rss.h"
#include "model/roce/layout/wqe.h"

namespace weft::process::mlx5 {
namespace {

using roce::Capabilities;
using verbs::Context;

Task<Errno> OpenXrcd(Context& context, Call& call) {
  const auto wanted = call.Request<ib_uverbs_open_xrcd>();
  Provider& provider = ProviderOf(context);
  auto& named = provider.device().xrc_domains();
  std::erase_if(named, [](const auto& entry) { return entry.second.expired(); });

  Descriptor file;
  std::shared_ptr<XrcDomain> domain;
  if (wanted.fd != UINT32_MAX) {
    file = call.caller.OpenFileAt(wanted.fd, O_PATH);
    if (!file.valid()) co_return EBADF;
    domain = named[IdOf(file.get())].lock();
    if (domain == nullptr && (wanted.oflags & O_CREAT) == 0) co_return EAGAIN;
  }
  bool created = false;
  if (domain == nullptr) {
    const auto number = co_await provider.Run(roce::AllocXrcd{});
    if (!number.ok()) co_return number.error();
    // Another context may have been quicker.
    if (file.valid()) domain = named[IdOf(file.get())].lock();
    created = domain == nullptr;
    if (created) {
      domain = std::make_shared<XrcDomain>(*number, std::move(file));
      if (domain->file.valid()) named[IdOf(domain->file.get())] = domain;
    } else {
      static_cast<void>(co_await provider.Run(roce::DeallocXrcd{*number}));
    }
  }
  if (!created && (wanted.oflags & O_EXCL) != 0) co_return EINVAL;
  call.Respond(ib_uverbs_open_xrcd_resp{
      context.Add(call, std::make_unique<Xrcd>(provider, std::move(domain))).handle});
  co_return 0;
}

Task<Errno> MakeSrq(Context& context, Call& call, ib_uverbs_create_xsrq wanted) {
  constexpr uint32_t kLeastStride = 32;
  Provider& provider = ProviderOf(context);
  const auto ring = call.ProviderRequest<mlx5_ib_create_srq>();
  if (wanted.srq_type > IB_UVERBS_SRQT_XRC) co_return context.device().Refuse("tag matching");
  if (ring.flags != 0) co_return context.device().Refuse("WQE signatures", EINVAL);
  if (wanted.max_wr >= 1 << Capabilities::kLogMaxQueueEntries ||
      wanted.max_sge > kMostSrqSegments) {
    co_return EINVAL;
  }
  Pd* pd = context.Find<Pd>(wanted.pd_handle);
  if (pd == nullptr) co_return EINVAL;
  const uint32_t bytes = roce::LinkSegment::kBytes + wanted.max_sge * roce::DataSegment::kBytes;
  roce::CreateSrq shape{.pd = pd->number,
                        .entries = std::bit_ceil(wanted.max_wr + 1),
                        .stride = std::max(std::bit_ceil(bytes), kLeastStride),
                        .user_index = ring.uidx & kUserIndexMask};
  std::vector<verbs::Object*> uses{pd};
  if (wanted.srq_type == IB_UVERBS_SRQT_XRC) {
    Xrcd* xrcd = context.Find<Xrcd>(wanted.xrcd_handle);
    Cq* cq = context.Find<Cq>(wanted.cq_handle);
    if (xrcd == nullptr || cq == nullptr) co_return EINVAL;
    shape.xrcd = xrcd->domain->number;
    shape.cq = cq->number();
    uses.insert(uses.end(), {xrcd, cq});
  }
  auto rings = PinRings(provider, call.caller, ring.buf_addr,
                        uint64_t{shape.entries} * shape.stride, ring.db_addr);
  if (!rings.ok()) co_return rings.error();
  shape.buffer = PagesOf(*rings);
  shape.record = rings->record->address();
  const auto number = co_await provider.Run(shape);
  if (!number.ok()) co_return number.error();

  Srq& srq = context.Add(
      call, std::make_unique<Srq>(provider, *number, shape, wanted.max_sge, std::move(*rings)),
      std::move(uses));
  srq.user_handle = wanted.user_handle;
  call.Respond(ib_uverbs_create_srq_resp{.srq_handle = srq.handle,
                                         .max_wr = srq.requests(),
                                         .max_sge = srq.segments(),
                                         .srqn = srq.xrc() ? format_as(*number) : 0});
  call.ProviderRespond(mlx5_ib_create_srq_resp{.srqn = format_as(*number)});
  co_return 0;
}

Task<Errno> CreateBasicSrq(Context& context, Call& call) {
  const auto wanted = call.Request<ib_uverbs_create_srq>();
  return MakeSrq(context, call,
                 {.user_handle = wanted.user_handle,
                  .srq_type = IB_UVERBS_SRQT_BASIC,
                  .pd_handle = wanted.pd_handle,
                  .max_wr = wanted.max_wr,
                  .max_sge = wanted.max_sge});
}

Task<Errno> CreateSrq(Context& context, Call& call) {
  return MakeSrq(context, call, call.Request<ib_uverbs_create_xsrq>());
}

Task<Errno> ModifySrq(Context& context, Call& call) {
  const auto change = call.Request<ib_uverbs_modify_srq>();
  const Srq* srq = context.Find<Srq>(change.srq_handle);
  if (srq == nullptr) co_return EINVAL;
  if ((change.attr_mask & IBV_SRQ_MAX_WR) != 0) {
    co_return context.device().Refuse("a change of an SRQ's size", EINVAL);
  }
  if ((change.attr_mask & IBV_SRQ_LIMIT) == 0) co_return 0;
  if (change.srq_limit > srq->requests()) co_return EINVAL;
  co_return (co_await ProviderOf(context).Run(roce::ArmSrq{srq->number(), change.srq_limit}))
      .error();
}

Task<Errno> QuerySrq(Context& context, Call& call) {
  const Srq* srq = context.Find<Srq>(call.Request<ib_uverbs_query_srq>().srq_handle);
  if (srq == nullptr) co_return EINVAL;
  const auto limit = co_await ProviderOf(context).Run(roce::QuerySrq{srq->number()});
  if (limit.ok())
    call.Respond(ib_uverbs_query_srq_resp{srq->requests(), srq->segments(), *limit, 0});
  co_return limit.error();
}

Task<Errno> DestroySrq(Context& context, Call& call) {
  const auto srq = co_await context.Destroy<Srq>(call.Request<ib_uverbs_destroy_srq>().srq_handle);
  if (srq.ok()) call.Respond(ib_uverbs_destroy_srq_resp{(*srq)->async_events_read});
  co_return srq.error();
}

// Another handle to the receiving end of an XRC connection.
Task<Errno> OpenQp(Context& context, Call& call) {
  const auto wanted = call.Request<ib_uverbs_open_qp>();
  Provider& provider = ProviderOf(context);
  Xrcd* xrcd = context.Find<Xrcd>(wanted.pd_handle);
  const auto found = provider.device().qps().find(roce::QpNumber{wanted.qpn});
  if (xrcd == nullptr || wanted.qp_type != IB_UVERBS_QPT_XRC_TGT ||
      found == provider.device().qps().end() || !found->second->Serves(xrcd->domain->number)) {
    co_return EINVAL;
  }
  Qp& qp = context.Add(call, found->second->Share(provider), {xrcd});
  qp.user_handle = wanted.user_handle;
  call.Respond(ib_uverbs_create_qp_resp{.qp_handle = qp.handle, .qpn = qp.number});
  co_return 0;
}

}  // namespace

Task<Errno> Xrcd::Destroy() {
  const roce::XrcdNumber number = domain->number;
  if (domain.use_count() > 1) co_return 0;
  // Nobody may open it while the card lets it go.
  domain = std::make_shared<XrcDomain>(number);
  co_return (co_await provider.Run(roce::DeallocXrcd{number})).error();
}

Srq::Srq(Provider& provider, roce::SrqNumber number, const roce::CreateSrq& shape,
         uint32_t segments, Rings rings)
    : provider_(provider),
      number_(number),
      xrc_(shape.xrcd.has_value()),
      entries_(shape.entries),
      segments_(segments),
      rings_(std::move(rings)) {
  provider_.device().srqs()[number_] = this;
}

Srq::~Srq() { Unlist(provider_.device().srqs(), number_, this); }

Task<Errno> Srq::Destroy() {
  co_return (co_await provider_.Run(roce::DestroySrq{number_})).error();
}

Made<verbs::Qp> Provider::CreateSharingQp(Call& call, ib_uverbs_ex_create_qp wanted) {
  if (wanted.comp_mask != 0) co_return co_await CreateRssQp(*this, call, wanted);
  if (wanted.qp_type == IB_UVERBS_QPT_XRC_TGT) {
    Xrcd* xrcd = context().Find<Xrcd>(wanted.pd_handle);
    if (xrcd == nullptr) co_return EINVAL;
    // It has no queue, and takes its PD from the SRQ of each request.
    const roce::CreateQp shape{
        .type = roce::QpType::kXrc, .pd = device().driver().pd(), .xrcd = xrcd->domain->number};
    const auto number = co_await Run(shape);
    if (!number.ok()) co_return number.error();
    call.ProviderRespond(mlx5_ib_create_qp_resp{});
    auto qp = std::make_unique<Qp>(*this, *number, shape, Rings{});
    qp->uses = {xrcd};
    co_return {std::move(qp)};
  }

  const bool xrc = wanted.qp_type == IB_UVERBS_QPT_XRC_INI;
  Pd* pd = context().Find<Pd>(wanted.pd_handle);
  Cq* send_cq = context().Find<Cq>(wanted.send_cq_handle);
  Cq* receive_cq = xrc ? send_cq : context().Find<Cq>(wanted.recv_cq_handle);
  Srq* srq = xrc ? nullptr : context().Find<Srq>(wanted.srq_handle);
  if (pd == nullptr || send_cq == nullptr || receive_cq == nullptr ||
      (!xrc && (srq == nullptr || srq->xrc()))) {
    co_return EINVAL;
  }
  if (call.ProviderRequest<mlx5_ib_create_qp>().rq_wqe_count != 0) co_return EINVAL;
  if (wanted.qp_type == IB_UVERBS_QPT_RAW_PACKET) {
    co_return device().Refuse("a raw packet QP with an SRQ");
  }
  auto qp = co_await MakeQp(call, wanted, *pd, *send_cq, *receive_cq,
                            xrc ? std::nullopt : std::optional(srq->number()));
  if (!qp.ok()) co_return qp.error();
  (*qp)->uses = {pd, send_cq, receive_cq};
  if (!xrc) (*qp)->uses.push_back(srq);
  co_return std::move(qp);
}

verbs::Operations SharedQueueOperations() {
  using Needs = verbs::Operation::Needs;
  return {
      {.name = "an XRC domain",
       .run = OpenXrcd,
       .writes = {{IB_USER_VERBS_CMD_OPEN_XRCD, sizeof(ib_uverbs_open_xrcd),
                   sizeof(ib_uverbs_open_xrcd_resp)}}},
      {.name = "the end of an XRC domain",
       .run = verbs::DestroyByHandle<Xrcd>,
       .writes = {{IB_USER_VERBS_CMD_CLOSE_XRCD, sizeof(ib_uverbs_close_xrcd)}},
       .needs = Needs::kNoDevice},
      {.name = "a shared QP",
       .run = OpenQp,
       .writes = {{IB_USER_VERBS_CMD_OPEN_QP, sizeof(ib_uverbs_open_qp),
                   sizeof(ib_uverbs_create_qp_resp)}}},
      {.name = "an SRQ",
       .run = CreateBasicSrq,
       .writes = {{IB_USER_VERBS_CMD_CREATE_SRQ, sizeof(ib_uverbs_create_srq),
                   sizeof(ib_uverbs_create_srq_resp)}}},
      {.name = "an SRQ",
       .run = CreateSrq,
       .writes = {{IB_USER_VERBS_CMD_CREATE_XSRQ, sizeof(ib_uverbs_create_xsrq),
                   sizeof(ib_uverbs_create_srq_resp)}}},
      {.name = "a change to an SRQ",
       .run = ModifySrq,
       .writes = {{IB_USER_VERBS_CMD_MODIFY_SRQ, sizeof(ib_uverbs_modify_srq)}}},
      {.name = "an SRQ's attributes",
       .run = QuerySrq,
       .writes = {{IB_USER_VERBS_CMD_QUERY_SRQ, sizeof(ib_uverbs_query_srq),
                   sizeof(ib_uverbs_query_srq_resp)}}},
      {.name = "the end of an SRQ",
       .run = DestroySrq,
       .writes = {{IB_USER_VERBS_CMD_DESTROY_SRQ, sizeof(ib_uverbs_destroy_srq),
                   sizeof(ib_uverbs_destroy_srq_resp)}},
       .needs = Needs::kNoDevice},
  };
}

}  // namespace weft::process::mlx5
