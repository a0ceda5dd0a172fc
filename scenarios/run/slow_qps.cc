#include "scenarios/run/slow_qps.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "model/core/ranks.h"
#include "model/nic/finding_kinds.h"

namespace weft::scenarios {
namespace {

using nic::LostTime;

constexpr size_t kMaxShown = 3;
// A loss is worth a remark if it is this part of the run, or this long.
constexpr double kNotableShare = 0.25;
constexpr double kNotableSeconds = 0.5;

struct Wording {
  std::string_view name;
  std::string_view advice;
};
// In the order of LostTime::Cause. {} is the last wait after an RNR NAK.
constexpr std::array<Wording, LostTime::kCount> kWordings{{
    {"RNR waits",
     "Its peer had no receive posted, and the last wait was {}. Post receives sooner. On RoCE the "
     "peer's min_rnr_timer sets the wait, and rdma_cm leaves that at its longest."},
    {"timeouts", "Packets or their answers were lost or late, with none behind them to show it."},
    {"go-back-N", "After each loss it sent all that had followed again."},
    {"pauses", "PFC stopped its port, because of congestion further on."},
    {"cache misses",
     "The card fetched its state from host memory. Use fewer QPs and regions, or huge pages."},
    {"page faults", "Prefetch on-demand memory with ibv_advise_mr, or pin it."},
}};

std::string Describe(const LostTime& lost, const Time& length) {
  std::vector<size_t> causes;
  for (size_t cause = 0; cause < LostTime::kCount; ++cause) {
    if (lost.by_cause[cause] * 100 > lost.total()) causes.push_back(cause);
  }
  std::ranges::sort(causes, std::greater(), [&lost](size_t cause) { return lost.by_cause[cause]; });
  std::vector<std::string> parts;
  for (const size_t cause : causes)
    parts.push_back(fmt::format("{} to {}", ToString(lost.by_cause[cause]), kWordings[cause].name));
  return fmt::format(
      "QP {:#x} lost {}, in a run of {}. {}", lost.qp, fmt::join(parts, " and "), ToString(length),
      fmt::format(fmt::runtime(kWordings[causes.front()].advice), ToString(lost.not_ready_delay)));
}

}  // namespace

void RecordSlowQps(World& world, const Time& length) {
  const Time notable = std::min(length * kNotableShare, Seconds(kNotableSeconds));
  // Each with the name of its device.
  std::vector<std::pair<LostTime, std::string>> own;
  for (uint32_t node = 0; node < world.plan().ports.size(); ++node) {
    const nic::Adapter* nic = world.nic(node);
    const LostTime lost = nic != nullptr ? nic->MostLostTime() : LostTime();
    if (lost.total() > notable) own.emplace_back(lost, nic->name());
  }
  std::vector<std::pair<LostTime, std::string>> slow;
  for (const auto& part : world.simulation().ranks().Gather(std::move(own)))
    slow.insert(slow.end(), part.begin(), part.end());
  std::ranges::sort(slow, std::greater(), [](const auto& each) {
    return std::pair(each.first.total(), std::string_view(each.second));
  });
  slow.resize(std::min(slow.size(), kMaxShown));
  Findings& findings = world.simulation().findings();
  for (const auto& [lost, device] : slow) {
    // A QP that has failed, or still waits, has a finding that says more.
    const auto about_it = [&](const Finding& finding) {
      return finding.where == device && finding.subject.qp == lost.qp;
    };
    if (std::ranges::any_of(findings.all(), about_it)) continue;
    findings.Record(nic::kSlowQp, device, 0, Subject{.qp = lost.qp}, "{}", Describe(lost, length));
  }
}

}  // namespace weft::scenarios
