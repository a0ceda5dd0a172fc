// mlx5_ib's part in one context: its doorbell pages, and the commands behind each verb.
#pragma once

#include <rdma/mlx5-abi.h>

#include <vector>

#include "hostif/drivers/mlx5/uverbs/device.h"
#include "hostif/drivers/mlx5/uverbs/devx_umem.h"
#include "hostif/drivers/mlx5/uverbs/doorbells.h"
#include "hostif/process/uverbs/firmware_provider.h"

namespace weft::process::mlx5 {

using uverbs::Call;
using uverbs::Made;

class Cq;

class Provider : public uverbs::FirmwareProvider<Device> {
 public:
  Provider(Device& device, uverbs::Context& context)
      : FirmwareProvider(device, context),
        doorbells_(context.kernel().memory, context.kernel().virtual_clock) {}

  bool has_devx() const { return user_ != model::UserId{}; }
  model::UserId user() const { return user_; }
  // For what makes an object, so that the program's own commands can name it.
  template <typename Command>
  Task<Result<typename Command::Reply>> RunAsUser(Command command) {
    return Run(model::AsUser<Command>{user_, std::move(command)});
  }
  // For commands that no call waits for.
  TaskGroup& background() { return background_; }
  Umems& umems() { return umems_; }

  Doorbells& doorbells() { return doorbells_; }

  Errno WatchUar(uint64_t offset);
  // Of its raw packet QPs.
  uint32_t transport_domain() const { return transport_domain_.value(); }
  // What the library learns of the context, when it makes it or imports it.
  mlx5_ib_alloc_ucontext_resp Describe(size_t room) const;

  Task<Errno> Open(Call& call) override;
  void Quiesce() override;
  Task<Done> Close() override;
  // A request for solicited events would overwrite one for any event, which the card keeps.
  protocol::ArmingNotice arming_notice() const override {
    return protocol::ArmingNotice::kBeforeSolicited;
  }
  bool Poll(bool thoroughly) override;
  Errno CheckMapping(uint64_t offset, uint64_t length) const override;
  const uverbs::Operations& operations() const override;
  void QueryDevice(Call& call) override;
  Made<uverbs::Pd> AllocPd(Call& call) override;
  Made<uverbs::Mr> RegisterMr(Call& call, uverbs::Pd& pd, uverbs::Region region) override;
  Made<uverbs::Ah> CreateAh(Call& call, uverbs::Pd& pd, uverbs::Path path) override;
  Made<uverbs::Cq> CreateCq(Call& call, ib_uverbs_ex_create_cq wanted) override;
  Made<uverbs::Qp> CreateQp(Call& call, ib_uverbs_ex_create_qp wanted,
                            uverbs::QpParts parts) override;

 private:
  Task<Errno> AllocFixedUars(uint32_t count);
  // Of a new CQ or QP, which `names_one` or leaves the choice to the driver.
  Errno CheckUar(bool names_one) const;
  Errno MapClockPages();

  Doorbells doorbells_;
  // For a library that does not ask for UARs one by one.
  std::vector<model::UarNumber> fixed_uars_;
  uint8_t cqe_version_ = 0;
  os::Mapping clock_;
  std::optional<uint32_t> transport_domain_;
  model::UserId user_{};
  Umems umems_;
  TaskGroup background_;
};

inline Provider& ProviderOf(uverbs::Context& context) {
  return static_cast<Provider&>(context.provider());
}

using Pd = Provider::Numbered<uverbs::Pd, model::DeallocPd>;

// Of an address: the port's own, or one of InfiniBand's codes.
inline bool IsStaticRate(uint8_t rate) {
  constexpr uint8_t k800Gbps = 23;
  return rate == IBV_RATE_MAX || (rate >= IBV_RATE_2_5_GBPS && rate <= k800Gbps);
}

inline model::PdNumber NumberOf(const uverbs::Pd& pd) { return static_cast<const Pd&>(pd).end.pd; }

}  // namespace weft::process::mlx5
