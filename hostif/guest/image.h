// What every guest boots from: QEMU, stock kernels and their modules, kept in the user's cache.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/core/result.h"

namespace weft::guest {

enum class Kernel : uint8_t {
  kStable,     // Debian's long-term series.
  kBackports,  // The newest that Debian builds for its stable release.
  kDebug,      // The source of the first, built with debug.config.
};

struct Image {
  // Holds kernel and modules/, and an initramfs if that needs modules. It may hold headers/, to
  // build modules against, and symbols/, with vmlinux and modules that have debugging information.
  std::string DirectoryOf(Kernel kernel) const;
  // The same for a user's own kernel, with boot/ in place of the initramfs.
  std::string DirectoryOfOwn(const std::string& kernel) const;

  // Holds qemu, a program.
  std::string directory;
  // The first process of a guest, and the agent that it becomes.
  std::string init;
  std::string agent;
  // The scripts that lie beside `init`.
  std::string Script(std::string_view name) const;
};

// These return at once if the cache is complete. Otherwise they fetch what is missing, which blocks
// and shows progress on standard error. Call them before signals are caught and timeouts start.

// With the stable kernel.
ErrorOr<Image> PrepareImage();
// The kernel itself if `part` is empty. prepare.sh names the parts.
ErrorOr<Done> PrepareKernel(const Image& image, Kernel kernel, const std::string& part = "");

// For a step of preparation, which prints on standard error. True if it succeeded.
bool RunAndWait(std::vector<std::string> arguments);

// Where the guests' files are kept. It may not exist yet.
ErrorOr<std::filesystem::path> ImageDirectory();
// If they are not there and cannot be fetched, what to install.
std::optional<std::string> WhyNoImage(const std::string& directory);

}  // namespace weft::guest
