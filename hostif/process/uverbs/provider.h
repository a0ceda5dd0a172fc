// What a device's own kernel driver does for one context. The common checks have been made.
#pragma once

#include <memory>

#include "hostif/process/uverbs/objects.h"
#include "hostif/process/uverbs/operation.h"

namespace weft::process::uverbs {

template <typename T>
using Made = Task<Result<std::unique_ptr<T>>>;

class Provider {
 public:
  virtual ~Provider() = default;

  virtual Task<Errno> Open(Call& call) = 0;
  // The last user has gone. Quiesce() comes at once, Close() after the objects are destroyed.
  virtual void Quiesce() = 0;
  virtual Task<Done> Close() = 0;
  // Forwards what the program wrote to its doorbell pages. True if there was anything. Unless
  // `thoroughly`, doorbells that are expensive to find may be left for later calls.
  virtual bool Poll(bool thoroughly) = 0;
  // Which requests for a CQ's event could be overwritten before a Poll(). See Cq::OnArmingNotice().
  virtual protocol::ArmingNotice arming_notice() const { return protocol::ArmingNotice::kNever; }

  // Of the context's file. Zero if the driver has pages there.
  virtual Errno CheckMapping(uint64_t /*offset*/, uint64_t /*length*/) const { return 0; }

  // Those that only this provider has.
  virtual const Operations& operations() const = 0;
  // Adds the provider's part to the answer.
  virtual void QueryDevice(Call& call) = 0;
  virtual Made<Pd> AllocPd(Call& call) = 0;
  virtual Made<Mr> RegisterMr(Call& call, Pd& pd, Region region) = 0;
  virtual Made<Ah> CreateAh(Call& call, Pd& pd, Path path) = 0;
  virtual Made<Cq> CreateCq(Call& call, ib_uverbs_ex_create_cq wanted) = 0;
  virtual Made<Qp> CreateQp(Call& call, ib_uverbs_ex_create_qp wanted, QpParts parts) = 0;
};

}  // namespace weft::process::uverbs
