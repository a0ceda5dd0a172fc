// The registry of fault actions. Each is one file, which reads its block and says what it does.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "model/net/loss.h"
#include "model/nic/adapter.h"
#include "scenarios/faults/effect.h"
#include "scenarios/parse/block.h"

namespace weft::scenarios {
class DevicePlan;
}  // namespace weft::scenarios

namespace weft::faults {

// A packet that has triggered a fault. Other faults may have added to the verdict.
struct Packet {
  const net::Frame& frame;
  net::PacketFault& verdict;
  Random& random;
  // To be set if the packet will not arrive intact.
  std::optional<net::LossReason> loss;
};

// It has one of the three functions.
struct Action {
  enum class Span : uint8_t {
    kInstant,  // It takes no `duration`.
    kCounted,  // It ends by itself, unless it has a `duration`.
    kLasting,  // Only its `duration` ends it.
  };

  std::function<void(Packet& packet)> on_packet;
  std::function<void(nic::CommandFault& verdict)> on_command;
  std::function<void(Effect& effect)> begin;
  Span span = Span::kCounted;
  // For how long it can hold a flow up, beyond its `duration`, and yet let it go on.
  double delay_seconds = 0;
  // It falls on a device, but cuts its links too.
  bool cuts_links = false;
  // The delay that it gives a link, if any.
  std::optional<Time> link_delay = {};
};

// Whether a node belongs to a process host or a guest.
using HasPrograms = std::function<bool(uint32_t node)>;

// What an action's file reads with. Mistakes go to the blocks.
class ActionReader {
 public:
  // For an action on a device, which falls on that of the trigger unless the block names a host.
  void TakeHost();
  // The same, if the device must be a network adapter.
  void TakeHostOfAdapter();
  // The same, for an action on the programs of a process host or a guest.
  void TakeHostOfPrograms();
  // None means all, for as long as the fault lasts.
  std::optional<uint32_t> TakeCount() const;
  // The field `by`.
  Time TakeDelay() const;

  // Of any block of the fault.
  std::optional<uint32_t> FindHost(const scenarios::Block& in, std::string_view field) const;
  std::vector<uint32_t> FindHosts(std::string_view field) const;
  std::optional<fabric::NodeId> FindSwitch(std::string_view field) const;
  // All that join the two ends that the field names.
  std::vector<uint32_t> FindLinks(const scenarios::Block& in, std::string_view field) const;

  const scenarios::Block& fault;
  scenarios::Block block;  // The action's own.
  const fabric::Graph& graph;
  std::span<const std::shared_ptr<scenarios::DevicePlan>> ports;
  const HasPrograms& has_programs;
  bool guests;  // Whether those that have programs are guests.
  std::optional<uint32_t> host;
  bool on_device = false;

 private:
  // One of the nodes from `first` up to `end`.
  std::optional<fabric::NodeId> FindNode(const scenarios::Block& in, std::string_view field,
                                         std::string_view noun, const std::string& name,
                                         fabric::NodeId first, fabric::NodeId end,
                                         int index = 0) const;
};

inline constexpr uint32_t kLargestQpOrPsn = 0xff'ffff;
// Of what repeats. A shorter period would leave the simulator no time for anything else.
inline Time ShortestPeriod() { return Microseconds(1); }

// An action is registered by a constant of this class.
struct ActionType {
  // `name` is that of its block in a fault. With `device`, it is only for that type of device.
  ActionType(std::string_view name, Action (*read)(ActionReader& in), std::string_view device = {});

  static std::vector<const ActionType*>& All();

  std::string_view name;
  Action (*read)(ActionReader& in);
  std::string_view device;
};

}  // namespace weft::faults
