// Writes a message to itself, and reuses the buffer without waiting for the completion.
#include <infiniband/verbs.h>
#include <stdio.h>
#include <unistd.h>

enum { kPort = 1, kGid = 3 };

static struct ibv_qp* connect_to_itself(struct ibv_pd* pd, struct ibv_cq* cq) {
  struct ibv_qp_init_attr shape = {
      .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
  struct ibv_qp* qp = ibv_create_qp(pd, &shape);
  struct ibv_qp_attr to = {
      .qp_state = IBV_QPS_INIT,
      .path_mtu = IBV_MTU_1024,
      .dest_qp_num = qp->qp_num,
      .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
      .ah_attr = {.grh = {.sgid_index = kGid, .hop_limit = 1}, .is_global = 1, .port_num = kPort},
      .port_num = kPort,
      .timeout = 14,
      .retry_cnt = 7};
  ibv_query_gid(pd->context, kPort, kGid, &to.ah_attr.grh.dgid);
  ibv_modify_qp(qp, &to, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  to.qp_state = IBV_QPS_RTR;
  ibv_modify_qp(qp, &to,
                IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  to.qp_state = IBV_QPS_RTS;
  ibv_modify_qp(qp, &to,
                IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                    IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
  return qp;
}

int main(void) {
  static struct {
    int sent;
    int arrived;
  } memory;
  struct ibv_context* context = ibv_open_device(ibv_get_device_list(NULL)[0]);
  struct ibv_pd* pd = ibv_alloc_pd(context);
  struct ibv_cq* cq = ibv_create_cq(context, 1, NULL, NULL, 0);
  struct ibv_mr* mr =
      ibv_reg_mr(pd, &memory, sizeof memory, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  struct ibv_qp* qp = connect_to_itself(pd, cq);
  struct ibv_sge part = {(uintptr_t)&memory.sent, sizeof memory.sent, mr->lkey};
  struct ibv_send_wr request = {.sg_list = &part,
                                .num_sge = 1,
                                .opcode = IBV_WR_RDMA_WRITE,
                                .send_flags = IBV_SEND_SIGNALED,
                                .wr.rdma = {(uintptr_t)&memory.arrived, mr->rkey}};
  struct ibv_send_wr* refused = NULL;

  memory.sent = 1;
  ibv_post_send(qp, &request, &refused);
  usleep(5000);  // The bug.
  memory.sent = 2;

  struct ibv_wc completion;
  while (ibv_poll_cq(cq, 1, &completion) == 0) {
  }
  puts(memory.arrived == 1 ? "the first message arrived"
                           : "the second message arrived in its place");
  return memory.arrived != 1;
}
