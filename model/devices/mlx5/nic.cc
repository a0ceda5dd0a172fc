#include "model/devices/mlx5/nic.h"

#include <algorithm>
#include <iterator>

#include "model/devices/mlx5/card.h"

namespace weft::mlx5 {

Nic::Nic(Simulation& simulation, std::string name, const NicConfig& config)
    : CardAdapter(std::make_unique<Card>(simulation, std::move(name), config)),
      card_(static_cast<Card*>(base_.get())),
      dispatcher_(card_->dispatcher) {}

const NicConfig& Nic::config() const { return card_->config; }

void Nic::SendFromSideband(net::FramePtr frame) {
  if (frame->ethernet.destination.multicast() && !failed()) card_->objects.steering.Steer(*frame);
  CardAdapter::SendFromSideband(std::move(frame));
}

void Nic::Abandon(QpNumber qp) {
  if (QueuePair* found = card_->objects.qps.Find(qp)) found->Abandon();
  if (EthernetSendQueue* found = card_->objects.sqs.Find(format_as(qp))) found->Abandon();
  if (EthernetReceiveQueue* found = card_->objects.rqs.Find(format_as(qp))) found->Abandon();
}

void Nic::Abandon(CqNumber cq) {
  if (CompletionQueue* found = card_->objects.cqs.Find(cq)) found->Abandon();
}

void Nic::SetPageAccess(uint32_t key, uint64_t address, uint64_t length, PageAccess access) {
  // Writes that are on their way reach the old pages.
  if (access != PageAccess::kReadWrite) card_->dma().Flush();
  if (MemoryKey* found = card_->objects.keys.FindKey(key))
    found->SetPageAccess(address, length, access);
}

std::vector<KeyPart> Nic::RegionsOfPageFault(uint32_t token) const {
  const Objects& objects = card_->objects;
  const auto fault = objects.page_faults.waiting.find(token);
  if (fault == objects.page_faults.waiting.end()) return {};
  std::vector<KeyPart> regions;
  for (const KeyedRange& range : fault->second->access().ranges) {
    std::ranges::copy(RegionsBehind(objects.keys, range), std::back_inserter(regions));
  }
  return regions;
}

FaultPoint<PagingFault>& Nic::paging_fault() { return card_->objects.page_faults.fault; }

CounterView Nic::counters() { return card_->ReadCounters().view(); }

std::optional<QpStatus> Nic::Inspect(QpNumber qp) const {
  const QueuePair* found = card_->objects.qps.Find(qp);
  return found != nullptr ? std::optional(found->status()) : std::nullopt;
}

congestion::Allowance Nic::AllowanceOf(QpNumber qp) const {
  const QueuePair* found = card_->objects.qps.Find(qp);
  return found != nullptr ? found->allowance() : congestion::Allowance();
}

std::optional<nic::QpSurvey> Nic::Survey(QpNumber qp) const {
  const std::optional<QpStatus> status = Inspect(qp);
  if (!status) return std::nullopt;
  const QpAttributes& attributes = status->attributes;
  return nic::QpSurvey{
      .failed = status->state == QpState::kError,
      .connected = status->state >= QpState::kRtr && attributes.remote_qp != QpNumber{},
      .progress = Mix(Mix(static_cast<uint64_t>(status->state)) + attributes.receive_psn.value()) +
                  status->packets_of_read_responses + attributes.send_psn.value()};
}

nic::Retries Nic::retries() const {
  const NicCounters& counters = card_->counters;
  return {.not_ready = counters[Counter::kRnrNakRetryErr],
          .lost = counters[Counter::kLocalAckTimeoutErr] + counters[Counter::kRoceAdpRetrans] +
                  counters[Counter::kPacketSeqErr]};
}

std::vector<QpNumber> Nic::qps() const { return card_->objects.qps.Numbers(); }

std::vector<nic::Wait> Nic::Waits() { return WaitsOf(card_->objects.qps); }

nic::LostTime Nic::MostLostTime() const {
  nic::LostTime most = card_->most_lost_time;
  for (const QpNumber qp : qps()) most.KeepGreater(card_->objects.qps.Find(qp)->lost_time());
  return most;
}

std::vector<nic::ObjectCount> Nic::objects() const { return card_->CountObjects(); }

bool Nic::ForceQpError(QpNumber qp) {
  QueuePair* found = card_->objects.qps.Find(qp);
  if (found != nullptr) found->FailSoon();
  return found != nullptr;
}

}  // namespace weft::mlx5
