// The kernel's side of librxe in one context.
#pragma once

#include <vector>

#include "hostif/drivers/ntrdma/uverbs/device.h"
#include "hostif/drivers/ntrdma/uverbs/ring.h"
#include "hostif/process/uverbs/context.h"
#include "hostif/process/uverbs/provider.h"

namespace weft::process::ntrdma {

using uverbs::Call;
using uverbs::Made;

class Qp;

class Provider : public uverbs::Provider {
 public:
  Provider(Device& device, uverbs::Context& context)
      : device_(device), context_(context), pages_(context) {}

  Device& device() const { return device_; }
  uverbs::Context& context() const { return context_; }
  // Each lists itself here.
  std::vector<Qp*>& qps() { return qps_; }
  // A program sees the next Poll() as activity.
  void NoteActivity() { active_ = true; }

  Task<Errno> Open(Call& /*call*/) override { co_return 0; }
  void Quiesce() override;
  Task<Done> Close() override { co_return Done{}; }
  bool Poll(bool thoroughly) override;
  const uverbs::Operations& operations() const override;
  void QueryDevice(Call& /*call*/) override {}
  Made<uverbs::Pd> AllocPd(Call& call) override;
  Made<uverbs::Mr> RegisterMr(Call& call, uverbs::Pd& pd, uverbs::Region region) override;
  Made<uverbs::Ah> CreateAh(Call& call, uverbs::Pd& pd, uverbs::Path path) override;
  Made<uverbs::Cq> CreateCq(Call& call, ib_uverbs_ex_create_cq wanted) override;
  Made<uverbs::Qp> CreateQp(Call& call, ib_uverbs_ex_create_qp wanted,
                            uverbs::QpParts parts) override;

 private:
  Errno Exhausted(const FindingKind& kind, std::string_view what) const;

  Device& device_;
  uverbs::Context& context_;
  uverbs::PageAllocator pages_;
  std::vector<Qp*> qps_;
  bool active_ = false;
};

}  // namespace weft::process::ntrdma
