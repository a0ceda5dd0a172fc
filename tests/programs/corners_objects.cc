// Queries, and the making, changing and destroying of objects.
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <functional>

#include "tests/programs/corners.h"
#include "tests/programs/rig.h"

namespace weft::test {
namespace {

void Queries() {
  const Rig rig;
  ibv_device_attr device{};
  SayStatus("query device", ibv_query_device(rig.context, &device));
  Say("identity", "%s %#x %u", device.fw_ver, device.vendor_id, device.vendor_part_id);
  Say("limits", "qp %d wr %d sge %d cq %d cqe %d mr %d pd %d reads %d atomics %d", device.max_qp,
      device.max_qp_wr, device.max_sge, device.max_cq, device.max_cqe, device.max_mr, device.max_pd,
      device.max_qp_rd_atom, device.atomic_cap);
  ibv_device_attr_ex more{};
  SayStatus("query more", ibv_query_device_ex(rig.context, nullptr, &more));
  Say("offloads", "TSO %u for %#x, hashes %#lx", more.tso_caps.max_tso,
      more.tso_caps.supported_qpts, more.rss_caps.rx_hash_fields_mask);
  ibv_port_attr port{};
  SayStatus("query port 0", ibv_query_port(rig.context, 0, &port));
  SayStatus("query port 2", ibv_query_port(rig.context, 2, &port));
  SayStatus("query port 1", ibv_query_port(rig.context, 1, &port));
  Say("port", "state %d/%d mtu %d link %d width %d speed %d gids %d caps %#x flags %d longest %#x",
      port.state, port.phys_state, port.active_mtu, port.link_layer, port.active_width,
      port.active_speed, port.gid_tbl_len, port.port_cap_flags, port.flags, port.max_msg_sz);

  ibv_gid_entry entries[8];
  SayStatus("an empty GID", ibv_query_gid_ex(rig.context, 1, 9, entries, 0));
  SayStatus("a GID past the table", ibv_query_gid_ex(rig.context, 1, 999, entries, 0));
  Say("GID table with too little room", "%zd", ibv_query_gid_table(rig.context, entries, 2, 0));
  const ssize_t count = ibv_query_gid_table(rig.context, entries, 8, 0);
  for (ssize_t i = 0; i < count; ++i) {
    Say("GID", "%u type %u starts %#x", entries[i].gid_index, entries[i].gid_type,
        entries[i].gid.raw[0]);
  }
  __be16 pkey = 0;
  SayStatus("query P_Key", ibv_query_pkey(rig.context, 1, 0, &pkey));
  Say("P_Key", "%#x", pkey);
  ibv_values_ex clock{.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
  SayStatus("read the clock", ibv_query_rt_values_ex(rig.context, &clock));

  struct stat status{};
  fstat(rig.context->cmd_fd, &status);
  Say("device file", "character %d number %#lx", S_ISCHR(status.st_mode), status.st_rdev);
  const uint32_t no_command[2] = {200, 2};
  SayStatus("write too little", static_cast<int>(write(rig.context->cmd_fd, no_command, 3)));
  SayStatus("write no command", static_cast<int>(write(rig.context->cmd_fd, no_command, 8)));
}

void Registration() {
  const Rig rig;
  const auto attempt = [&](const char* what, void* start, size_t length, unsigned access) {
    ibv_mr* mr =
        ibv_reg_mr_iova2(rig.pd, start, length, reinterpret_cast<uintptr_t>(start), access);
    SayMade(std::string("register ") + what, mr);
    if (mr != nullptr) ibv_dereg_mr(mr);
  };
  char* holed = MapPages(3 * kPage, PROT_READ | PROT_WRITE);
  char* read_only = MapPages(kPage, PROT_READ);
  char* closed = MapPages(kPage, PROT_NONE);
  munmap(holed + kPage, kPage);
  attempt("one odd byte", rig.memory + 7, 1, kAllAccess);
  attempt("nothing", rig.memory, 0, kAllAccess);
  attempt("null", nullptr, kPage, 0);
  attempt("across a hole", holed, 3 * kPage, kAllAccess);
  attempt("up to a hole", holed, kPage, kAllAccess);
  attempt("one byte into a hole", holed + 1, kPage, kAllAccess);
  attempt("read-only memory to read", read_only, kPage, IBV_ACCESS_REMOTE_READ);
  attempt("read-only memory to write", read_only, kPage, IBV_ACCESS_LOCAL_WRITE);
  attempt("read-only memory for windows", read_only, kPage, IBV_ACCESS_MW_BIND);
  attempt("closed memory", closed, kPage, 0);
  attempt("round the end of memory", rig.memory, SIZE_MAX - kPage, 0);
  attempt("remote write without local", rig.memory, kPage, IBV_ACCESS_REMOTE_WRITE);
  attempt("atomics without local write", rig.memory, kPage, IBV_ACCESS_REMOTE_ATOMIC);
  attempt("with an unknown right", rig.memory, kPage, 1 << 15);
  attempt("with relaxed ordering", rig.memory, kPage, IBV_ACCESS_RELAXED_ORDERING);
  attempt("on demand", rig.memory, kPage, IBV_ACCESS_ON_DEMAND);
  SayMade("register at a skewed address", ibv_reg_mr_iova2(rig.pd, rig.memory, kPage, 5, 0));
}

// The driver reuses the last key that came back, of those for regions of about the same size.
void Keys() {
  Rig rig;
  const auto page = [&](size_t number) {
    return ibv_reg_mr(rig.pd, rig.memory + number * kPage, kPage, kAllAccess);
  };
  ibv_mr* first = page(0);
  ibv_mr* second = page(1);
  const uint32_t first_key = first->rkey;
  const uint32_t second_key = second->rkey;
  Say("variants of regions", "%u %u", first_key & 0xff, second_key & 0xff);
  ibv_dereg_mr(first);
  ibv_dereg_mr(second);
  const auto write_with = [&](uint32_t key) {
    rig.Pair();
    ibv_send_wr request = rig.Request(IBV_WR_RDMA_WRITE, 8);
    request.wr.rdma.rkey = key;
    Rig::Post(rig.near, request);
    return rig.Wait().status;
  };
  Say("a stale key", "%d", write_with(second_key));
  ibv_mr* next = page(Rig::kBytes / 2 / kPage);
  Say("keys come back", "%d %d", next->rkey == second_key, page(0)->rkey == first_key);
  Say("a stale key that came back", "%d", write_with(second_key));

  const auto change = [&](const char* what, int flags, void* start, size_t length, int access) {
    const uint32_t before = next->rkey;
    const int status = ibv_rereg_mr(next, flags, nullptr, start, length, access);
    Say(what, "%s, same key %d", Outcome(status != 0 ? errno : 0), next->rkey == before);
  };
  constexpr int kMove = IBV_REREG_MR_CHANGE_TRANSLATION;
  constexpr int kAccess = IBV_REREG_MR_CHANGE_ACCESS;
  change("region made read-only", kAccess, nullptr, 0, IBV_ACCESS_REMOTE_READ);
  change("region made writable again", kAccess, nullptr, 0, IBV_ACCESS_LOCAL_WRITE);
  change("region opened to windows", kAccess, nullptr, 0, IBV_ACCESS_MW_BIND);
  change("region moved", kMove, rig.memory, 2 * kPage, 0);
  // Pages that happened to be physically contiguous would fit the old key, as a few large ones.
  char* scattered = MapPages(99 * kPage, PROT_READ | PROT_WRITE);
  for (size_t even = 0; even < 99; even += 2) scattered[even * kPage] = 1;
  change("region grown", kMove, scattered, 99 * kPage, 0);
  next = ibv_reg_mr(rig.pd, rig.memory, kPage, 0);
  change("region pinned to read made writable", kAccess, nullptr, 0, IBV_ACCESS_LOCAL_WRITE);

  ibv_mw* window = ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1);
  const uint32_t window_key = window->rkey;
  ibv_dealloc_mw(window);
  Say("next window's key", "%#x more", ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1)->rkey - window_key);
}

void Lifetimes() {
  const Rig rig;
  ibv_pd* pd = ibv_alloc_pd(rig.context);
  ibv_mr* mr = ibv_reg_mr(pd, rig.memory, kPage, 0);
  SayStatus("free a PD with a region", ibv_dealloc_pd(pd));
  SayStatus("move the region", ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, rig.pd, nullptr, 0, 0));
  ibv_ah_attr path = rig.PathToSelf();
  ibv_ah* ah = ibv_create_ah(pd, &path);
  SayStatus("free a PD with an address handle", ibv_dealloc_pd(pd));
  SayStatus("destroy the address handle", ibv_destroy_ah(ah));

