// How a host answers the calls that its programs' supervisors pass on.
#include <functional>

#include "hostif/process/finding_kinds.h"
#include "hostif/process/host.h"
#include "hostif/process/netlink/services.h"
#include "hostif/process/syscalls/obstacles.h"
#include "hostif/process/uverbs/context.h"
#include "hostif/process/uverbs/library_refusals.h"

namespace weft::process {
namespace {

using protocol::Call;
using protocol::kNotMine;

// Linux destroys a file's objects within close(), so later calls wait for that here. But only for
// so long, since they may come from another thread.
constexpr double kOpenPatienceSeconds = 5;
constexpr double kCallPatienceSeconds = 0.01;

// About as long as Linux takes from exit() to the destruction of a QP.
constexpr double kExitSeconds = 200e-6;

int64_t Give(Syscall& syscall, Result<Descriptor> descriptor) {
  if (descriptor.ok()) syscall.Give(std::move(*descriptor));
  return -descriptor.error();
}

}  // namespace

void Host::Serve(std::unique_ptr<Syscall> syscall) {
  // A program must find the writes that came before the answer.
  memory_.LandWrites();
  if (!kernel_.virtual_clock) {
    syscall->DeliverBy([this](const std::function<void()>& send) {
      shared_.remote_memory->Flush();
      send();
    });
  }
  switch (syscall->request().call) {
    case Call::kOpened:
    case Call::kOpenNetlink:
    case Call::kIoctl:
    case Call::kWrite:
      return calls_.Start(ServeAfterCloses(std::move(syscall)));
    case Call::kOpenSocket:
    case Call::kSocket:
    case Call::kAwaitSocket:
    case Call::kTakeError:
    case Call::kSocketClosed:
      return sockets_.Serve(std::move(syscall));
    case Call::kExecuting:
    case Call::kEnding:
      return calls_.Start(ServeEnd(std::move(syscall)));
    case Call::kCrashing:
      return ServeCrash(*syscall);
    default:
      return syscall->Return(Answer(*syscall));
  }
}

Task<Done> Host::ServeAfterCloses(std::unique_ptr<Syscall> syscall) {
  const protocol::Request& request = syscall->request();
  const sysfs::Tree::Special* special = tree_.FindSpecial(request.file);
  const bool opens_device = special != nullptr && special->device_number != 0;
  if (special == nullptr || opens_device) {
    called_ = true;
    files_.ReleaseClosed();
    if (files_.releasing()) {
      FollowReleases();
      Future<> over;
      files_.WhenReleased(over.Callback());
      Timer patience(kernel_.simulation, over.Callback());
      patience.After(Seconds(opens_device ? kOpenPatienceSeconds : kCallPatienceSeconds));
      co_await over;
    }
  }
  if (request.call == Call::kOpened || request.call == Call::kOpenNetlink) {
    syscall->Return(request.call == Call::kOpened ? Open(*syscall) : OpenNetlink(*syscall));
  } else if (const std::shared_ptr<File> file = files_.Find(request.file); file == nullptr) {
    syscall->Return(kNotMine);
  } else if (request.call == Call::kIoctl) {
    file->Ioctl(std::move(syscall));
  } else if (file->opener != CredentialsOf(*syscall)) {
    syscall->Return(RefuseStranger(*syscall));
  } else {
    file->Write(std::move(syscall));
  }
  co_return Done{};
}

// What was posted goes out meanwhile. If the simulation has fallen behind the wall clock since the
// last doorbell, the card is owed that time too, for as long as it has work.
Task<Done> Host::ServeEnd(std::unique_ptr<Syscall> syscall) {
  called_ = true;
  PollDoorbells(/*thoroughly=*/true);
  const std::chrono::duration<double> passed =
      std::chrono::steady_clock::now() - last_doorbell_.wall;
  const Time owed_until =
      kernel_.virtual_clock ? Time() : last_doorbell_.time + Seconds(passed.count());
  for (uint64_t reads = UINT64_MAX; std::exchange(reads, memory_.reads()) != memory_.reads();) {
    co_await Sleep(kernel_.simulation, Seconds(kExitSeconds));
    if (kernel_.simulation.now() >= owed_until) break;
  }
  memory_.PrepareFor(*syscall);
  syscall->Return(0);
  co_return Done{};
}

// The calls that need not wait.
int64_t Host::Answer(Syscall& syscall) {
  const protocol::Request& request = syscall.request();
  switch (request.call) {
    case Call::kRereading:
      tree_.Refresh(syscall.OpenFileAt(request.descriptor, O_WRONLY));
      return 0;
    case Call::kDeviceNumber:
      if (const auto file = files_.Find(request.file))
        return static_cast<int64_t>(file->device_number());
      if (const auto* node = tree_.FindSpecial(request.file))
        return static_cast<int64_t>(node->device_number);
      return kNotMine;
    case Call::kInterfaceIoctl:
      return netlink::InterfaceIoctl(network_, devices_, syscall);
    case Call::kMapping:
      if (const auto context = files_.Find<uverbs::Context>(request.file))
        return -context->CheckMapping(request.address, request.size);
      return kNotMine;
    case Call::kJoinNetlink:
      if (const auto socket = files_.Find<netlink::NetlinkSocket>(request.file))
        socket->ChangeGroups(request.address, request.size);
      return 0;
    case Call::kSettleNetlink:
      if (const auto socket = files_.Find<netlink::NetlinkSocket>(request.file)) socket->Serve();
      return 0;
    case Call::kTimer:
      return timers_ ? timers_->Answer(syscall) : kNotMine;
    case Call::kTimedTraffic:
      if (events_.on_timed_traffic) events_.on_timed_traffic();
      return 0;
    case Call::kLibraryRefusal:
      if (const auto context = files_.Find<uverbs::Context>(request.file))
        uverbs::NoteLibraryRefusal(*context, syscall);
      return 0;
    case Call::kSanitizer:
      return sanitizer_ != nullptr ? sanitizer_->Answer(syscall) : -ENOSYS;
    case Call::kArmingNotice:
    case Call::kArming:
      return NoteArming(syscall);
    case Call::kUnmapping:
    case Call::kDiscarding:
    case Call::kRemoving:
    case Call::kTruncating:
    case Call::kMoving:
    case Call::kProtecting:
    case Call::kSucceeded:
    case Call::kFailed:
      return NoteMemoryCall(syscall);
    case Call::kNewCredentials:
      ++memory_.SpaceOf(syscall)->credential_changes;
      return 0;
    case Call::kNeedsVm:
      ReportObstacle(kernel_, syscall, static_cast<protocol::Obstacle>(request.size),
                     request.address);
      return 0;
    default:
      return -ENOSYS;
  }
}

int64_t Host::NoteMemoryCall(const Syscall& syscall) {
  const Call call = syscall.request().call;
  const bool paged = memory_.paged().Invalidate(*memory_.SpaceOf(syscall), syscall.request());
  const bool pinned = call != Call::kProtecting && memory_.PrepareFor(syscall);
  if (pinned || (call == Call::kProtecting && sanitizer_ != nullptr)) NoteMappingChange(syscall);
  // The supervisor must hear of pins before a tentative call, and then goes on watching anyway.
  if (paged && !(pinned && syscall.request().tentative)) return protocol::kStillWatched;
  return pinned ? 0 : kNotMine;
}

Credentials Host::CredentialsOf(const Syscall& syscall) {
  const std::shared_ptr<const AddressSpace> space = memory_.SpaceOf(syscall);
  return {space, space->credential_changes};
}

int64_t Host::RefuseStranger(const Syscall& syscall) {
  if (syscall.CallerHasEnded()) return -EACCES;
  kernel_.simulation.findings().Record(
      kInheritedDescriptor, kernel_.name, 0,
      "runs {}, which wrote a command to an RDMA descriptor from before its fork, its exec, or a "
      "change of its user or capabilities. Linux refuses that with EACCES. Open the rdma_cm "
      "channel afterwards.",
      CommandOf(syscall.pid()));
  return -EACCES;
}

int64_t Host::Open(Syscall& syscall) {
  const sysfs::Tree::Special* special = tree_.FindSpecial(syscall.request().file);
  if (special == nullptr) return kNotMine;
  Result<Descriptor> opened = special->open(syscall);
  if (const auto file = opened.ok() ? files_.Find(IdOf(opened->get())) : nullptr) {
    file->opener = CredentialsOf(syscall);
    shared_.stacks->Forget(syscall.pid());
    if (shared_.thread_scheduler != nullptr &&
        shared_.thread_scheduler->FindProcess(syscall.pid()) == nullptr) {
      ReportObstacle(kernel_, syscall, protocol::Obstacle::kWallClock);
    }
  }
  return Give(syscall, std::move(opened));
}

int64_t Host::OpenNetlink(Syscall& syscall) {
  netlink::NetlinkService service;
  switch (syscall.request().size) {
    case NETLINK_RDMA:
      service.answer = std::bind_front(netlink::AnswerRdmaNetlink, std::cref(devices_));
      break;
    case NETLINK_ROUTE:
      service = {
          std::bind_front(netlink::AnswerRouteNetlink, std::cref(kernel_), std::cref(devices_)),
          std::bind_front(netlink::WatchRouteNetlink, std::cref(kernel_), std::cref(devices_))};
      break;
    // Told that there is no such table, ss reads /proc/net.
    case NETLINK_SOCK_DIAG:
    case NETLINK_GENERIC:
      service.answer = netlink::AnswerGenericNetlink;
      break;
    default:
      return -EPROTONOSUPPORT;
  }
  return Give(syscall, netlink::NetlinkSocket::Open(shared_.io, files_, std::move(service)));
}

int64_t Host::NoteArming(const Syscall& syscall) {
  const auto context = files_.Find<uverbs::Context>(syscall.request().file);
  if (context == nullptr) return kNotMine;
  if (syscall.request().call == Call::kArmingNotice) {
    context->ExpectArmingNotices();
    memory_.SpaceOf(syscall)->polled_flag = syscall.request().address;
    return static_cast<int64_t>(context->provider().arming_notice());
  }
  auto* cq = context->Peek<uverbs::Cq>(static_cast<uint32_t>(syscall.request().size));
  if (cq == nullptr || context->disassociated()) return -EINVAL;
  called_ = true;
  context->Poll(/*thoroughly=*/true);
  cq->OnArmingNotice();
  return 0;
}

}  // namespace weft::process
