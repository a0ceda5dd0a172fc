// Changes a link's rate or delay.
#include "fabric/events.h"
#include "scenarios/faults/action.h"

namespace weft::faults {
namespace {

struct Slowdown {
  fabric::LinkConfig Of(const fabric::LinkConfig& link) const {
    return {.rate = rate.value_or(link.rate), .delay = delay.value_or(link.delay)};
  }

  std::vector<uint32_t> links;
  std::optional<Rate> rate;
  std::optional<Time> delay;
};
// Each with the name of its fault.
using InForce = std::vector<std::pair<const Slowdown*, std::string_view>>;

// Where slowdowns overlap, the latest rate and the latest delay hold.
void SetSpeeds(const Effect& effect, const std::vector<uint32_t>& links) {
  for (const uint32_t link : links) {
    fabric::LinkConfig config = effect.network().graph().topology().links[link].config;
    std::string_view latest;
    for (const auto& [slow, fault] : effect.Shared<InForce>()) {
      if (std::ranges::count(slow->links, link) == 0) continue;
      config = slow->Of(config);
      latest = fault;
    }
    effect.simulation().Emit(fabric::LinkSlowed{link, config, latest});
    effect.network().SetLinkSpeed(link, config.rate, config.delay);
  }
}

Action Read(ActionReader& in) {
  Slowdown slow{.links = in.FindLinks(in.block, "between")};
  in.block.Take("rate", slow.rate);
  in.block.Take("delay", slow.delay);
  if (!slow.rate && !slow.delay) in.block.Refuse("", "link_slow needs a rate or a delay");
  if (const auto error = fabric::Validate(slow.Of({})); error && in.block.faultless())
    in.block.Refuse("", *error);
  const auto begin = [slow](Effect& effect) {
    effect.Fire();
    effect.Shared<InForce>().emplace_back(&slow, effect.name());
    SetSpeeds(effect, slow.links);
    effect.UndoWith([&] {
      std::erase(effect.Shared<InForce>(), std::pair(&slow, effect.name()));
      SetSpeeds(effect, slow.links);
    });
  };
  return {.begin = begin,
          .span = Action::Span::kLasting,
          .delay_seconds = 2 * slow.delay.value_or(Time()).to_seconds(),
          .link_delay = slow.delay};
}

const ActionType kLinkSlow("link_slow", Read);

}  // namespace
}  // namespace weft::faults
