#include "hostif/drivers/ntrdma/uverbs/queues.h"

#include <cstddef>
#include <utility>

#include "model/nic/finding_kinds.h"

namespace weft::process::ntrdma {
namespace {

using driver::Limits;

// Where an entry's segments or inline data start. Not its size: in C++, the header's way of
// declaring a flexible array takes room.
template <typename Wqe>
constexpr size_t kDataOffset =
    offsetof(Wqe, dma) + offsetof(rxe_dma_info, reserved) + sizeof(rxe_dma_info::reserved);

driver::Segments SegmentsOf(ByteView list, uint32_t count) {
  driver::Segments segments{.count = std::min(count, Limits::kSegments)};
  for (uint32_t i = 0; i < segments.count; ++i) {
    const auto sge = FromBytes<rxe_sge>(Clip(list, i * sizeof(rxe_sge)));
    segments.all[i] = {sge.addr, sge.length, sge.lkey};
  }
  return segments;
}

driver::SendRequest DecodeSend(ByteView entry) {
  const auto wqe = FromBytes<rxe_send_wqe>(entry);
  const ByteView data = entry.subspan(kDataOffset<rxe_send_wqe>);
  driver::SendRequest request{
      .id = wqe.wr.wr_id,
      .opcode = static_cast<ibv_wr_opcode>(std::min<uint32_t>(wqe.wr.opcode, IBV_WR_DRIVER1)),
      .flags = wqe.wr.send_flags,
      .remote_address = wqe.wr.wr.rdma.remote_addr,
      .rkey = wqe.wr.wr.rdma.rkey,
      .immediate = wqe.wr.ex.imm_data};
  // ibv_wr_set_inline_data() sets no flag.
  if ((request.flags & IBV_SEND_INLINE) != 0 || wqe.dma.num_sge == 0) {
    const ByteView bytes = Clip(data, 0, std::min(wqe.dma.length, Limits::kInlineBytes));
    request.inline_data.assign(bytes.begin(), bytes.end());
    request.malformed = bytes.size() != wqe.dma.length;
  } else {
    request.segments = SegmentsOf(data, wqe.dma.num_sge);
    request.malformed = request.segments.count != wqe.dma.num_sge;
  }
  return request;
}

void Apply(const ib_uverbs_modify_qp& change, ib_uverbs_query_qp_resp& kept) {
  const auto take = [&](uint32_t attribute, auto& field, auto value) {
    if ((change.attr_mask & attribute) != 0) field = value;
  };
  take(IBV_QP_ACCESS_FLAGS, kept.qp_access_flags, change.qp_access_flags);
  take(IBV_QP_PORT, kept.port_num, change.port_num);
  take(IBV_QP_AV, kept.dest, change.dest);
  take(IBV_QP_PATH_MTU, kept.path_mtu, change.path_mtu);
  take(IBV_QP_DEST_QPN, kept.dest_qp_num, change.dest_qp_num);
  take(IBV_QP_RQ_PSN, kept.rq_psn, change.rq_psn);
  take(IBV_QP_SQ_PSN, kept.sq_psn, change.sq_psn);
  take(IBV_QP_MAX_QP_RD_ATOMIC, kept.max_rd_atomic, change.max_rd_atomic);
  take(IBV_QP_MAX_DEST_RD_ATOMIC, kept.max_dest_rd_atomic, change.max_dest_rd_atomic);
  take(IBV_QP_MIN_RNR_TIMER, kept.min_rnr_timer, change.min_rnr_timer);
  take(IBV_QP_RNR_RETRY, kept.rnr_retry, change.rnr_retry);
  take(IBV_QP_TIMEOUT, kept.timeout, change.timeout % 32);
  take(IBV_QP_RETRY_CNT, kept.retry_cnt, change.retry_cnt % 8);
}

}  // namespace

Cq::Cq(Provider& provider, std::unique_ptr<Ring> ring)
    : provider_(provider), ring_(std::move(ring)) {
  entries = ring_->capacity();
}

void Cq::Arm(bool solicited_only) {
  armed_ = std::max(armed_, solicited_only ? Armed::kForSolicited : Armed::kForAny);
}

void Cq::Add(const driver::Completion& completion, uint32_t qp) {
  const ib_uverbs_wc entry{.wr_id = completion.id,
                           .status = completion.status,
                           .opcode = completion.opcode,
                           .byte_len = completion.length,
                           .ex = {completion.immediate.value_or(0)},
                           .qp_num = qp,
                           .wc_flags = completion.immediate ? uint32_t{IBV_WC_WITH_IMM} : 0,
                           .port_num = uverbs::kPort};
  if (!ring_->Push(BytesOf(entry))) {
    provider_.context().kernel().simulation.findings().Record(
        nic::kCqOverrun, provider_.device().identity().place, 0, Subject{.qp = qp},
        "lost a completion of QP {:#x}: its CQ of {} entries is full. Poll it sooner, or make it "
        "larger.",
        qp, entries);
    if (!std::exchange(overrun_, true)) provider_.context().Raise(IBV_EVENT_CQ_ERR, *this);
    return;
  }
  provider_.context().kernel().announce();
  const bool urgent = completion.solicited || completion.status != IBV_WC_SUCCESS;
  if (armed_ < (urgent ? Armed::kForSolicited : Armed::kForAny)) return;
  armed_ = Armed::kNo;
  Notify();
}

std::optional<uverbs::ObjectWait> Cq::Wait() const {
  const uint32_t unpolled = ring_->unread();
  if (unpolled == 0) return std::nullopt;
  return {{nic::kCqNotPolled,
           fmt::format("has a CQ that holds {} unpolled completion{}, and is {}.", unpolled,
                       unpolled == 1 ? "" : "s",
                       armed_ == Armed::kNo       ? "not armed"
                       : armed_ == Armed::kForAny ? "armed, but only later ones raise an event"
                                                  : "armed for solicited ones only")}};
}

Qp::Qp(Provider& provider, uint32_t pd, const ib_uverbs_ex_create_qp& sizes, Queue sends,
       Queue receives)
    : provider_(provider),
      sends_(std::move(sends)),
      receives_(std::move(receives)),
      qp_(provider.device().driver(), pd,
          {.completion = [this](const driver::Completion& completion) { OnCompletion(completion); },
           .event = [this](ibv_event_type event) { provider_.context().Raise(event, *this); }}),
      attributes_{.max_send_wr = sizes.max_send_wr,
                  .max_recv_wr = sizes.max_recv_wr,
                  .max_send_sge = sizes.max_send_sge,
                  .max_recv_sge = sizes.max_recv_sge,
                  .max_inline_data = sizes.max_inline_data} {
  number = qp_.number();
  provider_.qps().push_back(this);
}

Qp::~Qp() { std::erase(provider_.qps(), this); }

Errno Qp::TakeSends() {
  if (qp_.state() < IBV_QPS_RTS) {
    sends_.ring->Discard();
    return Explained(EINVAL, "QP {:#x} has not been brought to RTS", number);
  }
  for (ByteView entry; !(entry = sends_.ring->Take()).empty();) {
    driver::SendRequest request = DecodeSend(entry);
    if (signal_all) request.flags |= IBV_SEND_SIGNALED;
    qp_.PostSend(std::move(request));
  }
  return 0;
}

bool Qp::TakeReceives() {
  if (qp_.state() == IBV_QPS_RESET) return false;
  bool any = false;
  for (ByteView entry; !(entry = receives_.ring->Take()).empty(); any = true) {
    const auto wqe = FromBytes<rxe_recv_wqe>(entry);
    qp_.PostReceive(
        {wqe.wr_id, SegmentsOf(entry.subspan(kDataOffset<rxe_recv_wqe>), wqe.dma.num_sge)});
  }
  return any;
}

// The slot is free before the program can see the completion.
void Qp::OnCompletion(const driver::Completion& completion) {
  const Queue& queue = completion.of_receive() ? receives_ : sends_;
  queue.ring->Retire();
  if (completion.signalled) queue.cq->Add(completion, number);
  provider_.NoteActivity();
}

Task<Errno> Qp::Modify(uverbs::Call& /*call*/, ibv_qp_state /*from*/, ibv_qp_state to,
                       const ib_uverbs_modify_qp& change, const uverbs::Path& path) {
  const Device& device = provider_.device();
  if (to == IBV_QPS_SQD) co_return device.Refuse("the SQD state");
  if ((change.attr_mask & IBV_QP_AV) != 0 &&
      device.IndexOf({path.destination, IB_UVERBS_GID_TYPE_ROCE_V2})) {
    co_return device.Refuse("a connection to its own host");
  }
  // It has failed since the program last looked.
  if (qp_.state() == IBV_QPS_ERR && to != IBV_QPS_ERR && to != IBV_QPS_RESET)
    co_return Explained(EINVAL, "QP {:#x} has failed, and can go only to RESET", number);

  Apply(change, attributes_);
  qp_.Modify(to, {.access = attributes_.qp_access_flags,
                  .remote_qp = attributes_.dest_qp_num,
                  .timeout = attributes_.timeout,
                  .retry_count = attributes_.retry_cnt});
  if (to == IBV_QPS_RESET) {
    sends_.ring->Discard();
    receives_.ring->Discard();
  }
  co_await provider_.device().driver().Synchronise();
  co_return 0;
}

Task<Errno> Qp::Query(ib_uverbs_query_qp_resp& response) {
  response = attributes_;
  response.qp_state = qp_.state();
  FinishQuery(response);
  co_return 0;
}

std::optional<uverbs::ObjectWait> Qp::Wait() const {
  const auto wait = [this](const FindingKind& kind, std::string_view text, bool idle = false) {
    return uverbs::ObjectWait{kind, fmt::format("QP {:#x} {}.", number, text), idle};
  };
  if (qp_.state() == IBV_QPS_RESET)
    return wait(nic::kWaiting, "is in RESET, and does nothing", true);
  if (qp_.state() == IBV_QPS_INIT)
    return wait(nic::kQpNotReady, "is still in INIT, where it neither sends nor receives");
  if (qp_.state() == IBV_QPS_ERR)
    return wait(nic::kWaiting, "is in the error state, so none of its requests will succeed");
  if (qp_.has_requests()) {
    return wait(nic::kWaiting,
                fmt::format("waits for the link, or for QP {:#x} across it, to take a request",
                            attributes_.dest_qp_num));
  }
  return wait(
      nic::kWaiting,
      fmt::format("has nothing to send, and {} for a message from QP {:#x}",
                  qp_.has_receives() ? "waits with a receive posted" : "has no receive posted",
                  attributes_.dest_qp_num),
      /*idle=*/true);
}

Task<Errno> Qp::Destroy() {
  qp_.Modify(IBV_QPS_RESET, {});
  co_await provider_.device().driver().Synchronise();
  co_return 0;
}

}  // namespace weft::process::ntrdma
