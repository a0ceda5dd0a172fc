// Ethernet queues and their steering, made through the command queue as Linux makes them.
#pragma once

#include <vector>

#include "model/devices/mlx5/layout/ethernet.h"
#include "model/net/header_layout.h"
#include "tests/model/devices/mlx5/mailboxes.h"

namespace weft::mlx5 {

// A send queue, a receive queue, and a flow table that steers one address to the latter.
class Netdev {
 public:
  static constexpr uint32_t kEntries = 16;
  static constexpr uint32_t kBufferBytes = 2048;

  struct Packet {
    std::vector<uint8_t> bytes;
    std::vector<uint8_t> completion;
  };

  explicit Netdev(Node& node) : Netdev(node, node.nic.config().mac) {}
  Netdev(Node& node, const net::MacAddress& steered);

  // With check sums filled in and, given an MSS, cut into segments.
  void Send(ByteView frame, uint16_t mss = 0);
  void PostWqe(ByteView block);
  void PostReceives(uint32_t count);
  // Once all traffic has ended. It reads only the first pass round the ring.
  std::vector<Packet> Received();

  Mailboxes firmware;

 private:
  struct Queue {
    driver::Buffer ring;
    driver::Buffer record;
    driver::Buffer completions;
    uint32_t number = 0;
    uint32_t posted = 0;
  };

  Queue MakeQueue(Opcode create, Opcode modify, uint32_t log_stride);
  void Steer(const net::MacAddress& address);

  Node& node_;
  Queue sq_;
  Queue rq_;
  driver::Buffer buffers_;
  uint32_t received_ = 0;
};

inline constexpr Section kIpAt{14 * 8};
inline constexpr Section kTcpAt{34 * 8};
inline constexpr uint32_t kTcpDataAt = 54;

// TCP over IPv4, with no check sums yet.
std::vector<uint8_t> TcpFrame(const net::MacAddress& to, uint32_t data_bytes);

}  // namespace weft::mlx5
