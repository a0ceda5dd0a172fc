// The addresses at which the card takes RoCE packets.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "model/devices/mlx5/commands.h"

namespace weft::mlx5 {

struct Addresses {
  const GidEntry* FindGid(uint32_t index) const {
    if (index >= gids.size()) return nullptr;
    const std::optional<GidEntry>& entry = gids[index];
    return entry ? &*entry : nullptr;
  }

  std::vector<std::optional<GidEntry>> gids;
  // The last GID that each index held, even if it has been cleared since.
  std::map<uint32_t, GidEntry> former_gids;
  std::map<net::IpAddress, std::vector<QpNumber>> multicast_groups;
  // By number, the QPs that an instant command has destroyed. A program would have kept them for
  // longer, so packets that come late are no mistake.
  std::vector<bool> closed_qps;
  std::optional<QpNumber> gsi_qp;  // Takes the packets for QP 1.
};

}  // namespace weft::mlx5
