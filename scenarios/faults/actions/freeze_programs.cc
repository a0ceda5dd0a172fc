// Stops every process of a host: alone, while its card and its kernel still answer, or by
// suspending the machine.
#include "scenarios/faults/action.h"

namespace weft::faults {
namespace {

Action Read(ActionReader& in, bool suspends) {
  in.TakeHostOfPrograms();
  const auto freeze = [endless = !in.fault.Has("duration"), suspends](Effect& effect) {
    Hosts* hosts = effect.hosts();
    if (hosts == nullptr) return;
    const Hosts::Cause cause{effect.name(), endless, suspends};
    effect.Fire();
    hosts->Freeze(effect.host(), cause);
    effect.UndoWith([hosts, node = effect.host(), cause] { hosts->Thaw(node, cause); });
  };
  return {.begin = freeze, .span = Action::Span::kLasting};
}

Action ReadFreeze(ActionReader& in) { return Read(in, /*suspends=*/false); }

Action ReadSuspend(ActionReader& in) {
  if (!in.guests) in.block.Refuse("", "only a guest can be suspended: add --vm");
  return Read(in, /*suspends=*/true);
}

const ActionType kFreezePrograms("freeze_programs", ReadFreeze);
const ActionType kSuspend("suspend", ReadSuspend);

}  // namespace
}  // namespace weft::faults
