// The careless library's providers: their parts of commands, and their rings.
#include <netinet/in.h>  // Before the kernel's headers.
#include <rdma/efa-abi.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/rdma_user_rxe.h>

#include "hostif/drivers/efa/queues.h"
#include "hostif/drivers/mlx5/work_request.h"
#include "model/devices/mlx5/layout/bar.h"
#include "model/devices/mlx5/layout/verbs.h"
#include "tests/fuzz/devx.h"
#include "tests/fuzz/library.h"

namespace weft::fuzz {
namespace {

using process::uverbs::kExtended;

class Mlx5 : public Library {
 public:
  Mlx5(HostKernel& host, Program& program, Input& input)
      : Library(host, program, input), devx_(context_, input) {}

 private:
  static constexpr size_t kEntryBytes = 64;
  static constexpr size_t kRingBytes = kDepth * kEntryBytes;
  static constexpr std::array<uint32_t, 3> kOfDcInitiator{
      IBV_QP_PKEY_INDEX | IBV_QP_PORT, IBV_QP_PATH_MTU,
      IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC |
          IBV_QP_SQ_PSN};
  static constexpr std::array<uint32_t, 3> kOfDcTarget{
      IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT,
      IBV_QP_MIN_RNR_TIMER | IBV_QP_AV | IBV_QP_PATH_MTU};

  std::vector<uint8_t> ContextRequest() override {
    records_ = program_.Allocate(Bus::kPageBytes - 1);
    return Bytes(mlx5_ib_alloc_ucontext_req_v2{
        .total_num_bfregs = 2, .flags = input_.OneIn(4) ? 0U : MLX5_IB_ALLOC_UCTX_DEVX});
  }

  Block Record() {
    const size_t at = input_.Below(32) * size_t{mlx5::QpRecord::kBytes};
    return {records_.address + at, records_.bytes.subspan(at, mlx5::QpRecord::kBytes)};
  }

  std::vector<uint8_t> CqRequest() override {
    cq_record_ = Record();
    return Bytes(mlx5_ib_create_cq{.buf_addr = program_.Allocate(2 * Bus::kPageBytes).address,
                                   .db_addr = cq_record_.address,
                                   .cqe_size = input_.OneOf({64U, 128U}),
                                   .cqe_comp_en = input_.OneIn(4),
                                   .cqe_comp_res_format = input_.OneOf<uint8_t>({1, 2, 4})});
  }

  std::vector<uint8_t> QpRequest(Qp& qp, ib_uverbs_ex_create_qp& wanted) override {
    if (!input_.OneIn(2)) {
      type_ = input_.OneOf({IBV_QPT_RC, IBV_QPT_RAW_PACKET, IBV_QPT_UD, IBV_QPT_UC,
                            IBV_QPT_XRC_SEND, IBV_QPT_XRC_RECV, IBV_QPT_DRIVER});
    }
    wanted.qp_type = type_;
    const uint32_t dc =
        type_ == IBV_QPT_DRIVER ? input_.OneOf({MLX5_QP_FLAG_TYPE_DCI, MLX5_QP_FLAG_TYPE_DCT}) : 0;
    if (dc == MLX5_QP_FLAG_TYPE_DCI) qp.masks = kOfDcInitiator;
    if (dc == MLX5_QP_FLAG_TYPE_DCT) qp.masks = kOfDcTarget;
    if (dc != 0) wanted.max_recv_wr = wanted.max_recv_sge = 0;
    wanted.is_srq = input_.OneIn(8) || dc != 0 ? 1 : 0;
    if (wanted.is_srq != 0 || type_ == IBV_QPT_XRC_RECV) MakeSrq();
    wanted.srq_handle = srq_;
    if (type_ == IBV_QPT_XRC_RECV) wanted.pd_handle = xrcd_;
    const uint32_t receives = wanted.is_srq != 0 || type_ == IBV_QPT_XRC_SEND ? 0 : kDepth;
    qp.rings = program_.Allocate(2 * kRingBytes);
    qp.record = Record();
    return Bytes(mlx5_ib_create_qp{.buf_addr = qp.rings.address + (receives == 0 ? kRingBytes : 0),
                                   .db_addr = qp.record.address,
                                   .sq_wqe_count = kDepth,
                                   .rq_wqe_count = receives,
                                   .rq_wqe_shift = 6,
                                   .flags = input_.Below(2) * MLX5_QP_FLAG_SCATTER_CQE | dc,
                                   .sq_buf_addr = qp.rings.address + kRingBytes});
  }

