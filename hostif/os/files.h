// Where Weft keeps its files: private scratch space, the cache, and what is installed with it.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "hostif/os/descriptor.h"
#include "model/core/result.h"

namespace weft::os {

// A new directory that only the user can enter, removed with all that it holds. It is locked for as
// long as its owner lives, so that a later process can remove it if the owner was killed.
class ScratchDirectory {
 public:
  // In $TMPDIR, or in /tmp if that would leave too little room for the name of a socket.
  static ErrorOr<ScratchDirectory> Create();
  static void RemoveAbandoned();

  // The same in `parent`, under names that start with `prefix`. On failure, errno says why.
  static std::optional<ScratchDirectory> CreateIn(const std::string& parent,
                                                  std::string_view prefix);
  // `first`, if set, gets the path of each before it goes, and may keep it by returning false.
  static void RemoveAbandonedIn(const std::string& parent, std::string_view prefix,
                                const std::function<bool(const std::string&)>& first);

  ScratchDirectory(ScratchDirectory&& other) noexcept
      : path_(std::exchange(other.path_, {})), lock_(std::move(other.lock_)) {}
  ScratchDirectory& operator=(ScratchDirectory other) noexcept {
    path_.swap(other.path_);
    std::swap(lock_, other.lock_);
    return *this;
  }
  ~ScratchDirectory();

  const std::string& path() const { return path_; }
  // Leaves it for a later process to remove.
  void Abandon() { path_.clear(); }

 private:
  ScratchDirectory(std::string path, Descriptor lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  std::string path_;
  Descriptor lock_;
};

// $XDG_CACHE_HOME/weft, or its usual default. It may not exist yet.
ErrorOr<std::filesystem::path> CacheDirectory();

// What starts this program again, and the file that holds its code. They differ in a portable
// installation, where a launcher in bin/ starts the code in libexec/.
std::filesystem::path OwnProgram();
std::filesystem::path OwnCode();

// The absolute path of a file that is built with Weft, named by its path in the source tree:
// "hostif/guest/agent/agent". It must be in the `data` of a target that the program depends on, or
// installed under ../lib/weft from the program.
ErrorOr<std::filesystem::path> FindRuntimeFile(const std::string& name);

// The whole file, or empty if it cannot be read.
std::string ContentsOf(const std::string& path);

}  // namespace weft::os
