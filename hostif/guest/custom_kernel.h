// Makes the kernel and the modules that a user has chosen ready for a guest.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "hostif/guest/guest.h"
#include "model/core/result.h"

namespace weft::guest {

// Image::DirectoryOf() or Image::DirectoryOfOwn(), whichever the guest boots from.
std::string KernelDirectory(const Image& image, const GuestConfig& config);
// As the kernel names the module in that file.
std::string ModuleName(const std::string& path);

// Like PrepareImage(), it blocks and may write to standard error.
class CustomKernelBuilder {
 public:
  explicit CustomKernelBuilder(const Image& image) : image_(image) {}

  // Adds to the cache what the guest and Prepare() will need. The drivers that Debian's kernels
  // leave out are built only `with_built_modules`.
  ErrorOr<Done> Fetch(const GuestConfig& config, bool with_built_modules);
  // Builds each directory among the configuration's module files, and puts its modules in its
  // place. What guests share is done once. An error is the user's mistake.
  ErrorOr<Done> Prepare(GuestConfig& config);

 private:
  ErrorOr<Done> Build(const std::string& directory, const GuestConfig& config);

  const Image& image_;
  std::set<std::pair<Kernel, std::string>> fetched_;
  std::set<std::string> own_kernels_;
  // The directory of the kernel that each directory of modules was built for.
  std::map<std::string, std::string> built_;
};

}  // namespace weft::guest
