#include "hostif/drivers/ntrdma/uverbs/provider.h"

#include <utility>

#include "hostif/drivers/ntrdma/uverbs/queues.h"
#include "model/nic/finding_kinds.h"

namespace weft::process::ntrdma {
namespace {

using driver::Limits;

struct Pd : uverbs::Pd {
  uint32_t number = 0;
};

struct Mr : uverbs::Mr {
  Mr(driver::Driver& driver, std::unique_ptr<Pin> pin) : driver(driver), pin(std::move(pin)) {}

  Task<Errno> Destroy() override {
    co_await driver.Deregister(lkey);
    co_return 0;
  }

  driver::Driver& driver;
  std::unique_ptr<Pin> pin;
};

// The requests are in the ring, not in the call.
Task<Errno> RingDoorbell(uverbs::Context& context, Call& call) {
  const auto doorbell = call.Request<ib_uverbs_post_send>();
  Qp* qp = co_await Try(context.Find<Qp>(call, doorbell.qp_handle));
  if (doorbell.wr_count != 0) co_return Malformed(EINVAL);
  call.Respond(ib_uverbs_post_send_resp{});
  co_return qp->TakeSends();
}

Task<Errno> ArmCq(uverbs::Context& context, Call& call) {
  const auto wanted = call.Request<ib_uverbs_req_notify_cq>();
  Cq* cq = co_await Try(context.Find<Cq>(call, wanted.cq_handle));
  cq->Arm(wanted.solicited_only != 0);
  co_return 0;
}

}  // namespace

void Provider::Quiesce() {
  for (Qp* qp : qps_) qp->Abandon();
}

// Receives ring no doorbell.
bool Provider::Poll(bool /*thoroughly*/) {
  for (Qp* qp : qps_) active_ |= qp->TakeReceives();
  return std::exchange(active_, false);
}

const uverbs::Operations& Provider::operations() const {
  static const uverbs::Operations kOperations{
      {.name = "a send",
       .run = RingDoorbell,
       .writes = {{IB_USER_VERBS_CMD_POST_SEND, sizeof(ib_uverbs_post_send),
                   sizeof(ib_uverbs_post_send_resp)}}},
      {.name = "a CQ's next event",
       .run = ArmCq,
       .writes = {{IB_USER_VERBS_CMD_REQ_NOTIFY_CQ, sizeof(ib_uverbs_req_notify_cq)}}}};
  return kOperations;
}

Errno Provider::Exhausted(const FindingKind& kind, std::string_view what) const {
  context_.kernel().simulation.findings().Record(kind, device_.identity().place, what.size(),
                                                 "has no more {}.", what);
  return Reported(ENOMEM);
}

Made<uverbs::Pd> Provider::AllocPd(Call& /*call*/) {
  auto pd = std::make_unique<Pd>();
  pd->number = device_.driver().NewPd();
  co_return {std::move(pd)};
}

Made<uverbs::Mr> Provider::RegisterMr(Call& call, uverbs::Pd& pd, uverbs::Region region) {
  if (region.dmabuf) co_return Explained(EOPNOTSUPP, "this device takes no dma-buf");
  driver::Driver& driver = device_.driver();
  if (driver.regions().size() >= Device::kMaxObjects) {
    co_return Exhausted(nic::kKeysExhausted, "memory keys");
  }
  ProgramMemory& memory = context_.kernel().memory;
  auto pin = uverbs::PinRegion(context_, call.syscall, region,
                               (region.access & IBV_ACCESS_LOCAL_WRITE) != 0);
  if (!pin.ok()) co_return pin.error();
  const std::optional<uint32_t> key = driver.Register({.pd = static_cast<Pd&>(pd).number,
                                                       .access = region.access,
                                                       .iova = region.iova,
                                                       .length = region.length},
                                                      memory, (*pin)->address());
  if (!key) {
    co_return Exhausted(nic::kResourcesExhausted,
                        fmt::format("room for regions in its host's memory of {}",
                                    ToString(driver.config().memory)));
  }
  (*pin)->OnLost([this] { Quiesce(); });
  auto mr = std::make_unique<Mr>(driver, std::move(*pin));
  mr->lkey = mr->rkey = *key;
  co_return {std::move(mr)};
}

Made<uverbs::Ah> Provider::CreateAh(Call& /*call*/, uverbs::Pd& /*pd*/, uverbs::Path /*path*/) {
  co_return device_.Refuse("an address handle");
}

Made<uverbs::Cq> Provider::CreateCq(Call& call, ib_uverbs_ex_create_cq wanted) {
  if (wanted.flags != 0) co_return device_.Refuse("a CQ with time stamps or other flags");
  if (wanted.cqe == 0 || wanted.cqe > Device::kMaxCompletions)
    co_return Explained(EINVAL, "cqe is {}, and must be from 1 to the device's max_cqe of {}",
                        wanted.cqe, Device::kMaxCompletions);
  std::unique_ptr<Ring> ring = Ring::Create(pages_, wanted.cqe, sizeof(ib_uverbs_wc));
  if (ring == nullptr) co_return Exhausted(nic::kCqsExhausted, "room for queues in this context");
  call.ProviderRespond(rxe_create_cq_resp{ring->place()});
  co_return {std::make_unique<Cq>(*this, std::move(ring))};
}

Made<uverbs::Qp> Provider::CreateQp(Call& call, ib_uverbs_ex_create_qp wanted,
                                    uverbs::QpParts parts) {
  if (wanted.qp_type != IBV_QPT_RC || wanted.create_flags != 0) {
    co_return device_.Refuse("a QP that is not plain RC");
  }
  if (std::max(wanted.max_send_wr, wanted.max_recv_wr) > Device::kMaxRequests ||
      std::max(wanted.max_send_sge, wanted.max_recv_sge) > Limits::kSegments ||
      wanted.max_inline_data > Limits::kInlineBytes) {
    co_return device_.Refuse(
        fmt::format("a QP with more than {} requests, {} segments or {} inline bytes",
                    Device::kMaxRequests, Limits::kSegments, Limits::kInlineBytes),
        EINVAL);
  }
  if (device_.driver().qp_count() >= Device::kMaxObjects) {
    co_return Exhausted(nic::kQpsExhausted, "QPs");
  }
  constexpr uint32_t kSegmentsBytes = Limits::kSegments * sizeof(rxe_sge);
  auto sends =
      Ring::Create(pages_, std::max(wanted.max_send_wr, 1U),
                   sizeof(rxe_send_wqe) + std::max(kSegmentsBytes, wanted.max_inline_data));
  auto receives =
      Ring::Create(pages_, std::max(wanted.max_recv_wr, 1U), sizeof(rxe_recv_wqe) + kSegmentsBytes);
  if (sends == nullptr || receives == nullptr) {
    co_return Exhausted(nic::kQpsExhausted, "room for queues in this context");
  }
  call.ProviderRespond(rxe_create_qp_resp{.rq_mi = receives->place(), .sq_mi = sends->place()});
  co_return {
      std::make_unique<Qp>(*this, static_cast<Pd&>(*parts.pd).number, wanted,
                           Qp::Queue{std::move(sends), static_cast<Cq*>(parts.send_cq)},
                           Qp::Queue{std::move(receives), static_cast<Cq*>(parts.receive_cq)})};
}

}  // namespace weft::process::ntrdma
