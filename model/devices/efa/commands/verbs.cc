// The handlers of the typed commands.
#include <algorithm>
#include <bit>

#include "model/devices/efa/card.h"
#include "model/devices/efa/doorbells.h"
#include "model/devices/efa/events.h"

namespace weft::efa {
namespace {

// True, and reported, if the table lacks the object.
template <typename Number, typename T>
bool Lacks(Card& card, std::string_view command, const nic::Table<Number, T>& table,
           Number number) {
  if (table.Contains(number)) return false;
  card.Report(cause::kUnknownObject, "refused {}: none of its {} has the number {}.", command,
              table.kind(), static_cast<uint32_t>(number));
  return true;
}

constexpr Status kLacking = cause::kUnknownObject.status;

template <typename Number, typename T>
Result<Done> Erase(Card& card, std::string_view command, nic::Table<Number, T>& table,
                   Number number) {
  if (Lacks(card, command, table, number)) return kLacking;
  table.Erase(number);
  return Done{};
}

bool IsRing(uint32_t entries, uint32_t most) {
  return std::has_single_bit(entries) && entries <= most;
}

bool IsWorkQueue(uint32_t bytes, uint32_t entry_bytes, uint32_t least, uint32_t most) {
  const uint32_t entries = bytes / entry_bytes;
  return bytes == 0 || (bytes % entry_bytes == 0 && entries >= least && IsRing(entries, most));
}

// Each open context has one UAR. A UAR without a CQ is idle, or has been leaked.
size_t UarsWithoutQueues(const Objects& objects) {
  std::vector<UarNumber> idle = objects.uars.Numbers();
  for (const CqNumber cq : objects.cqs.Numbers()) std::erase(idle, objects.cqs.Find(cq)->uar());
  return idle.size();
}

void ForgetFinishedAhs(AhTable& ahs) {
  std::erase_if(ahs.lingering,
                [&ahs](AhNumber ah) { return !ahs.Find(ah)->sender.busy() && ahs.Erase(ah); });
}

}  // namespace

Result<UarNumber> Execute(Card& card, const AllocUar& /*command*/) {
  Objects& objects = card.objects;
  if (!objects.uars.full()) return objects.uars.Emplace();
  return card.Report(event::kNoMoreUars(objects.uars.size(), UarsWithoutQueues(objects)))->status;
}

Result<Done> Execute(Card& card, const DeallocUar& command) {
  return Erase(card, DeallocUar::kName, card.objects.uars, command.uar);
}

Result<PdNumber> Execute(Card& card, const AllocPd& /*command*/) {
  if (card.objects.pds.full())
    return RefuseFull(card, AllocPd::kName, card.objects.pds, cause::kNoMoreObjects);
  return card.objects.pds.Emplace();
}

Result<Done> Execute(Card& card, const DeallocPd& command) {
  return Erase(card, DeallocPd::kName, card.objects.pds, command.pd);
}

Result<EqNumber> Execute(Card& card, const CreateEq& command) {
  if (!IsRing(command.depth, Capabilities::kEqDepth) || command.vector >= Capabilities::kVectors) {
    return card.Refuse(cause::kBadArgument,
                       "refused CREATE_EQ with {} entries on vector {}: it takes a power of two up "
                       "to {}, and has {} vectors.",
                       command.depth, command.vector, Capabilities::kEqDepth,
                       Capabilities::kVectors);
  }
  if (card.objects.eqs.full())
    return RefuseFull(card, CreateEq::kName, card.objects.eqs, cause::kNoMoreObjects);
  return card.objects.eqs.Emplace(card, command);
}

// At shutdown the driver destroys EQs that CQs still name.
Result<Done> Execute(Card& card, const DestroyEq& command) {
  return Erase(card, DestroyEq::kName, card.objects.eqs, command.eq);
}

Result<CreateCq::Reply> Execute(Card& card, const CreateCq& command) {
  Objects& objects = card.objects;
  if (Lacks(card, CreateCq::kName, objects.uars, command.uar) ||
      (command.eq && Lacks(card, CreateCq::kName, objects.eqs, *command.eq))) {
    return kLacking;
  }
  const bool short_entries =
      command.entry_bytes == CompletionEntry::kBytes && !command.with_source_gid;
  if (!IsRing(command.depth, Capabilities::kCqDepth) ||
      (!short_entries && command.entry_bytes != CompletionEntry::kExtendedBytes)) {
    return card.Refuse(
        cause::kBadArgument,
        "refused CREATE_CQ with {} entries of {} bytes: it takes a power of two up to "
        "{}, of 32 bytes, or of 16 without source addresses.",
        command.depth, command.entry_bytes, Capabilities::kCqDepth);
  }
  if (objects.cqs.full()) return RefuseFull(card, CreateCq::kName, objects.cqs, cause::kNoMoreCqs);
  const CqNumber cq = objects.cqs.Emplace(card, objects.eqs, objects.cqs.Next(), command);
  return CreateCq::Reply{cq, objects.cqs.Find(cq)->doorbell()};
}

Result<Done> Execute(Card& card, const DestroyCq& command) {
  const CompletionQueue* cq = card.objects.cqs.Find(command.cq);
  if (cq != nullptr && cq->users != 0) {
    return card.Refuse(cause::kObjectInUse, "refused DESTROY_CQ: a QP still uses CQ {}.",
                       command.cq);
  }
  return Erase(card, DestroyCq::kName, card.objects.cqs, command.cq);
}

Result<uint32_t> Execute(Card& card, const RegMr& command) {
  Objects& objects = card.objects;
  if (Lacks(card, RegMr::kName, objects.pds, command.pd)) return kLacking;
  const uint64_t pages = std::max<uint64_t>(command.page_count, command.pages.pages.size());
  const uint64_t room =
      std::min<uint64_t>(card.config.limits.pages - objects.pages, Capabilities::kRegionPages);
  if (pages > room) {
    return card.Refuse(
        cause::kNoMorePages,
        "refused REG_MR for {} pages: it has room for {}. Register less, or use huge "
        "pages.",
        pages, room);
  }
  if (command.start + command.length < command.start || !Covers(command.pages, command.length)) {
    return card.Refuse(cause::kBadArgument,
                       "refused REG_MR: its pages do not cover the {} bytes at {:#x}.",
                       command.length, command.start);
  }
  if (objects.regions.full()) {
    return RefuseFull(card, RegMr::kName, objects.regions, cause::kNoMoreKeys);
  }
  const uint32_t key = objects.regions.Emplace(command);
  objects.regions.Find(key)->page_count = pages;
  objects.pages += pages;
  return key;
}

Result<Done> Execute(Card& card, const DeregMr& command) {
  if (const MemoryRegion* region = card.objects.regions.Find(command.key)) {
    card.objects.pages -= region->page_count;
  }
  return Erase(card, DeregMr::kName, card.objects.regions, command.key);
}

Result<AhNumber> Execute(Card& card, const CreateAh& command) {
  Objects& objects = card.objects;
  if (Lacks(card, CreateAh::kName, objects.pds, command.pd)) return kLacking;
  const std::optional<Peer> peer = card.FindPeer(command.gid);
  if (!peer || peer->gid != command.gid) {
    return card.Refuse(cause::kNoSuchPeer,
                       "refused CREATE_AH for {}: no EFA that it can reach has that GID. Use the "
                       "peer's GID of index 0.",
                       ToString(command.gid));
  }
  AddressHandle* ah = objects.ahs.FindByPeer(command.pd, peer->address);
  if (ah == nullptr) {
    ForgetFinishedAhs(objects.ahs);
    if (objects.ahs.full())
      return RefuseFull(card, CreateAh::kName, objects.ahs, cause::kNoMoreObjects);
    ah = objects.ahs.Find(
        objects.ahs.Emplace(card, objects.qps, objects.ahs.Next(), command.pd, *peer));
    objects.ahs.by_peer[{command.pd, peer->address.v4()}] = ah;
  }
  ++ah->users;
  return ah->number;
}

// Messages that were already sent through the AH still complete.
Result<Done> Execute(Card& card, const DestroyAh& command) {
  Objects& objects = card.objects;
  AddressHandle* ah = objects.ahs.Find(command.ah);
  if (ah == nullptr || ah->users == 0) {
    return card.Refuse(cause::kUnknownObject, "refused DESTROY_AH: it has no AH {}.", command.ah);
  }
  if (--ah->users == 0) {
    objects.ahs.by_peer.erase({ah->pd, ah->peer.address.v4()});
    objects.ahs.lingering.push_back(command.ah);
    ForgetFinishedAhs(objects.ahs);
  }
  return Done{};
}

Result<CreateQp::Reply> Execute(Card& card, const CreateQp& command) {
  Objects& objects = card.objects;
  constexpr std::string_view kName = CreateQp::kName;
  if (command.type != QpType::kUd && command.type != QpType::kSrd) {
    return card.Refuse(cause::kUnsupportedArgument,
                       "refused CREATE_QP: it offers only UD and SRD.");
  }
  if (Lacks(card, kName, objects.pds, command.pd) ||
      Lacks(card, kName, objects.uars, command.uar) ||
      Lacks(card, kName, objects.cqs, command.send_cq) ||
      Lacks(card, kName, objects.cqs, command.receive_cq)) {
    return kLacking;
  }
  if (!IsWorkQueue(command.send_ring_bytes, SendEntry::kBytes, Capabilities::kMinSendDepth,
                   Capabilities::kSendDepth) ||
      !IsWorkQueue(command.receive_ring_bytes, ReceiveEntry::kBytes, 1,
                   Capabilities::kReceiveDepth)) {
    return card.Refuse(
        cause::kBadArgument,
        "refused CREATE_QP with rings of {} and {} bytes: it takes powers of two, of "
        "{} to {} sends and up to {} receive segments.",
        command.send_ring_bytes, command.receive_ring_bytes, Capabilities::kMinSendDepth,
        Capabilities::kSendDepth, Capabilities::kReceiveDepth);
  }
  if (objects.qps.full()) return RefuseFull(card, kName, objects.qps, cause::kNoMoreQps);
  const QpNumber qp = objects.qps.Emplace(
      card, objects.regions, card.request_engine, objects.qps.Next(), command,
      *objects.cqs.Find(command.send_cq), *objects.cqs.Find(command.receive_cq));
  return CreateQp::Reply{.qp = qp,
                         .send_ring = SendRingOf(qp),
                         .send_doorbell = SendDoorbellOf(command.uar, qp),
                         .receive_doorbell = ReceiveDoorbellOf(command.uar, qp)};
}

Result<Done> Execute(Card& card, const DestroyQp& command) {
  return Erase(card, DestroyQp::kName, card.objects.qps, command.qp);
}

Result<Done> Execute(Card& card, const ModifyQp& command) {
  if (Lacks(card, ModifyQp::kName, card.objects.qps, command.qp)) return kLacking;
  QueuePair& qp = *card.objects.qps.Find(command.qp);
  if (qp.Modify(command)) return Done{};
  return card.Refuse(cause::kBadArgument, "refused MODIFY_QP: QP {} cannot go from state {} to {}.",
                     command.qp, static_cast<int>(qp.state()),
                     static_cast<int>(command.state.value_or(qp.state())));
}

Result<QpStatus> Execute(Card& card, const QueryQp& command) {
  if (Lacks(card, QueryQp::kName, card.objects.qps, command.qp)) return kLacking;
  return card.objects.qps.Find(command.qp)->status();
}

}  // namespace weft::efa