  ibv_qp_init_attr shape = rig.Shape();
  ibv_qp* qp = ibv_create_qp(pd, &shape);
  SayStatus("free a PD with a QP", ibv_dealloc_pd(pd));
  SayStatus("destroy a CQ with a QP", ibv_destroy_cq(rig.cq));
  SayStatus("destroy a channel with a CQ", ibv_destroy_comp_channel(rig.channel));
  SayStatus("destroy the QP", ibv_destroy_qp(qp));

  const uint32_t handle = pd->handle;
  pd->handle = 9999;
  SayStatus("free a PD that is not there", ibv_dealloc_pd(pd));
  SayMade("register in a PD that is not there", ibv_reg_mr(pd, rig.memory, kPage, 0));
  pd->handle = rig.cq->handle;
  SayStatus("free a CQ as a PD", ibv_dealloc_pd(pd));
  pd->handle = handle;
  SayStatus("free the PD", ibv_dealloc_pd(pd));
  SayStatus("destroy the CQ", ibv_destroy_cq(rig.cq));
  SayStatus("destroy the channel", ibv_destroy_comp_channel(rig.channel));
}

void Queues() {
  const Rig rig;
  for (const int entries : {0, 1, 255, 256, 1 << 22}) {
    ibv_cq* cq = ibv_create_cq(rig.context, entries, nullptr, nullptr, 0);
    Say("CQ of " + std::to_string(entries), "%s %d", Outcome(cq != nullptr ? 0 : errno),
        cq != nullptr ? cq->cqe : 0);
  }
  SayMade("CQ on a vector past the last",
          ibv_create_cq(rig.context, 1, nullptr, nullptr, rig.context->num_comp_vectors));
  ibv_comp_channel false_channel{.context = rig.context, .fd = STDOUT_FILENO};
  const Rig other;
  SayMade("CQ on another context's channel",
          ibv_create_cq(rig.context, 1, nullptr, other.channel, 0));
  SayMade("CQ on a false channel", ibv_create_cq(rig.context, 1, nullptr, &false_channel, 0));

  const auto attempt = [&](const char* what, const std::function<void(ibv_qp_init_attr&)>& change) {
    ibv_qp_init_attr shape = rig.Shape();
    change(shape);
    const ibv_qp* qp = ibv_create_qp(rig.pd, &shape);
    if (qp == nullptr) return SayMade(std::string("QP ") + what, qp);
    Say(std::string("QP ") + what, "%u %u %u %u %u", shape.cap.max_send_wr, shape.cap.max_recv_wr,
        shape.cap.max_send_sge, shape.cap.max_recv_sge, shape.cap.max_inline_data);
  };
  attempt("of odd sizes", [](auto& shape) { shape.cap = {5, 5, 3, 3, 1}; });
  attempt("that only sends", [](auto& shape) { shape.cap.max_recv_wr = 0; });
  attempt("that only receives", [](auto& shape) { shape.cap.max_send_wr = 0; });
  attempt("with too many sends", [](auto& shape) { shape.cap.max_send_wr = 1 << 16; });
  attempt("with too many receives", [](auto& shape) { shape.cap.max_recv_wr = 1 << 16; });
  attempt("with too many segments", [](auto& shape) { shape.cap.max_recv_sge = 33; });
  attempt("with too much inline", [](auto& shape) { shape.cap.max_inline_data = 2000; });
}

