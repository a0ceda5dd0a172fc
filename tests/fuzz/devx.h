// A careless user of mlx5dv: the card's own commands, their events, and flows in the card's form.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/fuzz/roce_command.h"
#include "tests/fuzz/verbs_context.h"

namespace weft::fuzz {

class Devx {
 public:
  Devx(VerbsContext& context, Input& input) : context_(context), input_(input) {}

  // `qp` is the handle of one that was made through verbs.
  void Act(uint32_t qp);

 private:
  struct Object {
    uint32_t handle;
    Command command;
  };

  // Returns the card's number for it.
  uint32_t Create(Command command);
  void Run(uint16_t method, uint32_t handle, const Command& command);
  uint32_t RegisterMemory();
  uint32_t MakeCq();
  uint32_t MakeQueue(Opcode opcode, uint32_t cq);
  void MakeQp(uint32_t cq);
  void MakeObject();
  // Sends a neighbour of the command that made an object.
  void Vary();
  void Subscribe();
  void MakeFlow(uint32_t qp);
  void RingDoorbell(uint32_t queue);
  uint32_t SomeHandle();

  VerbsContext& context_;
  Input& input_;
  std::vector<Object> objects_;
  Block memory_;
  uint32_t umem_ = 0;
  uint32_t pd_ = 0;
};

}  // namespace weft::fuzz
