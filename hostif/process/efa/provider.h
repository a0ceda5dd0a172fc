// The efa driver's part in one context: its UAR, the pages that the program maps, and the commands
// behind each verb.
#pragma once

#include <rdma/efa-abi.h>

#include <memory>
#include <optional>
#include <vector>

#include "hostif/process/efa/device.h"
#include "hostif/process/verbs/firmware_provider.h"
#include "hostif/process/verbs/pages.h"

namespace weft::process::efa {

using verbs::Call;
using verbs::Made;

class Cq;
class Provider;
class Qp;

// Pages of the context's file that the device can reach too.
class Ring {
 public:
  Ring(Device& device, std::unique_ptr<verbs::Pages> pages);
  Ring(const Ring&) = delete;
  ~Ring();

  // The offset at which the program maps it.
  uint64_t key() const { return pages_->offset(); }
  ByteSpan bytes() const { return pages_->bytes(); }
  pci::DmaAddress address() const { return address_; }

 private:
  Device& device_;
  std::unique_ptr<verbs::Pages> pages_;
  pci::DmaAddress address_;
};

// A word of the program's copy of its UAR.
class Doorbell {
 public:
  // `offset` is the device's own.
  Doorbell(Provider& provider, uint32_t offset);

  // For the program: which page to map, and where in it.
  uint64_t key() const;
  uint32_t offset_in_page() const { return offset_ % kPageBytes; }

  // What the program wrote last, if it has written since the last call.
  std::optional<uint32_t> Take();
  void Ring(uint32_t value) const { driver_.RingDoorbell(offset_, value); }

 private:
  driver::EfaDriver& driver_;
  uint32_t offset_;
  uint32_t* word_;
};

class Provider : public verbs::FirmwareProvider<Device> {
 public:
  Provider(Device& device, verbs::Context& context);

  // Null if the context's file has no room.
  std::unique_ptr<Ring> MakeRing(uint64_t bytes);
  // Each queue lists itself here.
  std::vector<Cq*>& cqs() { return cqs_; }
  std::vector<Qp*>& qps() { return qps_; }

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

 private:
  friend class Doorbell;

  std::optional<model::UarNumber> uar_;
  // The file starts with the UAR, and the rings follow.
  machine::Mapping doorbells_;
  verbs::PageAllocator pages_;
  std::vector<Cq*> cqs_;
  std::vector<Qp*> qps_;
};

using Pd = Provider::Numbered<verbs::Pd, model::DeallocPd>;

inline model::PdNumber NumberOf(const verbs::Pd& pd) { return static_cast<const Pd&>(pd).end.pd; }

}  // namespace weft::process::efa
