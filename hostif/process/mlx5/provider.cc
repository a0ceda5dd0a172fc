#include "hostif/process/mlx5/provider.h"

#include <endian.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>

#include <atomic>
#include <chrono>

#include "hostif/process/mlx5/memory_keys.h"
#include "hostif/process/mlx5/queue_pair.h"
#include "hostif/process/mlx5/raw_qp.h"
#include "hostif/process/mlx5/rss.h"
#include "hostif/process/mlx5/shared_queues.h"
#include "model/roce/layout/bar.h"

namespace weft::process::mlx5 {
namespace {

using roce::Capabilities;
using enum verbs::Binding::Kind;

constexpr uint32_t kRegistersPerUar = 2;
constexpr uint32_t kMostRegisters = 512;

// The library asks for a kind of page by where it maps.
constexpr uint64_t OffsetOf(mlx5_ib_mmap_cmd kind) { return (uint64_t{kind} << 8) * kPageBytes; }
constexpr uint64_t OffsetOf(roce::UarNumber uar) {
  return (16 << 20) + format_as(uar) * kPageBytes;
}

// The card's timer counts nanoseconds.
uint64_t TimerAt(const Time& time) { return time.value() / 1000; }
static_assert(Capabilities::kTimerKhz == 1'000'000);

struct Uar : verbs::Object {
  Uar(Provider& provider, roce::UarNumber number) : provider(provider), number(number) {}
  ~Uar() override { provider.doorbells().RemoveUar(OffsetOf(number)); }
  Task<Errno> Destroy() override {
    co_return (co_await provider.Run(roce::DeallocUar{number})).error();
  }

