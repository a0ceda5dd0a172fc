#include "hostif/process/syscalls/files.h"

#include <sys/epoll.h>

#include <algorithm>
#include <utility>

namespace weft::process {
namespace {

// This keeps closed but unreleased files to a small share of the open ones, however fast a program
// opens and closes them.
constexpr size_t kFilesCheckedPerOpen = 16;

}  // namespace

void Files::Add(std::shared_ptr<File> file) {
  ReleaseUnused(kFilesCheckedPerOpen);
  const FileId id = file->id();
  open_.emplace(id, std::move(file));
}

void Files::AddPolled(std::shared_ptr<File> file) {
  polled_.push_back(file->id());
  Add(std::move(file));
}

// A write end shows an error when no reader is left.
void Files::AddPipe(std::shared_ptr<File> file, int write_end) {
  if (!pipes_.valid()) pipes_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  pipe_device_ = file->id().device;
  epoll_event wanted{.events = EPOLLET, .data = {.u64 = file->id().inode}};
  epoll_ctl(pipes_.get(), EPOLL_CTL_ADD, write_end, &wanted);
  Add(std::move(file));
}

void Files::ReleaseIfUnused(FileId id) {
  const auto found = open_.find(id);
  if (found == open_.end() || found->second->InUse()) return;
  std::erase(polled_, id);
  releasing_.push_back(std::move(open_.extract(found).mapped()));
  releasing_.back()->Release();
}

void Files::ReleaseUnused(size_t count) {
  for (count = std::min(count, open_.size()); count > 0; --count) {
    auto next = open_.upper_bound(last_swept_);
    if (next == open_.end()) next = open_.begin();
    ReleaseIfUnused(last_swept_ = next->first);
  }
  std::erase_if(releasing_, [](const std::shared_ptr<File>& file) { return !file->busy(); });
}

void Files::ReleaseClosed() { Sweep(0); }

void Files::Sweep(size_t count) {
  for (const FileId id : std::vector(polled_)) ReleaseIfUnused(id);
  for (epoll_event closed{}; pipes_.valid() && epoll_wait(pipes_.get(), &closed, 1, 0) == 1;) {
    ReleaseIfUnused({pipe_device_, closed.data.u64});
  }
  ReleaseUnused(count);
  if (releasing()) return;
  for (const std::function<void()>& callback : std::exchange(waiting_, {})) callback();
}

}  // namespace weft::process
