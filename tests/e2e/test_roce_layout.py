"""Compares each field in model/devices/mlx5/layout with the kernel's headers, by compiling both."""

import pathlib
import re
import subprocess

import pytest

from support import ROOT

LAYOUT = ROOT / "model/devices/mlx5/layout"

# Descriptors are C structures, whose members hold several fields: "FIELD MEMBER [MASK]".
DESCRIPTORS = {
    ("Cqe", "mlx5_cqe64"): """
        RssHash rss_hash_result; HashedIp rss_hash_type CQE_RSS_HTYPE_IP;
        HashedL4 rss_hash_type CQE_RSS_HTYPE_L4; Checksum check_sum; GrhPresent flags_rqpn 1<<28;
        NetworkHeader flags_rqpn 3<<24; SourceQp flags_rqpn 0xffffff; L4Ok hds_ip_ext CQE_L4_OK;
        L3Ok hds_ip_ext CQE_L3_OK; L2Ok hds_ip_ext CQE_L2_OK; VlanStripped l4_l3_hdr_type 1;
        L4Type l4_l3_hdr_type 7<<4; L3Type l4_l3_hdr_type 3<<2;
        VlanTag vlan_info; UserIndex srqn 0xffffff; Immediate immediate; ByteCount byte_cnt;
        Timestamp timestamp_h..timestamp_l; WqeOpcode sop_drop_qpn 0xff000000;
        Queue sop_drop_qpn 0xffffff; WqeCounter wqe_counter; Opcode op_own 0xf0;
        DataBefore op_own 8; DataInside op_own 4; Solicited op_own 2; Owner op_own 1;
        StridingWqe wqe_id; Filler byte_cnt 1u<<31; Strides byte_cnt 0x7fff0000""",
    ("Cqe", "mlx5_err_cqe"): "VendorSyndrome vendor_err_synd; Syndrome syndrome",
    ("Eqe", "mlx5_eqe"): """
        Type type; Subtype sub_type; CommandSlots data.cmd.vector;
        FailedCq data.cq_err.cqn 0xffffff; Port data.port.port 0xf0;
        CqSyndrome data.cq_err.syndrome; Queue data.comp.cqn 0xffffff;
        Queue data.qp_srq.qp_srq_n 0xffffff; QueueKind data.qp_srq.type; Owner owner 1""",
    ("CommandSlot", "mlx5_cmd_layout"): """
        InputLength inlen; InputMailbox in_ptr; Input in; Output out; OutputMailbox out_ptr;
        OutputLength outlen; Delivery status_own 0xfe; OwnedByDevice status_own 1""",
    ("CommandHeader", "mlx5_ifc_destroy_qp_in_bits"): """
        Opcode opcode; User uid; Modifier op_mod; Object qpn""",
    ("CommandHeader", "mlx5_ifc_create_qp_out_bits"): "Status status; Object qpn",
    ("Mad", "ib_smp"): "Response method 0x80; Status status; Attribute attr_id; Data data",
    ("ControlSegment", "mlx5_wqe_ctrl_seg"): """
        Index opmod_idx_opcode MLX5_WQE_CTRL_WQE_INDEX_MASK;
        Opcode opmod_idx_opcode MLX5_WQE_CTRL_OPCODE_MASK; Queue qpn_ds MLX5_WQE_CTRL_QPN_MASK;
        Octwords qpn_ds MLX5_WQE_CTRL_DS_MASK;
        Fence fm_ce_se MLX5_FENCE_MODE_STRONG_ORDERING|MLX5_FENCE_MODE_SMALL_AND_FENCE;
        Signalled fm_ce_se MLX5_WQE_CTRL_CQ_UPDATE; Solicited fm_ce_se MLX5_WQE_CTRL_SOLICITED;
        Immediate imm; Stream rsvd""",
    ("RemoteSegment", "mlx5_wqe_raddr_seg"): "Address raddr; Key rkey",
    ("XrcSegment", "mlx5_wqe_xrc_seg"): "Srq xrc_srqn 0xffffff",
    ("LinkSegment", "mlx5_wqe_srq_next_seg"): "Next next_wqe_index",
    ("AtomicSegment", "mlx5_wqe_atomic_seg"): "SwapOrAdd swap_add; Compare compare",
    ("DatagramSegment", "mlx5_av"): """
        DcKey key.dc_key;
        Qkey key.qkey.qkey; DestinationQp dqp_dct 0xffffff; Priority stat_rate_sl 7<<1;
        UdpSourcePort udp_sport; Mac rmac; TrafficClass tclass; HopLimit hop_limit;
        SourceGidIndex grh_gid_fl 0xff<<20; FlowLabel grh_gid_fl 0xfffff; Gid rgid""",
    ("DataSegment", "mlx5_wqe_data_seg"): """
        Inline byte_count MLX5_INLINE_SEG; Length byte_count MLX5_INLINE_SEG-1; Key lkey;
        Address addr""",
    ("EthernetSegment", "mlx5_wqe_eth_seg"): """
        L4Checksum cs_flags MLX5_ETH_WQE_L4_CSUM; L3Checksum cs_flags MLX5_ETH_WQE_L3_CSUM; Mss mss;
        InlineBytes inline_hdr.sz MLX5_WQE_INLINE_SEG_BYTE_COUNT_MASK""",
    ("UmrSegment", "mlx5_wqe_umr_ctrl_seg"): """
        Inline flags MLX5_UMR_INLINE; CheckFree flags MLX5_UMR_CHECK_FREE;
        CheckNotFree flags MLX5_UMR_CHECK_NOT_FREE; CheckQp flags 1<<3;
        SetsQp mkey_mask MLX5_MKEY_MASK_QPN;
        OffsetEnabled flags MLX5_UMR_TRANSLATION_OFFSET_EN; Octwords xlt_octowords;
        OffsetLow xlt_offset; OffsetHigh xlt_offset_47_16; SetsLength mkey_mask MLX5_MKEY_MASK_LEN;
        SetsPageSize mkey_mask MLX5_MKEY_MASK_PAGE_SIZE;
        SetsStart mkey_mask MLX5_MKEY_MASK_START_ADDR; SetsPd mkey_mask MLX5_MKEY_MASK_PD;
        BsfOctwords bsf_octowords; SetsErrorCount mkey_mask MLX5_MKEY_MASK_EN_SIGERR;
        SetsBsf mkey_mask MLX5_MKEY_MASK_BSF_EN;
        SetsRemoteInvalidate mkey_mask MLX5_MKEY_MASK_EN_RINVAL;
        SetsVariant mkey_mask MLX5_MKEY_MASK_KEY; SetsLocalWrite mkey_mask MLX5_MKEY_MASK_LW;
        SetsRemoteRead mkey_mask MLX5_MKEY_MASK_RR; SetsRemoteWrite mkey_mask MLX5_MKEY_MASK_RW;
        SetsRemoteAtomic mkey_mask MLX5_MKEY_MASK_A; SetsFree mkey_mask MLX5_MKEY_MASK_FREE""",
    ("Bsf", "mlx5_bsf"): """
        SameBlocks basic.bsf_size_sbs 1<<4; CheckMask basic.check_byte_mask;
        CopyMask basic.wire.copy_byte_mask; WireBlock basic.wire.bs_selector;
        MemoryBlock basic.mem.bs_selector; WireCrc basic.w_bfs_psv 0xff000000;
        MemoryCrc basic.m_bfs_psv 0xff000000; WireDif w_inl; MemoryDif m_inl""",
    ("BsfDif", "mlx5_bsf_inl"): """
        Valid vld_refresh MLX5_BSF_INL_VALID; ApplicationTag dif_apptag; ReferenceTag dif_reftag;
        GuardType sig_type; SeedOfOnes rp_inv_seed 1<<3;
        CountsBlocks dif_inc_ref_guard_check MLX5_BSF_INC_REFTAG;
        EscapeByBothTags dif_inc_ref_guard_check MLX5_BSF_APPREF_ESCAPE;
        EscapeByApplicationTag dif_inc_ref_guard_check MLX5_BSF_APPTAG_ESCAPE;
        ApplicationTagMask dif_app_bitmask_check""",
    ("SignatureErrorCqe", "mlx5_sig_err_cqe"): """
        ExpectedHigh expected_trans_sig; ActualHigh actual_trans_sig; ExpectedLow expected_reftag;
        ActualLow actual_reftag; BadGuard syndrome 1<<13; BadApplicationTag syndrome 1<<12;
        BadReferenceTag syndrome 1<<11; InMemory rsvd22 1; Key mkey; Offset err_offset""",
    ("PageFaultEqe", "mlx5_eqe"): """
        WqeIndex data.page_fault.wqe.wqe_index; WqeToken data.page_fault.wqe.token;
        Key data.page_fault.rdma.r_key; Length data.page_fault.rdma.rdma_op_len;
        Address data.page_fault.rdma.rdma_va; Kind data.page_fault.rdma.pftype_token 0xff000000;
        QueueOrToken data.page_fault.rdma.pftype_token 0xffffff""",
    ("MiniCqe", "mlx5_mini_cqe8"): """
        RssHash rx_hash_result; Checksum checksum; Stride stridx; ByteCount byte_cnt""",
    ("RepeatSegment", "mlx5_stride_block_ctrl_seg"): "Count repeat_count; Entries num_entries",
    ("RepeatEntry", "mlx5_stride_block_entry"): "Stride stride; Length bcount",
}
# The driver builds these with shifts, so no structure describes them.
WITHOUT_STRUCTURE = {"CqDoorbell", "EqDoorbell", "QpRecord", "CqRecord"}
# Only rdma-core and UCX know these.
WITHOUT_STRUCTURE |= {"LibraryFields"}

