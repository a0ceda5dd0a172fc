// Charges for posts and polls. They are inline calls through tables of functions, so the hooks here
// put wrappers into those tables.
#include <infiniband/verbs.h>

#include "hostif/process/preload/wrappers.h"
#include "hostif/process/scheduler/preload/spin.h"

namespace weft::preload {
namespace {

template <typename Request>
Picos Count(const Request* list) {
  Picos count = 0;
  for (; list != nullptr; list = list->next) ++count;
  return count;
}

// The requests after the first ring no doorbell, and so cost what a receive does.
int PostSend(decltype(ibv_context_ops::post_send) post, ibv_qp* qp, ibv_send_wr* list,
             ibv_send_wr** refused) {
  Thread* thread = Scheduled();
  if (thread == nullptr) return post(qp, list, refused);
  const CallCosts& costs = thread->clock.costs();
  thread->clock.BeforePost(costs.post_send +
                           (list != nullptr ? Count(list->next) : 0) * costs.post_receive);
  const int error = post(qp, list, refused);
  thread->clock.AfterPost();
  return error;
}

// Here and not at the end, since the provider holds a lock in between.
void StartRequests(void (*start)(ibv_qp_ex*), ibv_qp_ex* qp) {
  if (Thread* thread = Scheduled()) thread->clock.BeforePost(thread->clock.costs().post_send);
  start(qp);
}

int CompleteRequests(int (*complete)(ibv_qp_ex*), ibv_qp_ex* qp) {
  const int error = complete(qp);
  if (Thread* thread = Scheduled()) thread->clock.AfterPost();
  return error;
}

template <typename Queue>
int PostReceive(int (*post)(Queue*, ibv_recv_wr*, ibv_recv_wr**), Queue* queue, ibv_recv_wr* list,
                ibv_recv_wr** refused) {
  if (Thread* thread = Scheduled())
    thread->clock.Spend(Count(list) * thread->clock.costs().post_receive);
  return post(queue, list, refused);
}

void ChargePoll(int found) {
  Thread* thread = Scheduled();
  if (thread == nullptr) return;
  if (found > 0) return thread->clock.Spend(found * thread->clock.costs().poll);
  thread->clock.PollEmpty();
  BeginWantedTrace(*thread);
}

int Poll(decltype(ibv_context_ops::poll_cq) poll, ibv_cq* cq, int room, ibv_wc* completions) {
  const int found = poll(cq, room, completions);
  ChargePoll(found);
  return found;
}

int StartPoll(decltype(ibv_cq_ex::start_poll) start, ibv_cq_ex* cq, ibv_poll_cq_attr* options) {
  const int error = start(cq, options);
  ChargePoll(error == 0 ? 1 : 0);
  return error;
}

int NextPoll(decltype(ibv_cq_ex::next_poll) next, ibv_cq_ex* cq) {
  const int error = next(cq);
  if (error == 0) ChargePoll(1);
  return error;
}

// This rings a doorbell too.
int RequestEvent(decltype(ibv_context_ops::req_notify_cq) arm, ibv_cq* cq, int solicited_only) {
  Thread* thread = Scheduled();
  if (thread != nullptr) thread->clock.BeforePost(0);
  const int error = arm(cq, solicited_only);
  if (thread != nullptr) thread->clock.AfterPost();
  return error;
}

// The card's timer shows the simulator's time, so that must be the thread's.
int ReadCardTimer(decltype(verbs_context::query_rt_values) query, ibv_context* context,
                  ibv_values_ex* values) {
  if (Thread* thread = Scheduled()) {
    thread->clock.Read();
    thread->clock.Sync();
  }
  return query(context, values);
}

ibv_cq_ex* WrapCq(ibv_cq_ex* cq) {
  if (cq == nullptr || clock_page == nullptr) return cq;
  Wrap<StartPoll>(cq->start_poll);
  Wrap<NextPoll>(cq->next_poll);
  return cq;
}

ibv_cq_ex* CreateCq(decltype(verbs_context::create_cq_ex) create, ibv_context* context,
                    ibv_cq_init_attr_ex* shape) {
  return WrapCq(create(context, shape));
}

}  // namespace

WEFT_HOOK(void, verbs_set_ops, (verbs_context * whole, const void* operations)) {
  NewOperations table(whole);
  WEFT_REAL_VERB(verbs_set_ops)(whole, operations);
  if (clock_page == nullptr) return;
  verbs_context& context = table.context();
  table.Wrap<PostSend>(context.context.ops.post_send);
  table.Wrap<PostReceive<ibv_qp>>(context.context.ops.post_recv);
  table.Wrap<PostReceive<ibv_srq>>(context.context.ops.post_srq_recv);
  table.Wrap<Poll>(context.context.ops.poll_cq);
  table.Wrap<RequestEvent>(context.context.ops.req_notify_cq);
  table.Wrap<CreateCq>(context.create_cq_ex);
  table.Wrap<ReadCardTimer>(context.query_rt_values);
}

WEFT_HOOK(ibv_qp_ex*, ibv_qp_to_qp_ex, (ibv_qp * plain)) {
  ibv_qp_ex* qp = WEFT_REAL_VERB(ibv_qp_to_qp_ex)(plain);
  if (qp == nullptr || clock_page == nullptr) return qp;
  Wrap<StartRequests>(qp->wr_start);
  Wrap<CompleteRequests>(qp->wr_complete);
  return qp;
}

WEFT_HOOK(ibv_cq_ex*, mlx5dv_create_cq, (ibv_context * context, void* shape, void* options)) {
  return WrapCq(WEFT_REAL_IN("libmlx5.so.1", mlx5dv_create_cq)(context, shape, options));
}

WEFT_HOOK(ibv_cq_ex*, efadv_create_cq,
          (ibv_context * context, void* shape, void* options, uint32_t size)) {
  return WrapCq(WEFT_REAL_IN("libefa.so.1", efadv_create_cq)(context, shape, options, size));
}

}  // namespace weft::preload
