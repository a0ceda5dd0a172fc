// How the hosts start their drivers, and connect their ends of flows.
#include <algorithm>
#include <numeric>

#include "hostif/traffic/flows/simulated_hosts.h"
#include "model/core/ranks.h"

namespace weft::traffic {

void SimulatedHosts::AddHost(uint32_t number, std::unique_ptr<Host> host) {
  if (number >= hosts_.size()) hosts_.resize(number + 1);
  hosts_[number].host = drivers_.emplace_front(std::move(host)).get();
}

void SimulatedHosts::AddFurtherPort(uint32_t card, uint32_t port) {
  ports_of_card_.try_emplace(card, 1, card).first->second.push_back(port);
}

void SimulatedHosts::Join(std::span<const uint32_t> cards, const InterconnectConfig& config) {
  if (!simulation_.IsLocal(cards.front())) return;
  interconnects_.emplace_back(simulation_, config, [this](const Interconnect::Ticket& ticket) {
    OnLocalArrival(ticket.number, ticket.start);
  });
  for (const uint32_t card : cards) hosts_[card].interconnect = &interconnects_.back();
}

bool SimulatedHosts::ConnectsLate(uint32_t flow) const {
  // Without a delay, one shard's address could reach another before that has made its QPs.
  return flows_->kind(flow).connects_late && flows_->start(flow) > notice() &&
         (notice() != Time() || !simulation_.divided());
}

uint64_t SimulatedHosts::Prepare(const FlowStore& flows) {
  flows_ = &flows;
  owners_ = ConnectionOwners(flows);
  if (!ports_of_card_.empty()) first_ports_.resize(flows.size());
  std::map<uint32_t, uint32_t> next_ports;
  for (uint32_t flow = 0; flow < flows.size(); ++flow) {
    if (OwnerOf(flow) != flow || flows.kind(flow).transport == &kInterconnect) continue;
    if (!first_ports_.empty()) {
      uint32_t& next = next_ports[flows.from(flow)];
      first_ports_[flow] = std::exchange(next, next + flows.kind(flow).qps);
    }
    for (const End end : {kFrom, kTo}) {
      if (simulation_.IsLocal(CardOf(flow, end))) AssignEnd(flow, end);
    }
  }
  return simulation_.ranks().Sum(
      std::ranges::count_if(hosts_, [](const HostState& state) { return state.host != nullptr; }));
}

void SimulatedHosts::AssignEnd(uint32_t flow, End end) {
  const bool late = ConnectsLate(flow);
  const std::vector<uint32_t> ports = PortsOf(flow, end);
  const uint64_t completions = Connection::CompletionsOf(
      FlowShape(flows_->kind(flow), flows_->message_size(flow)), end, ports.size());
  for (const uint32_t port : ports) hosts_.at(port).host->ExpectCompletions(completions, late);
  if (!late) hosts_[CardOf(flow, end)].to_connect.emplace_back(flow, end);
}

// Regions belong to one port.
std::vector<uint32_t> SimulatedHosts::PortsOf(uint32_t flow, End end) const {
  if (ports_of_card_.empty()) return {CardOf(flow, end)};
  const auto all_of = [&](End which) {
    const auto found = ports_of_card_.find(CardOf(flow, which));
    return found != ports_of_card_.end() ? found->second : std::vector{CardOf(flow, which)};
  };
  const std::vector<uint32_t> own = all_of(end);
  const Flow& kind = flows_->kind(flow);
  const size_t most = std::max(own.size(), all_of(Other(end)).size());
  std::vector<uint32_t> ports(kind.regions == Regions() ? std::min<size_t>(kind.qps, most) : 1);
  for (size_t turn = first_ports_[flow]; uint32_t& port : ports) port = own[turn++ % own.size()];
  return ports;
}

// An instant later than they could hear of it, so that every address is there before.
void SimulatedHosts::Begin(Phase phase) {
  begin_.Send(kCommonShard, simulation_.now() + simulation_.message_delay() + Picoseconds(1),
              phase);
}

Task<Done> SimulatedHosts::RunPhase(HostState& state, Phase phase) {
  if (phase == Phase::kStartDrivers) state.started = co_await state.host->Start();
  for (const Key& key : state.to_connect) {
    if (phase == Phase::kCreateQps) co_await Create(key, std::nullopt);
    if (phase == Phase::kConnectQps) co_await Connect(key);
  }
  phase_ended_.Report();
  co_return Done{};
}

void SimulatedHosts::Instantly(const Key& key, Task<Done> task) {
  const std::vector<uint32_t> ports = PortsOf(key.first, key.second);
  for (const uint32_t port : ports) hosts_[port].host->SetInstantCommands(true);
  setup_.Start(std::move(task));
  for (const uint32_t port : ports) hosts_[port].host->SetInstantCommands(false);
}

Task<Done> SimulatedHosts::Create(Key key, std::optional<Time> when) {
  const auto [flow, end] = key;
  Side& side = SideOf(key);
  std::optional<SetupFailure> failure;
  std::vector<Host*> ports;
  for (const uint32_t port : PortsOf(flow, end)) {
    const HostState& state = hosts_[port];
    const Host& host = *ports.emplace_back(state.host);
    if (!state.started.ok()) {
      failure = {host.device_name(), "its driver could not start: " + state.started.error()};
    } else if (const auto reason = host.WhyBlocked()) {
      failure = {host.device_name(), std::string(*reason)};
    }
  }
  Connection::Address address;
  if (!failure) {
    Flow wanted = flows_->WithoutAfter(flow);
    const uint64_t seed = simulation_.RandomStream(wanted.name).Next();
    Connection& connection =
        side.connection.emplace(std::move(wanted), end, std::move(ports), seed);
    const ErrorOr<Done> created = co_await connection.Create();
    if (created.ok()) address = connection.address();
    if (!created.ok()) failure = {connection.host().device_name(), created.error()};
  }
  // Of two failures, that at `from` is told.
  if (failure) side.failure = failure;
  address_.Send(ShardOf(flow, Other(end)),
                when.value_or(simulation_.now() + simulation_.message_delay()), {flow, Other(end)},
                std::move(address), std::move(failure));
  co_return Done{};
}

void SimulatedHosts::OnAddress(const Key& key, Connection::Address& address,
                               std::optional<SetupFailure>& failure) {
  Side& side = SideOf(key);
  side.peer = std::move(address);
  if (!side.failure) side.failure = std::move(failure);
  if (!ConnectsLate(key.first)) return;
  Instantly(key, Connect(key));
  if (!side.failure) Run(key.first, key.second, simulation_.now());
}

Task<Done> SimulatedHosts::Connect(Key key) {
  const auto [flow, end] = key;
  Side& side = SideOf(key);
  const Connection::Address peer = std::move(side.peer);
  if (side.failure) {
    if (end == kFrom) setup_failed_.Report(flow, *side.failure);
    co_return Done{};
  }
  Connection& connection = side.connection.value();
  std::vector<net::MacAddress> next_hops;
  for (const uint32_t port : PortsOf(flow, end)) {
    const Host& host = *hosts_[port].host;
    const net::IpAddress& address = peer.lanes[next_hops.size()].ip;
    const std::optional<net::MacAddress> next_hop =
        flows_->from(flow) == flows_->to(flow) ? host.mac() : next_hop_(port, address);
    if (!next_hop) side.failure = {host.device_name(), "there is no way to " + ToString(address)};
    next_hops.push_back(next_hop.value_or(net::MacAddress()));
  }
  if (!side.failure) {
    const ErrorOr<Done> connected = co_await connection.Connect(peer, next_hops);
    if (!connected.ok()) side.failure = {connection.host().device_name(), connected.error()};
  }
  if (side.failure) setup_failed_.Report(flow, *side.failure);
  co_return Done{};
}

}  // namespace weft::traffic
