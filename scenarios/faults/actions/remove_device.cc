// Pulls a device out of its slot. It then has no power, so its link goes down as well.
#include <utility>

#include "scenarios/devices/device.h"
#include "scenarios/faults/action.h"

namespace weft::faults {
namespace {

void Remove(Effect& effect) {
  effect.RemoveDevices({effect.host()});
  effect.CutLinksOf({effect.host()});
}

void RemoveWhenSwitchedOff(Effect& effect) {
  pci::Function& function = *effect.device().functions().front();
  effect.Keep(function.switched_off_fault().Add([&effect, pulled = false]() mutable {
    if (!std::exchange(pulled, true)) Remove(effect);
    return Hit{effect.name()};
  }));
  function.PressAttentionButton();
}

Action Read(ActionReader& in) {
  in.TakeHost();
  bool orderly = false;
  in.block.Take("orderly", orderly);
  const auto begin = [orderly](Effect& effect) {
    effect.Fire();
    orderly&& effect.hosts() != nullptr ? RemoveWhenSwitchedOff(effect) : Remove(effect);
  };
  return {.begin = begin, .span = Action::Span::kLasting, .cuts_links = true};
}

const ActionType kRemoveDevice("remove_device", Read);

}  // namespace
}  // namespace weft::faults
