// Where Weft keeps its files: private scratch space, the cache, and what is installed with it.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <utility>

namespace weft::machine {

// A new directory that only the user can enter, removed with all that it holds. It lies in $TMPDIR,
// or in /tmp if that would leave too little room for the name of a socket.
class ScratchDirectory {
 public:
  static absl::StatusOr<ScratchDirectory> Create();

  ScratchDirectory(ScratchDirectory&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  ScratchDirectory& operator=(ScratchDirectory other) noexcept {
    path_.swap(other.path_);
    return *this;
  }
  ~ScratchDirectory();

  const std::string& path() const { return path_; }

 private:
  explicit ScratchDirectory(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

// $XDG_CACHE_HOME/weft, or its usual default. It may not exist yet.
absl::StatusOr<std::string> CacheDirectory();

// The absolute path of a file that is built with Weft, named by its path in the source tree:
// "hostif/guest/agent/agent". It must be in the `data` of a target that the program depends on, or
// installed under ../lib/weft from the program.
absl::StatusOr<std::string> FindRuntimeFile(const std::string& name);

// Empty if it cannot be read.
std::string ContentsOf(const std::string& path);

}  // namespace weft::machine
