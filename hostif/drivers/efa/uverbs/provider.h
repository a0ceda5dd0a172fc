// The efa driver's part in one context: its UAR, the pages that the program maps, and the commands
// behind each verb.
#pragma once

#include <rdma/efa-abi.h>

#include <memory>
#include <optional>
#include <vector>

#include "hostif/drivers/efa/uverbs/device.h"
#include "hostif/process/uverbs/firmware_provider.h"
#include "hostif/process/uverbs/pages.h"

namespace weft::process::efa {

using uverbs::Call;
using uverbs::Made;

class Cq;
class Provider;
class Qp;

// Pages of the context's file that the device can reach too.
class Ring {
 public:
  Ring(Device& device, std::unique_ptr<uverbs::Pages> pages);
  Ring(const Ring&) = delete;
  ~Ring();

  // The offset at which the program maps it.
  uint64_t key() const { return pages_->offset(); }
  ByteSpan bytes() const { return pages_->bytes(); }
  pci::DmaAddress address() const { return address_; }

 private:
  Device& device_;
  std::unique_ptr<uverbs::Pages> pages_;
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

class Provider : public uverbs::FirmwareProvider<Device> {
 public:
  Provider(Device& device, uverbs::Context& context);

  // Null if the context's file has no room.
  std::unique_ptr<Ring> MakeRing(uint64_t bytes);
  // Each queue lists itself here.
  std::vector<Cq*>& cqs() { return cqs_; }
  std::vector<Qp*>& qps() { return qps_; }

  Task<Errno> Open(Call& call) override;
  void Quiesce() override;
  Task<Done> Close() override;
  bool Poll(bool thoroughly) override;
  Errno CheckMapping(uint64_t offset, uint64_t length) const override;
  // Arming a CQ and polling it write the same word.
  protocol::ArmingNotice arming_notice() const override {
    return protocol::ArmingNotice::kAfterEach;
  }
  const uverbs::Operations& operations() const override;
  void QueryDevice(Call& call) override;
  Made<uverbs::Pd> AllocPd(Call& call) override;
  Made<uverbs::Mr> RegisterMr(Call& call, uverbs::Pd& pd, uverbs::Region region) override;
  Made<uverbs::Ah> CreateAh(Call& call, uverbs::Pd& pd, uverbs::Path path) override;
  Made<uverbs::Cq> CreateCq(Call& call, ib_uverbs_ex_create_cq wanted) override;
  Made<uverbs::Qp> CreateQp(Call& call, ib_uverbs_ex_create_qp wanted,
                            uverbs::QpParts parts) override;

 private:
  friend class Doorbell;

  std::optional<model::UarNumber> uar_;
  // The file starts with the UAR, and the rings follow.
  os::Mapping doorbells_;
  uverbs::PageAllocator pages_;
  std::vector<Cq*> cqs_;
  std::vector<Qp*> qps_;
};

// Linux lets go of a PD, an address handle or a CQ whatever the device answers.
template <typename Base, typename End>
struct AlwaysDestroyed : Provider::Numbered<Base, End> {
  using Provider::Numbered<Base, End>::Numbered;
  Task<Errno> Destroy() override {
    co_await Provider::Numbered<Base, End>::Destroy();
    co_return 0;
  }
};

using Pd = AlwaysDestroyed<uverbs::Pd, model::DeallocPd>;

inline model::PdNumber NumberOf(const uverbs::Pd& pd) { return static_cast<const Pd&>(pd).end.pd; }

}  // namespace weft::process::efa
