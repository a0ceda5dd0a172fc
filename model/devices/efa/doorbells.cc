#include "model/devices/efa/doorbells.h"

#include "model/devices/efa/events.h"

namespace weft::efa {
namespace {

// False if no queue has its doorbell there.
bool Deliver(const QpTable& qps, const CqTable& cqs, uint64_t offset, uint32_t value) {
  const uint32_t within = offset % DoorbellBar::kBytesPerUar;
  const uint32_t pair = within % DoorbellBar::kFirstCq / DoorbellBar::kPairBytes;
  if (within >= DoorbellBar::kFirstCq) {
    CompletionQueue* cq = cqs.Find(CqNumber{pair});
    if (cq == nullptr || cq->doorbell() != offset) return false;
    cq->OnDoorbell(CqDoorbell::kConsumer.Of(value), CqDoorbell::kArm.Of(value) != 0,
                   CqDoorbell::kSequence.Of(value));
    return true;
  }
  QueuePair* qp = qps.Find(QpNumber{pair});
  if (qp == nullptr) return false;
  const auto producer = static_cast<uint16_t>(QueueDoorbell::kProducer.Of(value));
  if (offset == SendDoorbellOf(qp->uar(), qp->number())) {
    qp->sends().OnDoorbell(producer);
  } else if (offset == ReceiveDoorbellOf(qp->uar(), qp->number())) {
    qp->receives().OnDoorbell(producer);
  } else {
    return false;
  }
  return true;
}

}  // namespace

void WriteSendRing(const CardBase& card, const QpTable& qps, uint64_t offset, ByteView bytes) {
  QueuePair* qp = qps.Find(static_cast<QpNumber>(offset / SendRingBar::kBytesPerQp));
  if (qp == nullptr || !qp->sends().WriteRing(offset % SendRingBar::kBytesPerQp, bytes)) {
    card.Report(event::kStrayRingWrite(bytes.size(), offset));
  }
}

void RingDoorbell(const CardBase& card, const QpTable& qps, const CqTable& cqs, uint64_t offset,
                  ByteView bytes) {
  if (bytes.size() != sizeof(uint32_t) || !Deliver(qps, cqs, offset, Get(bytes, U32(0)))) {
    card.Report(event::kStrayDoorbell(bytes.size(), offset % DoorbellBar::kBytesPerUar,
                                      offset / DoorbellBar::kBytesPerUar));
  }
}

}  // namespace weft::efa
