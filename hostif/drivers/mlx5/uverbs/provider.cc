#include "hostif/drivers/mlx5/uverbs/provider.h"

#include <endian.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>

#include <atomic>
#include <chrono>

#include "hostif/drivers/mlx5/uverbs/devx.h"
#include "hostif/drivers/mlx5/uverbs/flows.h"
#include "hostif/drivers/mlx5/uverbs/memory_keys.h"
#include "hostif/drivers/mlx5/uverbs/queue_pair.h"
#include "hostif/drivers/mlx5/uverbs/raw_qp.h"
#include "hostif/drivers/mlx5/uverbs/rss.h"
#include "hostif/drivers/mlx5/uverbs/shared_queues.h"
#include "model/devices/mlx5/layout/bar.h"

namespace weft::process::mlx5 {
namespace {

using model::Capabilities;
using enum uverbs::Binding::Kind;

constexpr uint32_t kRegistersPerUar = 2;
constexpr uint32_t kMaxRegisters = 512;
constexpr uint32_t kLongestSegmentedSend = 1 << Capabilities::kLogMaxLso;

// The library asks for a kind of page by where it maps.
constexpr uint64_t OffsetOf(mlx5_ib_mmap_cmd kind) { return (uint64_t{kind} << 8) * kPageBytes; }
constexpr uint64_t OffsetOf(model::UarNumber uar) {
  return (16 << 20) + format_as(uar) * kPageBytes;
}

// The card's timer counts nanoseconds.
uint64_t TimerAt(const Time& time) { return time.value() / 1000; }
static_assert(Capabilities::kTimerKhz == 1'000'000);

struct Uar : Provider::Numbered<uverbs::Object, model::DeallocUar> {
  Uar(Provider& provider, model::UarNumber number)
      : Numbered(provider, {number}), doorbells(provider.doorbells()) {}
  ~Uar() override { doorbells.RemoveUar(OffsetOf(end.uar)); }

  Doorbells& doorbells;
};

struct UarResponse {
  uint64_t offset;
  uint32_t length;
  uint32_t number;
  uint32_t handle;
};

Task<Errno> AllocUar(uverbs::Context& context, Call& call) {
  Provider& provider = ProviderOf(context);
  if (call.Request<uint64_t>() > MLX5_IB_UAPI_UAR_ALLOC_TYPE_NC) co_return Probed(EOPNOTSUPP);
  const auto number = co_await Try(provider.RunAsUser(model::AllocUar{}));
  const Uar& uar = context.Add(call, std::make_unique<Uar>(provider, number));
  call.Respond(UarResponse{OffsetOf(number), kPageBytes, format_as(number), uar.handle});
  co_return provider.WatchUar(OffsetOf(number));
}

uverbs::Operations UarOperations() {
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
      uverbs::DestroyMethod<Uar>("the end of a doorbell page", MLX5_IB_OBJECT_UAR,
                                 MLX5_IB_METHOD_UAR_OBJ_DESTROY,
                                 MLX5_IB_ATTR_UAR_OBJ_DESTROY_HANDLE),
  };
}

struct ContextFacts {
  uint32_t completion_vectors;
  uint64_t core_support;
  mlx5_ib_alloc_ucontext_resp own;
};

Task<Errno> QueryContext(uverbs::Context& context, Call& call) {
  constexpr size_t kOwnAt = offsetof(ContextFacts, own);
  if (!call.Has(MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX)) co_return Malformed(EINVAL);
  call.Respond(ContextFacts{context.device().identity().completion_vectors,
                            IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS,
                            ProviderOf(context).Describe(call.response_room - kOwnAt)});
  co_return 0;
}

Task<Errno> QueryPd(uverbs::Context& context, Call& call) {
  const Pd* pd = co_await Try(context.Find<Pd>(call, call.Request<uint32_t>()));
  call.Respond(uint32_t{format_as(NumberOf(*pd))});
  co_return 0;
}

// All that it could tell is about the embedded switch, which the card lacks.
Task<Errno> QueryPort(uverbs::Context& /*context*/, Call& call) {
  call.Respond(mlx5_ib_uapi_query_port{});
  co_return call.Request<uint32_t>() == uverbs::kPort
      ? 0
      : Explained(EINVAL, "port_num is {}, and the device has only port 1",
                  call.Request<uint32_t>());
}

// A process that imports a context needs those of the context and of its PDs.
uverbs::Operations QueryOperations() {
  return {
      {.name = "its port's place in a switch",
       .run = QueryPort,
       .ioctl = {{UVERBS_OBJECT_DEVICE,
                  MLX5_IB_METHOD_QUERY_PORT,
                  {{MLX5_IB_ATTR_QUERY_PORT_PORT_NUM, kIn, 0, sizeof(uint32_t)},
                   {MLX5_IB_ATTR_QUERY_PORT, kOut, 0, sizeof(mlx5_ib_uapi_query_port)}}}}},
      {.name = "a context's attributes",
       .run = QueryContext,
       .ioctl = {{UVERBS_OBJECT_DEVICE,
                  UVERBS_METHOD_QUERY_CONTEXT,
                  {{UVERBS_ATTR_QUERY_CONTEXT_NUM_COMP_VECTORS, kOut,
                    WEFT_PLACE(ContextFacts, completion_vectors)},
                   {UVERBS_ATTR_QUERY_CONTEXT_CORE_SUPPORT, kOut,
                    WEFT_PLACE(ContextFacts, core_support)},
                   {MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX, kOut, WEFT_PLACE(ContextFacts, own)}}}}},
      {.name = "a protection domain's number",
       .run = QueryPd,
       .ioctl = {{UVERBS_OBJECT_PD,
                  MLX5_IB_METHOD_PD_QUERY,
                  {{MLX5_IB_ATTR_QUERY_PD_HANDLE, kHandleIn, 0, sizeof(uint32_t)},
                   {MLX5_IB_ATTR_QUERY_PD_RESP_PDN, kOut, 0, sizeof(uint32_t)}}}}},
  };
}

}  // namespace

