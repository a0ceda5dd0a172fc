// Decodes the admin queue's verbs commands into their typed form, and encodes the replies.
#include "model/devices/efa/commands/table.h"

#include <array>

#include "model/devices/efa/card.h"

namespace weft::efa {
namespace {

constexpr uint32_t kWordBytes = 4;

// Runs a command whose reply is nothing, or only a number.
template <typename Command>
Status Run(const Call& call, const Command& command) {
  const auto reply = call.Run(command);
  if (!reply.ok()) return reply.error();
  if constexpr (std::is_enum_v<typename Command::Reply>) {
    Set(call.out, AdminEntry::kNumberOut, *reply);
  }
  return Status::kOk;
}

template <typename Command>
Status Allocate(const Call& call) {
  return Run(call, Command{});
}

template <typename Command, typename Number, Bits kField = AdminEntry::kNumber>
Status Destroy(const Call& call) {
  return Run(call, Command{Get<Number>(call.in, kField)});
}

template <typename T>
std::optional<T> GetIf(ByteView in, Bits present, Bits field) {
  return Get<bool>(in, present) ? std::optional(Get<T>(in, field)) : std::nullopt;
}

Status RunCreateQp(const Call& call) {
  using Entry = CreateQpEntry;
  if (Get(call.in, Entry::kFlags) != 0) {
    return RefuseUnsupported(
        call, "rings at virtual addresses, writes that take no receive, or 64-bit request ids");
  }
  if (Get(call.in, NewerFields::kQpServiceLevel) != 0) {
    return RefuseUnsupported(call, "service levels");
  }
  const auto reply =
      call.Run(CreateQp{.type = Get<QpType>(call.in, Entry::kType),
                        .pd = Get<PdNumber>(call.in, Entry::kPd),
                        .uar = Get<UarNumber>(call.in, Entry::kUar),
                        .send_cq = Get<CqNumber>(call.in, Entry::kSendCq),
                        .receive_cq = Get<CqNumber>(call.in, Entry::kReceiveCq),
                        .send_ring_bytes = Get(call.in, Entry::kSendRingBytes),
                        .receive_ring_bytes = Get(call.in, Entry::kReceiveRingBytes),
                        .receive_ring = Get<DmaAddress>(call.in, Entry::kReceiveRing)});
  if (!reply.ok()) return reply.error();
  Set(call.out, Entry::kHandleOut, reply->qp);
  Set(call.out, Entry::kNumberOut, reply->qp);
  Set(call.out, Entry::kSendSubCqOut, CreateQp::Reply::kSendSubCq);
  Set(call.out, Entry::kReceiveSubCqOut, CreateQp::Reply::kReceiveSubCq);
  Set(call.out, Entry::kSendDoorbellOut, reply->send_doorbell);
  Set(call.out, Entry::kReceiveDoorbellOut, reply->receive_doorbell);
  Set(call.out, Entry::kSendRingOut, reply->send_ring);
  return Status::kOk;
}

Status RunModifyQp(const Call& call) {
  using Entry = ModifyQpEntry;
  return Run(call,
             ModifyQp{.qp = Get<QpNumber>(call.in, Entry::kHandle),
                      .state = GetIf<QpState>(call.in, Entry::kHasState, Entry::kState),
                      .qkey = GetIf<uint32_t>(call.in, Entry::kHasQkey, Entry::kQkey),
                      .psn = GetIf<uint32_t>(call.in, Entry::kHasPsn, Entry::kPsn),
                      .rnr_retry = GetIf<uint8_t>(call.in, Entry::kHasRnrRetry, Entry::kRnrRetry)});
}

Status RunQueryQp(const Call& call) {
  const auto status = call.Run(QueryQp{Get<QpNumber>(call.in, AdminEntry::kHandle)});
  if (!status.ok()) return status.error();
  Set(call.out, QueryQpEntry::kStateOut, status->state);
  Set(call.out, QueryQpEntry::kQkeyOut, status->qkey);
  Set(call.out, QueryQpEntry::kPsnOut, status->psn);
  Set(call.out, QueryQpEntry::kDrainingOut, status->draining);
  Set(call.out, QueryQpEntry::kRnrRetryOut, status->rnr_retry);
  return Status::kOk;
}

Status RunCreateAh(const Call& call) {
  return Run(call, CreateAh{.pd = Get<PdNumber>(call.in, AhEntry::kPd),
                            .gid = net::IpAddress::V6(call.in.subspan(AhEntry::kGid))});
}

Status RunCreateCq(const Call& call) {
  using Entry = CreateCqEntry;
  if (Get<bool>(call.in, Entry::kVirtual) ||
      Get(call.in, Entry::kSubCqs) != Capabilities::kSubCqs) {
    return RefuseUnsupported(call, "rings at virtual addresses, or another number of sub-CQs");
  }
  if (Get<bool>(call.in, NewerFields::kCqLongRequestIds)) {
    return RefuseUnsupported(call, "64-bit request ids");
  }
  const CreateCq command{.uar = Get<UarNumber>(call.in, Entry::kUar),
                         .ring = Get<DmaAddress>(call.in, Entry::kRing),
                         .depth = Get(call.in, Entry::kDepth),
                         .entry_bytes = Get(call.in, Entry::kEntryWords) * kWordBytes,
                         .with_source_gid = Get<bool>(call.in, Entry::kWithSourceGid),
                         .eq = GetIf<EqNumber>(call.in, Entry::kInterrupts, Entry::kEq)};
  const auto reply = call.Run(command);
  if (!reply.ok()) return reply.error();
  Set(call.out, AdminEntry::kNumberOut, reply->cq);
  Set(call.out, Entry::kDepthOut, command.depth);
  Set(call.out, Entry::kDoorbellOut, reply->doorbell.value_or(0));
  Set(call.out, Entry::kHasDoorbellOut, reply->doorbell.has_value());
  return Status::kOk;
}

Status RunCreateEq(const Call& call) {
  using Entry = CreateEqEntry;
  if (Get(call.in, Entry::kEntryWords) * kWordBytes != EventEntry::kBytes) {
    return RefuseUnsupported(call, "events of another size");
  }
  return Run(call, CreateEq{.ring = Get<DmaAddress>(call.in, Entry::kRing),
                            .depth = Get(call.in, Entry::kDepth),
                            .vector = Get(call.in, Entry::kVector)});
}

using enum AdminOpcode;
using CommandRow = nic::CommandRow<Card, AdminOpcode, Status>;

constexpr auto kCommands = std::to_array<CommandRow>({
    {kCreateQp, CreateQp::kName, RunCreateQp},
    {kModifyQp, ModifyQp::kName, RunModifyQp},
    {kQueryQp, QueryQp::kName, RunQueryQp},
    {kDestroyQp, DestroyQp::kName, Destroy<DestroyQp, QpNumber, AdminEntry::kHandle>},
    {kCreateAh, CreateAh::kName, RunCreateAh},
    {kDestroyAh, DestroyAh::kName, Destroy<DestroyAh, AhNumber>},
    {kRegMr, RegMr::kName, RegisterMemory},
    {kDeregMr, DeregMr::kName, Destroy<DeregMr, uint32_t, AdminEntry::kHandle>},
    {kCreateCq, CreateCq::kName, RunCreateCq},
    {kDestroyCq, DestroyCq::kName, Destroy<DestroyCq, CqNumber>},
    {kGetFeature, "GET_FEATURE", GetFeature},
    {kSetFeature, "SET_FEATURE", SetFeature},
    {kGetStats, "GET_STATS", GetStats},
    {kAllocPd, AllocPd::kName, Allocate<AllocPd>},
    {kDeallocPd, DeallocPd::kName, Destroy<DeallocPd, PdNumber>},
    {kAllocUar, AllocUar::kName, Allocate<AllocUar>},
    {kDeallocUar, DeallocUar::kName, Destroy<DeallocUar, UarNumber>},
    {kCreateEq, CreateEq::kName, RunCreateEq},
    {kDestroyEq, DestroyEq::kName, Destroy<DestroyEq, EqNumber>},
});

const CommandRow* FindCommand(ByteView in) {
  return nic::FindCommand(kCommands, Get<AdminOpcode>(in, AdminEntry::kOpcode));
}

}  // namespace

std::vector<std::string_view> CommandNames() { return nic::NamesOf(kCommands); }

std::string_view CommandName(ByteView in, std::string_view if_unknown) {
  const CommandRow* row = FindCommand(in);
  return row != nullptr ? row->name : if_unknown;
}

Status RunCommand(Card& card, ByteView in, ByteSpan out) {
  if (const CommandRow* row = FindCommand(in)) return row->run({card, row->name, in, out});
  return card.Refuse(cause::kUnknownCommand, "refused admin command {}, which it does not know.",
                     Get(in, AdminEntry::kOpcode));
}

Status RefuseUnsupported(const Call& call, std::string_view what) {
  return call.card.Refuse(cause::kUnsupportedArgument, "refused {}: it does not offer {}.",
                          call.name, what);
}

}  // namespace weft::efa
