#include "model/devices/efa/log.h"

#include <fmt/core.h>

#include <initializer_list>

#include "model/devices/efa/commands.h"
#include "model/devices/efa/layout/bars.h"

namespace weft::efa {
namespace {

// `names` count from zero.
template <typename Enum>
std::string_view Among(Enum value, std::initializer_list<const char*> names) {
  const auto index = static_cast<size_t>(value);
  return index < names.size() ? names.begin()[index] : "UNKNOWN";
}

std::string DescribeSegment(ByteView entry, uint32_t index, bool remote) {
  const ByteView segment = Clip(entry, SendEntry::kData + index * SendSegment::kBytes);
  return fmt::format(" [addr={:#x} len={} {}={:#x}]", Get<uint64_t>(segment, SendSegment::kAddress),
                     Get(segment, SendSegment::kLength), remote ? "rkey" : "lkey",
                     Get(segment, remote ? SendSegment::kRkey : SendSegment::kLkey));
}

}  // namespace

std::string_view NameOf(Operation operation) {
  return Among(operation, {"SEND", "RDMA_READ", "RDMA_WRITE"});
}

std::string_view NameOf(CompletionStatus status) {
  return Among(status, {"OK", "FLUSHED", "QP_INTERNAL_ERROR", "UNSUPPORTED_OP", "INVALID_AH",
                        "INVALID_LKEY", "BAD_LENGTH", "REMOTE_BAD_ADDRESS", "REMOTE_ABORT",
                        "REMOTE_BAD_DEST_QPN", "REMOTE_RNR", "REMOTE_BAD_LENGTH",
                        "REMOTE_BAD_STATUS", "UNRESP_REMOTE", "UNKNOWN_PEER", "UNREACH_REMOTE"});
}

std::string_view NameOf(Status status) {
  return Among(status,
               {"OK", "RESOURCE_ALLOCATION_FAILURE", "BAD_OPCODE", "UNSUPPORTED_OPCODE",
                "MALFORMED_REQUEST", "ILLEGAL_PARAMETER", "UNKNOWN_ERROR", "RESOURCE_BUSY"});
}

// Descriptors.

std::string DescribeSendEntry(ByteView entry) {
  constexpr uint32_t kMaxSegments = (SendEntry::kBytes - SendEntry::kData) / SendSegment::kBytes;
  const auto operation = Get<Operation>(entry, SendEntry::kOperation);
  std::string text = fmt::format("{} id={} ah={:#x} dest_qp={:#x} qkey={:#x} signalled={}",
                                 NameOf(operation), Get(entry, SendEntry::kRequestId),
                                 Get(entry, SendEntry::kAh), Get(entry, SendEntry::kDestinationQp),
                                 Get(entry, SendEntry::kQkey), Get(entry, SendEntry::kSignalled));
  const uint32_t count = Get(entry, SendEntry::kLength);
  if (Get<bool>(entry, SendEntry::kInline)) return text + fmt::format(" inline={}", count);
  const bool remote = operation != Operation::kSend;
  for (uint32_t i = 0; i < std::min(count + (remote ? 1 : 0), kMaxSegments); ++i)
    text += DescribeSegment(entry, i, remote && i == 0);
  return text;
}

std::string DescribeReceiveEntry(ByteView entry) {
  return fmt::format("id={} [addr={:#x} len={} lkey={:#x}]", Get(entry, ReceiveEntry::kRequestId),
                     Get<uint64_t>(entry, ReceiveEntry::kAddress),
                     Get(entry, ReceiveEntry::kLength), Get(entry, ReceiveEntry::kLkey));
}

std::string DescribeCompletion(ByteView entry) {
  const bool receive = Get(entry, CompletionEntry::kQueue) == CompletionEntry::kReceiveQueue;
  const std::string text =
      fmt::format("{} qp={:#x} id={} status={}", receive ? "receive" : "send",
                  Get(entry, CompletionEntry::kQp), Get(entry, CompletionEntry::kRequestId),
                  NameOf(Get<CompletionStatus>(entry, CompletionEntry::kStatus)));
  if (!receive) return text;
  return fmt::format("{} bytes={} src_qp={:#x}", text, Get(entry, CompletionEntry::kLength),
                     Get(entry, CompletionEntry::kSourceQp));
}

std::string DescribeDoorbell(uint64_t offset, ByteView bytes) {
  const uint64_t uar = offset / DoorbellBar::kBytesPerUar;
  const uint64_t within = offset % DoorbellBar::kBytesPerUar;
  const uint64_t number = within % DoorbellBar::kFirstCq / DoorbellBar::kPairBytes;
  if (within >= DoorbellBar::kFirstCq) {
    return fmt::format("UAR {} doorbell cq={:#x} consumer={} arm={} cmd_sn={}", uar, number,
                       Get(bytes, CqDoorbell::kConsumer), Get(bytes, CqDoorbell::kArm),
                       Get(bytes, CqDoorbell::kSequence));
  }
  return fmt::format("UAR {} {} doorbell qp={:#x} producer={}", uar,
                     within % DoorbellBar::kPairBytes == 0 ? "send" : "receive", number,
                     Get(bytes, QueueDoorbell::kProducer));
}

// Commands.

std::string Describe(const CreateEq& command) {
  return fmt::format(" ring={:#x} depth={} vector={}", command.ring, command.depth, command.vector);
}

std::string Describe(const CreateCq& command) {
  return fmt::format(" uar={} ring={:#x} depth={} entry_bytes={} eq={}", command.uar, command.ring,
                     command.depth, command.entry_bytes,
                     command.eq ? std::to_string(format_as(*command.eq)) : "none");
}

std::string Describe(const RegMr& command) {
  const Rights& rights = command.rights;
  return fmt::format(" pd={:#x} start={:#x} length={} access={}{}{} pages={}", command.pd,
                     command.start, command.length, rights.local_write ? 'w' : '-',
                     rights.remote_read ? 'R' : '-', rights.remote_write ? 'W' : '-',
                     command.page_count);
}

std::string Describe(const CreateAh& command) {
  return fmt::format(" pd={:#x} gid={}", command.pd, ToString(command.gid));
}

std::string Describe(const CreateQp& command) {
  return fmt::format(
      " type={} pd={:#x} uar={} send_cq={:#x} receive_cq={:#x} send_ring_bytes={} "
      "receive_ring={:#x} receive_ring_bytes={}",
      Among(command.type, {"UNKNOWN", "UD", "SRD"}), command.pd, command.uar, command.send_cq,
      command.receive_cq, command.send_ring_bytes, command.receive_ring,
      command.receive_ring_bytes);
}

std::string Describe(const ModifyQp& command) {
  std::string text = fmt::format(" qp={:#x}", command.qp);
  if (command.state) {
    text += fmt::format(
        " state={}", Among(*command.state, {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"}));
  }
  if (command.qkey) text += fmt::format(" qkey={:#x}", *command.qkey);
  if (command.psn) text += fmt::format(" sq_psn={:#x}", *command.psn);
  if (command.rnr_retry) text += fmt::format(" rnr_retry={}", *command.rnr_retry);
  return text;
}

}  // namespace weft::efa