Errno Provider::WatchUar(uint64_t offset) {
  os::Mapping page = context().Map(offset, kPageBytes);
  if (!page.valid()) return Shortage(ENOMEM);
  doorbells_.AddUar(offset, std::move(page));
  return 0;
}

Task<Errno> Provider::Open(Call& call) {
  const auto wanted = call.ProviderRequest<mlx5_ib_alloc_ucontext_req_v2>();
  if (call.provider_request.size() < sizeof(mlx5_ib_alloc_ucontext_req))
    co_return Malformed(EINVAL);
  if (wanted.comp_mask != 0 || (wanted.flags & ~MLX5_IB_ALLOC_UCTX_DEVX) != 0)
    co_return Probed(EOPNOTSUPP);
  if (wanted.flags != 0 && !has_devx()) {
    user_ = co_await Try(Run(
        model::CreateUserContext{context().kernel().privileges.Has(call.syscall, CAP_NET_RAW)}));
  }
  if ((wanted.lib_caps & MLX5_LIB_CAP_DYN_UAR) == 0 || context().legacy_abi()) {
    if (wanted.total_num_bfregs == 0) co_return Malformed(EINVAL);
    if (wanted.total_num_bfregs > kMaxRegisters)
      co_return Explained(ENOMEM,
                          "MLX5_TOTAL_UUARS asks for {} doorbell registers, and the most is {}",
                          wanted.total_num_bfregs, kMaxRegisters);
    const uint32_t uars = (wanted.total_num_bfregs + kRegistersPerUar - 1) / kRegistersPerUar;
    if (const Errno error = co_await AllocFixedUars(uars)) co_return error;
  }
  if (const Errno error = MapClockPages()) co_return error;
  if (!transport_domain_)
    transport_domain_ = co_await Try(RunAsUser(model::AllocTransportDomain{}));
  cqe_version_ = std::min<uint8_t>(wanted.max_cqe_version, 1);
  call.ProviderRespond(Describe(call.provider_response_room));
  co_return 0;
}

