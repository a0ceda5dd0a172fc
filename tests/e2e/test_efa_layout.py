"""Compares each field in model/devices/efa/layout with the driver's source, by compiling both."""

import os
import pathlib
import re
import subprocess

from support import ROOT

LAYOUT = sorted((ROOT / "model/devices/efa/layout").glob("*.h"))

# For one of our structures and one of the driver's, without its efa_: "FIELD MEMBER [MASK]". A mask
# is the name of the driver's, or its end, and applies to the member.
FEATURE = "admin_get_feature_resp u."
FIELDS = {
    ("AdminEntry", "admin_aq_common_desc "): """Id command_id COMMAND_ID; Opcode opcode;
        Phase flags PHASE; HasBuffer flags CTRL_DATA; BufferIsIndirect flags CTRL_DATA_INDIRECT""",
    ("AdminEntry", "admin_acq_common_desc "): "StatusOut status; ConsumerOut sq_head_indx",
    ("AdminEntry", "admin_destroy_ah_cmd "): "Number ah",
    ("AdminEntry", "admin_dereg_mr_cmd "): "Handle l_key",
    ("AdminEntry", "admin_alloc_pd_resp "): "NumberOut pd",
    ("ControlBuffer", "admin_ctrl_buff_info "): "Length length; Address address",
    ("CreateQpEntry", "admin_create_qp_cmd "): """Pd pd; Type qp_type; Flags flags; Uar uar;
        ReceiveRing rq_base_addr; SendCq send_cq_idx; ReceiveCq recv_cq_idx;
        SendRingBytes qp_alloc_size.send_queue_ring_size;
        ReceiveRingBytes qp_alloc_size.recv_queue_ring_size""",
    ("CreateQpEntry", "admin_create_qp_resp "): """HandleOut qp_handle; NumberOut qp_num;
        SendSubCqOut send_sub_cq_idx; ReceiveSubCqOut recv_sub_cq_idx; SendDoorbellOut sq_db_offset;
        ReceiveDoorbellOut rq_db_offset; SendRingOut llq_descriptors_offset""",
    ("ModifyQpEntry", "admin_modify_qp_cmd "): """HasState modify_mask QP_STATE; Handle qp_handle;
        HasQkey modify_mask QKEY; HasPsn modify_mask SQ_PSN; HasRnrRetry modify_mask RNR_RETRY;
        State qp_state; Qkey qkey; Psn sq_psn; RnrRetry rnr_retry""",
    ("QueryQpEntry", "admin_query_qp_resp "): """StateOut qp_state; QkeyOut qkey; PsnOut sq_psn;
        DrainingOut sq_draining; RnrRetryOut rnr_retry""",
    ("AhEntry", "admin_create_ah_cmd "): "Pd pd",
    ("RegMrEntry", "admin_reg_mr_cmd "): """Pd pd; Length mr_length; Start iova;
        LogPageSize flags PHYS_PAGE_SIZE_SHIFT; Physical flags MEM_ADDR_PHY_MODE_EN;
        LocalWrite permissions LOCAL_WRITE_ENABLE; RemoteWrite permissions REMOTE_WRITE_ENABLE;
        RemoteRead permissions REMOTE_READ_ENABLE""",
    ("RegMrEntry", "admin_reg_mr_resp "): "LkeyOut l_key; RkeyOut r_key",
    ("CreateCqEntry", "admin_create_cq_cmd "): """Interrupts cq_caps_1 INTERRUPT_MODE_ENABLED;
        Virtual cq_caps_1 VIRT; EntryWords cq_caps_2 CQ_ENTRY_SIZE_WORDS; Depth cq_depth; Eq eqn;
        WithSourceGid cq_caps_2 SET_SRC_ADDR; Ring cq_ba; SubCqs num_sub_cqs; Uar uar""",
    ("CreateCqEntry", "admin_create_cq_resp "): """DepthOut cq_actual_depth; DoorbellOut db_offset;
        HasDoorbellOut flags DB_VALID""",
    ("CreateEqEntry", "admin_create_eq_cmd "): """Depth depth; Vector msix_vec; Ring ba;
        EntryWords caps ENTRY_SIZE_WORDS""",
    ("StatsEntry", "admin_aq_get_stats_cmd "): "Type type; Scope scope",
    ("FeatureEntry", "admin_get_feature_cmd "): "Feature feature_common.feature_id",
    ("DeviceFeature", FEATURE + "device_attr."): """FeaturesOut supported_features;
        PageSizesOut page_size_cap; AdminApiVersionOut admin_api_version; DoorbellBarOut db_bar;
        PhysicalAddressBitsOut phys_addr_width; VirtualAddressBitsOut virt_addr_width;
        RdmaReadOut device_caps EFA_ADMIN_FEATURE_DEVICE_ATTR_DESC_RDMA_READ;
        RnrRetryOut device_caps EFA_ADMIN_FEATURE_DEVICE_ATTR_DESC_RNR_RETRY;
        RdmaWriteOut device_caps EFA_ADMIN_FEATURE_DEVICE_ATTR_DESC_RDMA_WRITE;
        MaxRdmaBytesOut max_rdma_size""",
    ("QueuesFeature", FEATURE + "queue_attr."): """QpsOut max_qp; SendDepthOut max_sq_depth;
        InlineBytesOut inline_buf_size; ReceiveDepthOut max_rq_depth; CqsOut max_cq; PdsOut max_pd;
        CqDepthOut max_cq_depth; SubCqsOut sub_cqs_per_cq; MinSendDepthOut min_sq_depth;
        SendSegmentsOut max_wr_send_sges; ReceiveSegmentsOut max_wr_recv_sges; RegionsOut max_mr;
        RegionPagesOut max_mr_pages; AhsOut max_ah; SendRingBytesOut max_llq_size;
        RdmaSegmentsOut max_wr_rdma_sges; SendBatchOut max_tx_batch""",
    ("NetworkFeature", FEATURE + "network_attr."): "MtuOut mtu",
    ("EventQueuesFeature", FEATURE + "event_queue_attr."): """EqsOut max_eq; DepthOut max_eq_depth;
        CompletionEventsOut event_bitmask EFA_ADMIN_CREATE_EQ_CMD_COMPLETION_EVENTS""",
    ("HintsFeature", FEATURE + "hw_hints."): "ReadTimeoutMsOut mmio_read_timeout",
    ("AsyncEventsFeature",
     FEATURE + "aenq."): """
        SupportedOut supported_groups; EnabledOut enabled_groups""",
    ("AsyncEventsFeature", "admin_set_feature_cmd "): "Enabled u.aenq.enabled_groups",
    ("AsyncEntry", "admin_aenq_common_desc "): """Group group; Phase flags PHASE;
        Timestamp timestamp_low..timestamp_high""",
    ("EventEntry", "admin_eqe "): "Phase common PHASE; Cq u.comp_event.cqn",
    ("ReadResponse", "admin_mmio_req_read_less_resp "): "Request req_id..reg_off; Value reg_val",
    ("SendEntry",
     "io_tx_meta_desc "): """
        RequestId req_id; Operation ctrl1 OP_TYPE; Ah ah; Qkey qkey;
        HasImmediate ctrl1 HAS_IMM; Inline ctrl1 INLINE_MSG; IsMeta ctrl1 META_DESC; Length length;
        First ctrl2 FIRST; Last ctrl2 LAST; Signalled ctrl2 COMP_REQ; DestinationQp dest_qp_num;
        Immediate immediate_data; Phase ctrl2 PHASE""",
    ("SendSegment",
     "io_tx_buf_desc "): """
        Length length; Lkey lkey LKEY; Address buf_addr_lo..buf_addr_hi""",
    ("SendSegment", "io_remote_mem_addr "): "Rkey rkey",
    ("ReceiveEntry", "io_rx_desc "): """Address buf_addr_lo..buf_addr_hi; RequestId req_id;
        Length length; Lkey lkey_ctrl LKEY; First lkey_ctrl FIRST; Last lkey_ctrl LAST""",
    ("CompletionEntry", "io_cdesc_common "): """RequestId req_id; Status status; Phase flags PHASE;
        Queue flags Q_TYPE; HasImmediate flags HAS_IMM; Operation flags OP_TYPE; Qp qp_num""",
    ("CompletionEntry", "io_rx_cdesc_ex "): """Length base.length; Ah base.ah; Immediate base.imm;
        SourceQp base.src_qp_num; LengthHigh u.rdma_write.length_hi""",
    ("VersionRegister", "regs_version "): "Minor word MINOR_VERSION; Major word MAJOR_VERSION",
    ("CapsRegister", "regs_caps "): "ResetTimeout word RESET_TIMEOUT; DmaWidth word DMA_ADDR_WIDTH",
    ("QueueCapsRegister",
     "regs_acq_caps "): """
        Depth word ACQ_DEPTH; EntryBytes word ACQ_ENTRY_SIZE;
        Vector word ACQ_MSIX_VECTOR""",
    ("ControlRegister", "regs_dev_ctl "): "Reset word DEV_RESET; Reason word RESET_REASON",
    ("StatusRegister",
     "regs_dev_sts "): """
        Ready word READY; ResetInProgress word RESET_IN_PROGRESS;
        FatalError word FATAL_ERROR""",
    ("EqDoorbell", "regs_eq_db "): "Eq word EQN; Arm word ARM",
    ("ReadRequest", "regs_mmio_reg_read "): "Id word REQ_ID; Offset word REG_OFF",
}
# Only libefa writes the doorbells, and the rest came after Linux 6.12.
NOT_IN_THE_DRIVER = {"QueueDoorbell", "CqDoorbell", "LongAdminEntry", "NewerFields"}

