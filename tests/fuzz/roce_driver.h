// A careless kernel driver of the RoCE NIC, which speaks only through registers and memory.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "hostif/drivers/common/verbs.h"
#include "model/devices/mlx5/commands.h"
#include "model/devices/mlx5/layout/command.h"
#include "model/devices/mlx5/nic.h"
#include "tests/fuzz/adapter_driver.h"
#include "tests/fuzz/roce_command.h"

namespace weft::fuzz {

inline const net::MacAddress kGroupMac = net::MacAddress::FromNumber(0x0100'5e00'0001);
inline const net::IpAddress kGroupAddress = net::IpAddress::V4(0xe000'0001);

class Mlx5Driver : public AdapterDriver {
 public:
  Mlx5Driver(Simulation& simulation, mlx5::Nic& nic, Input& input)
      : AdapterDriver(simulation, nic, input), data_(bus_.AllocateData()) {}

 private:
  static constexpr uint32_t kLogEntries = 4;
  static constexpr uint32_t kEntries = 1 << kLogEntries;
  static constexpr uint32_t kEntryBytes = 64;
  static constexpr uint32_t kSlots = 2;
  static constexpr uint32_t kMailboxes = 2;  // For a command, and as many for its answer.

  struct Ring {
    ByteSpan entries;
    ByteSpan record;
    uint32_t number = 0;
    uint16_t posted = 0;
  };
  // A QP, or else a pair of Ethernet queues.
  struct Queues {
    std::optional<mlx5::QpType> type;
    Ring sends;
    Ring receives;
    bool shares_receives = false;
    uint32_t peer = 0;
  };

  // roce_commands.cc
  void Start() override;
  void MakeQueues() override;
  void Meddle() override;
  void Submit(const Command& command, uint32_t slot);
  uint32_t Run(Command command);
  void Vary();
  void MakeUser();
  void MakeKeys();
  uint32_t MakeCq();
  void MakeSharedQueues();
  Ring MakeRing(Command command);
  Queues MakeQp(mlx5::QpType type, uint32_t cq);
  void Connect(const Queues& qp, uint32_t mtu_code, uint32_t psn);
  void MakeDcQueues(uint32_t cq);
  void MakeEthernetQueues(uint32_t cq);
  void Steer(uint32_t rq);

  // roce_work.cc
  void PostWork() override;
  driver::Segment Segment(uint32_t length);
  std::vector<uint8_t> VerbsWqe(const Queues& qp);
  std::vector<uint8_t> UmrWqe();
  std::vector<uint8_t> EthernetWqe();
  void PostSend(Ring& ring, ByteSpan wqe);
  void PostReceive(Ring& ring, bool shared);
  void RingForEvents();
  void WriteUar(uint32_t offset, ByteSpan bytes);

  Block data_;
  Block slots_;
  std::array<Block, kSlots> mailboxes_;
  std::vector<Command> history_;
  uint32_t uar_ = 0;
  uint32_t eq_ = 0;
  uint32_t pd_ = 0;
  uint32_t xrcd_ = 0;
  uint32_t user_ = 0;
  std::vector<uint32_t> keys_;
  bool keys_on_card_ = false;  // The second key is then of the card's memory.
  std::vector<Ring> cqs_;
  Ring srq_;
  Ring xrc_srq_;
  std::vector<Queues> queues_;
};

}  // namespace weft::fuzz
