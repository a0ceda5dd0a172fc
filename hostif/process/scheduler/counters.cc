#include "hostif/process/scheduler/counters.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace weft::process::scheduler {
namespace {

// Where a Step has RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI and R8 to R15.
constexpr int kPlaces[] = {13, 14, 12, 11, 15, 10, 9, 8, 0, 1, 2, 3, 4, 5, 6, 7};

struct Increment {
  uint64_t address = 0;
  uint32_t bytes = 1;
  int amount = 1;
};

// The operand in memory that begins with the ModRM byte at `code`, which is moved past it. `end` is
// the address of the next instruction.
uint64_t TakeAddress(const uint8_t*& code, uint8_t rex, const Step& step, uint64_t end) {
  const auto value_of = [&](int number, int extension) {
    return step.registers[kPlaces[(number & 7) | ((rex & extension) != 0 ? 8 : 0)]];
  };
  const int mode = *code >> 6;
  int base = *code++ & 7;
  const bool scaled = base == 4;
  uint64_t address = 0;
  if (scaled) {
    if ((*code >> 3 & 7) != 4 || (rex & 2) != 0) address = value_of(*code >> 3, 2) << (*code >> 6);
    base = *code++ & 7;
  }
  const bool baseless = mode == 0 && base == 5;
  address += !baseless ? value_of(base, 1) : scaled ? 0 : end;
  if (mode == 1) return address + static_cast<int8_t>(*code++);
  int32_t distance = 0;
  if (mode == 2 || baseless) memcpy(&distance, std::exchange(code, code + 4), sizeof distance);
  return address + distance;
}

// INC, DEC, and ADD or SUB of one.
std::optional<Increment> Decode(const Instruction& instruction, const Step& step, uint64_t end) {
  const uint8_t* code = instruction.data();
  Increment increment;
  if (*code == 0x66) increment.bytes = 2, ++code;
  const uint8_t rex = (*code & 0xf8) == 0x40 ? *code++ : 0;
  const uint8_t opcode = *code++;
  const int operation = *code >> 3 & 7;
  const bool immediate = opcode == (increment.bytes == 2 ? 0x83 : 0x80);
  if (*code >> 6 == 3 || (!immediate && opcode != (increment.bytes == 2 ? 0xff : 0xfe)) ||
      (operation != 0 && operation != (immediate ? 5 : 1))) {
    return std::nullopt;
  }
  increment.address = TakeAddress(code, rex, step, end);
  increment.amount = (operation == 0 ? 1 : -1) * (immediate ? static_cast<int8_t>(*code) : 1);
  return increment.amount == 1 || increment.amount == -1 ? std::optional(increment) : std::nullopt;
}

}  // namespace

// Only the flags show such a counter, from its instruction until the next that sets them.
std::optional<std::vector<NarrowCounter>> FindNarrowCounters(
    const Loop& loop, const SpinSite& site, const std::function<Instruction(uint64_t)>& read_code) {
  const Trace lap = loop.lap;
  const size_t steps = lap.size();
  const auto varies = [&](size_t i) {
    const Step* step = &lap[i % steps];
    return step->rest != (step - steps)->rest || step->rest != (step - 2 * steps)->rest;
  };
  // The trace's last step has yet to be taken.
  const auto distance_to = [steps](size_t i) { return (i + 1) % steps; };
  const size_t to_site =
      site.passes == 1
          ? distance_to(std::ranges::find(lap, site.address, &Step::instruction) - lap.begin())
          : site.steps_before;
  std::vector<NarrowCounter> counters;
  for (size_t i = 0; i < steps; ++i) {
    const Step& step = lap[i];
    if (!std::ranges::equal(step.registers, (&step - steps)->registers) ||
        (varies(i) && (IsConditionalJump(step.code) || step.instruction == site.address))) {
      return std::nullopt;
    }
    if (varies(i) || !varies(i + 1)) continue;
    const std::optional<Increment> increment =
        Decode(read_code(step.instruction), step, lap[(i + 1) % steps].instruction);
    if (!increment ||
        std::ranges::count(counters, increment->address, &NarrowCounter::address) != 0)
      return std::nullopt;
    counters.push_back({increment->address, increment->bytes,
                        static_cast<uint16_t>(distance_to(i) < to_site ? -increment->amount : 0)});
  }
  return counters.empty() ? std::nullopt : std::optional(counters);
}

}  // namespace weft::process::scheduler
