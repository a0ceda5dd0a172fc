#include "model/core/findings.h"

#include <algorithm>
#include <utility>

namespace weft {

std::vector<Finding>::iterator Findings::Find(uint64_t serial) {
  return std::ranges::lower_bound(findings_, serial, {}, &Finding::serial);
}

void Findings::RecordFormatted(const FindingKind& kind, std::string_view where, uint64_t topic,
                               fmt::string_view format, fmt::format_args args,
                               ProvisionalFinding* provisional, const Subject& subject) {
  if (relay_ != nullptr && relay_->needed()) {
    if (provisional != nullptr && provisional->count_++ == 0)
      provisional->serial_ = relay_->NewTicket();
    return relay_->Record(kind, where, topic, fmt::vformat(format, args), subject,
                          provisional != nullptr ? provisional->serial_ : 0);
  }
  ++occurrences_;
  auto place = topics_.find(std::tuple(kind.name, where));
  if (place == topics_.end()) place = topics_.try_emplace({kind.name, std::string(where)}).first;
  std::vector<Topic>& topics = place->second;

  auto known = std::ranges::find_if(topics, [&](const Topic& other) {
    return provisional != nullptr ? other.serial == provisional->serial_ : other.topic == topic;
  });
  if (known == topics.end() && topics.size() == kMaxPerKindAndPlace) --known;
  const uint64_t serial = known != topics.end() ? known->serial : ++last_serial_;
  if (provisional != nullptr) {
    provisional->serial_ = serial;
    ++provisional->count_;
  }
  if (known != topics.end()) {
    ++Find(serial)->count;
    return;
  }

  Finding finding{.kind = std::string(kind.name),
                  .where = std::string(where),
                  .text = fmt::vformat(format, args),
                  .count = 1,
                  .serial = serial,
                  .provisional = provisional != nullptr,
                  .subject = subject,
                  .remark = kind.remark};
  if (const std::string_view host = where.substr(0, where.find('/')); hosts_.contains(host)) {
    finding.host = host;
    if (host != where) finding.device = where.substr(host.size() + 1);
  }
  if (clock_) finding.time = clock_();
  topics.push_back({finding.provisional ? std::nullopt : std::optional(topic), serial});
  findings_.push_back(finding);
  added_.Emit(finding);
}

void Findings::RecordWithStacks(const FindingKind& kind, std::string_view where, uint64_t topic,
                                const Subject& subject, std::string_view text,
                                const std::function<std::vector<CallStack>()>& stacks,
                                ProvisionalFinding* provisional) {
  const uint64_t serial = last_serial_ + 1;
  RecordFormatted(kind, where, topic, "{}", fmt::make_format_args(text), provisional, subject);
  if (last_serial_ < serial) return;
  // They go before those that listeners have added.
  std::vector<CallStack> later = std::exchange(Find(serial)->stacks, {});
  for (CallStack& stack : stacks()) AddStack(serial, std::move(stack));
  for (CallStack& stack : later) AddStack(serial, std::move(stack));
}

void Findings::AddStack(uint64_t serial, CallStack stack) {
  std::vector<CallStack>& stacks = Find(serial)->stacks;
  if (!stack.frames.empty() && std::ranges::count(stacks, stack.title, &CallStack::title) == 0)
    stacks.push_back(std::move(stack));
}

void Findings::Withdraw(ProvisionalFinding& provisional) {
  if (!provisional.recorded()) return;
  if (relay_ != nullptr && relay_->needed())
    return relay_->Withdraw(std::exchange(provisional, {}).serial_);
  const auto finding = Find(provisional.serial_);
  finding->count -= std::exchange(provisional, {}).count_;
  if (finding->count != 0) return;
  const auto place =
      topics_.find(std::tuple(std::string_view(finding->kind), std::string_view(finding->where)));
  std::erase_if(place->second, [&](const Topic& topic) { return topic.serial == finding->serial; });
  findings_.erase(finding);
}

uint64_t Findings::Count(std::string_view kind) const {
  uint64_t count = 0;
  for (const Finding& finding : findings_) {
    if (finding.kind == kind) count += finding.count;
  }
  return count;
}

}  // namespace weft
