// Loses a device's interrupts.
#include "scenarios/devices/device.h"
#include "scenarios/faults/action.h"

namespace weft::faults {
namespace {

Action Read(ActionReader& in) {
  in.TakeHost();
  std::optional<uint32_t> wanted;
  in.block.Take("vector", wanted, 0U, 2047U);
  uint64_t nth = 1;
  in.block.Take("nth", nth, uint64_t{1});
  return {.begin = [wanted, nth, count = in.TakeCount()](Effect& effect) {
    const auto seen = std::make_shared<uint64_t>(0);
    for (pci::Function* function : effect.device().functions()) {
      effect.Keep(function->lost_interrupt_fault().Add([=, &effect](uint32_t vector) {
        return effect.HitIf(wanted.value_or(vector) == vector && ++*seen >= nth, count);
      }));
    }
  }};
}

const ActionType kLoseInterrupt("lose_interrupt", Read);

}  // namespace
}  // namespace weft::faults
