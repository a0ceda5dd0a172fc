#include "fabric/network.h"

#include <algorithm>
#include <map>
#include <utility>

#include "fabric/capture/capture.h"
#include "fabric/link/frame_archive.h"
#include "fabric/link/links.h"
#include "fabric/link/ntb_cable.h"
#include "fabric/routing/control_plane.h"
#include "fabric/switch/arp_icmp.h"
#include "fabric/switch/l2_switch.h"
#include "fabric/switch/router.h"
#include "model/core/ranks.h"

namespace weft::fabric {

class Network::Parts {
 public:
  Parts(Simulation& simulation, Topology topology)
      : plane(simulation, std::move(topology)), healthy_routes(graph) {
    for (NodeId node = graph.hosts(); node < graph.nodes(); ++node) AddSwitch(node);
    for (NodeId host = 0; host < graph.hosts(); ++host) {
      plane.devices[host] = graph.name(host);
      simulation.findings().AddHost(graph.name(host));
    }
  }

  // Which end of its link a port is.
  uint32_t EndOf(Endpoint port) const {
    return graph.ends(graph.wires(port.node)[port.port].link)[0] == port ? 0 : 1;
  }
  uint32_t LinkAt(Endpoint port) const { return graph.wires(port.node)[port.port].link; }
  // Null on another rank.
  Switch* SwitchAt(NodeId node) const { return switches[node - graph.hosts()].get(); }

  void UpdateCable(uint32_t link) {
    if (const auto cable = cables.find(link); cable != cables.end()) {
      cable->second.SetIntact(links.up(link));
    }
  }

  // Routes follow a link's state once it has held for the reroute delay.
  void ScheduleReroute(uint32_t link) {
    Time delay;
    for (const Endpoint& end : graph.ends(link)) {
      if (graph.is_host(end.node)) return;
      delay = std::max(delay, graph.config(end.node).reroute_delay);
    }
    const auto reroute = [this, link] { plane.routes.SetUsable(link, links.up(link)); };
    reroutes.try_emplace(link, plane.simulation, reroute).first->second.After(delay);
  }

  // With `own_only`, a switch's port shows only the frames that the switch made.
  void Tap(uint32_t link, uint32_t end, bool own_only) {
    const NodeId from = graph.ends(link)[end].node;
    own_only = own_only && !graph.is_host(from);
    taps.push_back(links.frames(link, end).Subscribe([=, this](const net::Frame& frame) {
      if (!own_only || frame.notes.ingress_port == Switch::kOwnFrame ||
          frame.ethernet.type == net::EtherType::kMacControl) {
        captured.Report(link, end, frame);
      }
    }));
  }

  void Write(uint32_t link, uint32_t end, const net::Frame& frame) {
    const auto [interface, fresh] = interfaces.try_emplace({link, end});
    if (fresh) {
      interface->second =
          capture.value().AddInterface(graph.name(graph.ends(link)[end].node) + ">" +
                                       graph.name(graph.ends(link)[1 - end].node));
    }
    capture.value().Write(interface->second, plane.simulation.now(), frame);
  }

  // A simulation with cables is never divided.
  void Tap(NtbCable& cable) {
    const auto writer = [this](Capture::LinkType type) {
      return [this, type](const pci::CableEnd& from, const pci::CableEnd& to, const auto&... what) {
        const auto [interface, fresh] = cable_interfaces.try_emplace({&from, type});
        if (fresh)
          interface->second = capture.value().AddInterface(from.name() + ">" + to.name(), type);
        capture.value().Write(interface->second, plane.simulation.now(), what...);
      };
    };
    taps.push_back(cable.transactions().Subscribe(writer(Capture::LinkType::kCable)));
    taps.push_back(cable.frames().Subscribe(writer(Capture::LinkType::kEthernet)));
  }

  // Of all ranks.
  SwitchCounters Totals() const {
    SwitchCounters own;
    for (const auto& one : switches) {
      if (one != nullptr) Merge(one->counters(), own);
    }
    own.Add(Counter::kDroppedPackets, links.lost() + links.damaged());
    own.Add(CounterOf(DropCause::kLinkError), links.damaged());
    own.Add(CounterOf(DropCause::kLinkDown), links.lost());
    SwitchCounters totals;
    for (const SwitchCounters& part : plane.simulation.ranks().AllGather(own)) Merge(part, totals);
    return totals;
  }

  ControlPlane plane;
  const Graph& graph = plane.graph;
  // Filled only if a path is asked for while a link is out of use.
  Routes healthy_routes;
  std::optional<Path> longest_path;
  Links links{plane.simulation, graph};
  // By the link whose place each takes.
  std::map<uint32_t, NtbCable> cables;
  std::vector<std::unique_ptr<Switch>> switches;
  std::map<uint32_t, Timer> reroutes;
  std::optional<Capture> capture;
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> interfaces;  // Of the capture, by link and end.
  std::map<std::pair<const pci::CableEnd*, Capture::LinkType>, uint32_t> cable_interfaces;
  MessageType<uint32_t, uint32_t, net::Frame> captured{plane.simulation,
                                                       std::bind_front(&Parts::Write, this)};
  std::vector<Subscription> taps;

