#include "hostif/drivers/efa/uverbs/queues.h"

#include <algorithm>

#include "model/devices/efa/layout/bars.h"
#include "model/devices/efa/layout/io.h"

namespace weft::process::efa {
namespace {

using model::Capabilities;
using model::CompletionEntry;
using model::CqDoorbell;
using model::SendEntry;

// efa_ibv_create_qp, with the options that newer kernels add to it.
struct QpRequest {
  uint32_t comp_mask;
  uint32_t receive_ring_bytes;
  uint32_t send_ring_bytes;
  uint32_t driver_type;
  uint64_t options;
};

bool WithinLimits(const ib_uverbs_ex_create_qp& wanted, const QpRequest& rings) {
  return wanted.max_send_wr <= Capabilities::kSendDepth &&
         wanted.max_recv_wr <= Capabilities::kReceiveDepth &&
         wanted.max_send_sge <= Capabilities::kSendSegments &&
         wanted.max_recv_sge <= Capabilities::kReceiveSegments &&
         wanted.max_inline_data <= Capabilities::kInlineBytes && rings.comp_mask == 0;
}

}  // namespace

Made<uverbs::Cq> Provider::CreateCq(Call& call, ib_uverbs_ex_create_cq wanted) {
  const auto shape = call.ProviderRequest<efa_ibv_create_cq>();
  if (wanted.flags != 0) co_return device().Refuse("a CQ with creation flags");
  if (wanted.cqe == 0 || wanted.cqe > Capabilities::kCqDepth || shape.comp_mask != 0 ||
      shape.num_sub_cqs != Capabilities::kSubCqs ||
      shape.cq_entry_size > CompletionEntry::kExtendedBytes) {
    co_return Explained(
        EINVAL, "its library made cqe {}, which must be from 1 to the device's max_cqe of {}",
        wanted.cqe, Capabilities::kCqDepth);
  }
  auto ring = MakeRing(uint64_t{wanted.cqe} * shape.cq_entry_size * shape.num_sub_cqs);
  if (ring == nullptr) co_return Explained(ENOMEM, "the context has no more room for queues");
  model::CreateCq command{.uar = uar_.value(),
                          .ring = ring->address(),
                          .depth = wanted.cqe,
                          .entry_bytes = shape.cq_entry_size,
                          .with_source_gid = (shape.flags & EFA_CREATE_CQ_WITH_SGID) != 0};
  if ((shape.flags & EFA_CREATE_CQ_WITH_COMPLETION_CHANNEL) != 0)
    command.eq = device().driver().eq();
  const auto created = co_await Try(Run(command));
  auto cq = std::make_unique<Cq>(*this, created, std::move(ring));
  cq->entries = wanted.cqe;
  call.ProviderRespond(cq->MmapResponse());
  co_return {std::move(cq)};
}

Cq::Cq(Provider& provider, const model::CreateCq::Reply& created, std::unique_ptr<Ring> ring)
    : provider_(provider), number_(created.cq), ring_(std::move(ring)) {
  if (!created.doorbell) return;
  doorbell_.emplace(provider, *created.doorbell);
  provider_.cqs().push_back(this);
  provider_.device().driver().RouteCompletions(number_, [this] { Notify(); });
}

Cq::~Cq() {
  if (std::erase(provider_.cqs(), this) != 0)
    provider_.device().driver().RouteCompletions(number_, {});
}

efa_ibv_create_cq_resp Cq::MmapResponse() const {
  efa_ibv_create_cq_resp places{.q_mmap_key = ring_->key(),
                                .q_mmap_size = ring_->bytes().size(),
                                .cq_idx = static_cast<uint16_t>(number_)};
  if (doorbell_) {
    places.comp_mask = EFA_CREATE_CQ_RESP_DB_OFF;
    places.db_off = doorbell_->offset_in_page();
    places.db_mmap_key = doorbell_->key();
  }
  return places;
}

bool Cq::Poll() {
  const std::optional<uint32_t> word = doorbell_ ? doorbell_->Take() : std::nullopt;
  if (!word) return false;
  last_word_ = *word;
  arming_seen_ |= CqDoorbell::kArm.Of(*word) != 0;
  doorbell_->Ring(*word);
  return true;
}

// The thread that armed the CQ is waiting, but another may have polled it and so hidden the
// request.
void Cq::OnArmingNotice() {
  if (!std::exchange(arming_seen_, false) && doorbell_) {
    doorbell_->Ring(last_word_ | CqDoorbell::kArm.With(1));
  }
}

Task<Errno> Cq::Destroy() {
  static_cast<void>(co_await provider_.Run(model::DestroyCq{number_}));
  co_return 0;
}

Made<uverbs::Qp> Provider::CreateQp(Call& call, ib_uverbs_ex_create_qp wanted,
                                    uverbs::QpParts parts) {
  const auto shape = call.ProviderRequest<QpRequest>();
  if (!WithinLimits(wanted, shape))
    co_return Explained(EINVAL,
                        "it asks for {} sends of {} segments or {} inline bytes, and {} receives "
                        "of {} segments. The device's most are {}, {}, {}, {} and {}",
                        wanted.max_send_wr, wanted.max_send_sge, wanted.max_inline_data,
                        wanted.max_recv_wr, wanted.max_recv_sge, Capabilities::kSendDepth,
                        Capabilities::kSendSegments, Capabilities::kInlineBytes,
                        Capabilities::kReceiveDepth, Capabilities::kReceiveSegments);
  const bool srd =
      wanted.qp_type == IB_UVERBS_QPT_DRIVER && shape.driver_type == EFA_QP_DRIVER_TYPE_SRD;
  if (!srd && wanted.qp_type != IB_UVERBS_QPT_UD) {
    co_return device().Refuse("a QP that is neither UD nor SRD");
  }
  if (wanted.create_flags != 0 || shape.options != 0) {
    co_return device().Refuse("a QP with creation flags or options");
  }
  Qp::Rings rings{MakeRing(shape.send_ring_bytes), MakeRing(shape.receive_ring_bytes),
                  shape.send_ring_bytes / SendEntry::kBytes};
  if (rings.sends == nullptr || rings.receives == nullptr)
    co_return Explained(ENOMEM, "the context has no more room for queues");
  const auto created =
      co_await Try(Run(model::CreateQp{.type = srd ? model::QpType::kSrd : model::QpType::kUd,
                                       .pd = NumberOf(*parts.pd),
                                       .uar = uar_.value(),
                                       .send_cq = static_cast<Cq&>(*parts.send_cq).number(),
                                       .receive_cq = static_cast<Cq&>(*parts.receive_cq).number(),
                                       .send_ring_bytes = shape.send_ring_bytes,
                                       .receive_ring_bytes = shape.receive_ring_bytes,
                                       .receive_ring = rings.receives->address()}));
  auto qp = std::make_unique<Qp>(*this, created, std::move(rings), wanted);
  call.ProviderRespond(qp->MmapResponse());
  co_return {std::move(qp)};
}

Qp::Qp(Provider& provider, const model::CreateQp::Reply& created, Rings rings,
       const ib_uverbs_ex_create_qp& wanted)
    : provider_(provider),
      created_(created),
      rings_(std::move(rings)),
      wanted_(wanted),
      send_doorbell_(provider, created.send_doorbell),
      receive_doorbell_(provider, created.receive_doorbell) {
  number = format_as(created.qp);
  constexpr uint32_t kKept = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY |
                             IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY;
  changeable = kKept | IBV_QP_CUR_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY;
  queryable = kKept | IBV_QP_CAP;
  bad_pkey_error = EOPNOTSUPP;
  provider_.qps().push_back(this);
}

Qp::~Qp() { std::erase(provider_.qps(), this); }

efa_ibv_create_qp_resp Qp::MmapResponse() const {
  return {.rq_db_offset = receive_doorbell_.offset_in_page(),
          .sq_db_offset = send_doorbell_.offset_in_page(),
          .rq_mmap_key = rings_.receives->key(),
          .rq_mmap_size = rings_.receives->bytes().size(),
          .rq_db_mmap_key = receive_doorbell_.key(),
          .sq_db_mmap_key = send_doorbell_.key(),
          .llq_desc_mmap_key = rings_.sends->key(),
          .send_sub_cq_idx = model::CreateQp::Reply::kSendSubCq,
          .recv_sub_cq_idx = model::CreateQp::Reply::kReceiveSubCq};
}

bool Qp::PollReceives() {
  const std::optional<uint32_t> producer = receive_doorbell_.Take();
  if (producer) receive_doorbell_.Ring(*producer);
  return producer.has_value();
}

bool Qp::PollSends() {
  const std::optional<uint32_t> word = send_doorbell_.Take();
  if (!word) return false;
  const auto producer = static_cast<uint16_t>(*word);
  uint32_t left = static_cast<uint16_t>(producer - sends_passed_on_);
  // The device refuses a doorbell for more than the ring holds.
  if (left == 0 || left > rings_.send_depth) {
    send_doorbell_.Ring(*word);
    return true;
  }
  // The word holds only the last of the program's doorbells, so the others are made again.
  const uint32_t batch = std::min(Capabilities::kSendBatch, rings_.send_depth - 1);
  while (left != 0) {
    const uint32_t first = sends_passed_on_ % rings_.send_depth;
    const uint32_t count = std::min({left, batch, rings_.send_depth - first});
    const uint32_t offset = first * SendEntry::kBytes;
    provider_.device().driver().WriteSendRing(
        created_.send_ring + offset,
        rings_.sends->bytes().subspan(offset, size_t{count} * SendEntry::kBytes));
    sends_passed_on_ += count;
    left -= count;
    send_doorbell_.Ring(sends_passed_on_);
  }
  return true;
}

void Qp::Abandon() {
  if (provider_.alive()) provider_.device().driver().nic().Abandon(created_.qp);
}

Task<Errno> Qp::Modify(uverbs::Call& /*call*/, ibv_qp_state /*from*/, ibv_qp_state to,
                       const ib_uverbs_modify_qp& change, const uverbs::Path& /*path*/) {
  const auto has = [&](uint32_t attribute) { return (change.attr_mask & attribute) != 0; };
  model::ModifyQp command{.qp = created_.qp};
  if (has(IBV_QP_STATE)) command.state = static_cast<model::QpState>(to);
  if (has(IBV_QP_QKEY)) command.qkey = change.qkey;
  if (has(IBV_QP_SQ_PSN)) command.psn = change.sq_psn;
  if (has(IBV_QP_RNR_RETRY)) command.rnr_retry = change.rnr_retry;
  const Errno error = (co_await provider_.Run(command)).error();
  if (error == 0 && to == IBV_QPS_RESET) sends_passed_on_ = 0;
  co_return error;
}

Task<Errno> Qp::Query(ib_uverbs_query_qp_resp& response) {
  const auto status = co_await Try(provider_.Run(model::QueryQp{created_.qp}));
  response = {.max_send_wr = wanted_.max_send_wr,
              .max_recv_wr = wanted_.max_recv_wr,
              .max_send_sge = wanted_.max_send_sge,
              .max_recv_sge = wanted_.max_recv_sge,
              .max_inline_data = wanted_.max_inline_data,
              .qkey = status.qkey,
              .sq_psn = status.psn,
              .qp_state = static_cast<uint8_t>(status.state),
              .sq_draining = static_cast<uint8_t>(status.draining),
              .port_num = uverbs::kPort,
              .rnr_retry = status.rnr_retry,
              // Linux leaves this unset, and its zero means that all are signalled.
              .sq_sig_all = 1};
  co_return 0;
}

Task<Errno> Qp::Destroy() {
  co_return (co_await provider_.Run(model::DestroyQp{created_.qp})).error();
}

}  // namespace weft::process::efa
