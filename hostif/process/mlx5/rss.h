// Receive-side scaling: work queues, tables of them, and QPs that hash frames over a table.
#pragma once

#include "hostif/process/mlx5/queue_pair.h"

namespace weft::process::mlx5 {

// IPv4, IPv6, TCP and UDP.
inline constexpr uint64_t kHashableFields = (MLX5_RX_HASH_DST_PORT_UDP << 1) - 1;

// An Ethernet receive queue by itself.
class WorkQueue : public verbs::Object {
 public:
  WorkQueue(Provider& provider, uint32_t number, Rings rings);

  uint32_t number() const { return number_; }
  // Its program is gone.
  void Abandon();
  Task<Errno> Destroy() override;

 private:
  Provider& provider_;
  uint32_t number_;
  Rings rings_;
};

Made<verbs::Qp> CreateRssQp(Provider& provider, Call& call, ib_uverbs_ex_create_qp wanted);

verbs::Operations RssOperations();

}  // namespace weft::process::mlx5
