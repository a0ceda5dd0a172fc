// What the two sides of a connection agree on, how messages say it, and what it means for a QP.
#pragma once

#include <algorithm>
#include <cstdint>

#include "hostif/process/cm/event.h"
#include "hostif/process/cm/messages.h"
#include "hostif/process/cm/route.h"

namespace weft::process::cm {

using Parameters = rdma_ucm_conn_param;

inline constexpr uint8_t kMostQpRetries = 7;

// Both are coded as 4.096 us times a power of two.
uint8_t AckDelay(const Route& route);
uint8_t AckTimeout(const Route& route);

// `Layout` is Request or Reply. What one side offers is the other's limit, so the two depths change
// places.
template <typename Layout>
Parameters ParametersOf(ByteView message) {
  return {.qp_num = Get(message, Layout::kQp),
          .srq = Get<uint8_t>(message, Layout::kSrq),
          .responder_resources = Get<uint8_t>(message, Layout::kInitiatorDepth),
          .initiator_depth = Get<uint8_t>(message, Layout::kResponderResources),
          .flow_control = Get<uint8_t>(message, Layout::kFlowControl),
          .rnr_retry_count = Get<uint8_t>(message, Layout::kRnrRetryCount)};
}

template <typename Layout>
void WriteParameters(const Parameters& parameters, ByteSpan message) {
  Set(message, Layout::kQp, parameters.qp_num);
  Set(message, Layout::kSrq, parameters.srq != 0);
  Set(message, Layout::kResponderResources, parameters.responder_resources);
  Set(message, Layout::kInitiatorDepth, parameters.initiator_depth);
  Set(message, Layout::kFlowControl, parameters.flow_control);
  Set(message, Layout::kRnrRetryCount, std::min(parameters.rnr_retry_count, kMostQpRetries));
}

struct Terms {
  // From the peer's request or reply.
  void TakeOffer(const Parameters& offer, uint32_t psn);
  // What the program should give its QP for the step to `state`.
  Result<ib_uverbs_qp_attr> QpAttributes(uint32_t state, const Route& route) const;

  uint32_t qp = 0;
  uint32_t peer_qp = 0;
  uint32_t starting_psn = 0;
  uint32_t peer_starting_psn = 0;
  uint8_t responder_resources = 0;
  uint8_t initiator_depth = 0;
  uint8_t retry_count = 0;
  uint8_t rnr_retry_count = 0;
};

}  // namespace weft::process::cm
