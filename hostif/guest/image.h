// What every guest boots from: QEMU, a stock kernel and its modules, kept in the user's cache.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/core/result.h"

namespace weft::guest {

enum class Kernel : uint8_t {
  kStable,     // Debian's long-term series.
  kBackports,  // The newest that Debian builds for its stable release.
};

struct Image {
  // Holds kernel, initramfs and modules/.
  std::string DirectoryOf(Kernel kernel) const {
    return kernel == Kernel::kBackports ? directory + "/backports" : directory;
  }

  // The same for a user's own kernel, with boot/ in place of the initramfs.
  std::string DirectoryOfOwn(const std::string& kernel) const;

  // Holds qemu, a program.
  std::string directory;
  // The first process of a guest, and the agent that it becomes.
  std::string init;
  std::string agent;
  // The script that makes a user's own kernel bootable.
  std::string own_kernel_script;
};

// Returns at once if the cache is complete. Otherwise it fetches what is missing, which blocks and
// shows progress on standard error. Call it once, before signals are caught and timeouts start.
// The EFA and NTB drivers are not in Debian's kernel, and are built only for those who ask.
ErrorOr<Image> PrepareImage(bool with_built_modules = false, bool with_backports = false);

// Adds headers/, against which modules for the stable kernel are built.
ErrorOr<Done> PrepareHeaders(const Image& image);

// For a step of preparation, which prints on standard error. True if it succeeded.
bool RunAndWait(std::vector<std::string> arguments);

// Where the guests' files are kept. It may not exist yet.
ErrorOr<std::filesystem::path> ImageDirectory();
// If they are not there and cannot be fetched, what to install.
std::optional<std::string> WhyNoImage(const std::string& directory);

}  // namespace weft::guest