mlx5_ib_alloc_ucontext_resp Provider::Describe(size_t room) const {
  return {
      .qp_tab_size = 1U << device().card().log_max_qps,
      .bf_reg_size = 2 * model::UarLayout::kSendHalfBytes,
      .tot_bfregs = static_cast<uint32_t>(fixed_uars_.size()) * kRegistersPerUar,
      .cache_line_size = 64,
      .max_sq_desc_sz = Capabilities::kMaxSendWqeBytes,
      .max_rq_desc_sz = Capabilities::kMaxReceiveWqeBytes,
      .max_send_wqebb = 1 << Capabilities::kLogMaxQueueEntries,
      .max_recv_wr = 1 << Capabilities::kLogMaxQueueEntries,
      .max_srq_recv_wr = 1 << Capabilities::kLogMaxQueueEntries,
      .num_ports = 1,
      .comp_mask = MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_CORE_CLOCK_OFFSET |
                   MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_MKEY_UPDATE_TAG,
      .response_length = static_cast<uint32_t>(std::min(room, sizeof(mlx5_ib_alloc_ucontext_resp))),
      .cqe_version = cqe_version_,
      .cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE | MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
      .eth_min_inline = MLX5_USER_INLINE_MODE_NONE,
      .clock_info_versions = 1 << MLX5_IB_CLOCK_INFO_V1,
      .log_uar_size = std::countr_zero(kPageBytes),
      .num_uars_per_page = 1};
}

Errno Provider::CheckUar(bool names_one) const {
  if (names_one || !fixed_uars_.empty()) return 0;
  return Explained(EINVAL,
                   "its library named no UAR for its doorbell, as when ALLOC_UAR has failed");
}

// Every queue is given the first register, so only the first page is watched, in both its places.
Task<Errno> Provider::AllocFixedUars(uint32_t count) {
  while (fixed_uars_.size() < count) {
    const auto uar = co_await Try(RunAsUser(model::AllocUar{}));
    fixed_uars_.push_back(uar);
  }
  if (const Errno error = WatchUar(OffsetOf(MLX5_IB_MMAP_REGULAR_PAGE))) co_return error;
  co_return WatchUar(OffsetOf(MLX5_IB_MMAP_NC_PAGE));
}

// The second byte of the page's number says what kind of page is wanted.
Errno Provider::CheckMapping(uint64_t offset, uint64_t length) const {
  switch (offset / kPageBytes >> 8 & 0xff) {
    // Only the vendor's own kernel has these. libmlx5 then takes ordinary memory for its queues.
    case MLX5_IB_MMAP_GET_CONTIGUOUS_PAGES:
      return Probed(ENOSYS);
    case MLX5_IB_MMAP_REGULAR_PAGE:
    case MLX5_IB_MMAP_WC_PAGE:
    case MLX5_IB_MMAP_NC_PAGE:
    case MLX5_IB_MMAP_ALLOC_WC:
    case MLX5_IB_MMAP_CORE_CLOCK:
    case MLX5_IB_MMAP_CLOCK_INFO:
      return length <= kPageBytes ? 0 : Malformed(EINVAL);
    case MLX5_IB_MMAP_DEVICE_MEM:
      return 0;
    default:
      return doorbells_.HasUar(offset) && length <= kPageBytes ? 0 : Malformed(EINVAL);
  }
}

// The card's timer, and how a completion's time stamp becomes a time of day.
Errno Provider::MapClockPages() {
  clock_ = context().Map(OffsetOf(MLX5_IB_MMAP_CORE_CLOCK), kPageBytes);
  const os::Mapping conversion = context().Map(OffsetOf(MLX5_IB_MMAP_CLOCK_INFO), kPageBytes);
  if (!clock_.valid() || !conversion.valid()) return Shortage(ENOMEM);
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
    if (auto* on_card = dynamic_cast<CardObject*>(object.get())) on_card->Abandon();
  }
}

Task<Done> Provider::Close() {
  if (transport_domain_) {
    static_cast<void>(co_await Run(model::DeallocTransportDomain{*transport_domain_}));
  }
  for (const model::UarNumber uar : fixed_uars_) {
    static_cast<void>(co_await Run(model::DeallocUar{uar}));
  }
  if (has_devx()) static_cast<void>(co_await Run(model::DestroyUserContext{user_}));
  co_return Done{};
}