void AddressHandles() {
  const Rig rig;
  const auto attempt = [&](const char* what, const std::function<void(ibv_ah_attr&)>& change) {
    ibv_ah_attr path = rig.PathToSelf();
    change(path);
    SayMade(std::string("address handle ") + what, ibv_create_ah(rig.pd, &path));
  };
  attempt("to itself", [](auto&) {});
  attempt("without a GID", [](auto& path) { path.is_global = 0; });
  attempt("from an IPv6 GID to an IPv4 one", [](auto& path) { path.grh.sgid_index = 1; });
  attempt("at a rate that does not exist", [](auto& path) { path.static_rate = 1; });
  attempt("to nobody", [](auto& path) { path.grh.dgid.raw[15] = 99; });
}

void SayAttributes(const char* when, ibv_qp* qp) {
  const ibv_qp_attr now = AttributesOf(qp);
  Say(when,
      "state %d port %d access %#x mtu %d PSNs %#x %#x reads %d %d timers %d %d retries %d %d "
      "GID %d hops %d class %d label %u",
      now.qp_state, now.port_num, now.qp_access_flags, now.path_mtu, now.sq_psn, now.rq_psn,
      now.max_rd_atomic, now.max_dest_rd_atomic, now.timeout, now.min_rnr_timer, now.retry_cnt,
      now.rnr_retry, now.ah_attr.grh.sgid_index, now.ah_attr.grh.hop_limit,
      now.ah_attr.grh.traffic_class, now.ah_attr.grh.flow_label);
}

