#include "hostif/process/scheduler/preload/files.h"

#include <poll.h>

namespace weft::preload {
namespace {

constexpr mode_t kNamedBit = S_ISGID;

// Major and minor, as Linux packs small ones.
constexpr dev_t kMemoryDevices = 1;
constexpr dev_t kRandomDevice = 0x108;
constexpr dev_t kUrandomDevice = 0x109;
constexpr dev_t kTerminalMaster = 0x502;

Reach ReachOf(const struct stat& status) {
  const mode_t type = status.st_mode & S_IFMT;
  if (type == S_IFREG || type == S_IFDIR || type == S_IFBLK) return Reach::kNone;
  if (type == S_IFCHR && (status.st_rdev == kRandomDevice || status.st_rdev == kUrandomDevice))
    return Reach::kRandom;
  if (type == S_IFCHR && status.st_rdev >> 8 == kMemoryDevices) return Reach::kNone;
  if (protocol::MarkOf(status.st_mode) != Mark::kNone) return Reach::kHost;
  // An eventfd, a signalfd and their like have no type.
  if (type == 0 || (status.st_mode & kInsideBit) != 0 || status.st_rdev == kTerminalMaster)
    return Reach::kInside;
  const bool fifo = type == S_IFIFO && status.st_dev != clock_page->pipe_device;
  return fifo || (status.st_mode & kNamedBit) != 0 ? Reach::kNamed : Reach::kOutside;
}

}  // namespace

OpenFile::OpenFile(int descriptor) : descriptor(descriptor) {
  struct stat status;
  if (Raw(SYS_fstat, Unfiltered(descriptor), &status) != 0) return;
  inode = status.st_ino;
  reach = ReachOf(status);
  mark = protocol::MarkOf(status.st_mode);
  socket = S_ISSOCK(status.st_mode);
}

// An epoll set is kInside, and may hold the simulator's files.
uint8_t OpenFile::wake_on() const {
  if (reach == Reach::kHost) return kHostFiles;
  return kHostFiles | kSharedFiles | (reach >= Reach::kNamed ? kOutside : 0);
}

uint8_t OpenFile::effects() const {
  return kUsedFiles | (reach == Reach::kInside || reach == Reach::kNamed ? kUsedSharedFiles : 0);
}

void SetReach(int descriptor, Reach reach) {
  struct stat status;
  if (Raw(SYS_fstat, Unfiltered(descriptor), &status) != 0 ||
      protocol::MarkOf(status.st_mode) != Mark::kNone) {
    return;
  }
  const mode_t bit = reach == Reach::kInside ? kInsideBit : reach == Reach::kNamed ? kNamedBit : 0;
  Raw(SYS_fchmod, descriptor, (status.st_mode & ACCESSPERMS) | bit);
}

bool IsReady(int descriptor, int16_t events) {
  pollfd file{.fd = descriptor, .events = events};
  return Raw(SYS_poll, &file, 1, 0) != 0;
}

}  // namespace weft::preload
