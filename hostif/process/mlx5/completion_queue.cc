#include "hostif/process/mlx5/completion_queue.h"

#include <array>
#include <bit>

#include "model/roce/layout/bar.h"

namespace weft::process::mlx5 {
namespace {

using roce::Capabilities;
using verbs::Context;

Task<Errno> ResizeCq(Context& context, Call& call) {
  const auto wanted = call.Request<ib_uverbs_resize_cq>();
  Cq* cq = context.Find<Cq>(wanted.cq_handle);
  if (cq == nullptr) co_return context.WhyNot(wanted.cq_handle);
  const Errno error =
      co_await cq->Resize(call.caller, wanted.cqe, call.ProviderRequest<mlx5_ib_resize_cq>());
  call.Respond(ib_uverbs_resize_cq_resp{.cqe = cq->entries});
  co_return error;
}

Task<Errno> ModerateCq(Context& context, Call& call) {
  const auto wanted = call.Request<ib_uverbs_ex_modify_cq>();
  if (wanted.attr_mask == 0 || wanted.reserved != 0) co_return EINVAL;
  if (wanted.attr_mask != IBV_CQ_ATTR_MODERATE) co_return EOPNOTSUPP;
  const Cq* cq = context.Find<Cq>(wanted.cq_handle);
  if (cq == nullptr) co_return context.WhyNot(wanted.cq_handle);
  if (wanted.attr.cq_period > kLongestModeration) co_return EINVAL;
  co_return (
      co_await ProviderOf(context).Run(roce::ModerateCq{
          cq->number(), {.period_us = wanted.attr.cq_period, .count = wanted.attr.cq_count}}))
      .error();
}

}  // namespace

Made<verbs::Cq> Provider::CreateCq(Call& call, ib_uverbs_ex_create_cq wanted) {
  constexpr uint32_t kKnownFlags =
      IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION | IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
  const auto ring = call.ProviderRequest<mlx5_ib_create_cq>();
  if (wanted.cqe >= 1 << Capabilities::kLogMaxCqEntries) co_return EINVAL;
  if (ring.cqe_size != 64 && ring.cqe_size != 128) co_return EINVAL;
  if ((wanted.flags & ~kKnownFlags) != 0 || ring.cqe_comp_en != 0 ||
      (ring.flags & ~MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX) != 0) {
    co_return device().Refuse("a CQ with compression, padding or real-time stamps");
  }
  const uint32_t entries = std::bit_ceil(wanted.cqe + 1);
  auto rings =
      PinRings(*this, call.caller, ring.buf_addr, uint64_t{entries} * ring.cqe_size, ring.db_addr);
  if (!rings.ok()) co_return rings.error();
  const auto number = co_await Run(
      roce::CreateCq{.buffer = PagesOf(*rings),
                     .log_entries = static_cast<uint32_t>(std::countr_zero(entries)),
                     .entry_bytes = ring.cqe_size,
                     .record = rings->record->address(),
                     .eq = device().driver().eq(),
                     .ignore_overrun = (wanted.flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN) != 0});
  if (!number.ok()) co_return number.error();
  call.ProviderRespond(mlx5_ib_create_cq_resp{.cqn = format_as(*number)});
  auto cq = std::make_unique<Cq>(*this, *number, ring.cqe_size, std::move(*rings));
  cq->entries = entries - 1;
  co_return {std::move(cq)};
}

Cq::Cq(Provider& provider, roce::CqNumber number, uint32_t entry_bytes, Rings rings)
    : provider_(provider), number_(number), entry_bytes_(entry_bytes), rings_(std::move(rings)) {
  provider_.device().cqs()[number_] = this;
  // Each request differs from the last: the library numbers them by the events that it has read.
  rings_.record->Watch({roce::UarLayout::kArmCq, format_as(number)},
                       [this](ByteView request) { Arm(request); });
  rings_.record->Poison();
}

Cq::~Cq() { Unlist(provider_.device().cqs(), number_, this); }

void Cq::Arm(ByteView request) {
  std::array<uint8_t, roce::CqDoorbell::kBytes> doorbell{};
  CopyBytes(request, doorbell);
  Set(doorbell, roce::CqDoorbell::kCq, number_);
  provider_.Ring(roce::UarLayout::kArmCq, doorbell);
}

Task<Errno> Cq::Resize(const Caller& caller, uint32_t wanted, mlx5_ib_resize_cq ring) {
  if (wanted == 0 || wanted >= 1 << Capabilities::kLogMaxCqEntries ||
      ring.cqe_size != entry_bytes_) {
    co_return EINVAL;
  }
  const uint32_t size = std::bit_ceil(wanted + 1);
  if (size == entries + 1) co_return 0;
  auto pin = provider_.context().kernel().memory.PinRange(
      caller, ring.buf_addr, uint64_t{size} * entry_bytes_, /*writable=*/true);
  if (!pin.ok()) co_return pin.error();
  const auto done =
      co_await provider_.Run(roce::ResizeCq{number_, roce::PageList::Contiguous((*pin)->address()),
                                            static_cast<uint32_t>(std::countr_zero(size))});
  if (!done.ok()) co_return done.error();
  // The library looks for the old ring's last entry, which went ahead of the command's answer.
  provider_.device().driver().nic().function().dma().Flush();
  rings_.buffer = std::move(*pin);
  rings_.buffer->AllowBatching();
  entries = size - 1;
  co_return 0;
}

Task<Errno> Cq::Destroy() { co_return (co_await provider_.Run(roce::DestroyCq{number_})).error(); }

verbs::Operations CqOperations() {
  return {
      {.name = "a change of a CQ's size",
       .run = ResizeCq,
       .writes = {{IB_USER_VERBS_CMD_RESIZE_CQ, sizeof(ib_uverbs_resize_cq),
                   sizeof(ib_uverbs_resize_cq_resp)}}},
      {.name = "CQ moderation",
       .run = ModerateCq,
       .writes = {{verbs::kExtended | IB_USER_VERBS_EX_CMD_MODIFY_CQ,
                   sizeof(ib_uverbs_ex_modify_cq)}}},
  };
}

}  // namespace weft::process::mlx5
