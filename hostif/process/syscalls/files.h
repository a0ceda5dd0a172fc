// The files that a host's programs have open in the simulator.
//
// Nothing watches close(). The machine's kernel counts a file's users, and the simulator asks it
// whether any is left: before it acts on a call or a doorbell, and now and then.
#pragma once

#include <sys/types.h>

#include <cerrno>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "hostif/process/memory/remote_memory.h"
#include "hostif/process/syscalls/syscall.h"

namespace weft::process {

// A process has new ones after fork, after exec, and whenever it sets its user or capabilities.
struct Credentials {
  std::shared_ptr<const AddressSpace> space;
  uint64_t changes = 0;

  bool operator==(const Credentials&) const = default;
};

class File {
 public:
  virtual ~File() = default;

  virtual FileId id() const = 0;
  // Zero unless it is a character device.
  virtual dev_t device_number() const { return 0; }
  virtual void Ioctl(std::unique_ptr<Syscall> syscall) { syscall->Return(-ENOTTY); }
  virtual void Write(std::unique_ptr<Syscall> syscall) { syscall->Return(-EINVAL); }

  // Whether any process still has it open, or mapped.
  virtual bool InUse() = 0;
  // Called once it is no longer in use. The file is then kept for as long as it is busy.
  virtual void Release() {}
  virtual bool busy() const { return false; }

  // Of a device. Linux takes a write() only with these.
  Credentials opener;
};

class Files {
 public:
  // For one whose release nobody can notice.
  void Add(std::shared_ptr<File> file);
  // These two are released by the next ReleaseClosed() after their last close. The first costs a
  // call of InUse() each time. The second is a pipe, of which the simulator has `write_end`.
  void AddPolled(std::shared_ptr<File> file);
  void AddPipe(std::shared_ptr<File> file, int write_end);

  template <typename T = File>
  std::shared_ptr<T> Find(std::optional<FileId> id) const {
    const auto found = id ? open_.find(*id) : open_.end();
    return found == open_.end() ? nullptr : std::dynamic_pointer_cast<T>(found->second);
  }

  void ReleaseClosed();
  // Also looks at the next `count` of all files.
  void Sweep(size_t count = SIZE_MAX);
  // Calls back from one of those, once no file is being released. Under Linux, that is so when
  // close or exit returns.
  void WhenReleased(std::function<void()> callback) { waiting_.push_back(std::move(callback)); }
  bool releasing() const { return !releasing_.empty(); }

 private:
  void ReleaseIfUnused(FileId id);
  void ReleaseUnused(size_t count);

  std::map<FileId, std::shared_ptr<File>> open_;
  // In the order of their opening, which is the same in each run.
  std::vector<FileId> polled_;
  // An epoll set of the pipes, which all lie on one device.
  Descriptor pipes_;
  uint64_t pipe_device_ = 0;
  FileId last_swept_;
  std::vector<std::shared_ptr<File>> releasing_;
  std::vector<std::function<void()>> waiting_;
};

}  // namespace weft::process
