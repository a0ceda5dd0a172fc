#include "scenarios/faults/script.h"

namespace weft::faults {

bool Script::counts() const {
  const auto* packets = std::get_if<PacketTrigger>(&trigger);
  const auto* commands = std::get_if<CommandTrigger>(&trigger);
  if (packets == nullptr && commands == nullptr) return false;
  const Selection& selection = packets != nullptr ? packets->selection : commands->selection;
  return selection.nth || selection.every;
}

std::optional<std::string_view> Script::Coupling() const {
  if (std::holds_alternative<TimeTrigger>(trigger)) return std::nullopt;
  if (action.begin) return "acts in the instant in which a packet or a command triggers it";
  if (!counts()) return std::nullopt;
  if (const auto* packets = std::get_if<PacketTrigger>(&trigger)) {
    if (packets->lanes.empty() ? packets->from.has_value() : packets->lanes.size() == 1)
      return std::nullopt;
    return "counts the packets of several senders: give it `from`, or one direction of one link";
  }
  if (std::get<CommandTrigger>(trigger).host) return std::nullopt;
  return "counts the commands of several hosts: give it `host`";
}

}  // namespace weft::faults