bool Provider::Poll(bool thoroughly) {
  std::atomic_ref(*reinterpret_cast<uint64_t*>(clock_.bytes().data()))
      .store(htobe64(TimerAt(context().kernel().simulation.now())), std::memory_order_relaxed);
  return doorbells_.Poll(thoroughly);
}

const uverbs::Operations& Provider::operations() const {
  static const uverbs::Operations kAll = [] {
    uverbs::Operations all;
    for (const auto part :
         {UarOperations, QueryOperations, SharedQueueOperations, WindowOperations, CqOperations,
          MulticastOperations, FlowOperations, MatcherOperations, RssOperations, PacingOperations,
          PagingOperations, DeviceMemoryOperations, DevxOperations, UmemOperations,
          DevxEventOperations}) {
      std::ranges::move(part(), std::back_inserter(all));
    }
    return all;
  }();
  return kAll;
}

void Provider::QueryDevice(Call& call) {
  const auto log_streams = static_cast<uint8_t>(device().card().log_max_dc_streams);
  call.ProviderRespond(mlx5_ib_query_device_resp{
      .response_length = call.ProviderResponseLength<mlx5_ib_query_device_resp>(),
      .tso_caps = {.max_tso = kLongestSegmentedSend, .supported_qpts = 1 << IBV_QPT_RAW_PACKET},
      // Linux lists inner headers even for a card that knows no tunnels.
      .rss_caps = {.rx_hash_fields_mask = kHashableFields | MLX5_RX_HASH_INNER,
                   .rx_hash_function = MLX5_RX_HASH_FUNC_TOEPLITZ},
      .cqe_comp_caps = {.max_num = Capabilities::kMaxCompressed,
                        .supported_format = MLX5_IB_CQE_RES_FORMAT_HASH |
                                            MLX5_IB_CQE_RES_FORMAT_CSUM |
                                            MLX5_IB_CQE_RES_FORMAT_CSUM_STRIDX},
      .packet_pacing_caps = {.qp_rate_limit_min = 1,
                             .qp_rate_limit_max = device().max_rate_kbps(),
                             .supported_qpts = 1 << IBV_QPT_RAW_PACKET,
                             .cap_flags = MLX5_IB_PP_SUPPORT_BURST},
      .flags = MLX5_IB_QUERY_DEV_RESP_FLAGS_CQE_128B_COMP |
               MLX5_IB_QUERY_DEV_RESP_FLAGS_CQE_128B_PAD |
               MLX5_IB_QUERY_DEV_RESP_FLAGS_SCAT2CQE_DCT,
      .striding_rq_caps = {Capabilities::kLogMinStrideBytes, Capabilities::kLogMaxStrideBytes,
                           Capabilities::kLogMinStrides, Capabilities::kLogMaxStrides,
                           1 << IBV_QPT_RAW_PACKET, 0},
      .dci_streams_caps = {log_streams, log_streams}});
}

Made<uverbs::Pd> Provider::AllocPd(Call& call) {
  const auto number = co_await Try(RunAsUser(model::AllocPd{}));
  call.ProviderRespond(mlx5_ib_alloc_pd_resp{format_as(number)});
  co_return {std::make_unique<Pd>(*this, model::DeallocPd{number})};
}

// The library builds the address vector itself, and needs only the Ethernet address.
Made<uverbs::Ah> Provider::CreateAh(Call& call, uverbs::Pd& /*pd*/, uverbs::Path path) {
  if (!IsStaticRate(call.Request<ib_uverbs_create_ah>().attr.static_rate))
    co_return Explained(EINVAL, "static_rate is {}, which is no rate that the card has. Use 0",
                        call.Request<ib_uverbs_create_ah>().attr.static_rate);
  mlx5_ib_create_ah_resp response{.response_length = offsetof(mlx5_ib_create_ah_resp, reserved)};
  CopyBytes(path.mac.bytes, response.dmac);
  call.ProviderRespond(response);
  co_return std::make_unique<uverbs::Ah>();
}

}  // namespace weft::process::mlx5