# Enough of the kernel for its structures to compile.
PRELUDE = """
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
typedef __u8 u8; typedef __u16 u16; typedef __u32 u32; typedef __u64 u64;
struct ib_grh {}; struct ib_ah {};
#define __packed __attribute__((packed))
#define __LITTLE_ENDIAN 1234
#define PAGE_SIZE 4096
#define BIT(n) (1ULL << (n))
#define BIT_ULL BIT
#define GENMASK(high, low) (BIT((high) + 1) - BIT(low))
#define struct_group(name, ...) struct { __VA_ARGS__ }
#define START(type, member) offsetof(struct type, member)
#define END(type, member) (START(type, member) + sizeof(((struct type*)0)->member))
static void Show(const char* name, long start, long end, u64 mask) {
  if (mask) start = end - 64 + __builtin_clzll(mask), end -= __builtin_ctzll(mask);
  printf("%s %ld %ld\\n", name, start, end - start);
}
"""


def kernel_headers():
    found = sorted(pathlib.Path("/usr/src").glob("linux-headers-6.12.*-common/include/linux/mlx5"))
    assert found, "the kernel's headers are missing; run tools/setup test"
    return found[-1]


def structures(text):
    """Each structure's name, the comment after its brace, and its body."""
    return re.findall(r"^struct (\w+) \{(?: +// (\w+))?(.*?)^\}", text, re.M | re.S)


