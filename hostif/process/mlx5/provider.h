// mlx5_ib's part in one context: its doorbell pages, and the commands behind each verb.
#pragma once

#include <rdma/mlx5-abi.h>

#include <memory>
#include <vector>

#include "hostif/process/mlx5/device.h"
#include "hostif/process/mlx5/doorbells.h"
#include "hostif/process/verbs/firmware_provider.h"

namespace weft::process::mlx5 {

using verbs::Call;
using verbs::Made;

class Cq;
struct Pd;

class Provider : public verbs::FirmwareProvider<Device> {
 public:
  Provider(Device& device, verbs::Context& context)
      : FirmwareProvider(device, context), doorbells_(context.kernel().memory) {}

  Doorbells& doorbells() { return doorbells_; }

  // Passes on a doorbell.
  void Ring(uint32_t offset, ByteView bytes);
  Errno WatchUar(uint64_t offset);
  // Of its raw packet QPs. It is made at first use.
  Task<Result<uint32_t>> TransportDomain();

  Task<Errno> Open(Call& call) override;
  void Quiesce() override;
  Task<Done> Close() override;
  bool Poll(bool thoroughly) override;
  const verbs::Operations& operations() const override;
  void QueryDevice(Call& call) override;
  Made<verbs::Pd> AllocPd(Call& call) override;
  Made<verbs::Mr> RegisterMr(Call& call, verbs::Pd& pd, verbs::Region region) override;
  Made<verbs::Ah> CreateAh(Call& call, verbs::Pd& pd, verbs::Path path) override;
  Made<verbs::Cq> CreateCq(Call& call, ib_uverbs_ex_create_cq wanted) override;
  Made<verbs::Qp> CreateQp(Call& call, ib_uverbs_ex_create_qp wanted, verbs::Pd& pd,
                           verbs::Cq& send_cq, verbs::Cq& receive_cq) override;
  Made<verbs::Qp> CreateSharingQp(Call& call, ib_uverbs_ex_create_qp wanted) override;

 private:
  Task<Errno> AllocFixedUars(uint32_t count);
  Errno ShowClock();
  Made<verbs::Qp> MakeQp(Call& call, ib_uverbs_ex_create_qp wanted, Pd& pd, Cq& send_cq,
                         Cq& receive_cq, std::optional<roce::SrqNumber> srq);

  Doorbells doorbells_;
  // For a library that does not ask for UARs one by one.
  std::vector<roce::UarNumber> fixed_uars_;
  machine::Mapping clock_;
  std::optional<uint32_t> transport_domain_;
};

inline Provider& ProviderOf(verbs::Context& context) {
  return static_cast<Provider&>(context.provider());
}

struct Pd : verbs::Pd {
  Pd(Provider& provider, roce::PdNumber number) : provider(provider), number(number) {}
  Task<Errno> Destroy() override;

  Provider& provider;
  roce::PdNumber number;
};

}  // namespace weft::process::mlx5
