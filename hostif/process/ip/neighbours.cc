#include "hostif/process/ip/neighbours.h"

namespace weft::process::ip {
namespace {

using net::IpAddress;
using net::MacAddress;

// Linux's defaults, from /proc/sys/net/ipv4/neigh/default.
constexpr uint32_t kProbes = 3;
constexpr double kProbeSeconds = 1;
constexpr double kDelaySeconds = 5;
constexpr double kReachableSeconds = 30;
constexpr size_t kMaxWaitingBytes = 212'992;
// It allows 1,024 for each version of IP.
constexpr size_t kMaxEntries = 2048;

IpAddress NextHop(const Interface& interface, const IpAddress& destination) {
  const bool routed = destination.is_v4() && !interface.v4().Covers(destination);
  return routed ? interface.gateway.value_or(destination) : destination;
}

}  // namespace

Neighbours::Neighbours(Simulation& simulation, Handlers handlers)
    : simulation_(simulation),
      handlers_(std::move(handlers)),
      timer_(simulation, [this] { OnTimer(); }) {}

void Neighbours::Send(const Interface& interface, const IpAddress& destination,
                      net::FramePtr frame) {
  if (const std::optional<MacAddress> mac = interface.FixedMacOf(destination)) {
    return handlers_.transmit(interface, *mac, std::move(frame));
  }
  Entry* entry = ExistingOrNew(interface, NextHop(interface, destination));
  if (entry == nullptr) return;
  if (const std::optional<MacAddress> mac = entry->mac) {
    if (StateOf(*entry) == State::kStale) {
      entry->state = State::kDelay;
      Schedule(*entry, Seconds(kDelaySeconds));
    }
    return handlers_.transmit(interface, *mac, std::move(frame));
  }
  if (entry->state == State::kFailed) StartProbing(*entry);
  entry->waiting_bytes += frame->size();
  entry->waiting.Push(std::move(frame));
  while (entry->waiting_bytes > kMaxWaitingBytes) {
    entry->waiting_bytes -= entry->waiting.Pop()->size();
  }
}

std::optional<MacAddress> Neighbours::Find(const Interface& interface,
                                           const IpAddress& destination) {
  if (const std::optional<MacAddress> mac = interface.FixedMacOf(destination)) return mac;
  Entry* entry = ExistingOrNew(interface, NextHop(interface, destination));
  if (entry == nullptr) return std::nullopt;
  if (entry->state == State::kFailed) StartProbing(*entry);
  return entry->mac;
}

// As in Linux's core/addr.c, it looks again whenever any neighbour has answered, and at the end.
Task<std::optional<MacAddress>> Neighbours::Resolve(const Interface& interface,
                                                    IpAddress destination, Time timeout) {
  const Time end = simulation_.now() + timeout;
  while (true) {
    const std::optional<MacAddress> mac = Find(interface, destination);
    if (mac || simulation_.now() >= end) co_return mac;
    Future<> woken;
    Timer timer(simulation_, woken.Callback());
    timer.At(end);
    const Subscription news = learned_.Subscribe([&timer](const Neighbour&) { timer.After({}); });
    co_await woken;
  }
}

void Neighbours::Confirm(const Interface& interface, const IpAddress& destination) {
  Entry* entry = Existing(interface, NextHop(interface, destination));
  if (entry == nullptr || (entry->state != State::kReachable && entry->state != State::kDelay)) {
    return;
  }
  entry->state = State::kReachable;
  entry->confirmed = simulation_.now();
  entry->deadline.reset();
}

void Neighbours::Receive(const Interface& interface, const Discovery& message) {
  if (message.sender.multicast() || (message.sender_mac && message.sender_mac->multicast())) return;
  const bool v4 = message.sender.is_v4();
  const bool asked = message.question && message.target == interface.SourceFor(message.sender);
  // A host that checks whether an address is free has none of its own yet.
  const bool anonymous = IsUnspecified(message.sender);
  Entry* entry = nullptr;
  if (asked && !anonymous && message.sender_mac) {
    entry = ExistingOrNew(interface, message.sender);
  } else if (v4 || asked || !message.question) {
    entry = Existing(interface, message.sender);
  }
  if (asked) {
    Discovery answer{.solicited = !anonymous,
                     .sender = message.target,
                     .sender_mac = interface.mac,
                     .target = anonymous && !v4 ? kAllNodes : message.sender};
    std::optional<MacAddress> to = message.sender_mac;
    if (!to) to = entry != nullptr ? entry->mac : interface.FixedMacOf(answer.target);
    if (to) handlers_.transmit(interface, *to, MakeDiscovery(answer, *to));
  }
  if (entry != nullptr) Learn(*entry, message);
}

void Neighbours::Learn(Entry& entry, const Discovery& message) {
  const std::optional<MacAddress> mac = message.sender_mac ? message.sender_mac : entry.mac;
  if (!mac || (!message.solicited && mac == entry.mac)) return;
  entry.mac = mac;
  entry.state = message.solicited ? State::kReachable : State::kStale;
  entry.confirmed = simulation_.now();
  entry.deadline.reset();
  entry.waiting_bytes = 0;
  while (!entry.waiting.empty()) handlers_.transmit(*entry.interface, *mac, entry.waiting.Pop());
  learned_.Emit(entry);
  changes_.Emit(entry);
}

void Neighbours::Clear() {
  entries_.clear();
  timer_.Cancel();
}

std::vector<Neighbour> Neighbours::List() const {
  std::vector<Neighbour> list;
  for (const auto& [key, entry] : entries_) {
    if (entry.current())
      list.push_back({entry.interface, entry.address, StateOf(entry), entry.mac});
  }
  return list;
}

Neighbours::Entry* Neighbours::Existing(const Interface& interface, const IpAddress& address) {
  const auto found = entries_.find({interface.index, address});
  if (found == entries_.end()) return nullptr;
  if (found->second.current()) return &found->second;
  entries_.erase(found);
  return nullptr;
}

Neighbours::Entry* Neighbours::ExistingOrNew(const Interface& interface, const IpAddress& address) {
  if (Entry* entry = Existing(interface, address)) return entry;
  if (entries_.size() >= kMaxEntries) {
    std::erase_if(entries_, [this](const auto& each) {
      const State state = StateOf(each.second);
      return !each.second.current() || state == State::kStale || state == State::kFailed;
    });
  }
  if (entries_.size() >= kMaxEntries) return nullptr;
  Entry& entry = entries_[{interface.index, address}];
  entry.interface = &interface;
  entry.address = address;
  entry.carrier_losses = interface.medium.carrier_losses();
  return &entry;
}

Neighbour::State Neighbours::StateOf(const Entry& entry) const {
  const bool aged = entry.state == State::kReachable &&
                    simulation_.now() > entry.confirmed + Seconds(kReachableSeconds);
  return aged ? State::kStale : entry.state;
}

void Neighbours::StartProbing(Entry& entry) {
  entry.state = entry.mac ? State::kProbe : State::kIncomplete;
  entry.probes = 0;
  if (entry.mac) changes_.Emit(entry);
  Probe(entry);
}

// A neighbour that was known is asked directly.
void Neighbours::Probe(Entry& entry) {
  const Interface& interface = *entry.interface;
  const MacAddress to =
      entry.mac.value_or(entry.address.is_v4() ? MacAddress::Broadcast()
                                               : MacOfGroup(SolicitedNodeGroup(entry.address)));
  const Discovery question{.question = true,
                           .sender = interface.SourceFor(entry.address),
                           .sender_mac = interface.mac,
                           .target = entry.address};
  handlers_.transmit(interface, to, MakeDiscovery(question, to));
  ++entry.probes;
  Schedule(entry, Seconds(kProbeSeconds));
}

void Neighbours::Schedule(Entry& entry, const Time& delay) {
  const Time when = simulation_.now() + delay;
  entry.deadline = when;
  timer_.NoLaterThan(when);
}

void Neighbours::Step(Entry& entry) {
  if (entry.state == State::kDelay) return StartProbing(entry);
  if (entry.probes < kProbes) return Probe(entry);
  entry.state = State::kFailed;
  entry.mac.reset();
  entry.deadline.reset();
  entry.waiting_bytes = 0;
  while (!entry.waiting.empty()) handlers_.unreachable(*entry.interface, *entry.waiting.Pop());
  changes_.Emit(entry);
}

void Neighbours::OnTimer() {
  std::erase_if(entries_, [](const auto& each) { return !each.second.current(); });
  for (auto& [key, entry] : entries_) {
    const std::optional<Time> deadline = entry.deadline;
    if (deadline) *deadline <= simulation_.now() ? Step(entry) : timer_.NoLaterThan(*deadline);
  }
}

}  // namespace weft::process::ip