  void PostReceive(Qp& qp) override {
    driver::Segment segment = Segment();
    segment.length = 10'000;
    const ByteSpan wqe = qp.rings.bytes.subspan(qp.receives++ % kDepth * kEntryBytes, kEntryBytes);
    driver::EncodeSegment(segment, wqe);
    driver::EncodeSegment({.key = mlx5::DataSegment::kEndOfListKey},
                          wqe.subspan(mlx5::DataSegment::kBytes));
    Set(qp.record.bytes, mlx5::QpRecord::kReceiveCounter, qp.receives);
  }

  // The descriptors have a target of their own, so these are plain.
  void PostSend(Qp& qp, const driver::Segment& remote) override {
    using enum mlx5::WqeOpcode;
    const driver::Segment local = Segment();
    const ByteSpan wqe =
        qp.rings.bytes.subspan(kRingBytes + qp.sends % kDepth * kEntryBytes, kEntryBytes);
    // The remote segment of a write is as long as a raw QP's Ethernet segment.
    const bool raw = qp.type == IBV_QPT_RAW_PACKET;
    driver::EncodeSend({.opcode = raw ? kWrite : input_.OneOf({kSend, kWrite, kRead}),
                        .segments = {&local, 1},
                        .remote_address = raw ? 0 : remote.address,
                        .rkey = raw ? 0 : remote.key},
                       wqe);
    if (raw) Set(wqe, mlx5::ControlSegment::kOpcode, kSend);
    Set(wqe, mlx5::ControlSegment::kIndex, qp.sends);
    Set(wqe, mlx5::ControlSegment::kQueue, qp.number);
    input_.MaybeDamage(8, wqe, std::endian::big);
    Set(qp.record.bytes, mlx5::QpRecord::kSendCounter, ++qp.sends);
    input_.MaybeDamage(16, qp.record.bytes, std::endian::big);
    Store(mlx5::UarLayout::kSend, wqe.first(sizeof(uint64_t)));
  }

  void Specialise() override {
    const Qp qp = SomeQp();
    if (input_.OneIn(3)) return devx_.Act(qp.handle);
    switch (input_.Below(12)) {
      case 10:
        return (void)Run(kExtended | IB_USER_VERBS_EX_CMD_MODIFY_CQ,
                         ib_uverbs_ex_modify_cq{cq_.Common(), IBV_CQ_ATTR_MODERATE, {4, 16}, 0});
      case 7:
        return ChangeQp(qp);
      case 8:
        return UseCardMemory();
      case 9:
        return (void)context_.RunProviderMethod(UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR,
                                                {pd_, input_.Below(3), input_.Below(2)},
                                                Bytes(SegmentToPrefetch()));
      case 0:
        Set(cq_record_.bytes, {32, 32}, input_.Number());
        return Store(mlx5::UarLayout::kArmCq, cq_record_.bytes);
      case 1:
        return (void)Run(
            IB_USER_VERBS_CMD_RESIZE_CQ,
            ib_uverbs_resize_cq{.cq_handle = cq_.Common(), .cqe = input_.Below(64)},
            Bytes(mlx5_ib_resize_cq{.buf_addr = program_.Allocate(Bus::kPageBytes).address,
                                    .cqe_size = input_.OneOf<uint16_t>({64, 128})}));
      case 2:
        return (void)Run(
            input_.OneOf({IB_USER_VERBS_CMD_ATTACH_MCAST, IB_USER_VERBS_CMD_DETACH_MCAST}),
            ib_uverbs_attach_mcast{.gid = {0xff}, .qp_handle = qp.handle});
      case 3:
        return (void)Run(IB_USER_VERBS_CMD_ALLOC_MW,
                         ib_uverbs_alloc_mw{.pd_handle = pd_, .mw_type = IBV_MW_TYPE_2});
      case 4:
        return (void)Run(IB_USER_VERBS_CMD_OPEN_QP,
                         ib_uverbs_open_qp{.pd_handle = xrcd_,
                                           .qpn = input_.OneOf({qp.number, qp.peer}),
                                           .qp_type = IBV_QPT_XRC_RECV});
      case 5:
        MakeSrq();
        Run(IB_USER_VERBS_CMD_MODIFY_SRQ, ib_uverbs_modify_srq{srq_, IBV_SRQ_LIMIT, 0, 1});
        return (void)Run(input_.OneOf({IB_USER_VERBS_CMD_QUERY_SRQ, IB_USER_VERBS_CMD_DESTROY_SRQ}),
                         ib_uverbs_query_srq{.srq_handle = srq_});
      case 6:
        qps_.push_back({.handle = MakeRssQp(),
                        .type = IBV_QPT_RAW_PACKET,
                        .rings = program_.Allocate(2 * kRingBytes)});
        return MakeFlow(qps_.back().handle);
      default:
        return MakeFlow(qp.handle);
    }
  }