def our_fields():
    """For each field: its structure, its name, and the structure's name in mlx5_ifc.h."""
    text = "".join(header.read_text() for header in sorted(LAYOUT.glob("*.h")))
    return [(struct, field, theirs) for struct, theirs, body in structures(text)
            for field in re.findall(r"constexpr (?:Field|Section) k(\w+)\{", body)]


def places(directory, source, *compiler):
    """Runs a program that prints lines of a name, a first bit and a width."""
    program = directory / "places"
    subprocess.run([*compiler, "-w", "-o", program, "-"], input=source, text=True, check=True)
    lines = subprocess.check_output([program], text=True).splitlines()
    return [(name, (int(bit), int(width))) for name, bit, width in map(str.split, lines)]


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    source = "".join(f'#include "{header}"\n' for header in sorted(LAYOUT.glob("*.h")))
    source += "#include <cstdio>\nusing namespace weft::mlx5;\nint main() {\n"
    for struct, field, _ in our_fields():
        name = f"{struct}::k{field}"
        source += f'printf("{struct}.{field} %u %u\\n", {name}.bit, {name}.width);\n'
    return dict(places(tmp_path_factory.mktemp("ours"), source + "}", "clang++-19", "-std=c++20",
                       "-xc++", f"-I{ROOT}"))


def show(name, struct, member, mask="0"):
    if member.endswith("[]"):
        return f'Show("{name}", START({struct}, {member[:-2]}), START({struct}, {member[:-2]}), 0);'
    scale = 1 if struct.startswith("mlx5_ifc_") else 8  # There, a byte stands for a bit.
    first, _, last = member.partition("..")
    return (f'Show("{name}", {scale} * START({struct}, {first}), '
            f'{scale} * END({struct}, {last or first}), {mask});\n')


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    text = "".join((kernel_headers() / f"{name}.h").read_text()
                   for name in ("mlx5_ifc_fpga", "mlx5_ifc", "device", "qp", "../../rdma/ib_smi"))
    text = re.sub(r"^#include .*?$|^static inline .*?^\}|^struct mlx5_core_\w+ \{.*?^\};", "", text,
                  flags=re.M | re.S)
    text = re.sub(r"DECLARE_FLEX_ARRAY\((.*), (\w+)\)", r"\1 \2[0]", text)
    members = {name: re.findall(r"(\w+(?:\[\])?)(?:\[[^]]+\])*;", body)
               for name, _, body in structures(text)}
    calls = ""
    for struct, field, name in our_fields():
        for member in members[f"mlx5_ifc_{name}_bits"] if name else []:
            if re.sub(r"[][_]", "", member).lower() == field.lower():
                calls += show(f"{struct}.{field}", f"mlx5_ifc_{name}_bits", member)
    for (struct, name), fields in DESCRIPTORS.items():
        for field, *place in map(str.split, fields.split(";")):
            calls += show(f"{struct}.{field}", name, *place)
    return places(tmp_path_factory.mktemp("theirs"), f"{PRELUDE}{text}int main() {{{calls}}}",
                  "clang-19", "-xc")


def test_every_field_has_a_counterpart_in_the_kernel(ours, theirs):
    expected = {name for name in ours if name.split(".")[0] not in WITHOUT_STRUCTURE}
    assert expected
    missing = sorted(expected - dict(theirs).keys())
    assert not missing, " ".join(missing)


def test_every_field_lies_where_the_kernel_has_it(ours, theirs):
    # A section of width zero takes all the rest.
    wrong = [f"{name} is {ours[name]}, and in the kernel {(bit, width)}"
             for name, (bit, width) in theirs if ours[name] not in ((bit, width), (bit, 0))]
    assert not wrong, "\n".join(wrong)
