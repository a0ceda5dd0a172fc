// Why a request has had no answer. Each explanation is given only with its evidence.
#include "scenarios/diagnosis/diagnosis.h"

namespace weft::scenarios {
namespace {

// Beyond this a table starts again. Streams that still lose packets soon return to it.
constexpr size_t kMaxStreams = 1 << 16;
// A packet of the largest path MTU, about.
constexpr uint32_t kPacketBytes = 4200;

std::tuple<uint64_t, net::QpNumber, bool> StreamOf(const net::Frame& frame) {
  return {frame.ip.source.low(), frame.transport.source_qp,
          frame.transport.opcode.traits().response};
}

bool IsOfStream(const net::Frame& frame) {
  return frame.is_rdma() && frame.transport.opcode != net::kCnp;
}

template <typename Table>
void Note(Table& table, const typename Table::key_type& stream, typename Table::mapped_type entry) {
  if (table.size() == kMaxStreams) table.clear();
  table.insert_or_assign(stream, std::move(entry));
}

// The last entries for the unanswered packets, and for their answers. Either may be null.
template <typename Table>
auto EntriesFor(const Table& table, const nic::Silence& silence) {
  const auto find = [&](const typename Table::key_type& stream) {
    const auto found = table.find(stream);
    const auto* entry = found != table.end() ? &found->second : nullptr;
    const bool concerns =
        entry != nullptr && entry->when >= silence.since &&
        (!silence.psns || (entry->psn >= silence.psns->first && entry->psn < silence.psns->second));
    return concerns ? entry : nullptr;
  };
  return std::pair(find({silence.address.low(), silence.qp, false}),
                   find({silence.peer.low(), silence.peer_qp, true}));
}

}  // namespace

void Diagnosis::On(const net::PacketLost& lost) {
  if (!IsOfStream(lost.frame)) return;
  losses_.Report(StreamOf(lost.frame),
                 {simulation_.now(), lost.frame.transport.psn, std::string(lost.place), lost.reason,
                  std::string(lost.fault)});
}

void Diagnosis::On(const net::PacketDisturbed& disturbed) {
  if (!IsOfStream(disturbed.frame)) return;
  disturbances_.Report(StreamOf(disturbed.frame), {simulation_.now(), disturbed.frame.transport.psn,
                                                   std::string(disturbed.fault), disturbed.delay,
                                                   disturbed.extra_copies != 0});
}

void Diagnosis::NoteLoss(const Stream& stream, Loss& loss) {
  Note(latest_losses_, stream, std::move(loss));
}

void Diagnosis::NoteDisturbance(const Stream& stream, Disturbance& disturbance) {
  // A short delay must not hide one whose packet is still held up.
  const auto known = latest_disturbances_.find(stream);
  if (known != latest_disturbances_.end() && !disturbance.copied &&
      known->second.when + known->second.delay > disturbance.when + disturbance.delay) {
    return;
  }
  Note(latest_disturbances_, stream, std::move(disturbance));
}

std::optional<std::string> Diagnosis::ExplainByLoss(const nic::Silence& silence,
                                                    Subject& subject) const {
  const auto [request, answer] = EntriesFor(latest_losses_, silence);
  const bool of_answers = answer != nullptr && (request == nullptr || answer->when > request->when);
  const Loss* loss = of_answers ? answer : request;
  if (loss == nullptr) return std::nullopt;
  subject.fault = loss->fault;
  return fmt::format("{} are lost because {} {}.", of_answers ? "The answers" : "Its packets",
                     loss->place, loss->reason.clause);
}

std::optional<std::string> Diagnosis::ExplainByDisturbance(const nic::Silence& silence,
                                                           Subject& subject) const {
  const auto [request, answer] = EntriesFor(latest_disturbances_, silence);
  if (silence.naks > 1 && answer != nullptr && answer->copied) {
    subject.fault = answer->fault;
    return fmt::format("{} makes copies of a NAK, and each copy uses up a retry.", answer->fault);
  }
  const Time there = request != nullptr ? request->delay : Time();
  const Time back = answer != nullptr ? answer->delay : Time();
  // The last retry is sent long after the first, so a shorter delay cannot have done it.
  const bool too_late = there + back >= silence.waited / 2;
  if (there + back == Time() || !(too_late || silence.naks != 0)) return std::nullopt;
  const Disturbance& longest = back > there ? *answer : *request;
  subject.fault = longest.fault;
  return fmt::format("{} are held up by {} for {}{}.", back > there ? "The answers" : "Its packets",
                     longest.fault, ToString(longest.delay),
                     too_late ? "" : ", so they arrive out of order, and each NAK uses up a retry");
}

std::optional<std::string> Diagnosis::ExplainByPath(const nic::Silence& silence,
                                                    Subject& subject) const {
  if (network_ == nullptr) return std::nullopt;
  const fabric::Graph& graph = network_->graph();
  const std::optional<uint32_t> from = network_->addresses().FindHost(silence.address);
  const std::optional<uint32_t> to = network_->addresses().FindHost(silence.peer);
  if (!from || !to) return std::nullopt;
  const std::optional<fabric::Path> path = network_->PathBetween(*from, *to);
  if (!path) return fmt::format("No links lead from {} to {}.", graph.name(*from), graph.name(*to));
  for (const auto& [link, slow] : slowdowns_) {
    const auto& ends = graph.topology().links[link].between;
    const auto is_other_host = [&](const std::string& name) {
      const fabric::NodeId node = graph.Find(name).value();
      return graph.is_host(node) && node != *from && node != *to;
    };
    const Time round_trip = 2 * slow.config.delay + slow.config.rate.TimeFor(kPacketBytes);
    if (round_trip < silence.waited / 2 || std::ranges::any_of(ends, is_other_host)) continue;
    subject.fault = slow.fault;
    return fmt::format("{} has slowed the link between {} and {}, so that a round trip takes {}.",
                       slow.fault, ends[0], ends[1], ToString(round_trip));
  }
  const Time round_trip = path->Transit(kPacketBytes) + path->delay;
  if (round_trip < silence.waited / 2) return std::nullopt;
  return fmt::format("A round trip on its path takes {}, and it waited {}. Raise its timeout.",
                     ToString(round_trip), ToString(silence.waited));
}

std::string Diagnosis::Explain(const nic::Silence& silence, Subject& subject) const {
  subject.peer = ToString(silence.peer);
  subject.peer_qp = format_as(silence.peer_qp);
  if (auto cause = ExplainByLoss(silence, subject)) return *std::move(cause);
  if (auto cause = ExplainByDisturbance(silence, subject)) return *std::move(cause);
  if (auto cause = ExplainByPath(silence, subject)) return *std::move(cause);
  if (silence.link_down) return "This card's link is down.";
  if (silence.paused) return "Pause frames hold its packets on this card.";
  if (network_ != nullptr && !network_->addresses().FindHost(silence.peer))
    return "The scenario gives no host that address.";
  return fmt::format(
      "Nothing has come for {}. No packet was seen to be lost, so they are still on "
      "their way.",
      ToString(silence.waited));
}

}  // namespace weft::scenarios
