#include "scenarios/faults/compile.h"

#include <fmt/core.h>

#include <algorithm>

#include "scenarios/devices/type.h"

namespace weft::faults {
namespace {

using scenarios::Block;
using scenarios::DeviceType;

Schedule ReadSchedule(const Block& fault) {
  Schedule schedule;
  fault.Take("at", schedule.at);
  fault.Take("duration", schedule.duration, Picoseconds(1));
  fault.Take("every", schedule.every, ShortestPeriod());
  fault.Take("times", schedule.times, 1U);
  fault.Take("from_power_on", schedule.from_power_on);
  if (schedule.times && !schedule.every)
    fault.Refuse("times", "times counts periods, so it needs every");
  if (fault.faultless() && schedule.every && schedule.duration >= schedule.every)
    fault.Refuse("duration", "duration must be shorter than the period, every");
  return schedule;
}

Selection ReadSelection(const Block& block) {
  Selection selection;
  block.Take("probability", selection.probability, 0.0, 1.0);
  block.Take("nth", selection.nth, 1U);
  block.Take("every", selection.every, 1U);
  block.Take("burst", selection.burst, 1);
  const bool counted = selection.nth || selection.every;
  if (selection.probability && counted)
    block.Refuse("probability", "give either probability, or nth and every");
  if (selection.burst > 1 && !selection.probability && !counted)
    block.Refuse("burst", "a burst needs a start: nth, every or probability");
  return selection;
}

std::optional<net::QpNumber> ReadQp(const Block& block, std::string_view field) {
  std::optional<uint32_t> number;
  block.Take(field, number, 0U, kLargestQpOrPsn);
  return number ? std::optional(net::QpNumber{*number}) : std::nullopt;
}

PacketTrigger ReadPacketTrigger(const ActionReader& in) {
  const Block block = in.fault.Inner("packet");
  PacketTrigger trigger{.from = in.FindHost(block, "from"),
                        .to = in.FindHost(block, "to"),
                        .destination_qp = ReadQp(block, "qp"),
                        .source_qp = ReadQp(block, "source_qp"),
                        .selection = ReadSelection(block)};
  block.Take("psn_offset", trigger.psn_offset, 0U, kLargestQpOrPsn);
  block.Take("round", trigger.round, 0U, uint32_t{UINT8_MAX});
  block.Take("any_protocol", trigger.any_protocol);
  if (block.Has("opcode")) {
    std::vector<std::string> names;
    for (const net::Opcode opcode : net::Opcode::All()) names.push_back(opcode.name());
    block.CheckName("opcode", "opcode", block.Text("opcode"), {names.begin(), names.end()});
    trigger.opcode = net::Opcode::FromName(block.Text("opcode"));
  }
  enum class Direction : uint8_t { kBoth, kForward, kReverse } direction = Direction::kBoth;
  block.Take("direction", direction);
  if (!block.Has("link")) {
    if (direction != Direction::kBoth)
      block.Refuse("direction", "direction needs a link; for hosts, use from and to");
    return trigger;
  }
  for (const uint32_t link : in.FindLinks(block, "link")) {
    const uint32_t first =
        in.graph.name(in.graph.ends(link)[0].node) == block.Texts("link")[0] ? 0 : 1;
    if (direction != Direction::kReverse) trigger.lanes.push_back({link, first});
    if (direction != Direction::kForward) trigger.lanes.push_back({link, 1 - first});
  }
  return trigger;
}

CommandTrigger ReadCommandTrigger(const ActionReader& in) {
  const Block block = in.fault.Inner("command");
  scenarios::Names names;
  for (const DeviceType* type : scenarios::DeviceTypes()) {
    if (type->commands != nullptr) std::ranges::copy(type->commands(), std::back_inserter(names));
  }
  if (block.Has("name")) block.CheckName("name", "command", block.Text("name"), names);
  return {.host = in.FindHost(block, "host"),
          .name = block.Text("name"),
          .selection = ReadSelection(block)};
}

// An action on packets or commands that has only a time acts on all of them.
void FitTriggerToAction(const Block& fault, std::string_view name, Script& script) {
  const auto refuse = [&](std::string_view why) {
    fault.Refuse(name, fmt::format("{} {}", name, why));
  };
  const Action& action = script.action;
  if (action.on_packet) {
    if (fault.Has("command")) refuse("acts on a packet, so its trigger cannot be a command");
    if (!fault.Has("packet")) script.trigger = PacketTrigger{};
  } else if (action.on_command) {
    if (fault.Has("packet")) refuse("acts on a command, so its trigger cannot be a packet");
    if (!fault.Has("command")) script.trigger = CommandTrigger{};
  } else if (action.span == Action::Span::kInstant) {
    if (fault.Has("duration")) refuse("happens at an instant, so it takes no duration");
  } else if (action.span == Action::Span::kLasting) {
    if (fault.Has("every") && !fault.Has("duration")) refuse("needs a duration to repeat");
  }
}

void FitToDevices(const ActionReader& in, const ActionType& action, const Script& script) {
  if (!action.device.empty() && (!in.host || in.ports[*in.host]->type->name != action.device)) {
    return in.fault.Refuse("", fmt::format("this action needs a host with {}",
                                           scenarios::FindDeviceType(action.device)->noun));
  }
  const auto cabled = [](const auto& device) { return device->type->cabled(); };
  if (std::holds_alternative<TimeTrigger>(script.trigger) || in.ports.empty() ||
      !std::ranges::all_of(in.ports, cabled))
    return;
  const DeviceType& type = *in.ports.front()->type;
  std::string own;
  for (const ActionType* other : ActionType::All()) {
    if (other->device == type.name) own += fmt::format("{}, ", other->name);
  }
  in.fault.Refuse("",
                  fmt::format("{} has neither packets nor commands: use {}or a fault of the link",
                              type.noun, own));
}

}  // namespace

Script Compile(const Block& fault, const fabric::Graph& graph,
               std::span<const std::shared_ptr<scenarios::DevicePlan>> ports,
               const HasPrograms& has_programs, bool guests) {
  Script script{.schedule = ReadSchedule(fault)};
  ActionReader in{.fault = fault,
                  .block = fault,
                  .graph = graph,
                  .ports = ports,
                  .has_programs = has_programs,
                  .guests = guests};
  if (fault.Has("packet")) script.trigger = ReadPacketTrigger(in);
  if (fault.Has("command")) script.trigger = ReadCommandTrigger(in);
  for (const ActionType* type : ActionType::All()) {
    if (!fault.Has(type->name)) continue;
    in.block = fault.Inner(type->name);
    script.action = type->read(in);
    script.on_device = in.on_device;
    script.host = in.host;
    FitTriggerToAction(fault, type->name, script);
    if (fault.faultless()) FitToDevices(in, *type, script);
    return script;
  }
  fault.Refuse("", "a fault needs an action, such as drop {} or link_down { between }");
  return script;
}

}  // namespace weft::faults
