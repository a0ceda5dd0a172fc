// Calls that name a path. The supervisor makes those that lead into the host's directory.
#include <linux/openat2.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <cstring>
#include <filesystem>

#include "hostif/process/supervisor/supervisor.h"
#include "hostif/process/syscalls/procfs.h"

namespace weft::process::supervisor {
namespace {

namespace fs = std::filesystem;
using protocol::Call;
using protocol::Mark;
using protocol::Order;

// The arguments that name a file.
struct Name {
  int directory;
  uint64_t path;
  int flags = 0;  // AT_
  bool truncates = false;
};

struct Found : HostPaths::Target {
  // Where the supervisor finds it.
  std::string place;
};

// Gives nothing, and lets Linux make the call, unless the path concerns the host.
std::optional<Found> Find(Supervisor& supervisor, const Trap& trap, Name name) {
  const std::optional<std::string> path = trap.ReadPath(name.path);
  if (!path && errno == EPERM) {
    supervisor.ReportObstacle(trap, protocol::Obstacle::kUnreadable);
    return std::nullopt;
  }
  std::optional<HostPaths::Target> target;
  if (path && !path->empty()) {
    const std::string directory =
        path->starts_with('/') ? "/" : ReadLink(trap.LinkTo(name.directory));
    if (directory.starts_with('/')) {
      target = supervisor.paths.Resolve(directory, *path, (name.flags & AT_SYMLINK_NOFOLLOW) == 0);
    }
  } else if ((name.flags & AT_EMPTY_PATH) != 0 &&
             trap.FileAt(name.directory).mark == Mark::kDevice) {
    return Found{{"/dev", true}, trap.LinkTo(name.directory)};
  }
  if (!target) {
    name.truncates ? RemoveFromFile(supervisor, trap, trap.PlaceOf(name.directory, name.path), 0)
                   : trap.Continue();
    return std::nullopt;
  }
  return Found{*target, (target->own ? supervisor.paths.root() : ProcPath(trap.thread(), "root")) +
                            target->path};
}

// The host's files are read-only, and the supervisor lends nobody its rights to the machine's.
bool MayAccess(const Found& found, const struct stat& status, bool writes) {
  if (!found.own) return !writes && (status.st_mode & S_IROTH) != 0;
  return !writes || (S_ISREG(status.st_mode) && (status.st_mode & S_IWUSR) != 0);
}

void Open(Supervisor& supervisor, const Trap& trap, Name name, int flags) {
  // Linux cannot hand over a descriptor of O_PATH, so such a file is opened for reading.
  const bool path_only = (flags & O_PATH) != 0;
  if (path_only) flags &= O_CLOEXEC | O_DIRECTORY;
  if ((flags & O_NOFOLLOW) != 0) name.flags = AT_SYMLINK_NOFOLLOW;
  name.truncates = (flags & O_TRUNC) != 0;
  supervisor.listing.erase(trap.thread());
  const std::optional<Found> found = Find(supervisor, trap, name);
  if (!found) return;

  struct stat status{};
  if (stat(found->place.c_str(), &status) != 0) {
    return trap.Return((flags & O_CREAT) != 0 ? -EACCES : -errno);
  }
  if ((flags & O_CREAT) != 0 && (flags & O_EXCL) != 0) return trap.Return(-EEXIST);
  if (!MayAccess(*found, status, (flags & O_ACCMODE) != O_RDONLY)) return trap.Return(-EACCES);
  if (protocol::MarkOf(status.st_mode) == Mark::kNone || path_only || (flags & O_DIRECTORY) != 0) {
    int kept = flags & (O_ACCMODE | O_DIRECTORY | O_NOFOLLOW | O_NONBLOCK);
    // Only a sysctl can be written, and each write replaces its value.
    if ((flags & O_ACCMODE) == O_WRONLY) kept |= O_TRUNC;
    os::Descriptor file(open(found->place.c_str(), kept | O_CLOEXEC | O_NOCTTY));
    return file.valid() ? Give(trap, std::move(file), flags) : trap.Return(-errno);
  }
  if (protocol::MarkOf(status.st_mode) == Mark::kDevice) supervisor.watched.Add(trap.process());
  supervisor.simulator.Ask(
      trap, {.call = Call::kOpened, .file = {status.st_dev, status.st_ino}},
      [trap, flags](const Order& reply, os::Descriptor given) {
        if (given.valid()) return Give(trap, std::move(given), flags);
        trap.Return(reply.result == protocol::kNotMine ? -ENOENT : reply.result);
      });
}

void OpenWithStructure(Supervisor& supervisor, const Trap& trap) {
  open_how how{};
  if (!trap.Read(trap[2], &how, sizeof how) || (how.resolve & RESOLVE_IN_ROOT) != 0) {
    return trap.Continue();
  }
  Open(supervisor, trap, {trap.Int(0), trap[1]}, static_cast<int>(how.flags));
}

// Calls back with the number of a device, or else with zero.
void WithDeviceNumber(Supervisor& supervisor, const Trap& trap, mode_t mode, protocol::FileId file,
                      const std::function<void(dev_t)>& then) {
  if (protocol::MarkOf(mode) != Mark::kDevice) return then(0);
  supervisor.simulator.Ask(trap, {.call = Call::kDeviceNumber, .file = file},
                           [then](const Order& reply, os::Descriptor /*given*/) {
                             then(std::max<int64_t>(reply.result, 0));
                           });
}

mode_t ShownMode(mode_t mode, dev_t number) {
  return number != 0 ? S_IFCHR | DEFFILEMODE : mode & ~S_ISVTX;
}

void StatAt(Supervisor& supervisor, const Trap& trap, const std::string& place, int flags,
            uint64_t result) {
  struct stat status{};
  if (fstatat(AT_FDCWD, place.c_str(), &status, flags) != 0) return trap.Return(-errno);
  WithDeviceNumber(supervisor, trap, status.st_mode, {status.st_dev, status.st_ino},
                   [trap, status, result](dev_t number) mutable {
                     if (protocol::MarkOf(status.st_mode) == Mark::kLiveFile)
                       status.st_size = kPageBytes;
                     status.st_mode = ShownMode(status.st_mode, number);
                     if (number != 0) status.st_rdev = number;
                     if (number != 0) status.st_size = 0;
                     trap.ReturnAt(result, status);
                   });
}

// A link in /proc stands for an open file, and is always followed.
int FollowFlag(const Found& found, int flags) {
  return found.own && found.path == "/dev" ? 0 : flags & AT_SYMLINK_NOFOLLOW;
}

void Stat(Supervisor& supervisor, const Trap& trap, Name name, uint64_t result) {
  if (const std::optional<Found> found = Find(supervisor, trap, name)) {
    StatAt(supervisor, trap, found->place, FollowFlag(*found, name.flags), result);
  }
}

void StatOpenFile(Supervisor& supervisor, const Trap& trap) {
  if (trap.FileAt(trap.Int(0)).mark != Mark::kDevice) return trap.Continue();
  StatAt(supervisor, trap, trap.LinkTo(trap.Int(0)), 0, trap[1]);
}

void Statx(Supervisor& supervisor, const Trap& trap) {
  const std::optional<Found> found = Find(supervisor, trap, {trap.Int(0), trap[1], trap.Int(2)});
  if (!found) return;
  struct statx status{};
  if (statx(AT_FDCWD, found->place.c_str(), FollowFlag(*found, trap.Int(2)), STATX_BASIC_STATS,
            &status) != 0) {
    return trap.Return(-errno);
  }
  WithDeviceNumber(supervisor, trap, status.stx_mode,
                   {makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino},
                   [trap, status](dev_t number) mutable {
                     if (protocol::MarkOf(status.stx_mode) == Mark::kLiveFile)
                       status.stx_size = kPageBytes;
                     status.stx_mode = ShownMode(status.stx_mode, number);
                     if (number != 0) {
                       status.stx_rdev_major = major(number);
                       status.stx_rdev_minor = minor(number);
                       status.stx_size = 0;
                     }
                     trap.ReturnAt(trap[4], status);
                   });
}

void Access(Supervisor& supervisor, const Trap& trap, Name name, int mode) {
  const std::optional<Found> found = Find(supervisor, trap, name);
  if (!found) return;
  struct stat status{};
  if (fstatat(AT_FDCWD, found->place.c_str(), &status, FollowFlag(*found, name.flags)) != 0) {
    return trap.Return(-errno);
  }
  const bool runs = (mode & X_OK) == 0 || (status.st_mode & S_IXOTH) != 0;
  trap.Return(runs && MayAccess(*found, status, (mode & W_OK) != 0) ? 0 : -EACCES);
}

void ReadLinkAt(Supervisor& supervisor, const Trap& trap, int directory, size_t path) {
  const std::optional<Found> found =
      Find(supervisor, trap, {directory, trap[path], AT_SYMLINK_NOFOLLOW});
  if (!found) return;
  std::error_code error;
  std::string target = fs::read_symlink(found->place, error);
  if (error || trap.Int(path + 2) <= 0) return trap.Return(error ? -error.value() : -EINVAL);
  target.resize(std::min<size_t>(target.size(), trap.Int(path + 2)));
  trap.Return(trap.Write(trap[path + 1], target.data(), target.size()) ? std::ssize(target)
                                                                       : -EFAULT);
}

// The host's files seem to lie on the machine's sysfs, procfs and so on.
void DescribeFileSystem(const Trap& trap, const std::string& path) {
  struct statfs status{};
  if (statfs(path.substr(0, path.find('/', 1)).c_str(), &status) != 0) return trap.Return(-errno);
  trap.ReturnAt(trap[1], status);
}

void StatFileSystem(Supervisor& supervisor, const Trap& trap) {
  const std::optional<Found> found = Find(supervisor, trap, {AT_FDCWD, trap[0]});
  if (!found) return;
  if (access(found->place.c_str(), F_OK) != 0) return trap.Return(-errno);
  DescribeFileSystem(trap, found->path);
}

void StatOpenFileSystem(Supervisor& supervisor, const Trap& trap) {
  const auto path = supervisor.paths.NameOf(ReadLink(trap.LinkTo(trap.Int(0))));
  path ? DescribeFileSystem(trap, *path) : trap.Continue();
}

// No file of the host's has extended attributes.
template <int kResult>
void Attributes(Supervisor& supervisor, const Trap& trap) {
  if (const std::optional<Found> found = Find(supervisor, trap, {AT_FDCWD, trap[0]})) {
    trap.Return(access(found->place.c_str(), F_OK) == 0 ? kResult : -errno);
  }
}

// A script that makes a missing device node must not make it on the machine.
void Make(Supervisor& supervisor, const Trap& trap, int directory, uint64_t path) {
  if (const auto found = Find(supervisor, trap, {directory, path, AT_SYMLINK_NOFOLLOW})) {
    trap.Return(access(found->place.c_str(), F_OK) == 0 ? -EEXIST : -EPERM);
  }
}

// Only a thread itself can change its directory. The preload does so by a descriptor.
void ChangeDirectory(Supervisor& supervisor, const Trap& trap) {
  if (const std::optional<Found> found = Find(supervisor, trap, {AT_FDCWD, trap[0]})) {
    if (access(found->place.c_str(), F_OK) != 0) return trap.Return(-errno);
    supervisor.ReportObstacle(trap, protocol::Obstacle::kOwnChdir, trap[0]);
  }
}

void WorkingDirectory(Supervisor& supervisor, const Trap& trap) {
  const auto path = supervisor.paths.NameOf(ReadLink(trap.LinkTo(AT_FDCWD)));
  if (!path) return trap.Continue();
  const size_t size = path->size() + 1;
  if (trap[1] < size) return trap.Return(-ERANGE);
  trap.Return(trap.Write(trap[0], path->c_str(), size) ? static_cast<int64_t>(size) : -EFAULT);
}

}  // namespace

Rules FileRules() {
  using S = Supervisor&;
  using T = const Trap&;
  return {
      {{SYS_openat}, [](S s, T t) { Open(s, t, {t.Int(0), t[1]}, t.Int(2)); }},
      {{SYS_open}, [](S s, T t) { Open(s, t, {AT_FDCWD, t[0]}, t.Int(1)); }},
      {{SYS_creat}, [](S s, T t) { Open(s, t, {AT_FDCWD, t[0]}, O_CREAT | O_WRONLY | O_TRUNC); }},
      {{SYS_openat2}, OpenWithStructure},
      {{SYS_newfstatat}, [](S s, T t) { Stat(s, t, {t.Int(0), t[1], t.Int(3)}, t[2]); }},
      {{SYS_stat}, [](S s, T t) { Stat(s, t, {AT_FDCWD, t[0]}, t[1]); }},
      {{SYS_lstat}, [](S s, T t) { Stat(s, t, {AT_FDCWD, t[0], AT_SYMLINK_NOFOLLOW}, t[1]); }},
      {{SYS_fstat}, StatOpenFile},
      {{SYS_statx}, Statx},
      {{SYS_access}, [](S s, T t) { Access(s, t, {AT_FDCWD, t[0]}, t.Int(1)); }},
      {{SYS_faccessat}, [](S s, T t) { Access(s, t, {t.Int(0), t[1]}, t.Int(2)); }},
      {{SYS_faccessat2}, [](S s, T t) { Access(s, t, {t.Int(0), t[1], t.Int(3)}, t.Int(2)); }},
      {{SYS_readlink}, [](S s, T t) { ReadLinkAt(s, t, AT_FDCWD, 0); }},
      {{SYS_readlinkat}, [](S s, T t) { ReadLinkAt(s, t, t.Int(0), 1); }},
      {{SYS_statfs}, StatFileSystem},
      {{SYS_fstatfs}, StatOpenFileSystem},
      {{SYS_getxattr}, Attributes<-ENODATA>},
      {{SYS_lgetxattr}, Attributes<-ENODATA>},
      {{SYS_listxattr}, Attributes<0>},
      {{SYS_llistxattr}, Attributes<0>},
      {{SYS_mkdir}, [](S s, T t) { Make(s, t, AT_FDCWD, t[0]); }},
      {{SYS_mkdirat}, [](S s, T t) { Make(s, t, t.Int(0), t[1]); }},
      {{SYS_mknod}, [](S s, T t) { Make(s, t, AT_FDCWD, t[0]); }},
      {{SYS_mknodat}, [](S s, T t) { Make(s, t, t.Int(0), t[1]); }},
      {{SYS_chdir}, ChangeDirectory},
      {{SYS_getcwd}, WorkingDirectory},
  };
}

}  // namespace weft::process::supervisor
