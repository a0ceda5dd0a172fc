#include "hostif/drivers/efa/uverbs/provider.h"

#include <atomic>

#include "hostif/drivers/efa/uverbs/queues.h"
#include "hostif/process/syscalls/procfs.h"
#include "model/devices/efa/layout/bars.h"
#include "model/nic/finding_kinds.h"

namespace weft::process::efa {
namespace {

using model::Capabilities;
using model::DoorbellBar;

// Newer than the oldest header that Weft builds with.
constexpr uint32_t kCapsRdmaWrite = 1 << 5;
// Written over a doorbell once it has been read. It sets bits that no real doorbell has.
constexpr uint32_t kSeen = 0x1fff'0000;

using Ah = AlwaysDestroyed<uverbs::Ah, model::DestroyAh>;

struct Mr : Provider::Numbered<uverbs::Mr, model::DeregMr> {
  Mr(Provider& provider, std::unique_ptr<Pin> pin, uint32_t key)
      : Numbered(provider, {key}), pin(std::move(pin)) {
    lkey = rkey = key;
  }

  Task<Errno> Destroy() override {
    const Errno error = co_await Numbered::Destroy();
    co_await PayForPages(provider.context(), &Kernel::unpin_page, pin.get());
    co_return error;
  }

  std::unique_ptr<Pin> pin;
};

// The device knows only that it has no UAR left.
void ReportMappings(const Device& device, pid_t process) {
  Findings& findings = device.kernel().simulation.findings();
  const Mappings left = MappingsOf(process, device.node_name());
  if (left.count == 0 || findings.Count(nic::kUarsExhausted.name) == 0) return;
  findings.Record(
      nic::kUarsExhausted, device.kernel().name, 0,
      "runs {}, which still has {} mappings of /dev/infiniband/{}, the lowest at {:#x}. "
      "Each keeps a context and its UAR alive.",
      CommandOf(process), left.count, device.node_name(), left.first);
}

}  // namespace

Ring::Ring(Device& device, std::unique_ptr<uverbs::Pages> pages)
    : device_(device), pages_(std::move(pages)), address_(device.rings().Add(bytes())) {
  device_.driver().slot().ForgetWindows();
}

Ring::~Ring() {
  device_.rings().Remove(address_);
  device_.driver().slot().ForgetWindows();
}

Doorbell::Doorbell(Provider& provider, uint32_t offset)
    : driver_(provider.device().driver()),
      offset_(offset),
      word_(reinterpret_cast<uint32_t*>(
          &provider.doorbells_.bytes()[offset % DoorbellBar::kBytesPerUar])) {
  Take();
}

uint64_t Doorbell::key() const { return offset_ % DoorbellBar::kBytesPerUar - offset_in_page(); }

std::optional<uint32_t> Doorbell::Take() {
  const std::atomic_ref word(*word_);
  if (word.load(std::memory_order_relaxed) == kSeen) return std::nullopt;
  return word.exchange(kSeen, std::memory_order_acquire);
}

Provider::Provider(Device& device, uverbs::Context& context)
    : FirmwareProvider(device, context), pages_(context, DoorbellBar::kBytesPerUar) {}

std::unique_ptr<Ring> Provider::MakeRing(uint64_t bytes) {
  std::unique_ptr<uverbs::Pages> pages = pages_.Allocate(bytes);
  return pages != nullptr ? std::make_unique<Ring>(device(), std::move(pages)) : nullptr;
}

Task<Errno> Provider::Open(Call& call) {
  const auto wanted = call.ProviderRequest<efa_ibv_alloc_ucontext_cmd>();
  constexpr uint32_t kNeeded =
      EFA_ALLOC_UCONTEXT_CMD_COMP_TX_BATCH | EFA_ALLOC_UCONTEXT_CMD_COMP_MIN_SQ_WR;
  if ((wanted.comp_mask & kNeeded) != kNeeded) {
    co_return device().Refuse(
        "a context by a libefa that knows no least depth or largest batch of send queues");
  }
  doorbells_ = context().Map(0, DoorbellBar::kBytesPerUar);
  if (!doorbells_.valid()) co_return Shortage(ENOMEM);
  const auto uar = co_await Run(model::AllocUar{});
  if (uar.error() == ENOMEM) ReportMappings(device(), call.syscall.pid());
  if (!uar.ok()) co_return uar.error();
  uar_ = *uar;
  call.ProviderRespond(efa_ibv_alloc_ucontext_resp{
      .cmds_supp_udata_mask =
          EFA_USER_CMDS_SUPP_UDATA_QUERY_DEVICE | EFA_USER_CMDS_SUPP_UDATA_CREATE_AH,
      .sub_cqs_per_cq = Capabilities::kSubCqs,
      .inline_buf_size = Capabilities::kInlineBytes,
      .max_llq_size = model::SendRingBar::kBytesPerQp,
      .max_tx_batch = Capabilities::kSendBatch,
      .min_sq_wr = Capabilities::kMinSendDepth});
  co_return 0;
}

void Provider::Quiesce() {
  for (Qp* qp : qps_) qp->Abandon();
}

Task<Done> Provider::Close() {
  if (uar_) static_cast<void>(co_await Run(model::DeallocUar{*uar_}));
  co_return Done{};
}

// A program polls, posts receives and then sends, so the device learns of them in that order.
bool Provider::Poll(bool /*thoroughly*/) {
  bool active = device().rings().TakeActivity();
  for (Cq* cq : cqs_) active |= cq->Poll();
  for (Qp* qp : qps_) active |= qp->PollReceives();
  for (Qp* qp : qps_) active |= qp->PollSends();
  return active;
}

Errno Provider::CheckMapping(uint64_t offset, uint64_t /*length*/) const {
  return offset < DoorbellBar::kBytesPerUar || pages_.StartsPages(offset) ? 0 : Malformed(EINVAL);
}

const uverbs::Operations& Provider::operations() const {
  static const uverbs::Operations kNone;
  return kNone;
}

void Provider::QueryDevice(Call& call) {
  call.ProviderRespond(efa_ibv_ex_query_device_resp{
      .max_sq_wr = Capabilities::kSendDepth,
      .max_rq_wr = Capabilities::kReceiveDepth,
      .max_sq_sge = Capabilities::kSendSegments,
      .max_rq_sge = Capabilities::kReceiveSegments,
      .max_rdma_size = Capabilities::kRdmaBytes,
      .device_caps = kCapsRdmaWrite | EFA_QUERY_DEVICE_CAPS_RDMA_READ |
                     EFA_QUERY_DEVICE_CAPS_RNR_RETRY | EFA_QUERY_DEVICE_CAPS_CQ_NOTIFICATIONS |
                     EFA_QUERY_DEVICE_CAPS_CQ_WITH_SGID});
}

Made<uverbs::Pd> Provider::AllocPd(Call& call) {
  const auto pd = co_await Try(Run(model::AllocPd{}));
  call.ProviderRespond(efa_ibv_alloc_pd_resp{.pdn = static_cast<uint16_t>(pd)});
  co_return {std::make_unique<Pd>(*this, model::DeallocPd{pd})};
}

Made<uverbs::Mr> Provider::RegisterMr(Call& call, uverbs::Pd& pd, uverbs::Region region) {
  constexpr uint32_t kOffered =
      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
  if ((region.access & ~(kOffered | IB_UVERBS_ACCESS_OPTIONAL_RANGE)) != 0) {
    co_return device().Refuse("a region with other rights than to read and write");
  }
  const model::Rights rights{.local_write = (region.access & IBV_ACCESS_LOCAL_WRITE) != 0,
                             .remote_read = (region.access & IBV_ACCESS_REMOTE_READ) != 0,
                             .remote_write = (region.access & IBV_ACCESS_REMOTE_WRITE) != 0};
  auto pin = uverbs::PinRegion(context(), call.syscall, region, rights.local_write);
  if (!pin.ok()) co_return pin.error();
  if (!region.has_last_byte())
    co_return Explained(EOPNOTSUPP, "the region is empty, or its iova wraps round");
  co_await PayForPages(context(), &Kernel::pin_page, pin->get());
  // The program has died, and its memory has gone before its queues.
  (*pin)->OnLost([this] { Quiesce(); });
  const model::RegMr command{.pd = NumberOf(pd),
                             .rights = rights,
                             .start = region.iova,
                             .length = region.length,
                             .pages = nic::PageList::Contiguous((*pin)->address()),
                             .page_count = (*pin)->translation_entries()};
  const auto key = co_await Try(Run(command));
  co_return {std::make_unique<Mr>(*this, std::move(*pin), key)};
}

Made<uverbs::Ah> Provider::CreateAh(Call& call, uverbs::Pd& pd, uverbs::Path path) {
  const auto ah = co_await Try(Run(model::CreateAh{NumberOf(pd), path.destination}));
  call.ProviderRespond(efa_ibv_create_ah_resp{.efa_address_handle = static_cast<uint16_t>(ah)});
  co_return {std::make_unique<Ah>(*this, model::DestroyAh{ah})};
}

}  // namespace weft::process::efa
