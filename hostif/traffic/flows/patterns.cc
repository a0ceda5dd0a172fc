#include "hostif/traffic/flows/patterns.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace weft::traffic {
namespace {

std::optional<CollectiveKind> KindOf(Pattern pattern) {
  switch (pattern) {
    case Pattern::kAllToAll:
      return CollectiveKind::kAllToAll;
    case Pattern::kRingAllReduce:
      return CollectiveKind::kRingAllReduce;
    case Pattern::kTreeAllReduce:
      return CollectiveKind::kTreeAllReduce;
    case Pattern::kHalvingDoublingAllReduce:
      return CollectiveKind::kHalvingDoublingAllReduce;
    case Pattern::kAllGather:
      return CollectiveKind::kAllGather;
    case Pattern::kReduceScatter:
      return CollectiveKind::kReduceScatter;
    case Pattern::kBroadcast:
      return CollectiveKind::kBroadcast;
    default:
      return std::nullopt;
  }
}

uint32_t GroupSize(const Traffic& traffic) {
  return traffic.group_size.value_or(static_cast<uint32_t>(traffic.hosts.size()));
}

std::vector<uint32_t> Members(const Traffic& traffic, uint32_t group) {
  const uint32_t stride = traffic.group_stride;
  std::vector<uint32_t> members(GroupSize(traffic));
  for (size_t i = 0; i < members.size(); ++i)
    members[i] = traffic.hosts[(group / stride * members.size() + i) * stride + group % stride];
  return members;
}

std::optional<Collective> CollectiveAmong(const Traffic& traffic, std::vector<uint32_t> members) {
  const std::optional<CollectiveKind> kind = KindOf(traffic.pattern);
  if (!kind) return std::nullopt;
  // The size of an all-to-all is that of each pair.
  const uint64_t parts = kind == CollectiveKind::kAllToAll ? members.size() : 1;
  std::ranges::transform(members, members.begin(), traffic.host_of);
  return Collective{*kind, traffic.flow.size.count() * parts, std::move(members), traffic.channels,
                    traffic.chunk};
}

class Generator {
 public:
  Generator(const Traffic& traffic, Random random, FlowStore& flows)
      : traffic_(traffic),
        hosts_(GroupSize(traffic)),
        groups_(static_cast<uint32_t>(traffic.hosts.size()) / hosts_),
        random_(random),
        flows_(flows),
        first_(static_cast<uint32_t>(flows.size())) {}

  ErrorOr<Done> Generate() {
    ErrorOr<Done> added = Done{};
    for (uint32_t group = 0; group < groups_ && added.ok(); ++group) {
      members_ = Members(traffic_, group);
      added = AddGroup();
    }
    return added;
  }

 private:
  ErrorOr<Done> AddGroup() {
    if (const std::optional<Collective> collective = CollectiveAmong(traffic_, members_)) {
      const auto transfers = Expand(*collective, (FlowLimits::kFlows - first_) / groups_);
      return AddIfRoom(transfers.ok() ? static_cast<double>(transfers->size()) : transfers.error(),
                       [&] { AddTransfers(*transfers); });
    }
    if (traffic_.pattern == Pattern::kPermutation) return AddIfRoom(hosts_, [&] { Permutation(); });
    if (traffic_.pattern == Pattern::kIncast) return AddIfRoom(hosts_ - 1, [&] { Incast(); });
    return AddIfRoom(InNanoseconds(traffic_.duration) / MeanGapNanoseconds(), [&] { Poisson(); });
  }

  // `count` is how many flows `add_flows` will make for one group, or for Poisson traffic the mean.
  ErrorOr<Done> AddIfRoom(double count, const std::function<void()>& add_flows) {
    count *= groups_;
    if (count + first_ > FlowLimits::kFlows) {
      return fmt::format("this traffic has {:.0f} flows, and a run can have {} in all", count,
                         FlowLimits::kFlows);
    }
    if (count * static_cast<double>(traffic_.flow.after.size()) > FlowLimits::kDependencies) {
      return fmt::format("the flows wait for more than {} others in all",
                         FlowLimits::kDependencies);
    }
    add_flows();
    return Done{};
  }

