// Shared receive queues, and the XRC domains through which processes share QPs.
#pragma once

#include <memory>

#include "hostif/process/mlx5/queue_pair.h"

namespace weft::process::mlx5 {

// Contexts that name the same file get the same domain.
struct XrcDomain {
  roce::XrcdNumber number;
  Descriptor file;  // Keeps its inode from standing for another.
};

struct Xrcd : verbs::Object {
  Xrcd(Provider& provider, std::shared_ptr<XrcDomain> domain)
      : provider(provider), domain(std::move(domain)) {}
  Task<Errno> Destroy() override;

  Provider& provider;
  std::shared_ptr<XrcDomain> domain;
};

class Srq : public verbs::Object {
 public:
  Srq(Provider& provider, roce::SrqNumber number, const roce::CreateSrq& shape, uint32_t segments,
      Rings rings);
  ~Srq() override;

  roce::SrqNumber number() const { return number_; }
  bool xrc() const { return xrc_; }
  // One entry always stays free.
  uint32_t requests() const { return entries_ - 1; }
  uint32_t segments() const { return segments_; }
  void Raise(ibv_event_type event) { provider_.context().Raise(event, *this); }
  Task<Errno> Destroy() override;

 private:
  Provider& provider_;
  roce::SrqNumber number_;
  bool xrc_;
  uint32_t entries_;
  uint32_t segments_;
  Rings rings_;
};

verbs::Operations SharedQueueOperations();

}  // namespace weft::process::mlx5