void States() {
  const Rig rig;
  ibv_qp* qp = rig.NewQp();
  const auto attempt = [&](const char* what, Change step,
                           const std::function<void(Change&)>& change) {
    change(step);
    SayStatus(what, step.ApplyTo(qp));
  };
  const auto as_is = [](Change&) {};
  const Change init = Rig::ToInit();
  const Change rtr = rig.ToRtr(qp->qp_num);
  const Change rts = Rig::ToRts();

  SayAttributes("new", qp);
  SayStatus("RESET to RESET", MoveTo(qp, IBV_QPS_RESET));
  SayStatus("RESET to ERR", MoveTo(qp, IBV_QPS_ERR));
  SayStatus("to no state", MoveTo(qp, IBV_QPS_UNKNOWN));
  attempt("RESET to RTR", rtr, as_is);
  attempt("INIT without a port", init, [](auto& step) { step.mask &= ~IBV_QP_PORT; });
  attempt("INIT with a Q_Key", init, [](auto& step) { step.mask |= IBV_QP_QKEY; });
  attempt("INIT with an unknown attribute", init, [](auto& step) { step.mask |= 1 << 23; });
  attempt("INIT on port 2", init, [](auto& step) { step.attributes.port_num = 2; });
  attempt("INIT with P_Key 128", init, [](auto& step) { step.attributes.pkey_index = 128; });
  attempt("INIT", init, as_is);
  attempt("INIT again", init, as_is);
  attempt("INIT to RTS", rts, as_is);
  attempt("INIT to RTS with an empty GID", rtr, [](auto& step) {
    step.attributes.qp_state = IBV_QPS_RTS;
    step.attributes.ah_attr.grh.sgid_index = 9;
  });

  attempt("RTR without a path", rtr, [](auto& step) { step.mask &= ~IBV_QP_AV; });
  attempt("RTR without a GID", rtr, [](auto& step) { step.attributes.ah_attr.is_global = 0; });
  attempt("RTR from an empty GID", rtr,
          [](auto& step) { step.attributes.ah_attr.grh.sgid_index = 9; });
  attempt("RTR from no GID", rtr, [](auto& step) { step.attributes.ah_attr.grh.sgid_index = 200; });
  attempt("RTR through port 0", rtr, [](auto& step) { step.attributes.ah_attr.port_num = 0; });
  attempt("RTR with no MTU", rtr, [](auto& step) { step.attributes.path_mtu = ibv_mtu{}; });
  attempt("RTR with 17 reads", rtr, [](auto& step) { step.attributes.max_dest_rd_atomic = 17; });
  attempt("RTR", rtr, [](auto& step) {
    step.attributes.ah_attr.grh.traffic_class = 32;
    step.attributes.ah_attr.grh.flow_label = 77;
  });
  attempt("RTR again", rtr, as_is);
  attempt("RTS with 17 reads", rts, [](auto& step) { step.attributes.max_rd_atomic = 17; });
  attempt("RTS", rts, as_is);
  SayAttributes("in RTS", qp);
  SayStatus("RTS with a new timeout", Change{{.timeout = 3}, IBV_QP_TIMEOUT}.ApplyTo(qp));
  SayStatus("RTS with new rights and a new timer",
            Change{{.qp_access_flags = IBV_ACCESS_REMOTE_READ, .min_rnr_timer = 9},
                   IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER}
                .ApplyTo(qp));
  SayAttributes("in RTS, changed", qp);
  SayStatus("RTS to SQD", MoveTo(qp, IBV_QPS_SQD));
  SayStatus("RTS to ERR", MoveTo(qp, IBV_QPS_ERR));
  SayStatus("ERR to RTS", MoveTo(qp, IBV_QPS_RTS));
  SayStatus("ERR to RESET", MoveTo(qp, IBV_QPS_RESET));
  Say("state at last", "%d", AttributesOf(qp).qp_state);
}

}  // namespace

void TryObjects() {
  Queries();
  Registration();
  Keys();
  Lifetimes();
  Queues();
  AddressHandles();
  States();
}

}  // namespace weft::test
