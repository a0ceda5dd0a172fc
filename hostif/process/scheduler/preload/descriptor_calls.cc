// Calls that make, close and control descriptors.
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>

#include "hostif/process/scheduler/preload/files.h"
#include "hostif/process/scheduler/preload/paths.h"

namespace weft::preload {
namespace {

template <size_t Ends>
long MakePair(TrappedCall& call) {
  const long result = call.Run();
  for (int i = 0; i < 2 && result == 0; ++i) SetReach(call.At<int>(Ends)[i], Reach::kInside);
  return result;
}

long MakeSocket(TrappedCall& call) {
  const long socket = RunPlain(call);
  if (socket >= 0 && call.Int(0) == AF_UNIX) SetReach(static_cast<int>(socket), Reach::kInside);
  return socket;
}

// A new name takes the socket's mode.
long Bind(TrappedCall& call) {
  const OpenFile file(call.Int(0));
  const bool local = file.socket && file.reach == Reach::kInside;
  call.thread.clock.DelayPoint();
  if (local) {
    ClaimNames(call.thread);
    SetReach(file.descriptor, Reach::kOutside);
  }
  const long result = RunPlain(call);
  if (local) SetReach(file.descriptor, result == 0 ? Reach::kNamed : Reach::kInside);
  return result;
}

long ChangeState(TrappedCall& call) {
  const OpenFile file(call.Int(0));
  call.thread.clock.DelayPoint();
  const long result = call.Run();
  call.thread.clock.NoteEffects(file.effects());
  return result;
}

// The last close of any file may release a lock.
long Close(TrappedCall& call) {
  const bool held =
      call.number == SYS_close_range ||
      Has(MarkOf(call.Int(call.number == SYS_close ? 0 : 1)), protocol::SocketBit::kHeld);
  const long result = call.Run();
  call.thread.clock.NoteEffects(kUsedFiles | kUsedSharedFiles | (held ? kClosedSockets : 0));
  return result;
}

long GetSocketOption(TrappedCall& call) {
  const long result = RunPlain(call);
  if (result == 0 && call.Int(1) == SOL_SOCKET && call.Int(2) == SO_PEERCRED &&
      *call.At<socklen_t>(4) >= sizeof(pid_t)) {
    call.At<ucred>(3)->pid = call.thread.VirtualId(call.At<ucred>(3)->pid);
  }
  return result;
}

void MarkTerminal(int master) {
  uint32_t number = 0;
  if (Raw(SYS_ioctl, master, TIOCGPTN, &number) != 0) return;
  char path[32];
  AppendNumber(stpcpy(path, "/dev/pts/"), number);
  if (struct stat status; Raw(SYS_newfstatat, Unfiltered(AT_FDCWD), path, &status, 0) == 0)
    Raw(SYS_chmod, path, (status.st_mode & ACCESSPERMS) | kInsideBit);
}

long Control(TrappedCall& call) {
  Thread& thread = call.thread;
  const auto command = static_cast<uint32_t>(call[1]);
  auto* id = call.At<pid_t>(2);
  pid_t real = 0;
  if ((command == TIOCSPGRP || command == SIOCSPGRP || command == FIOSETOWN) && IsMapped(id)) {
    real = thread.RealId(*id);
    call[2] = reinterpret_cast<uintptr_t>(&real);
  }
  if (MarkOf(call.Int(0)) == Mark::kDevice) thread.clock.DelayPoint();
  const long result = RunPlain(call);
  if (result == 0 && (command == TIOCGPGRP || command == TIOCGSID)) *id = thread.VirtualId(*id);
  if (result == 0 && command == TIOCSPTLCK) MarkTerminal(call.Int(0));
  return result;
}

}  // namespace

void AddDescriptorCalls() {
  Handle({SYS_pipe, SYS_pipe2}, MakePair<0>);
  Handle({SYS_socketpair}, MakePair<3>);
  Handle({SYS_socket}, MakeSocket);
  Handle({SYS_bind}, Bind);
  Handle({SYS_listen, SYS_shutdown}, ChangeState);
  Handle({SYS_close, SYS_close_range, SYS_dup2, SYS_dup3}, Close);
  Handle({SYS_getsockopt}, GetSocketOption);
  Handle({SYS_ioctl}, Control);
}

}  // namespace weft::preload
