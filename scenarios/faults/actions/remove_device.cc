// Pulls a device out of its slot. It then has no power, so its link goes down as well.
#include "scenarios/faults/action.h"

namespace weft::faults {
namespace {

void Remove(Effect& effect) {
  effect.Fire();
  effect.RemoveDevices({effect.host()});
  effect.CutLinksOf({effect.host()});
}

Action Read(ActionReader& in) {
  in.TakeHost();
  return {.begin = Remove, .span = Action::Span::kLasting, .cuts_links = true};
}

const ActionType kRemoveDevice("remove_device", Read);

}  // namespace
}  // namespace weft::faults