  Flow Next(uint32_t from, uint32_t to) const {
    Flow flow = traffic_.flow;
    (flow.name += '-') += std::to_string(flows_.size() - first_);
    flow.from = members_[from];
    flow.to = members_[to];
    return flow;
  }

  void AddTransfers(const std::vector<Transfer>& transfers) {
    const auto first = static_cast<uint32_t>(flows_.size());
    for (const Transfer& transfer : transfers) {
      Flow flow = Next(transfer.from, transfer.to);
      flow.SetTotalSize(transfer.bytes);
      flow.step = transfer.step;
      if (!transfer.after.empty()) {
        flow.start = {};
        flow.after = transfer.after;
        for (uint32_t& place : flow.after) place += first;
        flow.after_count = 0;
      }
      flows_.Add(flow);
    }
  }

  // Shuffles until no host is its own partner, which takes e tries on average.
  void Permutation() {
    std::vector<uint32_t> partners(hosts_);
    std::iota(partners.begin(), partners.end(), 0);
    for (bool fixed_point = true; fixed_point;) {
      fixed_point = false;
      for (uint32_t i = hosts_; i-- > 0;) {
        std::swap(partners[i], partners[random_.Below(i + 1)]);
        fixed_point |= partners[i] == i;
      }
    }
    for (uint32_t i = 0; i < hosts_; ++i) flows_.Add(Next(i, partners[i]));
  }

  void Incast() {
    for (uint32_t i = 1; i < hosts_; ++i) flows_.Add(Next(i, 0));
  }

  // Between two arrivals at any hosts.
  double MeanGapNanoseconds() const {
    const double size =
        traffic_.sizes ? traffic_.sizes->mean() : static_cast<double>(traffic_.flow.size.count());
    return 8 * size * static_cast<double>(traffic_.flow.count) / (traffic_.offered.gbps() * hosts_);
  }

  void Poisson() {
    const double mean_gap = MeanGapNanoseconds();
    const auto gap = [&] { return -mean_gap * std::log(1 - random_.Uniform()); };
    for (double at = gap(); at < InNanoseconds(traffic_.duration); at += gap()) {
      const auto from = static_cast<uint32_t>(random_.Below(hosts_));
      Flow flow =
          Next(from, static_cast<uint32_t>((from + 1 + random_.Below(hosts_ - 1)) % hosts_));
      flow.start += Nanoseconds(at);
      if (traffic_.sizes) flow.size = traffic_.sizes->Draw(random_);
      flows_.Add(flow);
    }
  }

  const Traffic& traffic_;
  uint32_t hosts_;  // In each group.
  uint32_t groups_;
  std::vector<uint32_t> members_;
  Random random_;
  FlowStore& flows_;
  uint32_t first_;
};

}  // namespace

bool IsCollective(Pattern pattern) { return KindOf(pattern).has_value(); }

std::optional<Collective> CollectiveOf(const Traffic& traffic) {
  return CollectiveAmong(traffic, Members(traffic, 0));
}

ErrorOr<Done> AddTraffic(const Traffic& traffic, Random random, FlowStore& flows) {
  if (traffic.hosts.size() < 2) return {"traffic needs at least two simulated hosts"};
  if (const uint64_t block = uint64_t{GroupSize(traffic)} * traffic.group_stride;
      traffic.hosts.size() % block != 0) {
    return fmt::format("groups of {} with a stride of {} need a multiple of {} hosts, not {}",
                       GroupSize(traffic), traffic.group_stride, block, traffic.hosts.size());
  }
  if (traffic.pattern == Pattern::kPoisson) {
    if (!(traffic.offered > Rate()) || traffic.duration == Time()) {
      return {"Poisson traffic needs a load and a duration above zero"};
    }
    if (traffic.flow.count == 0 || (!traffic.sizes && traffic.flow.size.count() == 0)) {
      return {"Poisson traffic cannot offer its load with empty flows"};
    }
  }
  return Generator(traffic, random, flows).Generate();
}

}  // namespace weft::traffic
