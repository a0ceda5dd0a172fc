// The QPs, queues and buffers that a flow needs.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hostif/traffic/flows/flow_store.h"

namespace weft::traffic {

struct FlowShape {
  // Of a card's send queue.
  static constexpr uint32_t kMaxBlocks = 1 << 15;

  explicit FlowShape(const Flow& flow) : FlowShape(flow, flow.size) {}
  FlowShape(const Flow& flow, Bytes message_size);

  // Whether the data comes back to `from`.
  bool pulls() const { return operation == Operation::kRead || operation == Operation::kAtomic; }
  // Whether the target of writes looks at each as it lands.
  bool writes_watched() const {
    return operation == Operation::kWrite && size != 0 && (answered || verified);
  }
  // Whether the target learns of a write from its immediate data, and not from its last byte.
  bool writes_announced() const { return writes_watched() && (!ordered || sleeps_on_writes); }
  // With fewer messages than QPs, each QP carries one stripe of a message: QP N, of message N
  // modulo their number.
  bool striped() const { return messages < qps; }
  uint32_t StripesOf(uint32_t message) const;
  // The work requests of all QPs.
  uint64_t requests() const { return striped() ? qps : messages; }
  // The bytes in each work request of a QP.
  uint32_t RequestSize(uint32_t lane) const;
  // The basic blocks of one WQE, at most.
  uint32_t wqe_blocks() const;
  // Roughly, at both ends.
  uint64_t memory() const;

  Operation operation;
  uint32_t size;  // Of a message.
  uint64_t messages;
  uint32_t qps;
  uint32_t largest_request;
  // Of each QP that sends, and of each that receives.
  uint32_t send_depth;
  uint32_t receive_depth = 0;
  bool answered;  // `to` sends as well.
  bool inlined;
  bool verified;
  bool ordered;
  bool sleeps_on_writes;
};

// The most QPs that the flow's messages can be striped over: a stripe has at least one byte.
uint32_t MostUsableQps(const Flow& flow);

// For each flow, the first to have had its QPs. A flow takes them over from one that it waits for
// and that is like it in all but its name and start, as the steps of a collective do. Empty if no
// flow waits for another.
std::vector<uint32_t> ConnectionOwners(const FlowStore& flows);

}  // namespace weft::traffic
