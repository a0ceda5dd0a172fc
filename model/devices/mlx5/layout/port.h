// The port's context, registers and statistics. Data only.
//
// Beside each structure stands its name in the driver's mlx5_ifc.h, whose field names it keeps.
#pragma once

#include <cstdint>

#include "model/core/field.h"

namespace weft::mlx5 {

struct VportContext {  // nic_vport_context
  static constexpr Field kRoceEn{0x1f, 1};
  static constexpr Field kMtu{0x130, 16};
  static constexpr Field kSystemImageGuid{0x140, 64};
  static constexpr Field kPortGuid{0x180, 64};
  static constexpr Field kNodeGuid{0x1c0, 64};
  static constexpr Section kPermanentAddress{0x7a0, 0x40};
};

struct MacLayout {  // mac_address_layout
  static constexpr Field kMacAddr4732{0x10, 16};
};

struct QueryVportOut {  // query_nic_vport_context_out
  static constexpr Section kNicVportContext{0x80, 0x800};
};

struct ModifyVportIn {  // modify_nic_vport_context_in
  static constexpr Section kFieldSelect{0x60, 0x20};
  static constexpr Section kNicVportContext{0x800, 0x800};
};

struct VportFields {  // modify_nic_vport_field_select
  static constexpr Field kMtu{0x19, 1};
  static constexpr Field kPermanentAddress{0x1c, 1};
  static constexpr Field kRoceEn{0x1e, 1};
};

struct VportStateOut {  // query_vport_state_out
  static constexpr Field kAdminState{0x78, 4};
  static constexpr Field kState{0x7c, 4};
};

struct PkeyOut {  // query_hca_vport_pkey_out
  static constexpr Section kPkey{0x80};
};

struct Pkey {  // pkey
  static constexpr Field kPkey{0x10, 16};
};

// The answer places its datagram alike.
struct MadCommand {  // mad_ifc_in
  static constexpr Section kMad{0x80};
};

// A subnet management datagram, from the InfiniBand standard.
struct Mad {
  static constexpr Field kResponse{24, 1};
  static constexpr Field kStatus{32, 16};
  static constexpr Field kAttribute{128, 16};
  static constexpr Section kData{512, 512};

