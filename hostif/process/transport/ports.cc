#include "hostif/process/transport/ports.h"

#include <algorithm>

namespace weft::process::transport {
namespace {

// Linux's ip_local_port_range.
constexpr uint32_t kFirstEphemeral = 32768;
constexpr uint32_t kEphemeralPorts = 28232;

bool Overlap(const Binding& one, const Binding& other) {
  return one.Covers(other.local.address) || other.Covers(one.local.address);
}

}  // namespace

bool Binding::Covers(const net::IpAddress& address) const {
  if (!local.any()) return address == local.address;
  return local.address.is_v4() ? address.is_v4() : !(v6_only && address.is_v4());
}

std::vector<std::shared_ptr<Binding>> Ports::At(uint16_t port) {
  std::vector<std::shared_ptr<Binding>> live;
  const auto found = bindings_.find(port);
  if (found == bindings_.end()) return live;
  for (const std::weak_ptr<Binding>& known : std::vector(found->second)) {
    const std::shared_ptr<Binding> binding = known.lock();
    if (binding != nullptr && (!binding->still_open || binding->still_open()))
      live.push_back(binding);
  }
  found->second.assign(live.begin(), live.end());
  if (live.empty()) bindings_.erase(found);
  return live;
}

bool Ports::Conflicts(const Binding& binding) {
  return std::ranges::any_of(At(binding.local.port), [&](const std::shared_ptr<Binding>& other) {
    const bool shared = (binding.reuse_address && other->reuse_address && !other->listening) ||
                        (binding.reuse_port && other->reuse_port);
    return other.get() != &binding && Overlap(binding, *other) && !shared;
  });
}

uint16_t Ports::Choose(const std::function<bool(uint16_t)>& usable) {
  const uint64_t start = random_.Below(kEphemeralPorts);
  for (uint32_t i = 0; i < kEphemeralPorts; ++i) {
    const auto port = static_cast<uint16_t>(kFirstEphemeral + (start + i) % kEphemeralPorts);
    if (usable(port)) return port;
  }
  return 0;
}

bool Ports::Bind(const std::shared_ptr<Binding>& binding) {
  if (binding->local.port == 0) {
    binding->local.port = Choose([this](uint16_t port) { return At(port).empty(); });
  }
  if (binding->local.port == 0 || Conflicts(*binding)) return false;
  Add(binding);
  return true;
}

void Ports::Add(const std::shared_ptr<Binding>& binding) {
  pruner_.Prune(bindings_, [](const auto& port) {
    return std::ranges::all_of(port.second, &std::weak_ptr<Binding>::expired);
  });
  bindings_[binding->local.port].push_back(binding);
}

// Equals with SO_REUSEPORT share their peers. Otherwise the newest wins.
std::vector<std::shared_ptr<Binding>> Ports::Receivers(const Endpoint& local,
                                                       const Endpoint& remote) {
  std::vector<std::shared_ptr<Binding>> found = At(local.port);
  std::erase_if(found, [&](const std::shared_ptr<Binding>& each) {
    return !each->receive || !each->Covers(local.address) ||
           (each->peer.port != 0 && each->peer != remote);
  });
  const auto score = [](const std::shared_ptr<Binding>& each) {
    return std::tuple(each->peer.port != 0, !each->local.any(), each->local.address.is_v4());
  };
  std::ranges::reverse(found);
  if (!found.empty()) std::iter_swap(found.begin(), std::ranges::max_element(found, {}, score));
  if (found.size() > 1 && found.front()->reuse_port) {
    const auto best = score(found.front());
    const auto others =
        std::ranges::partition(found, [&](const auto& each) { return score(each) == best; });
    const uint64_t equals = found.size() - others.size();
    std::swap(found.front(), found[Mix(remote.address.low() + remote.port) % equals]);
  }
  return found;
}

}  // namespace weft::process::transport
