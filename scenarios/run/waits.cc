#include "scenarios/run/waits.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "model/core/ranks.h"
#include "model/nic/finding_kinds.h"
#include "scenarios/plan/catalog.h"

namespace weft::scenarios {
namespace {

constexpr size_t kMaxWaitsShown = Findings::kMaxPerKindAndPlace;
constexpr std::chrono::seconds kRemarkAfter{10};

// A mistake says more than a wait, and that more than idleness.
void Sort(std::vector<PlacedWait>& waits) {
  std::ranges::sort(waits, {}, [](const PlacedWait& wait) {
    return std::tuple(wait.idle, wait.kind == &nic::kWaiting, std::string_view(wait.where),
                      std::string_view(wait.text));
  });
}

std::string HostOf(const PlacedWait& wait) { return wait.where.substr(0, wait.where.find('/')); }

// What a frozen program has left undone is not its mistake.
void ExcuseIfFrozen(World& world, uint32_t host, PlacedWait& wait) {
  const faults::Hosts* faulted = world.injector().hosts();
  const std::string_view frozen_by = faulted != nullptr ? faulted->FrozenBy(host) : "";
  if (frozen_by.empty()) return;
  wait.kind = &nic::kWaiting;
  wait.subject.fault = frozen_by;
  wait.text += fmt::format(" Its program is frozen by {}.", frozen_by);
  wait.blocked_by.clear();
}

// The card does not know how its library has divided a send queue into slots.
void NameFullSendQueue(const process::Hosts& hosts, PlacedWait& wait) {
  if (wait.unsignalled == 0) return;
  const std::optional<uint32_t> depth = hosts.SendQueueDepth(wait.where, wait.subject.qp.value());
  if (!depth || wait.unsignalled < *depth) return;
  wait.kind = &nic::kSendQueueFull;
  wait.idle = false;
  wait.text = fmt::format(
      "QP {:#x} has done {} requests in a row without IBV_SEND_SIGNALED, and was created with "
      "max_send_wr {}. A slot comes free only when a later completion is polled, so signal at "
      "least one request in every max_send_wr.",
      *wait.subject.qp, wait.unsignalled, *depth);
}

// The hosts that wait for others, and for none that is free to act. Each has one of its waits.
std::map<std::string, std::pair<std::string, const PlacedWait*>> BlockedHosts(
    World& world, const std::vector<PlacedWait>& waits) {
  std::multimap<std::string, std::pair<std::string, const PlacedWait*>> edges;
  for (const PlacedWait& wait : waits) {
    const auto address = net::IpAddress::Parse(wait.subject.peer);
    const auto port = address ? world.network().addresses().FindHost(*address) : std::nullopt;
    if (wait.blocked_by.empty() || !port) continue;
    const std::string& peer = world.name(world.plan().ports[*port]->host.value_or(*port));
    if (peer != HostOf(wait)) edges.emplace(HostOf(wait), std::pair(peer, &wait));
  }
  for (size_t before = 0; std::exchange(before, edges.size()) != edges.size();) {
    std::vector<std::string> may_be_woken;
    for (const auto& [host, edge] : edges) {
      if (!edges.contains(edge.first)) may_be_woken.push_back(host);
    }
    for (const std::string& host : may_be_woken) edges.erase(host);
  }
  return {edges.begin(), edges.end()};
}

void RecordCycle(World& world, const std::vector<PlacedWait>& waits) {
  // A mistake, or a lost packet, is a better reason to stand still.
  const auto explains = [](const PlacedWait& wait) {
    return wait.kind != &nic::kWaiting || wait.silence;
  };
  const auto blocked = BlockedHosts(world, waits);
  if (blocked.empty() || std::ranges::any_of(waits, explains)) return;
  std::vector<std::string> cycle{blocked.begin()->first};
  while (std::ranges::count(cycle, blocked.at(cycle.back()).first) == 0)
    cycle.push_back(blocked.at(cycle.back()).first);
  cycle.erase(cycle.begin(), std::ranges::find(cycle, blocked.at(cycle.back()).first));
  std::vector<std::string> steps;
  for (const std::string& host : cycle) {
    const auto& [peer, wait] = blocked.at(host);
    steps.push_back(fmt::format("{} for {} ({})", host, peer, wait->blocked_by));
  }
  world.simulation().findings().Record(nic::kWaitCycle, fabric::kWholeFabric, 0,
                                       "has hosts that wait for each other: {}.",
                                       fmt::format("{}", fmt::join(steps, ", and ")));
}

}  // namespace

void PackInto(Packer& packer, const PlacedWait& wait) {
  packer(wait.kind->name, wait.text, wait.idle, wait.silence, wait.subject, wait.where);
}

void UnpackFrom(Unpacker& unpacker, PlacedWait& wait) {
  const auto name = unpacker.Take<std::string_view>();
  wait.kind = name == nic::kWaiting.name
                  ? &nic::kWaiting
                  : &*std::ranges::find(AllFindingKinds(), name, &FindingKind::name);
  unpacker(wait.text, wait.idle, wait.silence, wait.subject, wait.where);
}

std::vector<PlacedWait> WaitsOf(World& world, const std::vector<uint32_t>& hosts) {
  std::vector<PlacedWait> waits;
  for (const uint32_t host : hosts) {
    nic::Adapter* nic = world.nic(host);
    if (nic == nullptr) continue;
    for (nic::Wait& own : nic->Waits())
      ExcuseIfFrozen(world, host, waits.emplace_back(std::move(own), nic->name()));
  }
  const auto parts = world.simulation().ranks().Gather(std::exchange(waits, {}));
  for (const std::vector<PlacedWait>& part : parts)
    waits.insert(waits.end(), part.begin(), part.end());
  for (PlacedWait& wait : waits) {
    if (wait.silence) wait.text += " " + world.diagnosis().Explain(*wait.silence, wait.subject);
  }
  Sort(waits);
  return waits;
}

std::vector<PlacedWait> WithHosts(World& world, std::vector<PlacedWait> waits,
                                  const process::Hosts* hosts,
                                  std::span<const process::Hang> hangs) {
  if (hosts == nullptr) return waits;
  for (PlacedWait& wait : waits) {
    if (!wait.subject.fault.empty()) continue;
    NameFullSendQueue(*hosts, wait);
    const auto hang = std::ranges::find(hangs, HostOf(wait), &process::Hang::host);
    if (hang == hangs.end()) continue;
    if (hang->connecting && wait.kind == &nic::kQpNotReady) {
      wait.kind = &nic::kWaiting;
      wait.idle = true;
      wait.text = fmt::format("QP {:#x} is not yet connected.", wait.subject.qp.value());
    }
    if (wait.needs == nic::Wait::Needs::kNothing || !hang->awaits_completions) continue;
    wait.blocked_by = fmt::format(
        "QP {:#x} waits for {}", wait.subject.qp.value(),
        wait.needs == nic::Wait::Needs::kMessage ? "a message" : "a receive to be posted");
  }
  for (const process::Hang& hang : hangs) {
    for (const process::HostWait& own : hang.waits) {
      waits.push_back(
          {{.kind = own.kind, .text = own.text, .idle = own.idle, .subject = own.subject},
           own.where,
           own.stack,
           own.blocked_by});
      ExcuseIfFrozen(world, world.network().graph().Find(hang.host).value(), waits.back());
    }
  }
  Sort(waits);
  return waits;
}

void RecordWaits(World& world, const std::vector<PlacedWait>& waits) {
  Findings& findings = world.simulation().findings();
  RecordCycle(world, waits);
  for (size_t i = 0; i < std::min(waits.size(), kMaxWaitsShown); ++i) {
    findings.RecordWithStacks(*waits[i].kind, waits[i].where, i, waits[i].subject, waits[i].text,
                              [&] { return std::vector{waits[i].stack}; });
  }
  if (waits.size() <= kMaxWaitsShown) return;
  findings.Record(
      nic::kWaiting, fabric::kWholeFabric, 0,
      "has {} more queues that stand still; `weft ctl waits` lists all of a running fabric.",
      waits.size() - kMaxWaitsShown);
}

QuietWatch::QuietWatch(const Plan& plan, World& world) : world_(world) {
  for (uint32_t host = 0; host < plan.ports.size(); ++host) {
    // Only a process host tells what the QPs of an NTB wait for.
    if (plan.RunsPrograms(host) &&
        (world.nic(host) != nullptr || plan.machines == MachineKind::kProcesses))
      hosts_.push_back(host);
  }
  progress_ = Progress();
}

uint64_t QuietWatch::Progress() const {
  uint64_t digest = 0;
  for (const uint32_t host : hosts_) digest = Mix(digest + world_.device(host).Progress());
  return digest;
}

QuietWatch::Clock::duration QuietWatch::Look() {
  const Clock::time_point now = Clock::now();
  if (const uint64_t progress = Progress(); std::exchange(progress_, progress) != progress) {
    moved_ = now;
    remarked_ = false;
  }
  return now - moved_.value_or(now);
}

std::vector<std::string> QuietWatch::Remarks(Clock::duration silence) {
  if (silence < kRemarkAfter || std::exchange(remarked_, true)) return {};
  std::vector<std::string> lines;
  for (const PlacedWait& wait : waits()) {
    if (lines.size() == kMaxWaitsShown) break;
    lines.push_back(
        fmt::format("quiet for {} s: {} {}", kRemarkAfter.count(), wait.where, wait.text));
  }
  return lines;
}

}  // namespace weft::scenarios