PRELUDE = """
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdio>
using u8 = uint8_t; using u16 = uint16_t; using u32 = uint32_t; using u64 = uint64_t;
struct efa_common_mem_addr { u32 low, high; };
#define BIT(n) (1ULL << (n))
#define GENMASK(high, low) (BIT((high) + 1) - BIT(low))
#define END(type, member) (offsetof(type, member) + sizeof(((type*)0)->member))
void Compare(const char* name, auto ours, u64 start, u64 end, u64 mask) {
  if (ours.byte * 8 + ours.low != start * 8 + (mask ? std::countr_zero(mask) : 0) ||
      ours.width != (mask ? std::popcount(mask) : 8 * (end - start))) puts(name);
}
"""


def driver_source(weft):
    cache = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache")
    pattern = "weft/guest-*/source/drivers/infiniband/hw/efa"
    if not any(cache.glob(pattern)):
        weft("run", "--vm", "--device", "efa", "--", "true", timeout=900).expect()
    return max(cache.glob(pattern))


def test_every_field_lies_where_the_driver_has_it(weft):
    driver = driver_source(weft)
    headers = [*LAYOUT,
               *(driver / f"efa_{name}_defs.h" for name in ("admin", "admin_cmds", "io", "regs"))]
    source = PRELUDE + "".join(f'#include "{header}"\n' for header in headers) + "int main() {\n"
    compared = set()
    for (ours, theirs), fields in FIELDS.items():
        name, path = f"efa_{theirs}".split(" ")
        if name.startswith("efa_regs"):
            source += f"struct {name} {{ u32 word; }};\n"
        for field, member, *masks in map(str.split, fields.split(";")):
            first, _, last = member.partition("..")
            mask = next((f"{mask}_MASK" if mask.startswith("EFA_")
                         else f"{name.upper()}_{mask}_MASK"
                         for mask in masks), "0")
            source += (f'Compare("{ours}.{field}", weft::efa::{ours}::k{field}, '
                       f"offsetof({name}, {path}{first}), "
                       f"END({name}, {path}{last or first}), {mask});\n")
            compared.add((ours, field))
    subprocess.run(["clang++-19", "-std=c++20", "-w", "-xc++", f"-I{ROOT}", "-o", "compare", "-"],
                   input=source + "}", text=True, cwd=weft.directory, check=True)
    assert subprocess.check_output([weft.directory / "compare"], text=True) == ""

    text = "".join(header.read_text() for header in LAYOUT)
    declared = {(struct, field) for struct,
                body in re.findall(r"^struct (\w+) \{(.*?)^\}", text, re.M | re.S)
                for field in re.findall(r"static constexpr Bits k(\w+)", body)}
    assert {struct for struct, _ in declared - compared} == NOT_IN_THE_DRIVER
