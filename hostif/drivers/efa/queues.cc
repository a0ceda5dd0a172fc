#include "hostif/drivers/efa/queues.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "model/devices/efa/layout/bars.h"

namespace weft::driver {
namespace {

using efa::CompletionEntry;
using efa::ReceiveEntry;
using efa::SendEntry;
using efa::SendSegment;

constexpr uint32_t kEntryBytes = CompletionEntry::kExtendedBytes;

// In the order of the vendor's codes.
constexpr std::array kStatuses{WcStatus::kSuccess,
                               WcStatus::kFlushed,
                               WcStatus::kLocalQpOperation,
                               WcStatus::kLocalQpOperation,
                               WcStatus::kLocalQpOperation,
                               WcStatus::kLocalProtection,
                               WcStatus::kLocalLength,
                               WcStatus::kRemoteAccess,
                               WcStatus::kRemoteAbort,
                               WcStatus::kRemoteInvalidRdRequest,
                               WcStatus::kRnrRetriesExceeded,
                               WcStatus::kRemoteInvalidRequest,
                               WcStatus::kBadResponse,
                               WcStatus::kResponseTimeout,
                               WcStatus::kRemoteOperation,
                               WcStatus::kResponseTimeout};

EfaCompletion Decode(ByteView entry) {
  EfaCompletion completion{
      .vendor_error = Get<efa::CompletionStatus>(entry, CompletionEntry::kStatus),
      .qp = Get<efa::QpNumber>(entry, CompletionEntry::kQp),
      .id = Get<uint16_t>(entry, CompletionEntry::kRequestId),
      .of_send_queue = Get(entry, CompletionEntry::kQueue) == CompletionEntry::kSendQueue,
      .operation = Get<efa::Operation>(entry, CompletionEntry::kOperation),
      .length = Get(entry, CompletionEntry::kLength)};
  if (completion.operation == efa::Operation::kWrite) {
    completion.length |= Get(entry, CompletionEntry::kLengthHigh) << 16;
  }
  if (Get<bool>(entry, CompletionEntry::kHasImmediate)) {
    completion.immediate = Get(entry, CompletionEntry::kImmediate);
  }
  if (Get(entry, CompletionEntry::kAh) != CompletionEntry::kNoAh) {
    completion.ah = Get<efa::AhNumber>(entry, CompletionEntry::kAh);
  } else {
    completion.source_gid = net::IpAddress::V6(entry.subspan(CompletionEntry::kSourceGid));
  }
  return completion;
}

uint32_t RingSize(uint32_t depth) { return depth == 0 ? 0 : std::bit_ceil(depth); }

}  // namespace

WcStatus EfaCompletion::status() const {
  const auto code = static_cast<size_t>(vendor_error);
  return code < kStatuses.size() ? kStatuses[code] : WcStatus::kGeneral;
}

EfaCompletionQueue::EfaCompletionQueue(EfaContext& context, uint32_t depth)
    : context_(context),
      depth_(std::bit_ceil(depth)),
      memory_(context.driver.memory().AllocateQueue(
          (uint64_t{efa::Capabilities::kSubCqs} * depth_ + 1) * kEntryBytes)) {}

EfaCompletionQueue::~EfaCompletionQueue() {
  if (created_.doorbell) context_.driver.RouteCompletions(number(), {});
  context_.driver.memory().Unwatch(Watched());
}

Buffer EfaCompletionQueue::Entries() const {
  return memory_.Slice(kEntryBytes, memory_.size - kEntryBytes);
}

// Memory watches the last byte of each stride, so the strides end at the phase bytes.
Buffer EfaCompletionQueue::Watched() const {
  return memory_.Slice(CompletionEntry::kPhase.end_byte(), Entries().size);
}

void EfaCompletionQueue::OnEntry(std::function<void()> handler) {
  context_.driver.memory().Watch(Watched(), kEntryBytes, std::move(handler));
}

EfaTask EfaCompletionQueue::Create(std::function<void()> on_event) {
  EfaDriver& driver = context_.driver;
  const efa::CreateCq command{.uar = context_.uar,
                              .ring = Entries().address,
                              .depth = depth_,
                              .entry_bytes = kEntryBytes,
                              .with_source_gid = true,
                              .eq = on_event ? std::optional(driver.eq()) : std::nullopt};
  created_ = co_await Try(driver.Submit(command));
  if (on_event) {
    driver.RouteCompletions(number(), [this, on_event = std::move(on_event)] {
      ++events_taken_;
      on_event();
    });
  }
  co_return Done{};
}

std::optional<EfaCompletion> EfaCompletionQueue::Poll() {
  for (size_t tried = 0; tried < taken_.size(); ++tried) {
    const size_t sub_cq = next_sub_cq_++ % taken_.size();
    uint64_t& taken = taken_[sub_cq];
    const ByteView entry =
        Entries().bytes().subspan((sub_cq * depth_ + taken % depth_) * kEntryBytes, kEntryBytes);
    if (!IsFresh(Get(entry, CompletionEntry::kPhase), taken, depth_)) continue;
    ++taken;
    RingDoorbell(false);
    return Decode(entry);
  }
  return std::nullopt;
}

void EfaCompletionQueue::RingDoorbell(bool arm) {
  if (!created_.doorbell) return;
  const auto taken = static_cast<uint32_t>(std::reduce(taken_.begin(), taken_.end()));
  context_.driver.RingDoorbell(*created_.doorbell,
                               efa::CqDoorbell::kConsumer.With(taken) |
                                   efa::CqDoorbell::kSequence.With(events_taken_) |
                                   efa::CqDoorbell::kArm.With(arm ? 1 : 0));
}

EfaSendEntry Encode(const EfaRequest& request) {
  EfaSendEntry entry{};
  for (const efa::Bits flag :
       {SendEntry::kIsMeta, SendEntry::kFirst, SendEntry::kLast, SendEntry::kSignalled}) {
    Set(entry, flag, true);
  }
  Set(entry, SendEntry::kRequestId, request.id);
  Set(entry, SendEntry::kOperation, request.operation);
  Set(entry, SendEntry::kAh, request.ah);
  Set(entry, SendEntry::kDestinationQp, request.qp);
  Set(entry, SendEntry::kQkey, request.qkey);
  Set(entry, SendEntry::kHasImmediate, request.immediate.has_value());
  Set(entry, SendEntry::kImmediate, request.immediate.value_or(0));
  Set(entry, SendEntry::kInline, !request.inline_data.empty());
  Set(entry, SendEntry::kLength, request.inline_data.size() + request.segments.size());

  ByteSpan room = ByteSpan(entry).subspan(SendEntry::kData);
  CopyBytes(request.inline_data, room);
  const auto add = [&room](const Segment& segment) {
    Set(room, SendSegment::kLength, segment.length);
    Set(room, SendSegment::kRkey, segment.key);
    Set(room, SendSegment::kAddress, segment.address);
    room = Clip(room, SendSegment::kBytes);
  };
  if (request.operation != efa::Operation::kSend) {
    add({request.remote_address, request.segments.empty() ? 0 : request.segments[0].length,
         request.rkey});
  }
  std::ranges::for_each(request.segments, add);
  return entry;
}

EfaQueuePair::EfaQueuePair(EfaContext& context, efa::QpType type, uint32_t send_depth,
                           uint32_t receive_depth)
    : context_(context),
      type_(type),
      send_depth_(
          send_depth == 0 ? 0 : RingSize(std::max(send_depth, efa::Capabilities::kMinSendDepth))),
      receives_(context.driver.memory().AllocateQueue(uint64_t{RingSize(receive_depth)} *
                                                      ReceiveEntry::kBytes)) {}

EfaTask EfaQueuePair::Create(const EfaCompletionQueue& cq, uint32_t qkey, uint8_t rnr_retry) {
  const efa::CreateQp command{.type = type_,
                              .pd = context_.pd,
                              .uar = context_.uar,
                              .send_cq = cq.number(),
                              .receive_cq = cq.number(),
                              .send_ring_bytes = send_depth_ * SendEntry::kBytes,
                              .receive_ring_bytes = static_cast<uint32_t>(receives_.size),
                              .receive_ring = receives_.address};
  created_ = co_await Try(context_.driver.Submit(command));
  for (const efa::QpState state : {efa::QpState::kInit, efa::QpState::kRtr, efa::QpState::kRts}) {
    co_await Try(context_.driver.Submit(
        efa::ModifyQp{.qp = number(), .state = state, .qkey = qkey, .rnr_retry = rnr_retry}));
  }
  co_return Done{};
}

void EfaQueuePair::Post(EfaSendEntry entry) {
  Set(entry, SendEntry::kPhase, sends_posted_ / send_depth_ % 2);
  context_.driver.WriteSendRing(
      created_.send_ring + sends_posted_++ % send_depth_ * SendEntry::kBytes, entry);
  context_.driver.RingDoorbell(created_.send_doorbell, sends_posted_);
}

void EfaQueuePair::PostReceive(std::span<const Segment> segments, uint16_t id) {
  for (const Segment& segment : segments) {
    const ByteSpan entry = receives_.bytes().subspan(size_t{receives_posted_++} *
                                                     ReceiveEntry::kBytes % receives_.size);
    Set(entry, ReceiveEntry::kAddress, segment.address);
    Set(entry, ReceiveEntry::kRequestId, id);
    Set(entry, ReceiveEntry::kLength, segment.length);
    Set(entry, ReceiveEntry::kLkey, segment.key);
    Set(entry, ReceiveEntry::kFirst, &segment == &segments.front());
    Set(entry, ReceiveEntry::kLast, &segment == &segments.back());
  }
  context_.driver.RingDoorbell(created_.receive_doorbell, receives_posted_);
}

}  // namespace weft::driver
