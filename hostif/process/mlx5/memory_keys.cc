#include "hostif/process/mlx5/memory_keys.h"

#include <memory>
#include <utility>

#include "model/roce/key_change.h"

namespace weft::process::mlx5 {
namespace {

using verbs::Context;

bool Writable(uint32_t access) {
  return (access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)) != 0;
}

struct Mr : Provider::Numbered<verbs::Mr, roce::DestroyMkey> {
  Mr(Provider& provider, std::unique_ptr<Pin> pin, uint32_t key)
      : Numbered(provider, {key}), pin(std::move(pin)) {
    lkey = rkey = key;
  }
  Task<Errno> Change(verbs::Pd& pd, uint32_t access) override {
    // Its memory may not be fit for writing.
    if (Writable(access) && !Writable(region.access)) co_return EOPNOTSUPP;
    co_return (co_await provider.Run(
                   roce::ChangeKeyRights{lkey, static_cast<Pd&>(pd).number, RightsOf(access)}))
        .error();
  }

  std::unique_ptr<Pin> pin;
};

using Window = Provider::Numbered<verbs::Object, roce::DestroyMkey>;

// The library binds it by itself, with a UMR.
Task<Errno> AllocWindow(Context& context, Call& call) {
  // What a UMR of one basic block can give.
  constexpr uint64_t kTranslationEntries = 8;
  const auto wanted = call.Request<ib_uverbs_alloc_mw>();
  Provider& provider = ProviderOf(context);
  Pd* pd = context.Find<Pd>(wanted.pd_handle);
  if (pd == nullptr) co_return context.WhyNot(wanted.pd_handle);
  if (wanted.mw_type != IBV_MW_TYPE_1 && wanted.mw_type != IBV_MW_TYPE_2) co_return EINVAL;
  const auto key = co_await provider.Run(
      roce::CreateMkey{.attributes = {.pd = pd->number,
                                      .variant = provider.device().NextKeyVariant(),
                                      .free = true,
                                      .umr_enabled = true,
                                      .remote_invalidate = wanted.mw_type == IBV_MW_TYPE_2},
                       .translation_entries = kTranslationEntries,
                       .indirect = true});
  if (!key.ok()) co_return key.error();
  call.Respond(ib_uverbs_alloc_mw_resp{
      context.Add(call, std::make_unique<Window>(provider, roce::DestroyMkey{*key}), {pd}).handle,
      *key});
  co_return 0;
}

}  // namespace

roce::Rights RightsOf(uint32_t access) {
  return {.local_write = (access & IBV_ACCESS_LOCAL_WRITE) != 0,
          .remote_read = (access & IBV_ACCESS_REMOTE_READ) != 0,
          .remote_write = (access & IBV_ACCESS_REMOTE_WRITE) != 0,
          .remote_atomic = (access & IBV_ACCESS_REMOTE_ATOMIC) != 0};
}

Made<verbs::Mr> Provider::RegisterMr(Call& call, verbs::Pd& pd, verbs::Region region) {
  auto pin = context().kernel().memory.PinRange(call.caller, region.start, region.length,
                                                Writable(region.access));
  if (!pin.ok()) co_return pin.error();
  (*pin)->AllowBatching();
  const auto key =
      co_await Run(roce::CreateMkey{.attributes = {.pd = static_cast<Pd&>(pd).number,
                                                   .rights = RightsOf(region.access),
                                                   .start = region.iova,
                                                   .length = region.length,
                                                   .variant = device().NextKeyVariant()},
                                    .contiguous = (*pin)->address(),
                                    .translation_entries = (*pin)->translation_entries()});
  if (!key.ok()) co_return key.error();
  co_return {std::make_unique<Mr>(*this, std::move(*pin), *key)};
}

verbs::Operations WindowOperations() {
  using Needs = verbs::Operation::Needs;
  return {
      {.name = "a memory window",
       .run = AllocWindow,
       .writes = {{IB_USER_VERBS_CMD_ALLOC_MW, sizeof(ib_uverbs_alloc_mw),
                   sizeof(ib_uverbs_alloc_mw_resp)}}},
      {.name = "the end of a memory window",
       .run = verbs::DestroyByHandle<Window>,
       .writes = {{IB_USER_VERBS_CMD_DEALLOC_MW, sizeof(ib_uverbs_dealloc_mw)}},
       .needs = Needs::kNoDevice},
  };
}

}  // namespace weft::process::mlx5
