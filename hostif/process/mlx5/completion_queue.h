// A CQ whose ring lies in a program's memory.
#pragma once

#include "hostif/process/mlx5/rings.h"

namespace weft::process::mlx5 {

class Cq : public verbs::Cq {
 public:
  Cq(Provider& provider, roce::CqNumber number, uint32_t entry_bytes, Rings rings);
  ~Cq() override;

  roce::CqNumber number() const { return number_; }
  void Raise(ibv_event_type event) { provider_.context().Raise(event, *this); }
  Task<Errno> Resize(const Caller& caller, uint32_t wanted, mlx5_ib_resize_cq ring);
  Task<Errno> Destroy() override;

 private:
  void Arm(ByteView request);

  Provider& provider_;
  roce::CqNumber number_;
  uint32_t entry_bytes_;
  Rings rings_;
};

// To resize and to moderate one.
verbs::Operations CqOperations();

}  // namespace weft::process::mlx5
