// A CQ whose ring lies in a program's memory.
#pragma once

#include "hostif/drivers/mlx5/uverbs/rings.h"

namespace weft::process::mlx5 {

class Cq : public Provider::Numbered<uverbs::Cq, model::DestroyCq>, public CardObject {
 public:
  Cq(Provider& provider, model::CqNumber number, uint32_t entry_bytes, Rings rings);
  ~Cq() override;

  model::CqNumber number() const { return end.cq; }
  std::optional<uint32_t> number_in_device() const override { return format_as(number()); }
  uint32_t entry_bytes() const { return entry_bytes_; }
  bool Is(ObjectId id) const override {
    return id == ObjectId{ObjectKind::kCq, format_as(number())};
  }
  void Abandon() override;
  void Raise(ibv_event_type event) { provider.context().Raise(event, *this); }
  Task<Errno> Resize(const Syscall& syscall, uint32_t wanted, mlx5_ib_resize_cq ring);

 private:
  uint32_t entry_bytes_;
  Rings rings_;
  uverbs::Mutex resizing_;
};

// To resize and to moderate one.
uverbs::Operations CqOperations();

}  // namespace weft::process::mlx5
