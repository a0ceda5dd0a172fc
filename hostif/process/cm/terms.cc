#include "hostif/process/cm/terms.h"

#include <infiniband/verbs.h>

#include <cstdlib>

namespace weft::process::cm {

uint8_t AckDelay(const Route& route) { return route.device->QueryDevice().base.local_ca_ack_delay; }

// A round trip and the peer's delay, added up in that code.
uint8_t AckTimeout(const Route& route) {
  const int round_trip = route.packet_lifetime + 1;
  const int delay = AckDelay(route);
  return std::min(31, std::max(round_trip, delay) + (std::abs(round_trip - delay) <= 1 ? 1 : 0));
}

void Terms::TakeOffer(const Parameters& offer, uint32_t psn) {
  peer_qp = offer.qp_num;
  peer_starting_psn = psn;
  responder_resources = offer.responder_resources;
  initiator_depth = offer.initiator_depth;
  rnr_retry_count = offer.rnr_retry_count;
}

Result<ib_uverbs_qp_attr> Terms::QpAttributes(uint32_t state, const Route& route) const {
  switch (state) {
    case IBV_QPS_INIT:
      return ib_uverbs_qp_attr{
          .qp_attr_mask = IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT,
          .qp_state = state,
          .qp_access_flags =
              IBV_ACCESS_REMOTE_WRITE |
              (responder_resources != 0 ? IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC : 0U),
          .port_num = verbs::kPort};
    // In this protocol each side names the PSN that it expects, not the one that it will send.
    case IBV_QPS_RTR:
      return ib_uverbs_qp_attr{.qp_attr_mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
                                               IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                               .qp_state = state,
                               .path_mtu = route.mtu,
                               .rq_psn = starting_psn,
                               .dest_qp_num = peer_qp,
                               .ah_attr = route.AddressVector(),
                               .max_dest_rd_atomic = responder_resources};
    case IBV_QPS_RTS:
      return ib_uverbs_qp_attr{.qp_attr_mask = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_RETRY_CNT |
                                               IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC |
                                               IBV_QP_TIMEOUT,
                               .qp_state = state,
                               .sq_psn = peer_starting_psn,
                               .max_rd_atomic = initiator_depth,
                               .timeout = AckTimeout(route),
                               .retry_cnt = retry_count,
                               .rnr_retry = rnr_retry_count};
    default:
      return EINVAL;
  }
}

}  // namespace weft::process::cm