  void ChangeQp(const Qp& qp) {
    const ib_uverbs_ex_modify_qp change{
        .base = {.qp_handle = qp.handle, .attr_mask = IBV_QP_RATE_LIMIT},
        .rate_limit = input_.OneOf({1000U, 0U, 2000U, UINT32_MAX})};
    Run(kExtended | IB_USER_VERBS_EX_CMD_MODIFY_QP, change,
        Bytes(mlx5_ib_modify_qp{.burst_info = {.max_burst_sz = input_.Below(2) * 4096}}));
  }

  ib_uverbs_sge SegmentToPrefetch() {
    const driver::Segment segment = Segment();
    return {segment.address, segment.length, segment.key};
  }

  void UseCardMemory() {
    const uint32_t block =
        context_.RunProviderMethod(UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC, {input_.Below(10'000)})
            .handle;
    context_.RunProviderMethod(
        UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG,
        {0, input_.Below(100), pd_, block, IBV_ACCESS_ZERO_BASED | IBV_ACCESS_LOCAL_WRITE});
    context_.RunProviderMethod(UVERBS_OBJECT_DM, MLX5_IB_METHOD_DM_QUERY, {block});
  }

  void MakeSrq() {
    if (xrcd_ == 0 || input_.OneIn(4)) {
      xrcd_ = Run(IB_USER_VERBS_CMD_OPEN_XRCD,
                  ib_uverbs_open_xrcd{.fd = input_.OneOf({0U, UINT32_MAX}), .oflags = O_CREAT})
                  .Common();
    }
    srq_ = Run(IB_USER_VERBS_CMD_CREATE_XSRQ,
               ib_uverbs_create_xsrq{.srq_type = input_.Below(2),
                                     .pd_handle = pd_,
                                     .max_wr = kDepth - 1,
                                     .max_sge = 1,
                                     .xrcd_handle = xrcd_,
                                     .cq_handle = cq_.Common()},
               Bytes(mlx5_ib_create_srq{.buf_addr = program_.Allocate(kRingBytes).address,
                                        .db_addr = Record().address}))
               .Common();
  }

  uint32_t MakeRssQp() {
    const uint32_t queue =
        Run(kExtended | IB_USER_VERBS_EX_CMD_CREATE_WQ,
            ib_uverbs_ex_create_wq{.pd_handle = pd_, .cq_handle = cq_.Common()},
            Bytes(mlx5_ib_create_wq{.buf_addr = program_.Allocate(kRingBytes).address,
                                    .db_addr = Record().address,
                                    .rq_wqe_count = kDepth,
                                    .rq_wqe_shift = 6}))
            .Common<ib_uverbs_ex_create_wq_resp>()
            .wq_handle;
    Run(kExtended | IB_USER_VERBS_EX_CMD_MODIFY_WQ,
        ib_uverbs_ex_modify_wq{.attr_mask = IBV_WQ_ATTR_STATE,
                               .wq_handle = queue,
                               .wq_state = input_.OneOf({1U, 2U, 0U})});
    if (input_.OneIn(8)) {
      Run(kExtended | IB_USER_VERBS_EX_CMD_DESTROY_WQ, ib_uverbs_ex_destroy_wq{0, queue});
    }
    const uint32_t table = Run(kExtended | IB_USER_VERBS_EX_CMD_CREATE_RWQ_IND_TBL,
                               std::array<uint32_t, 4>{0, 1, queue, queue})
                               .Common<ib_uverbs_ex_create_rwq_ind_table_resp>()
                               .ind_tbl_handle;
    return Run(kExtended | IB_USER_VERBS_EX_CMD_CREATE_QP,
               ib_uverbs_ex_create_qp{.pd_handle = pd_,
                                      .qp_type = IBV_QPT_RAW_PACKET,
                                      .comp_mask = IB_UVERBS_CREATE_QP_MASK_IND_TABLE,
                                      .rwq_ind_tbl_handle = table},
               Bytes(mlx5_ib_create_qp_rss{.rx_hash_fields_mask = 1 + input_.Below(255),
                                           .rx_hash_function = MLX5_RX_HASH_FUNC_TOEPLITZ,
                                           .rx_key_len = 40}))
        .Common();
  }

  void MakeFlow(uint32_t qp) {
    std::vector<uint8_t> specifications;
    const auto count = static_cast<uint8_t>(input_.Below(3));
    for (uint8_t i = 0; i < count; ++i) {
      const ib_uverbs_flow_spec_hdr header{
          .type = input_.OneOf<uint32_t>({IBV_FLOW_SPEC_ETH, IBV_FLOW_SPEC_IPV4, IBV_FLOW_SPEC_IPV6,
                                          IBV_FLOW_SPEC_TCP, IBV_FLOW_SPEC_ACTION_TAG,
                                          IBV_FLOW_SPEC_ACTION_DROP}),
          .size = static_cast<uint16_t>(8 + 8 * input_.Below(12))};
      process::Append(specifications, process::BytesOf(header));
      specifications.resize(specifications.size() + header.size - sizeof header);
    }
    input_.MaybeDamage(2, specifications);
    std::vector<uint8_t> request = Bytes(std::array{0U, qp});
    process::Append(request, process::BytesOf(ib_uverbs_flow_attr{
                                 .type = input_.Below(3),
                                 .size = static_cast<uint16_t>(specifications.size()),
                                 .num_of_specs = count,
                                 .port = process::uverbs::kPort}));
    process::Append(request, specifications);
    const auto flow = context_.Run(kExtended | IB_USER_VERBS_EX_CMD_CREATE_FLOW, request);
    if (input_.OneIn(4)) {
      Run(kExtended | IB_USER_VERBS_EX_CMD_DESTROY_FLOW, flow.Common<ib_uverbs_destroy_flow>());
    }
  }

  Devx devx_;
  Block records_;
  Block cq_record_;
  uint8_t type_ = IBV_QPT_RC;
  uint32_t srq_ = 0;
  uint32_t xrcd_ = 0;
};

class Efa : public Library {
 public:
  Efa(HostKernel& host, Program& program, Input& input) : Library(host, program, input) {}

 private:
  std::vector<uint8_t> ContextRequest() override {
    return Bytes(efa_ibv_alloc_ucontext_cmd{.comp_mask = EFA_ALLOC_UCONTEXT_CMD_COMP_MIN_SQ_WR});
  }

  std::vector<uint8_t> CqRequest() override {
    return Bytes(efa_ibv_create_cq{
        .cq_entry_size = 32, .num_sub_cqs = 1, .flags = static_cast<uint8_t>(input_.Below(4))});
  }

  std::vector<uint8_t> QpRequest(Qp& /*qp*/, ib_uverbs_ex_create_qp& wanted) override {
    wanted.qp_type = input_.OneIn(8) ? IBV_QPT_UD : IBV_QPT_DRIVER;
    return Bytes(efa_ibv_create_qp{.rq_ring_size = kDepth * efa::ReceiveEntry::kBytes,
                                   .sq_ring_size = kDepth * efa::SendEntry::kBytes});
  }

  void PostReceive(Qp& qp) override {
    using Receive = efa::ReceiveEntry;
    const auto places = qp.created.OfProvider<efa_ibv_create_qp_resp>();
    const driver::Segment segment = Segment();
    std::array<uint8_t, Receive::kBytes> entry{};
    Set(entry, Receive::kAddress, segment.address);
    Set(entry, Receive::kLength, 10'000);
    Set(entry, Receive::kLkey, segment.key);
    Set(entry, Receive::kFirst, true);
    Set(entry, Receive::kLast, true);
    Store(places.rq_mmap_key + qp.receives++ % kDepth * entry.size(), entry);
    Ring(places.rq_db_mmap_key + places.rq_db_offset, qp.receives);
  }

  void PostSend(Qp& qp, const driver::Segment& remote) override {
    const auto places = qp.created.OfProvider<efa_ibv_create_qp_resp>();
    const driver::Segment local = Segment();
    driver::EfaRequest request{.operation = static_cast<efa::Operation>(input_.Below(3))};
    request.ah = efa::AhNumber{ah_.OfProvider<efa_ibv_create_ah_resp>().efa_address_handle};
    request.qp = net::QpNumber{qp.peer};
    request.qkey = kQkey;
    request.segments = {&local, 1};
    request.remote_address = remote.address;
    request.rkey = remote.key;
    driver::EfaSendEntry entry = driver::Encode(request);
    Store(places.llq_desc_mmap_key + qp.sends++ % kDepth * entry.size(), entry);
    Ring(places.sq_db_mmap_key + places.sq_db_offset, qp.sends);
  }

  void Specialise() override {
    const auto places = cq_.OfProvider<efa_ibv_create_cq_resp>();
    Ring(places.db_mmap_key + places.db_off, input_.Below(16) | input_.Below(8) << 29);
  }

  void Ring(uint64_t doorbell, uint32_t value) { Store(doorbell, BytesOf(value)); }
};

class Rxe : public Library {
 public:
  Rxe(HostKernel& host, Program& program, Input& input) : Library(host, program, input) {}

 private:
  std::vector<uint8_t> ContextRequest() override { return {}; }
  std::vector<uint8_t> CqRequest() override { return {}; }
  std::vector<uint8_t> QpRequest(Qp& /*qp*/, ib_uverbs_ex_create_qp& wanted) override {
    wanted.qp_type = IBV_QPT_RC;
    return {};
  }

  template <typename Wqe>
  void Post(uint64_t ring, uint16_t& posted, Wqe wqe, const driver::Segment& segment) {
    constexpr size_t kSegmentAt = offsetof(Wqe, dma) + offsetof(rxe_dma_info, reserved) + 4;
    wqe.dma.length = segment.length;
    wqe.dma.num_sge = 1;
    std::vector<uint8_t> entry = Bytes(wqe);
    entry.resize(kSegmentAt);
    process::Append(entry, process::BytesOf(rxe_sge{segment.address, segment.length, segment.key}));
    uint32_t log_size = 0;
    program_.ReadFile(context_.file(), ring, BytesOf(log_size));
    Store(ring + sizeof(rxe_queue_buf) + (uint64_t{posted++ % kDepth} << log_size % 16), entry);
    uint32_t producer = posted % kDepth;
    Store(ring + offsetof(rxe_queue_buf, producer_index), BytesOf(producer));
  }

  void PostReceive(Qp& qp) override {
    driver::Segment segment = Segment();
    segment.length = 10'000;
    Post(qp.created.OfProvider<rxe_create_qp_resp>().rq_mi.offset, qp.receives, rxe_recv_wqe{},
         segment);
  }

  void PostSend(Qp& qp, const driver::Segment& remote) override {
    rxe_send_wqe wqe{};
    wqe.wr.opcode = input_.Below(IBV_WR_ATOMIC_FETCH_AND_ADD);
    wqe.wr.send_flags = input_.Below(16) ^ IBV_SEND_SIGNALED;
    wqe.wr.wr.rdma.remote_addr = remote.address;
    wqe.wr.wr.rdma.rkey = remote.key;
    Post(qp.created.OfProvider<rxe_create_qp_resp>().sq_mi.offset, qp.sends, wqe, Segment());
    Run(IB_USER_VERBS_CMD_POST_SEND, ib_uverbs_post_send{.qp_handle = qp.handle});
  }

  void Specialise() override {
    uint32_t consumer = input_.Below(64);
    Store(cq_.OfProvider<rxe_create_cq_resp>().mi.offset + offsetof(rxe_queue_buf, consumer_index),
          BytesOf(consumer));
    Run(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ, ib_uverbs_req_notify_cq{cq_.Common(), input_.Below(2)});
  }
};

}  // namespace

std::unique_ptr<Library> Library::Open(Make make, HostKernel& host, Program& program,
                                       Input& input) {
  std::unique_ptr<Library> library;
  if (make == Make::kRoce) library = std::make_unique<Mlx5>(host, program, input);
  if (make == Make::kEfa) library = std::make_unique<Efa>(host, program, input);
  if (make == Make::kNtb) library = std::make_unique<Rxe>(host, program, input);
  library->Start();
  return library;
}

}  // namespace weft::fuzz
