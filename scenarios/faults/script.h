// A fault as the injector takes it: checked, with names resolved and quantities read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/net/transport.h"
#include "scenarios/faults/action.h"

namespace weft::faults {

// When a fault's trigger is open.
struct Schedule {
  Time at;
  std::optional<Time> duration;
  std::optional<Time> every;
  std::optional<uint32_t> times;
  bool from_power_on = false;
};

// Which of the matching packets or commands fire it.
struct Selection {
  std::optional<uint64_t> nth;
  std::optional<uint64_t> every;
  std::optional<double> probability;
  uint32_t burst = 1;
};

// One direction of a link: what enters it from one of Graph::ends().
struct Lane {
  uint32_t link;
  uint32_t end;
};

struct TimeTrigger {};

struct PacketTrigger {
  std::optional<uint32_t> from;
  std::optional<uint32_t> to;
  // With none, packets are seen as they leave their senders.
  std::vector<Lane> lanes;
  std::optional<net::Opcode> opcode;
  std::optional<net::QpNumber> destination_qp;
  std::optional<net::QpNumber> source_qp;
  std::optional<uint32_t> psn_offset;
  std::optional<uint32_t> round;
  bool any_protocol = false;
  Selection selection;
};

struct CommandTrigger {
  std::optional<uint32_t> host;
  std::string name;  // Empty for any.
  Selection selection;
};

using Trigger = std::variant<TimeTrigger, PacketTrigger, CommandTrigger>;

struct Script {
  // Whether it numbers its matches, wherever they are.
  bool counts() const;
  // If it makes one node act on another with no delay: how, in words that follow its name.
  std::optional<std::string_view> Coupling() const;

  Schedule schedule;
  // An action on packets has a PacketTrigger, and one on commands a CommandTrigger.
  Trigger trigger;
  Action action;
  // Whether the action falls on a device: that of `host`, or else that of the trigger.
  bool on_device = false;
  std::optional<uint32_t> host;
};

}  // namespace weft::faults