  Provider& provider;
  roce::UarNumber number;
};

struct UarResponse {
  uint64_t offset;
  uint32_t length;
  uint32_t number;
  uint32_t handle;
};

Task<Errno> AllocUar(verbs::Context& context, Call& call) {
  Provider& provider = ProviderOf(context);
  // Without BlueFlame, a page that combines writes is of no use, and Linux gives none.
  if (call.Request<uint64_t>() != MLX5_IB_UAPI_UAR_ALLOC_TYPE_NC) co_return EOPNOTSUPP;
  const auto number = co_await provider.Run(roce::AllocUar{});
  if (!number.ok()) co_return number.error();
  const Uar& uar = context.Add(call, std::make_unique<Uar>(provider, *number));
  call.Respond(UarResponse{OffsetOf(*number), kPageBytes, format_as(*number), uar.handle});
  co_return provider.WatchUar(OffsetOf(*number));
}

verbs::Operations UarOperations() {
  return {
      {.name = "a doorbell page",
       .run = AllocUar,
       .ioctl = {{MLX5_IB_OBJECT_UAR,
                  MLX5_IB_METHOD_UAR_OBJ_ALLOC,
                  {{MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE, kIn, 0, sizeof(uint64_t)},
                   {MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, kHandleOut, WEFT_PLACE(UarResponse, handle)},
                   {MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, kOut, WEFT_PLACE(UarResponse, offset)},
                   {MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, kOut, WEFT_PLACE(UarResponse, length)},
                   {MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, kOut, WEFT_PLACE(UarResponse, number)}}}}},
      {.name = "the end of a doorbell page",
       .run = verbs::DestroyByHandle<Uar>,
       .ioctl = {{MLX5_IB_OBJECT_UAR,
                  MLX5_IB_METHOD_UAR_OBJ_DESTROY,
                  {{MLX5_IB_ATTR_UAR_OBJ_DESTROY_HANDLE, kHandleIn, 0, sizeof(uint32_t)}}}},
       .needs = verbs::Operation::Needs::kNoDevice},
  };
}

}  // namespace

Task<Errno> Pd::Destroy() { co_return (co_await provider.Run(roce::DeallocPd{number})).error(); }

void Provider::Ring(uint32_t offset, ByteView bytes) {
  device().driver().WriteUar(device().driver().uar(), offset, bytes);
}

Errno Provider::WatchUar(uint64_t offset) {
  machine::Mapping page = context().Map(offset, kPageBytes);
  if (!page.valid()) return ENOMEM;
  doorbells_.AddUar(offset, std::move(page));
  return 0;
}

Task<Result<uint32_t>> Provider::TransportDomain() {
  if (transport_domain_) co_return *transport_domain_;
  const auto domain = co_await Run(roce::AllocTransportDomain{});
  if (domain.ok()) transport_domain_ = *domain;
  co_return domain;
}

Task<Errno> Provider::Open(Call& call) {
  const auto wanted = call.ProviderRequest<mlx5_ib_alloc_ucontext_req_v2>();
  if (call.provider_request.size() < sizeof(mlx5_ib_alloc_ucontext_req)) co_return EINVAL;
  if (wanted.comp_mask != 0 || (wanted.flags & ~MLX5_IB_ALLOC_UCTX_DEVX) != 0) co_return EOPNOTSUPP;
  // The library always tries DEVX first, so this is worth no finding.
  if (wanted.flags != 0) co_return EINVAL;

  uint32_t uars = 0;
  if ((wanted.lib_caps & MLX5_LIB_CAP_DYN_UAR) == 0 || context().legacy_abi()) {
    if (wanted.total_num_bfregs == 0) co_return EINVAL;
    if (wanted.total_num_bfregs > kMostRegisters) co_return ENOMEM;
    uars = (wanted.total_num_bfregs + kRegistersPerUar - 1) / kRegistersPerUar;
    if (const Errno error = co_await AllocFixedUars(uars)) co_return error;
  }
  if (const Errno error = ShowClock()) co_return error;
  call.ProviderRespond(mlx5_ib_alloc_ucontext_resp{
      .qp_tab_size = 1 << Capabilities::kLogMaxQps,
      .tot_bfregs = uars * kRegistersPerUar,
      .cache_line_size = 64,
      .max_sq_desc_sz = Capabilities::kMaxSendWqeBytes,
      .max_rq_desc_sz = Capabilities::kMaxReceiveWqeBytes,
      .max_send_wqebb = 1 << Capabilities::kLogMaxQueueEntries,
      .max_recv_wr = 1 << Capabilities::kLogMaxQueueEntries,
      .max_srq_recv_wr = 1 << Capabilities::kLogMaxQueueEntries,
      .num_ports = 1,
      .comp_mask = MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_CORE_CLOCK_OFFSET,
      .response_length = call.ProviderResponseLength<mlx5_ib_alloc_ucontext_resp>(),
      .cqe_version = std::min<uint8_t>(wanted.max_cqe_version, 1),
      .cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE | MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
      .eth_min_inline = MLX5_USER_INLINE_MODE_NONE,
      .clock_info_versions = 1 << MLX5_IB_CLOCK_INFO_V1,
      .log_uar_size = std::countr_zero(kPageBytes),
      .num_uars_per_page = 1});
  co_return 0;
}

// Every queue is given the first register, so only the first page is watched, in both its places.
Task<Errno> Provider::AllocFixedUars(uint32_t count) {
  while (fixed_uars_.size() < count) {
    const auto uar = co_await Run(roce::AllocUar{});
    if (!uar.ok()) co_return uar.error();
    fixed_uars_.push_back(*uar);
  }
  if (const Errno error = WatchUar(OffsetOf(MLX5_IB_MMAP_REGULAR_PAGE))) co_return error;
  co_return WatchUar(OffsetOf(MLX5_IB_MMAP_NC_PAGE));
}

// The card's timer, and how a completion's time stamp becomes a time of day.
Errno Provider::ShowClock() {
  clock_ = context().Map(OffsetOf(MLX5_IB_MMAP_CORE_CLOCK), kPageBytes);
  const machine::Mapping conversion = context().Map(OffsetOf(MLX5_IB_MMAP_CLOCK_INFO), kPageBytes);
  if (!clock_.valid() || !conversion.valid()) return ENOMEM;
  const std::chrono::nanoseconds today = context().kernel().time_of_day();
  CopyBytes(BytesOf(mlx5_ib_clock_info{.nsec = static_cast<uint64_t>(today.count()),
                                       .cycles = TimerAt(context().kernel().simulation.now()),
                                       .mult = 1,
                                       .mask = INT64_MAX}),
            conversion.bytes());
  return 0;
}

void Provider::Quiesce() {
  for (const auto& [handle, object] : context().objects()) {
    if (auto* qp = dynamic_cast<Qp*>(object.get())) qp->Abandon();
    if (auto* qp = dynamic_cast<RawQp*>(object.get())) qp->Abandon();
    if (auto* queue = dynamic_cast<WorkQueue*>(object.get())) queue->Abandon();
  }
}

Task<Done> Provider::Close() {
  if (transport_domain_) {
    static_cast<void>(co_await Run(roce::DeallocTransportDomain{*transport_domain_}));
  }
  for (const roce::UarNumber uar : fixed_uars_) {
    static_cast<void>(co_await Run(roce::DeallocUar{uar}));
  }
  co_return Done{};
}

bool Provider::Poll(bool thoroughly) {
  std::atomic_ref(*reinterpret_cast<uint64_t*>(clock_.bytes().data()))
      .store(htobe64(TimerAt(context().kernel().simulation.now())), std::memory_order_relaxed);
  return doorbells_.Poll(thoroughly);
}

const verbs::Operations& Provider::operations() const {
  static const verbs::Operations kAll = [] {
    verbs::Operations all;
    for (const auto part : {UarOperations, SharedQueueOperations, WindowOperations, CqOperations,
                            MulticastOperations, FlowOperations, RssOperations}) {
      std::ranges::move(part(), std::back_inserter(all));
    }
    return all;
  }();
  return kAll;
}

void Provider::QueryDevice(Call& call) {
  call.ProviderRespond(mlx5_ib_query_device_resp{
      .response_length = call.ProviderResponseLength<mlx5_ib_query_device_resp>(),
      .rss_caps = {.rx_hash_fields_mask = kHashableFields,
                   .rx_hash_function = MLX5_RX_HASH_FUNC_TOEPLITZ}});
}

Made<verbs::Pd> Provider::AllocPd(Call& call) {
  const auto number = co_await Run(roce::AllocPd{});
  if (!number.ok()) co_return number.error();
  call.ProviderRespond(mlx5_ib_alloc_pd_resp{format_as(*number)});
  co_return {std::make_unique<Pd>(*this, *number)};
}

// The library builds the address vector itself, and needs only the Ethernet address.
Made<verbs::Ah> Provider::CreateAh(Call& call, verbs::Pd& /*pd*/, verbs::Path path) {
  mlx5_ib_create_ah_resp response{.response_length = offsetof(mlx5_ib_create_ah_resp, reserved)};
  CopyBytes(path.mac.bytes, response.dmac);
  call.ProviderRespond(response);
  co_return std::make_unique<verbs::Ah>();
}

}  // namespace weft::process::mlx5
