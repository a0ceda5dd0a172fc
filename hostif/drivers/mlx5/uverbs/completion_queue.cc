#include "hostif/drivers/mlx5/uverbs/completion_queue.h"

#include <array>
#include <bit>

#include "hostif/drivers/mlx5/uverbs/queue_doorbells.h"
#include "model/devices/mlx5/layout/bar.h"

namespace weft::process::mlx5 {
namespace {

using model::Capabilities;
using uverbs::Context;

std::optional<model::Compression> CompressionOf(uint8_t format) {
  switch (format) {
    case MLX5_IB_CQE_RES_FORMAT_HASH:
      return model::Compression::kHash;
    case MLX5_IB_CQE_RES_FORMAT_CSUM:
      return model::Compression::kChecksum;
    case MLX5_IB_CQE_RES_FORMAT_CSUM_STRIDX:
      return model::Compression::kChecksumAndStride;
    default:
      return std::nullopt;
  }
}

Task<Errno> ResizeCq(Context& context, Call& call) {
  const auto wanted = call.Request<ib_uverbs_resize_cq>();
  Cq* cq = co_await Try(context.Find<Cq>(call, wanted.cq_handle));
  const Errno error =
      co_await cq->Resize(call.syscall, wanted.cqe, call.ProviderRequest<mlx5_ib_resize_cq>());
  call.Respond(ib_uverbs_resize_cq_resp{.cqe = cq->entries});
  co_return error;
}

Task<Errno> ModerateCq(Context& context, Call& call) {
  const auto wanted = call.Request<ib_uverbs_ex_modify_cq>();
  if (wanted.attr_mask == 0 || wanted.reserved != 0)
    co_return Explained(EINVAL, "attr_mask is 0, so it names nothing to change");
  if (wanted.attr_mask != IBV_CQ_ATTR_MODERATE)
    co_return Explained(EOPNOTSUPP,
                        "attr_mask is {:#x}, and only IBV_CQ_ATTR_MODERATE can be changed",
                        wanted.attr_mask);
  const Cq* cq = co_await Try(context.Find<Cq>(call, wanted.cq_handle));
  if (wanted.attr.cq_period > kLongestModeration)
    co_return Explained(EINVAL, "cq_period is {}, and its most is {}", wanted.attr.cq_period,
                        kLongestModeration);
  co_return (
      co_await ProviderOf(context).Run(model::ModerateCq{
          cq->number(), {.period_us = wanted.attr.cq_period, .count = wanted.attr.cq_count}}))
      .error();
}

}  // namespace

Made<uverbs::Cq> Provider::CreateCq(Call& call, ib_uverbs_ex_create_cq wanted) {
  constexpr uint32_t kKnownFlags =
      IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION | IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
  const auto ring = call.ProviderRequest<mlx5_ib_create_cq>();
  if (wanted.cqe >= 1 << Capabilities::kLogMaxCqEntries)
    co_return Explained(EINVAL, "its library made cqe {}, but the device's max_cqe is {}",
                        wanted.cqe, (1 << Capabilities::kLogMaxCqEntries) - 1);
  if (ring.cqe_size != 64 && ring.cqe_size != 128) co_return Malformed(EINVAL);
  constexpr uint32_t kOptions =
      MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX | MLX5_IB_CREATE_CQ_FLAGS_CQE_128B_PAD;
  if ((wanted.flags & ~kKnownFlags) != 0 || (ring.flags & ~kOptions) != 0)
    co_return device().Refuse("a CQ with real-time stamps");
  if (const Errno error = CheckUar((ring.flags & MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX) != 0))
    co_return error;
  if ((ring.flags & MLX5_IB_CREATE_CQ_FLAGS_CQE_128B_PAD) != 0 && ring.cqe_size != 128)
    co_return Explained(EOPNOTSUPP, "only entries of 128 bytes can be padded");
  const std::optional<model::Compression> compression =
      ring.cqe_comp_en == 1 ? CompressionOf(ring.cqe_comp_res_format) : std::nullopt;
  if (ring.cqe_comp_en == 1 && !compression)
    co_return Explained(EINVAL, "cqe_comp_res_format {:#x} is no format of compression",
                        ring.cqe_comp_res_format);
  const uint32_t entries = std::bit_ceil(wanted.cqe + 1);
  auto rings =
      PinRings(*this, call.syscall, ring.buf_addr, uint64_t{entries} * ring.cqe_size, ring.db_addr);
  if (!rings.ok()) co_return rings.error();
  const auto number = co_await Try(RunAsUser(
      model::CreateCq{.buffer = PagesOf(*rings),
                      .log_entries = static_cast<uint32_t>(std::countr_zero(entries)),
                      .entry_bytes = ring.cqe_size,
                      .record = rings->record->address(),
                      .eq = device().driver().eq(),
                      .ignore_overrun = (wanted.flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN) != 0,
                      .compression = compression}));
  call.ProviderRespond(mlx5_ib_create_cq_resp{.cqn = format_as(number)});
  auto cq = std::make_unique<Cq>(*this, number, ring.cqe_size, std::move(*rings));
  cq->entries = entries - 1;
  co_return {std::move(cq)};
}

Cq::Cq(Provider& provider, model::CqNumber number, uint32_t entry_bytes, Rings rings)
    : Numbered(provider, {number}), entry_bytes_(entry_bytes), rings_(std::move(rings)) {
  provider.device().cqs()[number] = this;
  WatchCq(provider, *rings_.record, number);
  rings_.buffer->OnLost([this] { Abandon(); });
}

void Cq::Abandon() {
  if (provider.alive()) provider.device().driver().nic().Abandon(number());
}

Cq::~Cq() { EraseIfMappedTo(provider.device().cqs(), number(), this); }

Task<Errno> Cq::Resize(const Syscall& syscall, uint32_t wanted, mlx5_ib_resize_cq ring) {
  if (wanted == 0 || wanted >= 1 << Capabilities::kLogMaxCqEntries ||
      ring.cqe_size != entry_bytes_) {
    co_return Explained(
        EINVAL, "its library made cqe {}, which must be from 1 to the device's max_cqe of {}",
        wanted, (1 << Capabilities::kLogMaxCqEntries) - 1);
  }
  const uint32_t size = std::bit_ceil(wanted + 1);
  const auto guard = co_await resizing_.Lock(provider.context().kernel().simulation);
  if (size == entries + 1) co_return 0;
  auto pin = provider.context().kernel().memory.PinRange(
      syscall, ring.buf_addr, uint64_t{size} * entry_bytes_, /*writable=*/true);
  if (!pin.ok()) co_return pin.error();
  co_await Try(
      provider.Run(model::ResizeCq{number(), model::PageList::Contiguous((*pin)->address()),
                                   static_cast<uint32_t>(std::countr_zero(size))}));
  // The library looks for the old ring's last entry, which went ahead of the command's answer.
  provider.device().driver().nic().function().dma().Flush();
  rings_.buffer = std::move(*pin);
  rings_.buffer->AllowWriteBehind();
  rings_.buffer->OnLost([this] { Abandon(); });
  entries = size - 1;
  co_return 0;
}

uverbs::Operations CqOperations() {
  return {
      {.name = "a change of a CQ's size",
       .run = ResizeCq,
       .writes = {{IB_USER_VERBS_CMD_RESIZE_CQ, sizeof(ib_uverbs_resize_cq),
                   sizeof(ib_uverbs_resize_cq_resp)}}},
      {.name = "CQ moderation",
       .run = ModerateCq,
       .writes = {{uverbs::kExtended | IB_USER_VERBS_EX_CMD_MODIFY_CQ,
                   sizeof(ib_uverbs_ex_modify_cq)}}},
  };
}

}  // namespace weft::process::mlx5
