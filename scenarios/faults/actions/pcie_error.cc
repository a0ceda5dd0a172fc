// Gives a device an error on its PCI Express link.
#include "scenarios/devices/device.h"
#include "scenarios/faults/action.h"

namespace weft::faults {
namespace {

Action Read(ActionReader& in) {
  in.TakeHost();
  pci::Severity severity{};
  if (!in.block.Has("severity"))
    in.block.Refuse("severity", "say which severity it has: CORRECTABLE, NON_FATAL or FATAL");
  in.block.Take("severity", severity);
  const auto begin = [severity](Effect& effect) {
    pci::Function& function = *effect.device().functions().front();
    if (function.removed()) return;
    effect.Fire();
    function.DetectError(pci::Error::Of(severity));
  };
  return {.begin = begin, .span = Action::Span::kInstant};
}

const ActionType kPcieError("pcie_error", Read);

}  // namespace
}  // namespace weft::faults
