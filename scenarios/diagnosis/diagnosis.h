// Turns the events of adapters and of the fabric into findings.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "fabric/events.h"
#include "fabric/network.h"
#include "model/core/message.h"
#include "model/net/loss.h"
#include "model/nic/events.h"

namespace weft::scenarios {

class Diagnosis {
 public:
  explicit Diagnosis(Simulation& simulation);
  Diagnosis(const Diagnosis&) = delete;
  // With it, a silence in which no packet was lost can be explained too.
  void SetNetwork(const fabric::Network& network) { network_ = &network; }

  // For the coordinator: a sentence on why no answer has come. Adds the peer, and any fault to
  // blame, to `subject`.
  std::string Explain(const nic::Silence& silence, Subject& subject) const;

 private:
  // The sender's address and QP, and whether the packets are answers.
  using Stream = std::tuple<uint64_t, net::QpNumber, bool>;
  struct Loss {
    static auto Fields(auto& self) {
      return std::tie(self.when, self.psn, self.place, self.reason.clause, self.fault);
    }

    Time when;
    net::Psn psn;
    std::string place;
    net::LossReason reason;
    std::string fault;
  };
  struct Disturbance {
    static auto Fields(auto& self) {
      return std::tie(self.when, self.psn, self.fault, self.delay, self.copied);
    }

    Time when;
    net::Psn psn;
    std::string fault;
    Time delay;
    bool copied;
  };
  // A finding whose text ends with the reason for a silence.
  struct Unanswered {
    static auto Fields(auto& self) {
      return std::tie(self.kind, self.device, self.topic, self.subject, self.text, self.silence);
    }

    FindingKind kind;
    std::string device;
    uint64_t topic;
    Subject subject;
    std::string text;
    nic::Silence silence;
  };
  struct Slowdown {
    fabric::LinkConfig config;
    std::string fault;
  };

  template <typename... Event>
  void Subscribe();
  void Record(const nic::Origin& origin, const Subject& subject, std::string_view text,
              ProvisionalFinding* provisional = nullptr);

  // In diagnosis.cc.
  void On(const nic::Recovered& recovered) { findings_.Withdraw(recovered.provisional); }
  void On(const nic::Origin& origin, const nic::Problem& problem);
  void On(const nic::Origin& origin, const nic::KeyRefused& refused);
  void On(const nic::Origin& origin, const nic::RetriesExhausted& exhausted);
  void On(const nic::Origin& origin, const nic::PeerUnresponsive& unresponsive);
  void Report(const nic::Origin& origin, const nic::Silence& silence, std::string_view text);
  void Record(Unanswered& finding);

  // In silence.cc.
  void NoteLoss(const Stream& stream, Loss& loss);
  void NoteDisturbance(const Stream& stream, Disturbance& disturbance);
  void On(const net::PacketLost& lost);
  void On(const net::PacketDisturbed& disturbed);
  std::optional<std::string> ExplainByLoss(const nic::Silence& silence, Subject& subject) const;
  std::optional<std::string> ExplainByDisturbance(const nic::Silence& silence,
                                                  Subject& subject) const;
  std::optional<std::string> ExplainByPath(const nic::Silence& silence, Subject& subject) const;
  // In fabric.cc.
  void On(const fabric::LinkCut& cut) { cut_by_[cut.link.between] = cut.fault; }
  void On(const fabric::LinkDown& down);
  void On(const fabric::LinkError& error);
  void On(const fabric::LinkSlowed& slowed);
  void On(const fabric::CableUntrained& cable);
  void On(const fabric::AtSwitch& at, const fabric::FrameDropped& drop);
  void On(const fabric::AtSwitch& at, const fabric::LongPause& pause);
  // Empty unless it was the same for all.
  std::string_view FaultThatCutLinks() const;

  Simulation& simulation_;
  Findings& findings_;
  // The coordinator keeps these two, since a packet may be lost anywhere.
  std::map<Stream, Loss> latest_losses_;
  std::map<Stream, Disturbance> latest_disturbances_;
  MessageType<Stream, Loss> losses_{simulation_, std::bind_front(&Diagnosis::NoteLoss, this)};
  MessageType<Stream, Disturbance> disturbances_{
      simulation_, std::bind_front(&Diagnosis::NoteDisturbance, this)};
  MessageType<Unanswered> unanswered_{simulation_,
                                      [this](Unanswered& finding) { Record(finding); }};
  const fabric::Network* network_ = nullptr;
  // By link.
  std::map<uint32_t, Slowdown> slowdowns_;
  // The fault that last cut the link between two nodes.
  std::map<std::array<std::string, 2>, std::string> cut_by_;
  std::vector<Subscription> subscriptions_;
};

}  // namespace weft::scenarios
