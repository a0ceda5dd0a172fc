// Ethernet queues and their steering. Data only.
//
// Beside each structure stands its name in the driver's mlx5_ifc.h, whose field names it keeps.
#pragma once

#include <cstdint>

#include "model/core/field.h"

namespace weft::mlx5 {

struct WqContext {  // wq
  static constexpr Field kWqType{0x0, 4};
  static constexpr Field kWqSignature{0x4, 1};
  static constexpr Field kPageOffset{0x2b, 5};
  static constexpr Field kLwm{0x30, 16};
  static constexpr Field kPd{0x48, 24};
  static constexpr Field kUarPage{0x68, 24};
  static constexpr Field kDbrAddr{0x80, 64};
  static constexpr Field kLogWqStride{0x10c, 4};
  static constexpr Field kLogWqPgSz{0x113, 5};
  static constexpr Field kLogWqSz{0x11b, 5};
  static constexpr Field kWqUmemValid{0x121, 1};
  static constexpr Field kLogWqeNumOfStrides{0x134, 4};
  static constexpr Field kTwoByteShiftEn{0x138, 1};
  static constexpr Field kLogWqeStrideSize{0x13d, 3};
  static constexpr Field kDbrUmemId{0x140, 32};
  static constexpr Field kWqUmemId{0x160, 32};
  static constexpr Field kWqUmemOffset{0x180, 64};
  static constexpr Section kPas{0x600};
  static constexpr uint32_t kLinked = 0;

  static constexpr uint32_t kCyclic = 1;
  static constexpr uint32_t kCyclicStriding = 3;
};

struct SqContext {  // sqc
  static constexpr Field kState{0x8, 4};
  static constexpr Field kUserIndex{0x28, 24};
  static constexpr Field kCqn{0x48, 24};
  static constexpr Field kPacketPacingRateLimitIndex{0xf0, 16};
  static constexpr Field kTisNum0{0x168, 24};
  static constexpr Section kWq{0x180};
};

struct TisContext {  // tisc
  static constexpr Field kTransportDomain{0x128, 24};
};

struct RqContext {  // rqc
  static constexpr Field kVsd{0x3, 1};
  static constexpr Field kMemRqType{0x4, 4};
  static constexpr Field kState{0x8, 4};
  static constexpr Field kFlushInErrorEn{0xd, 1};
  static constexpr Field kUserIndex{0x28, 24};
  static constexpr Field kCqn{0x48, 24};
  static constexpr Field kCounterSetId{0x60, 8};
  static constexpr Section kWq{0x180};
};

struct RmpContext {  // rmpc
  static constexpr Field kState{0x8, 4};
  static constexpr Section kWq{0x180};

  static constexpr uint32_t kReady = 1;
};

// Commands that create and modify SQs, RQs, RMPs, RQTs, TIRs and TISes place these alike.
struct QueueCommand {  // modify_rq_in
  static constexpr Field kRqState{0x40, 4};
  static constexpr Field kModifyBitmask{0x80, 64};
  static constexpr Section kCtx{0x100};

  static constexpr uint64_t kSetsRateLimit = 1 << 0;  // Of an SQ.
  static constexpr uint64_t kSetsVlanStripping = 1 << 1;
};

struct RqtContext {  // rqtc
  static constexpr Field kRqtActualSize{0xd0, 16};

  static constexpr Section kRqNum{0x780};
};

struct TirContext {  // tirc
  static constexpr Field kDispType{0x20, 4};
  static constexpr Field kPacketMergeMask{0x94, 4};
  static constexpr Field kInlineRqn{0xe8, 24};
  static constexpr Field kIndirectTable{0x108, 24};
  static constexpr Field kRxHashFn{0x120, 4};
  static constexpr Field kSelfLbBlock{0x126, 2};
  static constexpr Field kTransportDomain{0x128, 24};
  static constexpr Section kRxHashToeplitzKey{0x140, 0x140};
  static constexpr Section kRxHashFieldSelectorOuter{0x280, 0x20};

  // Despite the field's name, a bit that is set lets frames through.
  static constexpr uint32_t kOwnMulticast = 2;
};

struct TirFields {  // modify_tir_bitmask
  static constexpr Field kSelfLbEn{0x3b, 1};
  static constexpr Field kHash{0x3d, 1};
};

struct ModifyTirIn {  // modify_tir_in
  static constexpr Section kBitmask{0x80, 0x40};
};

struct QueryTisOut {  // query_tis_out
  static constexpr Section kTisContext{0x80, 0x500};
};

struct HashFields {  // rx_hash_field_select
  static constexpr Field kSelectedFields{0x2, 30};