 private:
  static void Merge(const SwitchCounters& part, SwitchCounters& totals) {
    for (size_t i = 0; i < kCounterNames.size(); ++i) {
      const auto counter = static_cast<Counter>(i);
      const bool peak = counter == Counter::kPeakBufferBytes;
      totals.Add(counter, part[counter] - (peak ? std::min(part[counter], totals[counter]) : 0));
    }
  }

  void AddSwitch(NodeId node) {
    const std::string module_name = fmt::format("switch_{}", switches.size());
    std::unique_ptr<Switch>& added = switches.emplace_back();
    if (!plane.simulation.IsLocal(node)) return;
    const Simulation::Scope scope(plane.simulation, plane.simulation.ShardOf(node));
    if (graph.is_router(node)) {
      added = std::make_unique<Router>(module_name.c_str(), plane, node);
    } else {
      added = std::make_unique<L2Switch>(module_name.c_str(), plane, node);
    }
    for (uint32_t port = 0; port < graph.wires(node).size(); ++port)
      links.Plug(LinkAt({node, port}), EndOf({node, port}), added->port(port));
  }
};

Network::Network(Simulation& simulation, Topology topology)
    : parts_(std::make_unique<Parts>(simulation, std::move(topology))) {}

Network::~Network() = default;

const Graph& Network::graph() const { return parts_->graph; }
const AddressPlan& Network::addresses() const { return parts_->plane.addresses; }

void Network::Plug(uint32_t host, net::Port& port, std::string device) {
  NameDevice(host, std::move(device));
  if (!graph().wires(host).empty())
    parts_->links.Plug(parts_->LinkAt({host, 0}), parts_->EndOf({host, 0}), port);
}

void Network::NameDevice(uint32_t host, std::string device) {
  parts_->plane.devices[host] = std::move(device);
}

NtbCable* Network::Plug(uint32_t host, pci::CableEnd& bridge) {
  if (graph().wires(host).empty()) return nullptr;
  const uint32_t link = graph().wires(host)[0].link;
  const LinkConfig& config = graph().topology().links[link].config;
  NtbCable& cable =
      parts_->cables.try_emplace(link, parts_->plane.simulation, config).first->second;
  cable.Plug(bridge);
  return &cable;
}

net::FramePtr Network::Answer(uint32_t host, const net::Frame& request) const {
  const HostAddress& own = addresses().host(host);
  return Respond({own.mac, own.ip, AddressPlan::Ipv6(own.subnet, own.ip)}, request);
}

std::optional<std::vector<Endpoint>> Network::ExitsBetween(uint32_t from, uint32_t to) const {
  std::vector<Endpoint> exits;
  if (from == to) return exits;
  if (graph().wires(from).empty() || graph().wires(to).empty()) return std::nullopt;
  Routes& routes = parts_->plane.routes.degraded() ? parts_->healthy_routes : parts_->plane.routes;
  const Routes::Scope scope = addresses().SegmentOf({from, 0}) == addresses().SegmentOf({to, 0})
                                  ? Routes::Scope::kBridged
                                  : Routes::Scope::kRouted;
  const Endpoint edge = graph().wires(to)[0].peer;
  for (exits.push_back({from, 0});;) {
    const NodeId at = graph().wires(exits.back().node)[exits.back().port].peer.node;
    if (at == to) return exits;
    if (graph().is_host(at) || graph().is_host(edge.node)) return std::nullopt;
    if (at == edge.node) {
      exits.push_back(edge);
    } else if (const Routes::Ports ways = routes.NextPorts(scope, at, edge.node); !ways.empty()) {
      exits.push_back({at, ways.front()});
    } else {
      return std::nullopt;
    }
  }
}

std::optional<Path> Network::PathBetween(uint32_t from, uint32_t to) const {
  const std::optional<std::vector<Endpoint>> exits = ExitsBetween(from, to);
  if (!exits) return std::nullopt;
  Path path;
  for (const Endpoint& exit : *exits) {
    const LinkConfig& link =
        graph().topology().links[graph().wires(exit.node)[exit.port].link].config;
    path.slowest = path.links++ == 0 ? link.rate : std::min(path.slowest, link.rate);
    path.delay += link.delay;
    if (!graph().is_host(exit.node)) path.delay += graph().config(exit.node).latency;
    path.picoseconds_per_byte += 8e12 / link.rate.bits_per_second();
  }
  return path;
}

const Path& Network::LongestPath() const {
  if (parts_->longest_path) return *parts_->longest_path;
  constexpr uint32_t kFullFrame = 4096;
  Path& longest = parts_->longest_path.emplace();
  uint32_t furthest = 0;
  while (furthest < graph().hosts() && graph().wires(furthest).empty()) ++furthest;
  for (int sweep = 0; sweep < 2 && furthest < graph().hosts(); ++sweep) {
    for (uint32_t host = 0, to = furthest; host < graph().hosts(); ++host) {
      const std::optional<Path> path = PathBetween(host, to);
      if (!path || path->Transit(kFullFrame) <= longest.Transit(kFullFrame)) continue;
      longest = *path;
      furthest = host;
    }
  }
  return longest;
}

void Network::ForEachCounters(
    const std::function<void(std::string_view, CounterView)>& visit) const {
  for (NodeId node = graph().hosts(); node < graph().nodes(); ++node) {
    if (const Switch* local = parts_->SwitchAt(node))
      visit(graph().name(node), local->counters().view());
  }
  visit(kWholeFabric, parts_->Totals().view());
}

std::optional<uint64_t> Network::ReadCounter(std::string_view owner,
                                             std::string_view counter) const {
  const auto* name = std::ranges::find(kCounterNames, counter);
  if (name == kCounterNames.end()) return std::nullopt;
  const auto id = static_cast<Counter>(name - kCounterNames.begin());
  if (owner == kWholeFabric) return parts_->Totals()[id];
  const std::optional<NodeId> node = graph().Find(owner);
  if (!node || graph().is_host(*node)) return std::nullopt;
  const Switch* local = parts_->SwitchAt(*node);
  return parts_->plane.simulation.ranks().Sum(local != nullptr ? local->counters()[id] : 0);
}

QueueDepth Network::TakeQueueDepth(Endpoint port) {
  EgressQueues& queues = parts_->SwitchAt(port.node)->queues(port.port);
  return {queues.total_bytes(), queues.TakePeakBytes()};
}

PortSample Network::Sample(Endpoint port) const {
  Switch& owner = *parts_->SwitchAt(port.node);
  const net::PortStatistics& mac = owner.port(port.port).statistics();
  return {owner.queues(port.port).total_bytes(), mac.tx_bytes, owner.marks(port.port),
          mac.tx_pause_frames};
}

bool Network::LinkIsUp(uint32_t link) const { return parts_->links.up(link); }

std::optional<std::string> Network::StartCapture(const CaptureConfig& config) {
  if (parts_->plane.simulation.coordinates()) {
    const Capture& capture = parts_->capture.emplace(config.path, config.snap_length);
    if (capture.error()) return capture.error();
  }
  for (auto& [link, cable] : parts_->cables) {
    if (config.links.empty() || std::ranges::count(config.links, link) != 0) parts_->Tap(cable);
  }
  for (const uint32_t end : {0, 1}) {
    for (const uint32_t link : config.links) parts_->Tap(link, end, /*own_only=*/false);
    if (!config.links.empty()) continue;
    for (uint32_t link = 0; link < graph().topology().links.size(); ++link) {
      parts_->Tap(link, end, /*own_only=*/true);
    }
  }
  return std::nullopt;
}

std::optional<std::string> Network::FinishCapture() {
  parts_->taps.clear();
  if (!parts_->capture) return std::nullopt;
  parts_->capture->Close();
  return parts_->capture->error();
}

void Network::CutLink(uint32_t link) {
  const bool was_up = parts_->links.up(link);
  parts_->links.Cut(link);
  parts_->UpdateCable(link);
  if (was_up) parts_->ScheduleReroute(link);
}

void Network::MendLink(uint32_t link) {
  parts_->links.Mend(link);
  parts_->UpdateCable(link);
  if (parts_->links.up(link)) parts_->ScheduleReroute(link);
}

void Network::SetLinkSpeed(uint32_t link, Rate rate, const Time& delay) {
  parts_->links.SetSpeed(link, rate, delay);
  if (const auto cable = parts_->cables.find(link); cable != parts_->cables.end()) {
    cable->second.SetSpeed(rate, delay);
  }
}

net::PacketFaultStage& Network::LinkFaults(uint32_t link, uint32_t end) {
  return parts_->links.faults(link, end);
}

FaultPoint<Hit, const net::Frame&>& Network::ArrivalFault(uint32_t host) {
  return parts_->links.arrivals(parts_->LinkAt({host, 0}), parts_->EndOf({host, 0}));
}

net::Port* Network::PortAt(Endpoint endpoint) {
  if (endpoint.port >= graph().wires(endpoint.node).size()) return nullptr;
  return parts_->links.port(parts_->LinkAt(endpoint), parts_->EndOf(endpoint));
}

}  // namespace weft::fabric
