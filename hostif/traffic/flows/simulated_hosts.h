// The simulated hosts of this rank. They connect and run their ends of flows when the coordinator
// says so, and reach each other only by messages.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <forward_list>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "hostif/traffic/flows/connection.h"
#include "hostif/traffic/flows/flow_store.h"
#include "hostif/traffic/flows/interconnect.h"
#include "hostif/traffic/flows/runner.h"
#include "model/core/message.h"

namespace weft::traffic {

// The MAC address to which a host sends packets for an address, if anyone would answer its ARP.
using NextHop = std::function<std::optional<net::MacAddress>(uint32_t host, const net::IpAddress&)>;

class SimulatedHosts : private Runner::Owner {
 public:
  // Of the set-up, which sends nothing. All hosts end one before any begins the next.
  enum class Phase : uint8_t { kStartDrivers, kCreateQps, kConnectQps };

  struct SetupFailure {
    static auto Fields(auto& self) { return std::tie(self.device, self.reason); }

    std::string device;
    std::string reason;
  };

  // These are called in the coordinator.
  struct Reports {
    std::function<void()> host_ended_phase;
    std::function<void(uint32_t flow, const SetupFailure&)> setup_failed;
    // Its start is the simulation's time.
    std::function<void(uint32_t flow, FlowResult)> flow_ended;
  };

  SimulatedHosts(Simulation& simulation, NextHop next_hop, Reports reports);
  ~SimulatedHosts() override;

  // Before time first moves. Flows call the host by `number`, which is its node.
  void AddHost(uint32_t number, std::unique_ptr<Host> host);
  // The QPs of the card's flows then take its ports in turn. Every rank is told of every card's.
  void AddFurtherPort(uint32_t card, uint32_t port);
  void Join(std::span<const uint32_t> cards, const InterconnectConfig& config);
  // Returns how many hosts all ranks have. The flows outlive this.
  uint64_t Prepare(const FlowStore& flows);

  // For the coordinator.

  void Begin(Phase phase);
  // No host can hear of it before `earliest`. If that is past `start`, they catch up.
  void StartFlow(uint32_t flow, const Time& start, const Time& earliest);
  // A flow that connects late must be started this much ahead.
  Time notice() const { return 2 * simulation_.message_delay(); }

  // For observers on this rank.

  // Of the flows whose `from` is running here.
  std::vector<std::pair<uint32_t, FlowResult>> ResultsSoFar() const;
  // Nothing unless that end is running on a card.
  std::optional<FlowSample> Sample(uint32_t flow, End end) const;
  // Each end of a flow as it starts, and just before it is over.
  TraceSource<uint32_t, End>& starts() { return starts_; }
  TraceSource<uint32_t, End>& ends() { return ends_; }
  using Runner::Owner::messages_completed;

 private:
  // The flow that has the connection, and one of its ends.
  using Key = std::pair<uint32_t, End>;

  struct HostState {
    Host* host = nullptr;
    ErrorOr<Done> started = Done{};
    // A host connects its flows one after another, as a program would.
    std::vector<Key> to_connect;
    Interconnect* interconnect = nullptr;
  };

  struct Side {
    std::optional<Connection> connection;
    // The other end's address, or else why there is none.
    Connection::Address peer;
    std::optional<SetupFailure> failure;
    std::optional<Runner> runner;
  };

  bool ConnectsLate(uint32_t flow) const;
  uint32_t OwnerOf(uint32_t flow) const { return owners_.empty() ? flow : owners_[flow]; }
  uint32_t CardOf(uint32_t flow, End end) const {
    return end == kFrom ? flows_->from(flow) : flows_->to(flow);
  }
  ShardId ShardOf(uint32_t flow, End end) const { return simulation_.ShardOf(CardOf(flow, end)); }
  // The nodes of the ports that the flow uses at one end. Both ends have as many.
  std::vector<uint32_t> PortsOf(uint32_t flow, End end) const;
  Side& SideOf(const Key& key);

  // The set-up, in simulated_hosts_setup.cc.
  void AssignEnd(uint32_t flow, End end);
  Task<Done> RunPhase(HostState& state, Phase phase);
  // Sends the other end its address, to arrive at `when` or as soon as it can.
  Task<Done> Create(Key key, std::optional<Time> when);
  void OnAddress(const Key& key, Connection::Address& address,
                 std::optional<SetupFailure>& failure);
  Task<Done> Connect(Key key);
  // Runs the task to its end, with commands that take no time.
  void Instantly(const Key& key, Task<Done> task);

  void OnStart(uint32_t flow, End end, const Time& start);
  void Run(uint32_t flow, End end, const Time& start);
  void OnFarVerdict(const Runner& runner, const Verdict& verdict) override;
  void OnFinished(const Runner& runner) override;
  void OnOver(uint32_t flow, End end, bool ok);
  void OnLocalArrival(uint32_t flow, const Time& start);

  Simulation& simulation_;
  NextHop next_hop_;
  const FlowStore* flows_ = nullptr;
  // The newest goes first, since SystemC searches its ports from the last.
  std::forward_list<std::unique_ptr<Host>> drivers_;
  std::vector<HostState> hosts_;
  std::map<uint32_t, std::vector<uint32_t>> ports_of_card_;  // Of those with several.
  std::deque<Interconnect> interconnects_;
  // By flow. Each is empty if no flow needs it.
  std::vector<uint32_t> owners_;
  std::vector<uint32_t> first_ports_;
  absl::flat_hash_map<Key, std::unique_ptr<Side>> sides_;
  TraceSource<uint32_t, End> starts_;
  TraceSource<uint32_t, End> ends_;

  MessageType<> phase_ended_;
  MessageType<uint32_t, SetupFailure> setup_failed_;
  MessageType<uint32_t, FlowResult> flow_ended_;
  MessageType<Phase> begin_;
  MessageType<Key, Connection::Address, std::optional<SetupFailure>> address_{
      simulation_, std::bind_front(&SimulatedHosts::OnAddress, this)};
  MessageType<uint32_t, End, Time> start_{simulation_,
                                          std::bind_front(&SimulatedHosts::OnStart, this)};
  MessageType<uint32_t, Verdict> far_verdict_;
  MessageType<uint32_t, End, bool> over_{simulation_,
                                         std::bind_front(&SimulatedHosts::OnOver, this)};
  TaskGroup setup_;
};

}  // namespace weft::traffic