  static constexpr uint32_t kSourceIp = 1 << 0;
  static constexpr uint32_t kDestinationIp = 1 << 1;
  static constexpr uint32_t kSourcePort = 1 << 2;
  static constexpr uint32_t kDestinationPort = 1 << 3;
};

// Every steering command places the table's type and number alike.
struct FlowTableCommand {  // modify_flow_table_in
  static constexpr Field kTableType{0x80, 8};
  static constexpr Field kTableId{0xa8, 24};
  static constexpr Section kFlowTableContext{0xc0, 0x140};
};

struct FlowTableContext {  // flow_table_context
  static constexpr Field kTableMissAction{0x4, 4};
  static constexpr Field kTableMissId{0x28, 24};
};

struct CreateGroupIn {  // create_flow_group_in
  static constexpr Field kMatchCriteriaEnable{0x1f8, 8};
  static constexpr Section kMatchCriteria{0x200, 0x1000};
};

struct DestroyGroupIn {  // destroy_flow_group_in
  static constexpr Field kGroupId{0xc0, 32};
};

struct FlowEntryCommand {  // set_fte_in
  static constexpr Field kFlowIndex{0x100, 32};
  static constexpr Section kFlowContext{0x200};
};

struct FlowContext {  // flow_context
  static constexpr Field kGroupId{0x20, 32};
  static constexpr Field kFlowTag{0x48, 24};
  static constexpr Field kAction{0x70, 16};
  static constexpr Field kDestinationListSize{0x88, 24};
  static constexpr Field kFlowCounterListSize{0xa8, 24};
  static constexpr Field kPacketReformatId{0xc0, 32};
  static constexpr Section kMatchValue{0x200, 0x1000};
  static constexpr Section kDestination{0x1800};

  static constexpr uint32_t kAllow = 1;
  static constexpr uint32_t kDrop = 2;
  static constexpr uint32_t kForward = 4;
  static constexpr uint32_t kCount = 8;
  static constexpr uint32_t kReformat = 0x10;
};

struct AllocReformatIn {  // alloc_packet_reformat_context_in
  static constexpr Section kPacketReformatContext{0xe0};
};

struct ReformatContext {  // packet_reformat_context_in
  static constexpr Field kReformatType{0x0, 8};
  static constexpr Field kReformatDataSize{0x16, 10};
  static constexpr Section kReformatData{0x30};

  static constexpr uint32_t kL2ToL2Tunnel = 2;
};

struct FlowDestination {  // dest_format_struct
  static constexpr Field kDestinationType{0x0, 8};
  static constexpr Field kDestinationId{0x8, 24};

  static constexpr uint32_t kBytes = 8;
  static constexpr uint32_t kTable = 1;
  static constexpr uint32_t kTir = 2;
};

struct HeaderMatch {  // fte_match_set_lyr_2_4
  static constexpr Field kSmac4716{0x0, 32};
  static constexpr Field kEthertype{0x30, 16};
  static constexpr Field kDmac4716{0x40, 32};
  static constexpr Field kFirstPrio{0x70, 3};
  static constexpr Field kFirstVid{0x74, 12};
  static constexpr Field kIpProtocol{0x80, 8};
  static constexpr Field kIpDscp{0x88, 6};
  static constexpr Field kIpEcn{0x8e, 2};
  static constexpr Field kCvlanTag{0x90, 1};
  static constexpr Field kIpVersion{0x93, 4};
  static constexpr Field kTcpSport{0xa0, 16};
  static constexpr Field kTcpDport{0xb0, 16};
  static constexpr Field kUdpSport{0xe0, 16};
  static constexpr Field kUdpDport{0xf0, 16};
  static constexpr Section kSrcIpv4SrcIpv6{0x100, 0x80};
  static constexpr Section kDstIpv4DstIpv6{0x180, 0x80};

  static constexpr uint32_t kBytes = 64;
};

struct AllocFlowCounterIn {  // alloc_flow_counter_in
  static constexpr Field kFlowCounterBulkLogSize{0x73, 5};
  static constexpr Field kFlowCounterBulk{0x78, 8};
};

struct QueryFlowCounterIn {  // query_flow_counter_in
  static constexpr Field kClear{0xc0, 1};
  static constexpr Field kNumOfCounters{0xd0, 16};
  static constexpr Field kFlowCounterId{0xe0, 32};
};

struct QueryFlowCounterOut {  // query_flow_counter_out
  static constexpr Section kFlowStatistics{0x80};
};

struct RateLimitIn {  // set_pp_rate_limit_in
  static constexpr Field kRateLimitIndex{0x50, 16};
  static constexpr Section kCtx{0x80, 0x180};
};

struct RateLimitContext {  // set_pp_rate_limit_context
  static constexpr Field kRateLimit{0x0, 32};
  static constexpr Field kBurstUpperBound{0x20, 32};
  static constexpr Field kTypicalPacketSize{0x50, 16};
};

}  // namespace weft::mlx5
