#include "tests/fuzz/devx.h"

#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>

#include "model/devices/mlx5/commands.h"
#include "model/devices/mlx5/layout/bar.h"
#include "model/devices/mlx5/layout/cqe.h"
#include "model/devices/mlx5/layout/devx.h"
#include "model/devices/mlx5/layout/ethernet.h"
#include "model/devices/mlx5/layout/signature.h"
#include "model/devices/mlx5/layout/verbs.h"
#include "model/devices/mlx5/layout/wqe.h"

namespace weft::fuzz {
namespace {

using namespace mlx5;  // NOLINT(google-build-using-namespace)

// Each UMEM has a page for a ring, and then a doorbell record.
constexpr uint64_t kRecordAt = Bus::kPageBytes;
constexpr uint32_t kLogRingEntries = 3;
constexpr size_t kCommandBytes = 0x200;

}  // namespace

uint32_t Devx::Create(Command command) {
  const auto made =
      context_.RunProviderMethod(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_CREATE, {},
                                 ByteView(command.bytes).first(kCommandBytes));
  command.object = Get(made.output.bytes, CommandHeader::kObject);
  objects_.push_back({made.handle, command});
  return command.object;
}

void Devx::Run(uint16_t method, uint32_t handle, const Command& command) {
  context_.RunProviderMethod(MLX5_IB_OBJECT_DEVX_OBJ, method, {handle},
                             ByteView(command.bytes).first(kCommandBytes));
}

uint32_t Devx::SomeHandle() {
  if (objects_.empty()) return 0;
  return (input_.OneIn(2) ? input_.Among(objects_) : objects_.back()).handle;
}

uint32_t Devx::RegisterMemory() {
  memory_ = context_.program().Allocate(kRecordAt + QpRecord::kBytes);
  const auto made =
      context_.RunProviderMethod(MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_REG,
                                 {memory_.address, memory_.bytes.size(), IBV_ACCESS_LOCAL_WRITE});
  return umem_ = process::FromBytes<uint32_t>(Clip(made.output.bytes, sizeof(uint32_t)));
}

uint32_t Devx::MakeCq() {
  constexpr Section kCq = CreateCqIn::kCqContext;
  const auto eq =
      context_.RunProviderMethod(MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_QUERY_EQN, {0});
  RegisterMemory();
  return Create(
      Command(kCreateCq)
          .With(kCq / CqContext::kLogCqSize, kLogRingEntries)
          .With(kCq / CqContext::kCEqnOrApuElement, process::FromBytes<uint32_t>(eq.output.bytes))
          .With(kCq / CqContext::kDbrAddr, kRecordAt)
          .With(kCq / LibraryFields::kCqRecordUmem, umem_)
          .With(LibraryFields::kCqUmem, umem_));
}

uint32_t Devx::MakeQueue(Opcode opcode, uint32_t cq) {
  constexpr Section kWq = QueueCommand::kCtx / RqContext::kWq;
  RegisterMemory();
  return Create(Command(opcode)
                    .With(QueueCommand::kCtx / RqContext::kCqn, cq)
                    .With(kWq / WqContext::kWqType, WqContext::kCyclic)
                    .With(kWq / WqContext::kPd, pd_)
                    .With(kWq / WqContext::kDbrAddr, kRecordAt)
                    .With(kWq / WqContext::kDbrUmemId, umem_)
                    .With(kWq / WqContext::kWqUmemId, umem_)
                    .With(kWq / WqContext::kLogWqSz, kLogRingEntries)
                    .With(kWq / WqContext::kLogWqStride, 6));
}

void Devx::MakeQp(uint32_t cq) {
  constexpr Section kQp = QpCommand::kQpc;
  RegisterMemory();
  Command command(kCreateQp);
  const uint32_t number = Create(command.With(kQp / QpContext::kPd, pd_)
                                     .With(kQp / QpContext::kSt, QpType::kUd)
                                     .With(kQp / QpContext::kMtu, 3)
                                     .With(kQp / QpContext::kLogRqSize, kLogRingEntries)
                                     .With(kQp / QpContext::kLogSqSize, kLogRingEntries)
                                     .With(kQp / QpContext::kCqnSnd, cq)
                                     .With(kQp / QpContext::kCqnRcv, cq)
                                     .With(kQp / QpContext::kDbrAddr, kRecordAt)
                                     .With(kQp / LibraryFields::kQpRecordUmem, umem_)
                                     .With(QpCommand::kWqUmemId, umem_));
  command.With(CommandHeader::kObject, number);
  for (const Opcode step : {kResetToInit, kInitToRtr, kRtrToRts}) {
    Run(MLX5_IB_METHOD_DEVX_OBJ_MODIFY, objects_.back().handle,
        command.With(CommandHeader::kOpcode, step));
  }
}

void Devx::MakeObject() {
  constexpr Section kDct = DctCommand::kDctContextEntry;
  constexpr Section kKey = CreateMkeyIn::kMemoryKeyMkeyEntry;
  const Opcode opcode =
      input_.OneOf({kCreateQp, kCreateCq, kCreateSq, kCreateRq, kCreateDct, kCreateMkey, kCreatePsv,
                    kCreateFlowTable, kAllocFlowCounter, kAllocQCounter, kCreateTis, kCreateXrcSrq,
                    kSetFlowEntry, kCreateGeneralObject});
  if (pd_ == 0) pd_ = Create(Command(kAllocPd));
  Command command(opcode);
  if (opcode == kCreateQp) return MakeQp(MakeCq());
  if (opcode == kCreateCq) return (void)MakeCq();
  if (opcode == kCreateSq) return (void)MakeQueue(opcode, MakeCq());
  if (opcode == kCreateRq) {
    command = Command(kCreateTir)
                  .With(QueueCommand::kCtx / TirContext::kInlineRqn, MakeQueue(opcode, MakeCq()));
  } else if (opcode == kCreateDct) {
    command.With(kDct / DctContext::kPd, pd_)
        .With(kDct / DctContext::kCqn, MakeCq())
        .With(kDct / DctContext::kSrqnXrqn, MakeQueue(kCreateRmp, 0))
        .With(kDct / DctContext::kMtu, 3);
  } else if (opcode == kCreateMkey) {
    command.With(kKey / KeyContext::kAccessMode10, KeyContext::kPageMode)
        .With(kKey / KeyContext::kPd, pd_)
        .With(kKey / KeyContext::kLen, Bus::kPageBytes)
        .With(LibraryFields::kKeyUmem, RegisterMemory());
  } else if (opcode == kCreatePsv) {
    command.With(CreatePsvIn::kNumPsv, 1).With(CreatePsvIn::kPd, pd_);
  }
  Create(command);
}

void Devx::Vary() {
  const Object& object = input_.OneIn(2) ? input_.Among(objects_) : objects_.back();
  Command command = object.command;
  command
      .With(CommandHeader::kOpcode, Get(command.bytes, CommandHeader::kOpcode) + input_.Below(16))
      .With(CommandHeader::kObject, command.object);
  if (!input_.OneIn(4)) {
    return Run(input_.OneOf({MLX5_IB_METHOD_DEVX_OBJ_QUERY, MLX5_IB_METHOD_DEVX_OBJ_MODIFY,
                             MLX5_IB_METHOD_DEVX_OBJ_DESTROY}),
               object.handle, command);
  }
  context_.RunProviderMethod(MLX5_IB_OBJECT_DEVX_ASYNC_CMD_FD,
                             MLX5_IB_METHOD_DEVX_ASYNC_CMD_FD_ALLOC, {});
  context_.RunProviderMethod(
      MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_ASYNC_QUERY,
      {object.handle, context_.program().given(), 0, input_.OneOf({256, 8, 8192})},
      ByteView(command.bytes).first(kCommandBytes));
}

void Devx::Subscribe() {
  context_.RunProviderMethod(MLX5_IB_OBJECT_DEVX_ASYNC_EVENT_FD,
                             MLX5_IB_METHOD_DEVX_ASYNC_EVENT_FD_ALLOC, {input_.Below(3)});
  const bool to_port = input_.OneIn(3);
  std::array<uint16_t, 4> types{0x00, 0x04, 0x05, static_cast<uint16_t>(input_.Below(32))};
  if (to_port) types.fill(static_cast<uint16_t>(EventType::kPortChange));
  context_.RunProviderMethod(
      MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_SUBSCRIBE_EVENT,
      {context_.program().given(), to_port ? std::nullopt : std::optional<uint64_t>(SomeHandle())},
      BytesOf(types));
}

void Devx::MakeFlow(uint32_t qp) {
  const auto sometimes = [this](const auto& make) {
    return input_.OneIn(2) ? std::optional<uint64_t>(make()) : std::nullopt;
  };
  const auto tunnel = [this] {
    return context_
        .RunProviderMethod(UVERBS_OBJECT_FLOW_ACTION,
                           MLX5_IB_METHOD_FLOW_ACTION_CREATE_PACKET_REFORMAT,
                           {MLX5_IB_UAPI_FLOW_ACTION_PACKET_REFORMAT_TYPE_L2_TO_L2_TUNNEL,
                            MLX5_IB_UAPI_FLOW_TABLE_TYPE_NIC_TX},
                           std::vector<uint8_t>(input_.OneOf({50, 0, 200})))
        .handle;
  };
  const auto object = [this] { return SomeHandle(); };
  const uint32_t matcher =
      context_
          .RunProviderMethod(MLX5_IB_OBJECT_FLOW_MATCHER, MLX5_IB_METHOD_FLOW_MATCHER_CREATE,
                             {input_.Number(), input_.Below(20), input_.Below(3), std::nullopt,
                              sometimes([this] { return input_.Below(6); })})
          .handle;
  context_.RunProviderMethod(
      UVERBS_OBJECT_FLOW, MLX5_IB_METHOD_CREATE_FLOW,
      {input_.Number(), matcher, sometimes([qp] { return qp; }), sometimes(object),
       sometimes(object), std::nullopt, sometimes(tunnel), input_.Number(), input_.Below(4)});
}

// With whatever its ring holds.
void Devx::RingDoorbell(uint32_t queue) {
  const ByteSpan wqe = memory_.bytes.subspan(input_.OneOf({128, 0}), 64);
  Set(wqe, ControlSegment::kQueue, queue);
  input_.MaybeDamage(2, wqe, std::endian::big);
  Set(memory_.bytes.subspan(kRecordAt), QpRecord::kSendCounter, 1 + input_.Below(4));
  context_.program().WriteFile(context_.file(), UarLayout::kSend, wqe.first(sizeof(uint64_t)));
}

void Devx::Act(uint32_t qp) {
  switch (input_.Below(12)) {
    case 0:
    case 1:
    case 2:
      return MakeObject();
    case 3:
    case 4:
    case 5:
      return objects_.empty() ? MakeObject() : Vary();
    case 6:
      return Subscribe();
    case 7:
      return MakeFlow(qp);
    case 8:
      if (!memory_.bytes.empty() && !objects_.empty()) RingDoorbell(objects_.back().command.object);
      return;
    case 9:
      return (void)context_.RunProviderMethod(
          MLX5_IB_OBJECT_PP, MLX5_IB_METHOD_PP_OBJ_ALLOC,
          {htonl(input_.OneOf({1000, 2000, 0})), input_.Below(3)});
    default:
      context_.RunProviderMethod(
          MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER, {},
          ByteView(Command(input_.Among(kFamilies) + input_.Below(16)).bytes).first(kCommandBytes));
  }
}

}  // namespace weft::fuzz
