#include "hostif/os/files.h"

#include <sys/file.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <system_error>

#include "hostif/os/directory.h"

namespace weft::os {
namespace {

namespace fs = std::filesystem;

// A socket's whole path must fit in 107 bytes.
constexpr size_t kLongestScratchParent = 60;
constexpr std::string_view kScratchPrefix = "weft-tmp.";
constexpr std::string_view kRandomPart = "XXXXXX";

// Empty unless the variable holds an absolute path.
std::string PathFromEnvironment(const char* name) {
  const char* value = getenv(name);
  return value != nullptr && value[0] == '/' ? value : "";
}

std::string ScratchParent() {
  const std::string parent = PathFromEnvironment("TMPDIR");
  return parent.empty() || parent.size() > kLongestScratchParent ? "/tmp" : parent;
}

}  // namespace

ErrorOr<ScratchDirectory> ScratchDirectory::Create() {
  const std::string parent = ScratchParent();
  if (std::optional<ScratchDirectory> made = CreateIn(parent, kScratchPrefix))
    return *std::move(made);
  return "cannot make a directory in " + parent + ": " + strerror(errno);
}

void ScratchDirectory::RemoveAbandoned() { RemoveAbandonedIn(ScratchParent(), kScratchPrefix, {}); }

std::optional<ScratchDirectory> ScratchDirectory::CreateIn(const std::string& parent,
                                                           std::string_view prefix) {
  // Until it is locked, another process may take it for abandoned.
  while (true) {
    std::string path = parent + "/" + std::string(prefix) + std::string(kRandomPart);
    if (mkdtemp(path.data()) == nullptr) return std::nullopt;
    Descriptor lock = OpenDirectory(path);
    if (!lock.valid() && errno != ENOENT) {
      const int error = errno;
      rmdir(path.c_str());
      errno = error;
      return std::nullopt;
    }
    const bool taken = flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!taken && access(path.c_str(), F_OK) == 0)
      return ScratchDirectory(std::move(path), std::move(lock));
  }
}

void ScratchDirectory::RemoveAbandonedIn(const std::string& parent, std::string_view prefix,
                                         const std::function<bool(const std::string&)>& first) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent, ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(prefix) || name.size() != prefix.size() + kRandomPart.size()) continue;
    const Descriptor lock = OpenDirectory(entry.path());
    struct stat status{};
    if (fstat(lock.get(), &status) != 0 || status.st_uid != geteuid() ||
        (status.st_mode & ACCESSPERMS) != S_IRWXU || flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
      continue;
    }
    if (!first || first(entry.path())) RemoveTree(entry.path());
  }
}

ScratchDirectory::~ScratchDirectory() {
  // The removal may need the lock's descriptor.
  lock_ = {};
  if (!path_.empty()) RemoveTree(path_);
}

ErrorOr<fs::path> CacheDirectory() {
  if (const std::string cache = PathFromEnvironment("XDG_CACHE_HOME"); !cache.empty()) {
    return fs::path(cache + "/weft");
  }
  if (const std::string home = PathFromEnvironment("HOME"); !home.empty()) {
    return fs::path(home + "/.cache/weft");
  }
  return std::string("neither XDG_CACHE_HOME nor HOME names a directory");
}

// With the C library of a portable installation, the kernel has started that library's loader.
fs::path OwnCode() {
  std::error_code ignored;
  const fs::path started = fs::read_symlink("/proc/self/exe", ignored);
  return started.filename() == "ld.so" ? started.parent_path() / "weft" : started;
}

fs::path OwnProgram() {
  const fs::path code = OwnCode();
  const bool portable = code.parent_path().filename() == "libexec";
  return portable ? code.parent_path().parent_path() / "bin" / code.filename() : code;
}

ErrorOr<fs::path> FindRuntimeFile(const std::string& name) {
  std::error_code error;
  const fs::path program = OwnProgram();
  for (const fs::path& root : {fs::path(program.string() + ".runfiles") / "weft",
                               program.parent_path().parent_path() / "lib/weft"}) {
    const fs::path found = fs::canonical(root / name, error);
    if (!error) return found;
  }
  return "cannot find " + name + ", which should be installed with " + program.string();
}

std::string ContentsOf(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(contents).str();
}

}  // namespace weft::os
