#include "hostif/traffic/flows/flow_shape.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace weft::traffic {
namespace {

constexpr uint32_t kAtomicBytes = 8;
constexpr uint32_t kPingPongInlineSize = 220;
// A message is acknowledged before its receiver has seen it, so receives run ahead of the depth.
constexpr uint32_t kSpareReceives = 16;
constexpr uint32_t kBlockBytes = 64;
// The control and remote segments, and the length of inline data.
constexpr uint32_t kBytesBeforeInlineData = 36;

auto ShapeKey(const FlowStore& flows, size_t index) {
  const Flow& kind = flows.kind(index);
  return std::tuple(
      flows.from(index), flows.to(index), flows.message_size(index),
      std::tie(kind.operation, kind.count, kind.qps, kind.depth, kind.pingpong, kind.verify,
               kind.post_receives, kind.connects_late, kind.qp, kind.regions));
}

}  // namespace

FlowShape::FlowShape(const Flow& flow, Bytes message_size)
    : operation(flow.operation),
      size(operation == Operation::kAtomic ? kAtomicBytes
                                           : static_cast<uint32_t>(message_size.count())),
      messages(flow.count),
      qps(flow.qps),
      // The last message has the fewest stripes.
      largest_request(RequestSize(striped() ? static_cast<uint32_t>(messages) - 1 : 0)),
      verified(flow.verify),
      ordered(flow.transport->ordered),
      sleeps_on_writes(flow.transport->sleeps_on_writes) {
  const uint64_t per_qp = (flow.count + qps - 1) / qps;
  send_depth = flow.pingpong ? 1 : static_cast<uint32_t>(std::min<uint64_t>(flow.depth, per_qp));
  answered = flow.pingpong && !pulls();
  if (operation == Operation::kSend || writes_announced()) {
    const uint32_t wanted = flow.pingpong ? 1 : 2 * send_depth + kSpareReceives;
    receive_depth = static_cast<uint32_t>(std::min<uint64_t>(wanted, per_qp));
  }
  const Bytes wanted = flow.qp.inline_size.value_or(Bytes(flow.pingpong ? kPingPongInlineSize : 0));
  const std::optional<Bytes> possible = operation == Operation::kSend
                                            ? flow.transport->max_inline_send
                                            : flow.transport->max_inline_write;
  inlined = !pulls() && possible && Bytes(largest_request) <= std::min(wanted, *possible);
}

uint32_t FlowShape::StripesOf(uint32_t message) const {
  return static_cast<uint32_t>((qps + messages - 1 - message) / messages);
}

uint32_t FlowShape::RequestSize(uint32_t lane) const {
  if (!striped()) return size;
  const uint32_t stripes = StripesOf(static_cast<uint32_t>(lane % messages));
  return size / stripes + (lane / messages < size % stripes ? 1 : 0);
}

uint32_t FlowShape::wqe_blocks() const {
  return inlined ? (kBytesBeforeInlineData + largest_request + kBlockBytes - 1) / kBlockBytes : 1;
}

uint64_t FlowShape::memory() const {
  // Each entry of a queue has one in the CQ too.
  const uint64_t queues = uint64_t{kBlockBytes} * (std::bit_ceil(send_depth * wqe_blocks()) +
                                                   send_depth + 2 * receive_depth);
  const uint64_t buffers =
      verified ? uint64_t{largest_request} * (send_depth + std::max(send_depth, receive_depth)) : 0;
  return (queues + buffers) * qps * (answered ? 2 : 1);
}

uint32_t MostUsableQps(const Flow& flow) {
  const uint64_t stripes =
      flow.operation == Operation::kAtomic ? 1 : std::max<uint64_t>(flow.size.count(), 1);
  return static_cast<uint32_t>(std::min<uint64_t>(flow.count * stripes, FlowLimits::kQpsPerFlow));
}

std::vector<uint32_t> ConnectionOwners(const FlowStore& flows) {
  std::vector<uint32_t> owners(flows.has_dependencies() ? flows.size() : 0);
  std::vector<bool> lent(owners.size());
  for (uint32_t i = 0; i < owners.size(); ++i) {
    const Flow& kind = flows.kind(i);
    const std::span<const uint32_t> after = flows.after(i);
    const auto lender = std::ranges::find_if(after, [&](uint32_t earlier) {
      return kind.transport != &kInterconnect && kind.after_count == 0 && earlier < i &&
             !lent[earlier] && ShapeKey(flows, earlier) == ShapeKey(flows, i);
    });
    owners[i] = lender == after.end() ? i : owners[*lender];
    if (lender != after.end()) lent[*lender] = true;
  }
  return owners;
}

}  // namespace weft::traffic
