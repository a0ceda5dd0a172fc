// What is remembered of an RDMA packet.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/core/units.h"
#include "model/net/frame.h"

namespace weft::scenarios {

struct SeenPacket {
  // In place of a host, for an address that none has.
  static constexpr uint32_t kNobody = UINT32_MAX;

  SeenPacket() = default;
  SeenPacket(const net::Frame& frame, uint32_t from, uint32_t to, const Time& now);

  bool refuses() const;
  // Whether it follows `earlier` in a run of like packets.
  bool Continues(const SeenPacket& earlier) const;
  // "RC_RDMA_WRITE_MIDDLE", "NAK (sequence error)".
  std::string Name() const;

  Time sent;
  std::optional<Time> arrived;
  uint32_t from;
  uint32_t to;
  uint32_t departure;
  net::QpNumber source_qp;
  net::QpNumber destination_qp;
  net::Psn psn;
  uint32_t bytes;
  net::Opcode opcode;
  net::Syndrome syndrome;
  uint8_t round;
  uint8_t srd_status;
};

}  // namespace weft::scenarios
