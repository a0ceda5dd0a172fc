// The findings of adapters.
#include "scenarios/diagnosis/diagnosis.h"

#include <array>

namespace weft::scenarios {
namespace {

// These two are in the order of nic::Access.
constexpr std::array kVerbs{"read", "write", "let its peer read", "let its peer write",
                            "let its peer change"};
constexpr std::array kFlags{"", "IBV_ACCESS_LOCAL_WRITE", "IBV_ACCESS_REMOTE_READ",
                            "IBV_ACCESS_REMOTE_WRITE", "IBV_ACCESS_REMOTE_ATOMIC"};

// In the order of nic::KeyError, with the missing flag as {0} and the region as {1} and {2}.
constexpr std::array kKeyErrors{
    "no region has that key. It is wrong, or its region was deregistered",
    "no region has that key. It is wrong, or its region was deregistered or invalidated",
    "the region belongs to another protection domain",
    "the region was registered without {0}",
    "the region has only the {1} bytes at {2:#x}",
    "the window is bound to another QP",
    "the region behind the window has gone, is too short, or lacks IBV_ACCESS_LOCAL_WRITE"};

}  // namespace

template <typename... Event>
void Diagnosis::Subscribe() {
  subscriptions_.push_back(
      simulation_.events<Event...>().Subscribe([this](const Event&... event) { On(event...); }));
}

Diagnosis::Diagnosis(Simulation& simulation)
    : simulation_(simulation), findings_(simulation.findings()) {
  Subscribe<net::PacketLost>();
  Subscribe<net::PacketDisturbed>();
  Subscribe<nic::Recovered>();
  Subscribe<nic::Origin, nic::Problem>();
  Subscribe<nic::Origin, nic::KeyRefused>();
  Subscribe<nic::Origin, nic::RetriesExhausted>();
  Subscribe<nic::Origin, nic::PeerUnresponsive>();
  Subscribe<fabric::LinkCut>();
  Subscribe<fabric::LinkDown>();
  Subscribe<fabric::LinkError>();
  Subscribe<fabric::LinkSlowed>();
  Subscribe<fabric::CableUntrained>();
  Subscribe<fabric::AtSwitch, fabric::FrameDropped>();
  Subscribe<fabric::AtSwitch, fabric::LongPause>();
}

void Diagnosis::Record(const nic::Origin& origin, const Subject& subject, std::string_view text,
                       ProvisionalFinding* provisional) {
  findings_.RecordFormatted(origin.kind, origin.device, origin.topic,
                            origin.queue.empty() ? "{1}" : "{0} {1}",
                            fmt::make_format_args(origin.queue, text), provisional, subject);
}

void Diagnosis::On(const nic::Origin& origin, const nic::Problem& problem) {
  Record(origin, origin.subject, problem.text, problem.provisional);
}

void Diagnosis::On(const nic::Origin& origin, const nic::KeyRefused& refused) {
  const auto access = static_cast<size_t>(refused.access);
  const std::string reason =
      fmt::format(fmt::runtime(kKeyErrors[static_cast<size_t>(refused.error)]), kFlags[access],
                  refused.region_length, refused.region_start);
  Subject subject = origin.subject;
  subject.key = refused.key;
  subject.address = refused.address;
  Record(origin, subject,
         fmt::format("cannot {} {} bytes at {:#x} with {} {:#x}: {}.", kVerbs[access],
                     refused.length, refused.address, IsRemote(refused.access) ? "rkey" : "lkey",
                     refused.key, reason));
}

void Diagnosis::On(const nic::Origin& origin, const nic::RetriesExhausted& exhausted) {
  const nic::Silence& silence = exhausted.silence;
  Report(origin, silence,
         fmt::format("gave up on PSN {:#x} after {} tries: QP {:#x} at {} did not acknowledge it.",
                     silence.psns.value().first.value(), exhausted.tries, silence.peer_qp,
                     ToString(silence.peer)));
}

void Diagnosis::On(const nic::Origin& origin, const nic::PeerUnresponsive& unresponsive) {
  const nic::Silence& silence = unresponsive.silence;
  Report(origin, silence,
         fmt::format("had no answer from {} in {}; that peer {}.", ToString(silence.peer),
                     ToString(silence.waited),
                     silence.ever_answered ? "had answered before" : "has never answered"));
}

void Diagnosis::Report(const nic::Origin& origin, const nic::Silence& silence,
                       std::string_view text) {
  unanswered_.Report({origin.kind, std::string(origin.device), origin.topic, origin.subject,
                      fmt::format("{}{}{}", origin.queue, origin.queue.empty() ? "" : " ", text),
                      silence});
}

void Diagnosis::Record(Unanswered& finding) {
  const std::string reason = Explain(finding.silence, finding.subject);
  findings_.Record(finding.kind, finding.device, finding.topic, finding.subject, "{} {}",
                   finding.text, reason);
}

}  // namespace weft::scenarios
