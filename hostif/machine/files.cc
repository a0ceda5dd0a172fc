#include "hostif/machine/files.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

namespace weft::machine {
namespace {

namespace fs = std::filesystem;

// A socket's whole path must fit in 107 bytes.
constexpr size_t kLongestScratchParent = 60;

// Empty unless the variable holds an absolute path.
std::string PathFromEnvironment(const char* name) {
  const char* value = getenv(name);
  return value != nullptr && value[0] == '/' ? value : "";
}

}  // namespace

absl::StatusOr<ScratchDirectory> ScratchDirectory::Create() {
  std::string parent = PathFromEnvironment("TMPDIR");
  if (parent.empty() || parent.size() > kLongestScratchParent) parent = "/tmp";
  std::string path = parent + "/weft-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    return absl::UnavailableError("cannot make a directory in " + parent + ": " + strerror(errno));
  }
  return ScratchDirectory(std::move(path));
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

absl::StatusOr<std::string> CacheDirectory() {
  if (const std::string cache = PathFromEnvironment("XDG_CACHE_HOME"); !cache.empty()) {
    return cache + "/weft";
  }
  if (const std::string home = PathFromEnvironment("HOME"); !home.empty()) {
    return home + "/.cache/weft";
  }
  return absl::FailedPreconditionError("neither XDG_CACHE_HOME nor HOME names a directory");
}

absl::StatusOr<std::string> FindRuntimeFile(const std::string& name) {
  std::error_code error;
  const fs::path program = fs::read_symlink("/proc/self/exe", error);
  for (const fs::path& root : {fs::path(program.string() + ".runfiles") / "weft",
                               program.parent_path().parent_path() / "lib/weft"}) {
    const fs::path found = fs::canonical(root / name, error);
    if (!error) return found.string();
  }
  return absl::NotFoundError("cannot find " + name + ", which should be installed with " +
                             program.string());
}

std::string ContentsOf(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(contents).str();
}

}  // namespace weft::machine
