// The handlers of the typed commands: they check, and then make or destroy an object.
#include <algorithm>
#include <bit>

#include "model/devices/mlx5/commands/handlers.h"
#include "model/devices/mlx5/events.h"

namespace weft::mlx5 {
namespace {

Status CheckRing(Card& card, std::string_view command, const PageList& buffer, uint32_t log_entries,
                 uint32_t entry_bytes) {
  if (log_entries > Capabilities::kLogMaxCqEntries) {
    return card.Refuse(cause::kBadArgument, "refused {}: 2^{} entries are more than its 2^{}.",
                       command, log_entries, Capabilities::kLogMaxCqEntries);
  }
  return CheckBuffer(card, command, buffer, uint64_t{entry_bytes} << log_entries);
}

Status CheckQueues(Card& card, const CreateQp& command) {
  const auto possible = [](uint32_t entries) {
    return entries == 0 ||
           (std::has_single_bit(entries) && entries <= 1U << Capabilities::kLogMaxQueueEntries);
  };
  const uint32_t stride = command.receive_stride;
  if (!possible(command.receive_entries) || !possible(command.send_blocks) ||
      !std::has_single_bit(stride) || stride < DataSegment::kBytes ||
      stride > Capabilities::kMaxReceiveWqeBytes) {
    return card.Refuse(
        cause::kBadArgument,
        "refused CREATE_QP: it cannot have {} send blocks and {} receives of {} bytes.",
        command.send_blocks, command.receive_entries, stride);
  }
  return CheckBuffer(card, CreateQp::kName, command.buffer,
                     command.receive_entries * stride + command.send_blocks * kBasicBlockBytes);
}

// Linux keeps a GID index reserved while a QP uses it. So an address that is removed and added
// again gets another index, which programs that remember the index do not expect.
void NoteGid(Card& card, uint32_t index, const GidEntry& entry) {
  std::erase_if(card.objects.addresses.former_gids, [&](const auto& former) {
    const auto& [old_index, old] = former;
    if (old_index == index || old.gid != entry.gid || old.version != entry.version ||
        old.vlan != entry.vlan)
      return false;
    card.Report(event::kGidMoved(entry.gid, index, old_index));
    return true;
  });
  card.objects.addresses.former_gids[index] = entry;
}

}  // namespace

Status CheckBuffer(Card& card, std::string_view command, const PageList& buffer, uint64_t bytes) {
  // An entry must not straddle two pages.
  if (buffer.log_page_size >= 12 && buffer.offset % kBasicBlockBytes == 0 &&
      Covers(buffer, bytes)) {
    return Status::kOk;
  }
  return card.Refuse(
      cause::kBadArgument,
      "refused {}: {} pages of 2^{} bytes do not hold a ring of {} bytes at offset {}.", command,
      buffer.pages.size(), buffer.log_page_size, bytes, buffer.offset);
}

Status CheckWorkQueue(Card& card, std::string_view command, const PageList& buffer,
                      uint32_t entries, uint32_t stride, uint32_t min_stride, uint32_t max_stride) {
  if (!std::has_single_bit(entries) || entries > 1U << Capabilities::kLogMaxQueueEntries ||
      !std::has_single_bit(stride) || stride < min_stride || stride > max_stride) {
    return card.Refuse(cause::kBadArgument, "refused {}: it cannot have {} entries of {} bytes.",
                       command, entries, stride);
  }
  return CheckBuffer(card, command, buffer, uint64_t{entries} * stride);
}

Result<UarNumber> Execute(Card& card, const AllocUar& /*command*/) {
  return Insert<cause::kNoMoreUars>(card, AllocUar::kName, card.objects.uars);
}

Result<Done> Execute(Card& card, const DeallocUar& command) {
  return Erase(card, DeallocUar::kName, card.objects.uars, command.uar);
}

Result<PdNumber> Execute(Card& card, const AllocPd& /*command*/) {
  return Insert(card, AllocPd::kName, card.objects.pds);
}

Result<Done> Execute(Card& card, const DeallocPd& command) {
  return Erase(card, DeallocPd::kName, card.objects.pds, command.pd);
}

Result<EqNumber> Execute(Card& card, const CreateEq& command) {
  auto& eqs = card.objects.eqs;
  if (command.vector >= Capabilities::kVectors) {
    return card.Refuse(cause::kBadArgument, "refused CREATE_EQ: it has no vector {}.",
                       command.vector);
  }
  const Status ring =
      CheckRing(card, CreateEq::kName, command.buffer, command.log_entries, Eqe::kBytes);
  if (ring != Status::kOk) return ring;
  return Insert(card, CreateEq::kName, eqs, card, NextOf(eqs), command);
}

Result<Done> Execute(Card& card, const DestroyEq& command) {
  return Erase(card, DestroyEq::kName, card.objects.eqs, command.eq);
}

Result<CqNumber> Execute(Card& card, const CreateCq& command) {
  auto& cqs = card.objects.cqs;
  EventQueue* eq = card.objects.eqs.Find(command.eq);
  if (eq == nullptr) return RefuseUnknown(card, CreateCq::kName, card.objects.eqs, command.eq);
  if (command.entry_bytes != Cqe::kBytes && command.entry_bytes != 2 * Cqe::kBytes) {
    return card.Refuse(cause::kBadArgument, "refused CREATE_CQ: an entry cannot have {} bytes.",
                       command.entry_bytes);
  }
  const Status ring =
      CheckRing(card, CreateCq::kName, command.buffer, command.log_entries, command.entry_bytes);
  if (ring != Status::kOk) return ring;
  return Insert<cause::kNoMoreCqs>(card, CreateCq::kName, cqs, card, card.objects.eqs, NextOf(cqs),
                                   command, *eq);
}

Result<Done> Execute(Card& card, const ModerateCq& command) {
  CompletionQueue* cq = Usable(card, card.objects.cqs, command.cq);
  if (cq == nullptr) return RefuseUnknown(card, ModerateCq::kName, card.objects.cqs, command.cq);
  cq->Moderate(command.moderation);
  return Done();
}

Result<Done> Execute(Card& card, const ResizeCq& command) {
  CompletionQueue* cq = Usable(card, card.objects.cqs, command.cq);
  if (cq == nullptr) return RefuseUnknown(card, ResizeCq::kName, card.objects.cqs, command.cq);
  const Status ring =
      CheckRing(card, ResizeCq::kName, command.buffer, command.log_entries, cq->entry_bytes());
  if (ring != Status::kOk) return ring;
  if (cq->Resize(command)) return Done();
  return card.Refuse(cause::kWrongObjectState,
                     "cannot resize CQ {:#x}: it has failed, or holds too many completions.",
                     command.cq);
}

Result<Done> Execute(Card& card, const DestroyCq& command) {
  return Erase(card, DestroyCq::kName, card.objects.cqs, command.cq);
}

Result<Done> Execute(Card& card, const SetRoceAddress& command) {
  if (command.index >= Capabilities::kGids) {
    return card.Refuse(cause::kBadArgument, "refused SET_ROCE_ADDRESS: it has no GID index {}.",
                       command.index);
  }
  auto& gids = card.objects.addresses.gids;
  gids.resize(std::max<size_t>(gids.size(), command.index + 1));
  gids[command.index] = command.entry;
  if (command.entry) NoteGid(card, command.index, *command.entry);
  return Done();
}

Result<QpNumber> Execute(Card& card, const CreateQp& command) {
  Objects& objects = card.objects;
  const std::string_view name = command.type == QpType::kDct ? CreateDct::kName : CreateQp::kName;
  if (FromUser(card) && (command.type == QpType::kGsi || command.type == QpType::kUmr)) {
    return RefuseToUser(card, name, "the driver's own kinds of QP");
  }
  if (FromUser(card) && command.type == QpType::kXrc &&
      Usable(card, objects.xrcds, command.xrcd) == nullptr) {
    return RefuseUnknown(card, name, objects.xrcds, command.xrcd);
  }
  if (const uint32_t most = card.config.card().log_max_dc_streams;
      command.log_streams > most || command.log_failed_streams > most) {
    return card.Refuse(cause::kUnsupportedArgument,
                       "refused CREATE_QP: a DC initiator has at most {} streams.", 1 << most);
  }
  if (command.type != QpType::kUmr && Usable(card, objects.pds, command.pd) == nullptr) {
    return RefuseUnknown(card, name, objects.pds, command.pd);
  }
  if (const Status status = CheckQueues(card, command); status != Status::kOk) return status;
  CompletionQueue* send_cq = nullptr;
  if (command.send_blocks != 0 &&
      (send_cq = Usable(card, objects.cqs, command.send_cq)) == nullptr) {
    return RefuseUnknown(card, name, objects.cqs, command.send_cq);
  }
  CompletionQueue* receive_cq = nullptr;
  if (command.srq && Usable(card, objects.srqs, *command.srq) == nullptr) {
    return RefuseUnknown(card, name, objects.srqs, *command.srq);
  }
  if ((command.receive_entries != 0 || command.srq) &&
      (receive_cq = Usable(card, objects.cqs, command.receive_cq)) == nullptr) {
    return RefuseUnknown(card, name, objects.cqs, command.receive_cq);
  }
  if (command.type == QpType::kGsi && objects.addresses.gsi_qp) {
    return card.Refuse(cause::kWrongObjectState, "refused CREATE_QP: it has a QP 1 already.");
  }
  const QueuePair::Tables tables{objects.keys, objects.eqs,       objects.srqs,
                                 objects.qps,  objects.addresses, objects.page_faults};
  const Result<QpNumber> number = Insert<cause::kNoMoreQps>(
      card, name, objects.qps, card, tables, NextOf(objects.qps), command, send_cq, receive_cq);
  if (number.ok() && command.type == QpType::kGsi) objects.addresses.gsi_qp = *number;
  return number;
}

Result<Done> Execute(Card& card, const DestroyQp& command) {
  if (Usable(card, card.objects.qps, command.qp) == nullptr)
    return RefuseUnknown(card, DestroyQp::kName, card.objects.qps, command.qp);
  if (card.objects.addresses.gsi_qp == command.qp) card.objects.addresses.gsi_qp.reset();
  auto& groups = card.objects.addresses.multicast_groups;
  for (auto& [group, members] : groups) std::erase(members, command.qp);
  std::erase_if(groups, [](const auto& group) { return group.second.empty(); });
  if (std::vector<bool>& closed = card.objects.addresses.closed_qps; card.instant_commands) {
    closed.resize(std::max<size_t>(closed.size(), format_as(command.qp) + 1));
    closed[format_as(command.qp)] = true;
  }
  return Erase(card, DestroyQp::kName, card.objects.qps, command.qp);
}

Result<Done> Execute(Card& card, const AttachToGroup& command) {
  const QueuePair* qp = Usable(card, card.objects.qps, command.qp);
  if (qp == nullptr) return RefuseUnknown(card, AttachToGroup::kName, card.objects.qps, command.qp);
  if (qp->type() != QpType::kUd) {
    return qp->Refuse(cause::kBadArgument, "cannot join a multicast group: it is not a UD QP.");
  }
  auto& groups = card.objects.addresses.multicast_groups;
  if (!groups.contains(command.group) &&
      groups.size() >> Capabilities::kLogMaxMulticastGroups != 0) {
    return card.Refuse(cause::kNoMoreObjects, "is in {} multicast groups, which is its most.",
                       groups.size());
  }
  std::vector<QpNumber>& members = groups[command.group];
  if (std::ranges::count(members, command.qp) != 0) return Done();
  if (members.size() == Capabilities::kMaxQpsInGroup) {
    return card.Refuse(cause::kNoMoreObjects, "has {} QPs in group {}, which is its most.",
                       members.size(), ToString(command.group));
  }
  members.push_back(command.qp);
  return Done();
}

Result<Done> Execute(Card& card, const DetachFromGroup& command) {
  auto& groups = card.objects.addresses.multicast_groups;
  const auto group = groups.find(command.group);
  if (group == groups.end() || Usable(card, card.objects.qps, command.qp) == nullptr ||
      std::erase(group->second, command.qp) == 0) {
    return card.Refuse(cause::kUnknownObject,
                       "refused DETACH_FROM_MCG: QP {:#x} is not in group {}.", command.qp,
                       ToString(command.group));
  }
  if (group->second.empty()) groups.erase(group);
  return Done();
}

Result<Done> Execute(Card& card, const ModifyQp& command) {
  QueuePair* qp = Usable(card, card.objects.qps, command.qp);
  if (qp == nullptr) return RefuseUnknown(card, NameOf(command), card.objects.qps, command.qp);
  return qp->Modify(command);
}

Result<QpStatus> Execute(Card& card, const QueryQp& command) {
  const QueuePair* qp = Usable(card, card.objects.qps, command.qp);
  if (qp == nullptr) return RefuseUnknown(card, QueryQp::kName, card.objects.qps, command.qp);
  return qp->status();
}

}  // namespace weft::mlx5
