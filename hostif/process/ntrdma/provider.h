// The kernel's side of librxe in one context.
#pragma once

#include <memory>
#include <set>

#include "hostif/process/ntrdma/device.h"
#include "hostif/process/ntrdma/ring.h"
#include "hostif/process/verbs/context.h"
#include "hostif/process/verbs/provider.h"

namespace weft::process::ntrdma {

using verbs::Call;
using verbs::Made;

class Qp;

class Provider : public verbs::Provider {
 public:
  Provider(Device& device, verbs::Context& context)
      : device_(device), context_(context), pages_(context) {}

  Device& device() const { return device_; }
  verbs::Context& context() const { return context_; }
  // Each lists itself here.
  std::set<Qp*>& qps() { return qps_; }
  // A program sees the next Poll() as activity.
  void NoteActivity() { active_ = true; }
  // Waits until the peer has heard of all that was done here.
  Task<Errno> Synchronise();

  Task<Errno> Open(Call& /*call*/) override { co_return 0; }
  void Quiesce() override;
  Task<Done> Close() override { co_return Done{}; }
  bool Poll(bool thoroughly) override;
  const verbs::Operations& operations() const override;
  void QueryDevice(Call& /*call*/) override {}
  Made<verbs::Pd> AllocPd(Call& call) override;
  Made<verbs::Mr> RegisterMr(Call& call, verbs::Pd& pd, verbs::Region region) override;
  Made<verbs::Ah> CreateAh(Call& call, verbs::Pd& pd, verbs::Path path) override;
  Made<verbs::Cq> CreateCq(Call& call, ib_uverbs_ex_create_cq wanted) override;
  Made<verbs::Qp> CreateQp(Call& call, ib_uverbs_ex_create_qp wanted, verbs::Pd& pd,
                           verbs::Cq& send_cq, verbs::Cq& receive_cq) override;

 private:
  Errno Exhausted(const FindingKind& kind, std::string_view what) const;

  Device& device_;
  verbs::Context& context_;
  verbs::PageAllocator pages_;
  std::set<Qp*> qps_;
  bool active_ = false;
};

}  // namespace weft::process::ntrdma