  static constexpr uint32_t kNodeDescription = 0x10;
  static constexpr uint32_t kUnsupportedAttribute = 0xc;
};

// The answer places the data alike.
struct AccessRegister {  // access_register_in
  static constexpr Field kRegisterId{0x50, 16};
  static constexpr Section kRegisterData{0x80};
};

struct Ptys {  // ptys_reg
  static constexpr Field kEthProtoCapability{0x60, 32};
  static constexpr Field kEthProtoAdmin{0xc0, 32};
  static constexpr Field kEthProtoOper{0x120, 32};
  static constexpr Field kExtEthProtoCapability{0x40, 32};
  static constexpr Field kExtEthProtoAdmin{0xa0, 32};
  static constexpr Field kExtEthProtoOper{0x100, 32};
};

struct Pcam {  // pcam_reg
  static constexpr Section kPortAccessRegCapMask{0x40, 0x80};
  static constexpr Section kFeatureCapMask{0x140, 0x80};
};

struct PortRegisters {  // pcam_regs_5000_to_507f
  static constexpr Field kPpcnt{0x77, 1};
};

struct PortFeatures {  // pcam_enhanced_features
  static constexpr Field kPtysExtendedEthernet{0x72, 1};
};

struct Paos {  // paos_reg
  static constexpr Field kAdminStatus{0x14, 4};
  static constexpr Field kOperStatus{0x1c, 4};
};

struct Pmtu {  // pmtu_reg
  static constexpr Field kMaxMtu{0x20, 16};
  static constexpr Field kAdminMtu{0x40, 16};
  static constexpr Field kOperMtu{0x60, 16};
};

struct Pfcc {  // pfcc_reg
  static constexpr Field kPfctx{0x48, 8};
  static constexpr Field kPfcrx{0x68, 8};
};

struct Ppcnt {  // ppcnt_reg
  static constexpr Field kGrp{0x1a, 6};
  static constexpr Section kCounterSet{0x40, 0x7c0};
};

// Here and below, a counter's low half follows its high half.
struct Ieee8023Counters {  // eth_802_3_cntrs_grp_data_layout
  static constexpr Field kAFramesTransmittedOkHigh{0x0, 32};
  static constexpr Field kAFramesReceivedOkHigh{0x40, 32};
  static constexpr Field kAFrameCheckSequenceErrorsHigh{0x80, 32};
  static constexpr Field kAOctetsTransmittedOkHigh{0x100, 32};
  static constexpr Field kAOctetsReceivedOkHigh{0x140, 32};
  static constexpr Field kAPauseMacCtrlFramesReceivedHigh{0x440, 32};
  static constexpr Field kAPauseMacCtrlFramesTransmittedHigh{0x480, 32};
};

struct Rfc2863Counters {  // eth_2863_cntrs_grp_data_layout
  static constexpr Field kIfInDiscardsHigh{0x80, 32};
  static constexpr Field kIfOutErrorsHigh{0x200, 32};
};

struct Rfc2819Counters {  // eth_2819_cntrs_grp_data_layout
  static constexpr Field kEtherStatsOversizePktsHigh{0x1c0, 32};
};

struct PhysicalCounters {  // phys_layer_cntrs
  static constexpr Field kLinkDownEvents{0x600, 32};
};

struct InfinibandPortCounters {  // ib_port_cntrs_grp_data_layout
  static constexpr Field kLinkDownedCounter{0x18, 8};
  static constexpr Field kPortRcvErrors{0x20, 16};
  static constexpr Field kPortXmitDiscards{0x50, 16};
};

struct CongestionCounters {  // query_cong_statistics_out
  static constexpr Field kRpCnpIgnoredHigh{0xc0, 32};
  static constexpr Field kRpCnpHandledHigh{0x100, 32};
  static constexpr Field kNpEcnMarkedRocePacketsHigh{0x2a0, 32};
  static constexpr Field kNpCnpSentHigh{0x2e0, 32};
};

struct VportCounters {  // query_vport_counter_out
  static constexpr Section kReceivedIbUnicast{0x180, 0x80};
  static constexpr Section kTransmittedIbUnicast{0x200, 0x80};
  static constexpr Section kReceivedEthBroadcast{0x380, 0x80};
  static constexpr Section kTransmittedEthBroadcast{0x400, 0x80};
  static constexpr Section kReceivedEthUnicast{0x480, 0x80};
  static constexpr Section kTransmittedEthUnicast{0x500, 0x80};
  static constexpr Section kReceivedEthMulticast{0x580, 0x80};
  static constexpr Section kTransmittedEthMulticast{0x600, 0x80};
};

struct TrafficCounter {  // traffic_counter
  static constexpr Field kPackets{0x0, 64};
  static constexpr Field kOctets{0x40, 64};
};

struct QueryQCounterIn {  // query_q_counter_in
  static constexpr Field kCounterSetId{0xf8, 8};
};

struct QCounters {  // query_q_counter_out
  static constexpr Field kRxWriteRequests{0x80, 32};
  static constexpr Field kRxReadRequests{0xc0, 32};
  static constexpr Field kRxAtomicRequests{0x100, 32};
  static constexpr Field kRxDctConnect{0x140, 32};
  static constexpr Field kOutOfBuffer{0x180, 32};
  static constexpr Field kOutOfSequence{0x1c0, 32};
  static constexpr Field kDuplicateRequest{0x200, 32};
  static constexpr Field kRnrNakRetryErr{0x240, 32};
  static constexpr Field kPacketSeqErr{0x280, 32};
  static constexpr Field kImpliedNakSeqErr{0x2c0, 32};
  static constexpr Field kLocalAckTimeoutErr{0x300, 32};
  static constexpr Field kReqRnrRetriesExceeded{0x380, 32};
  static constexpr Field kRespLocalLengthError{0x3c0, 32};
  static constexpr Field kRespCqeError{0x480, 32};
  static constexpr Field kReqCqeError{0x4a0, 32};
  static constexpr Field kReqRemoteInvalidRequest{0x500, 32};
  static constexpr Field kReqRemoteAccessErrors{0x540, 32};
  static constexpr Field kRespRemoteAccessErrors{0x560, 32};
  static constexpr Field kReqTransportRetriesExceeded{0x5a0, 32};
  static constexpr Field kRespCqeFlushError{0x5e0, 32};
  static constexpr Field kReqCqeFlushError{0x600, 32};
  static constexpr Field kRoceAdpRetrans{0x640, 32};
};

}  // namespace weft::mlx5
