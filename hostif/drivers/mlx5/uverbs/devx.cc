#include "hostif/drivers/mlx5/uverbs/devx.h"

#include <rdma/mlx5_user_ioctl_cmds.h>

#include "hostif/drivers/mlx5/uverbs/dc.h"
#include "hostif/drivers/mlx5/uverbs/devx_umem.h"
#include "model/devices/mlx5/layout/command.h"
#include "model/devices/mlx5/layout/devx.h"
#include "model/devices/mlx5/layout/ethernet.h"
#include "model/devices/mlx5/layout/verbs.h"

namespace weft::process::mlx5 {
namespace {

using model::CommandHeader;
using model::GeneralObjectHeader;
using uverbs::Context;
using enum uverbs::Binding::Kind;

struct LaterQuery {
  uint64_t work_id;
  uint32_t object;
  int32_t channel;
  uint16_t output_bytes;
};

// Fails with EREMOTEIO if the card refuses it. The output then holds the status.
Task<Errno> Execute(Provider& provider, std::vector<uint8_t> command,
                    std::vector<uint8_t>& output) {
  model::RawCommand raw{std::move(command), static_cast<uint32_t>(output.size())};
  auto answer = co_await Try(provider.Submit(std::move(raw)));
  if (answer.ok()) {
    output = std::move(*answer);
    co_return 0;
  }
  Set(output, CommandHeader::kStatus, answer.error());
  co_return Reported(EREMOTEIO);
}

// Checks a command's sizes, and puts the context's user into it.
Errno Prepare(const Provider& provider, Call& call, size_t output_bytes) {
  if (call.input.size() < GeneralObjectHeader::kBytes || output_bytes < GeneralObjectHeader::kBytes)
    return Explained(EINVAL, "inlen is {} and outlen {}, and each must hold a header of {} bytes",
                     call.input.size(), output_bytes, GeneralObjectHeader::kBytes);
  if (!provider.has_devx() && !IsOpenToAll(call.input))
    return Explained(EINVAL, "the context was opened without MLX5DV_CONTEXT_FLAGS_DEVX");
  if (!IsGeneralCommand(call.input) && Get(call.input, GeneralObjectHeader::kVhcaTunnelId) != 0)
    return Explained(EINVAL, "vhca_tunnel_id must be 0");
  Set(call.input, CommandHeader::kUser, provider.has_devx() ? provider.user() : model::kSharedUser);
  ConfineToUmems(call.input);
  return 0;
}

Task<Errno> RunGeneral(Context& context, Call& call) {
  Provider& provider = ProviderOf(context);
  if (const Errno error = Prepare(provider, call, call.output.size())) co_return error;
  if (!IsGeneralCommand(call.input))
    co_return Explained(EINVAL, "Linux does not pass that opcode as a general command");
  co_return co_await Execute(provider, call.input, call.output);
}

Task<Errno> Create(Context& context, Call& call) {
  Provider& provider = ProviderOf(context);
  if (const Errno error = Prepare(provider, call, call.output.size())) co_return error;
  if (!Creates(call.input)) co_return Explained(EINVAL, "that opcode creates no object");
  if (const Errno error = co_await Execute(provider, call.input, call.output)) co_return error;
  const ObjectId id = ObjectCreatedBy(call.input, call.output);
  call.Respond(context.Add(call, std::make_unique<DevxObject>(provider, id, call.input)).handle);
  co_return 0;
}

// The handle must be that of the object which the command names.
Task<Result<CardObject*>> FindNamed(Context& context, Call& call, uint32_t handle,
                                    std::optional<ObjectId> named) {
  auto* object =
      dynamic_cast<CardObject*>(co_await Try(context.Find<uverbs::Object>(call, handle)));
  if (object == nullptr || !named || !object->Is(*named))
    co_return Explained(
        EINVAL,
        "the command is not of this kind, or names another object than the one that it was given");
  co_return object;
}

Task<Errno> Modify(Context& context, Call& call) {
  Provider& provider = ProviderOf(context);
  CardObject* object = co_await Try(
      FindNamed(context, call, call.Request<uint32_t>(), ObjectModifiedBy(call.input)));
  if (const Errno error = Prepare(provider, call, call.output.size())) co_return error;
  if (const Errno error = co_await Execute(provider, call.input, call.output)) co_return error;
  const uint32_t opcode = Get(call.input, CommandHeader::kOpcode);
  if (opcode == kResetToInitOpcode || opcode == kToResetOpcode)
    object->OnReset(opcode == kToResetOpcode);
  co_return 0;
}

Task<Errno> Query(Context& context, Call& call) {
  Provider& provider = ProviderOf(context);
  co_await Try(FindNamed(context, call, call.Request<uint32_t>(), ObjectQueriedBy(call.input)));
  if (const Errno error = Prepare(provider, call, call.output.size())) co_return error;
  co_return co_await Execute(provider, call.input, call.output);
}

Task<Done> AnswerLater(Provider& provider, std::vector<uint8_t> command, LaterQuery query,
                       std::shared_ptr<DevxChannel> channel) {
  std::vector<uint8_t> output(query.output_bytes);
  co_await Execute(provider, std::move(command), output);
  channel->Post(query.work_id, output);
  co_return Done{};
}

Task<Errno> QueryLater(Context& context, Call& call) {
  constexpr size_t kMostUnreadBytes = 1 << 20;
  Provider& provider = ProviderOf(context);
  const auto query = call.Request<LaterQuery>();
  co_await Try(FindNamed(context, call, query.object, ObjectQueriedBy(call.input)));
  const auto channel = DevxChannel::At(context, call.syscall, query.channel);
  if (channel == nullptr || channel->kind() != DevxChannel::Kind::kAnswers)
    co_return Explained(EBADF, "the cmd_comp has been destroyed, or belongs to another context");
  if (const Errno error = Prepare(provider, call, query.output_bytes)) co_return error;
  if (query.output_bytes + sizeof query.work_id > PIPE_BUF)
    co_return context.device().Refuse("a later answer of more than a page", EINVAL);
  if (channel->unread_bytes() + query.output_bytes > kMostUnreadBytes)
    co_return Explained(EAGAIN, "the cmd_comp holds too many unread answers");
  provider.background().Start(AnswerLater(provider, call.input, query, channel));
  co_return 0;
}

// All vectors lead to the driver's one event queue.
Task<Errno> QueryEq(Context& context, Call& call) {
  call.Respond(format_as(ProviderOf(context).device().driver().eq()));
  co_return call.Request<uint32_t>() < context.device().identity().completion_vectors
      ? 0
      : Probed(EINVAL);
}

}  // namespace

DevxObject::DevxObject(Provider& provider, ObjectId id, ByteView creating)
    : provider_(provider), id_(id), destroying_(CommandToDestroy(creating, id.number)) {
  using model::LibraryFields;
  if (id.kind == ObjectKind::kCq) {
    const ByteView cq = At(creating, model::CreateCqIn::kCqContext);
    FindRecord(Get(cq, LibraryFields::kCqRecordUmem),
               Get<uint64_t>(cq, model::CqContext::kDbrAddr));
    if (record_ != nullptr) WatchCq(provider, *record_, model::CqNumber{id.number});
  } else if (id.kind == ObjectKind::kQp) {
    using Q = model::QpContext;
    const ByteView qp = At(creating, model::QpCommand::kQpc);
    if (Get<bool>(qp, Q::kNoSq)) return;
    const uint64_t receive_bytes = Get(qp, Q::kRqType) == Q::kOwnReceiveQueue
                                       ? uint64_t{model::kOctwordBytes}
                                             << (Get(qp, Q::kLogRqSize) + Get(qp, Q::kLogRqStride))
                                       : 0;
    FindRecord(Get(qp, LibraryFields::kQpRecordUmem), Get<uint64_t>(qp, Q::kDbrAddr));
    FindSendRing(Get(creating, model::QpCommand::kWqUmemId),
                 Get<uint64_t>(creating, model::QpCommand::kWqUmemOffset) + receive_bytes,
                 1U << Get(qp, Q::kLogSqSize));
  } else if (id.kind == ObjectKind::kSq) {
    const ByteView queue = WorkQueueOf(creating);
    FindRecord(Get(queue, model::WqContext::kDbrUmemId),
               Get<uint64_t>(queue, model::WqContext::kDbrAddr));
    OnReset(/*entered=*/false);
  }
}

DevxObject::~DevxObject() {
  if (provider_.alive()) provider_.device().subscriptions().Forget(id_);
}

void DevxObject::FindRecord(uint32_t umem, uint64_t offset) {
  if (const Umem* memory = provider_.umems().Find(umem))
    record_ = provider_.doorbells().RecordIn(memory->pages, memory->offset + offset);
}

void DevxObject::FindSendRing(uint32_t umem, uint64_t offset, uint32_t blocks) {
  const Umem* memory = provider_.umems().Find(umem);
  if (memory == nullptr) return;
  ring_memory_ = memory->pages;
  ring_ = {ring_memory_.get(), memory->offset + offset, blocks};
}

void DevxObject::OnReset(bool entered) {
  if (record_ != nullptr)
    entered ? record_->Unwatch() : WatchSendQueue(provider_, *record_, id_.number, ring_);
}

void DevxObject::Abandon() {
  using enum ObjectKind;
  if (!provider_.alive()) return;
  model::Nic& nic = provider_.device().driver().nic();
  if (id_.kind == kCq) nic.Abandon(model::CqNumber{id_.number});
  if (id_.kind == kQp || id_.kind == kDct || id_.kind == kSq || id_.kind == kRq)
    nic.Abandon(model::QpNumber{id_.number});
}

Task<Errno> DevxObject::Destroy() {
  if (id_.kind == ObjectKind::kDct)
    co_return co_await DestroyDcTarget(provider_, model::QpNumber{id_.number});
  co_return (co_await provider_.Run(model::RawCommand{destroying_, GeneralObjectHeader::kBytes}))
      .error();
}

uverbs::Operations DevxOperations() {
  constexpr uint32_t kWord = sizeof(uint32_t);
  return {
      {.name = "a command",
       .run = RunGeneral,
       .ioctl = {{MLX5_IB_OBJECT_DEVX,
                  MLX5_IB_METHOD_DEVX_OTHER,
                  {{MLX5_IB_ATTR_DEVX_OTHER_CMD_IN, kInput},
                   {MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT, kOutput}}}}},
      {.name = "an event queue's number",
       .run = QueryEq,
       .ioctl = {{MLX5_IB_OBJECT_DEVX,
                  MLX5_IB_METHOD_DEVX_QUERY_EQN,
                  {{MLX5_IB_ATTR_DEVX_QUERY_EQN_USER_VEC, kIn, 0, kWord},
                   {MLX5_IB_ATTR_DEVX_QUERY_EQN_DEV_EQN, kOut, 0, kWord}}}}},
      {.name = "an object made by a command",
       .run = Create,
       .ioctl = {{MLX5_IB_OBJECT_DEVX_OBJ,
                  MLX5_IB_METHOD_DEVX_OBJ_CREATE,
                  {{MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN, kInput},
                   {MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_OUT, kOutput},
                   {MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE, kHandleOut, 0, kWord}}}}},
      {.name = "a command that changes an object",
       .run = Modify,
       .ioctl = {{MLX5_IB_OBJECT_DEVX_OBJ,
                  MLX5_IB_METHOD_DEVX_OBJ_MODIFY,
                  {{MLX5_IB_ATTR_DEVX_OBJ_MODIFY_HANDLE, kHandleIn, 0, kWord},
                   {MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_IN, kInput},
                   {MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_OUT, kOutput}}}}},
      {.name = "a command that queries an object",
       .run = Query,
       .ioctl = {{MLX5_IB_OBJECT_DEVX_OBJ,
                  MLX5_IB_METHOD_DEVX_OBJ_QUERY,
                  {{MLX5_IB_ATTR_DEVX_OBJ_QUERY_HANDLE, kHandleIn, 0, kWord},
                   {MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_IN, kInput},
                   {MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_OUT, kOutput}}}}},
      {.name = "a query that is answered later",
       .run = QueryLater,
       .ioctl =
           {{MLX5_IB_OBJECT_DEVX_OBJ,
             MLX5_IB_METHOD_DEVX_OBJ_ASYNC_QUERY,
             {{MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_HANDLE, kHandleIn, WEFT_PLACE(LaterQuery, object)},
              {MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_CMD_IN, kInput},
              {MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_FD, kHandleIn, WEFT_PLACE(LaterQuery, channel)},
              {MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_WR_ID, kIn, WEFT_PLACE(LaterQuery, work_id)},
              {MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_OUT_LEN, kIn,
               WEFT_PLACE(LaterQuery, output_bytes)}}}}},
      uverbs::DestroyMethod<DevxObject>("the end of an object made by a command",
                                        MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_DESTROY,
                                        MLX5_IB_ATTR_DEVX_OBJ_DESTROY_HANDLE),
  };
}

}  // namespace weft::process::mlx5
