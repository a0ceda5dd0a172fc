// Takes the findings of nodes to the coordinator, which sees them in the order of time. Private to
// model/core.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "model/core/findings.h"
#include "model/core/message.h"
#include "model/core/ranks.h"

namespace weft {

class FindingRelay final : public Findings::Relay {
 public:
  explicit FindingRelay(Simulation& simulation) : simulation_(simulation) {}

  bool needed() const override { return simulation_.in_node(); }
  uint64_t NewTicket() override { return uint64_t{simulation_.ranks().rank()} << 48 | ++tickets_; }
  void Record(const FindingKind& kind, std::string_view where, uint64_t topic, std::string text,
              const Subject& subject, uint64_t ticket) override {
    recorded_.Report(kind, std::string(where), topic, std::move(text), subject, ticket);
  }
  void Withdraw(uint64_t ticket) override { withdrawn_.Report(ticket); }

 private:
  Simulation& simulation_;
  uint64_t tickets_ = 0;
  std::map<uint64_t, ProvisionalFinding> provisional_;  // By ticket.
  MessageType<FindingKind, std::string, uint64_t, std::string, Subject, uint64_t> recorded_{
      simulation_, [this](const FindingKind& kind, const std::string& where, uint64_t topic,
                          const std::string& text, const Subject& subject, uint64_t ticket) {
        simulation_.findings().RecordFormatted(
            kind, where, topic, "{}", fmt::make_format_args(text),
            ticket != 0 ? &provisional_[ticket] : nullptr, subject);
      }};
  MessageType<uint64_t> withdrawn_{simulation_, [this](uint64_t ticket) {
                                     simulation_.findings().Withdraw(provisional_[ticket]);
                                     provisional_.erase(ticket);
                                   }};
};

}  // namespace weft
