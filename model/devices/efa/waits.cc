// What each QP and CQ is waiting for when a run stands still, in words.
#include <set>

#include "model/devices/efa/objects/queue_pair.h"

namespace weft::efa {
namespace {

std::string_view WhyNoEvent(const CompletionQueue& cq) {
  if (cq.ignored_arming()) {
    return "It was last armed with the cmd_sn of its last event, which does nothing: call "
           "ibv_req_notify_cq after ibv_get_cq_event, and not before. A driver adds one to cmd_sn "
           "for each event.";
  }
  if (cq.has_raised_event()) {
    return "It has not been armed since its last event: call ibv_req_notify_cq after each, and "
           "then poll until it is empty.";
  }
  return "It was never armed, so no event will come: poll it, or call ibv_req_notify_cq before "
         "ibv_get_cq_event.";
}

// An armed CQ raises its event as soon as it holds a completion.
nic::Wait WaitOf(const CompletionQueue& cq) {
  return {
      .kind = &nic::kCqNotPolled,
      .text = fmt::format("CQ {} holds {} unpolled completion{}. {}", cq.number(),
                          cq.known_unpolled(), cq.known_unpolled() == 1 ? "" : "s", WhyNoEvent(cq)),
      .subject = {.cq = format_as(cq.number())}};
}

}  // namespace

std::vector<nic::Wait> WaitsOf(const QpTable& qps) {
  std::vector<nic::Wait> waits;
  std::set<const CompletionQueue*> seen;
  for (const QpNumber number : qps.Numbers()) {
    QueuePair& qp = *qps.Find(number);
    if (qp.abandoned()) continue;
    const auto add = [&](const FindingKind& kind, std::string_view text, bool idle = false) {
      waits.push_back(
          {&kind, fmt::format("QP {} {}", number, text), idle, {}, {.qp = format_as(number)}});
    };
    if (qp.state() < QpState::kRtr) {
      add(nic::kQpNotReady, "has not reached RTR, so it neither sends nor receives.");
    } else if (qp.state() >= QpState::kSendError) {
      add(nic::kWaiting, "is in the error state, so none of its requests will succeed.");
    } else if (qp.sends().has_started_messages()) {
      add(nic::kWaiting, "waits for a peer to answer a request, or to post a receive for it.");
    } else {
      add(nic::kWaiting,
          qp.receives().empty()
              ? "has nothing to send, and no receive posted."
              : "has nothing to send, and waits with a receive posted for a message.",
          /*idle=*/true);
    }
    for (const CompletionQueue* cq : qp.cqs()) {
      if (seen.insert(cq).second && cq->known_unpolled() != 0) waits.push_back(WaitOf(*cq));
    }
  }
  return waits;
}

}  // namespace weft::efa
