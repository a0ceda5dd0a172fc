#include "hostif/guest/custom_kernel.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

namespace weft::guest {

namespace fs = std::filesystem;

std::string KernelDirectory(const Image& image, const GuestConfig& config) {
  return config.own_kernel.empty() ? image.DirectoryOf(config.kernel)
                                   : image.DirectoryOfOwn(config.own_kernel);
}

std::string ModuleName(const std::string& path) {
  std::string name = fs::path(path).stem();
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

ErrorOr<Done> CustomKernelBuilder::Fetch(const GuestConfig& config, bool with_built_modules) {
  if (!config.own_kernel.empty()) return Done{};
  const bool builds =
      std::ranges::any_of(config.module_files, [](auto& path) { return fs::is_directory(path); });
  std::vector<std::string> parts;
  if (config.kernel != Kernel::kStable) parts.emplace_back();
  // The debug kernel comes with all of them.
  if (config.kernel != Kernel::kDebug) {
    // A user's module may call those that Debian leaves out.
    if (builds || with_built_modules) parts.emplace_back("source");
    if (builds) parts.emplace_back("headers");
    if (config.debugged) parts.emplace_back("symbols");
  }
  for (const std::string& part : parts) {
    if (!fetched_.emplace(config.kernel, part).second) continue;
    // gdb is of some use without symbols.
    const ErrorOr<Done> status = PrepareKernel(image_, config.kernel, part);
    if (!status.ok() && part != "symbols") return status;
  }
  return Done{};
}

ErrorOr<Done> CustomKernelBuilder::Prepare(GuestConfig& config) {
  if (const std::string& kernel = config.own_kernel;
      !kernel.empty() && own_kernels_.insert(kernel).second &&
      !RunAndWait({image_.Script("own_kernel.sh"), image_.DirectoryOfOwn(kernel), kernel})) {
    return "guests cannot boot " + kernel;
  }
  std::vector<std::string> files;
  for (const std::string& path : config.module_files) {
    if (!fs::is_directory(path)) {
      files.push_back(path);
      continue;
    }
    const auto [built, fresh] = built_.emplace(path, KernelDirectory(image_, config));
    if (built->second != KernelDirectory(image_, config))
      return path + " cannot be built for two kernels at once: give each a copy";
    if (fresh) {
      if (ErrorOr<Done> status = Build(path, config); !status.ok()) return status;
    }
    std::ifstream order(path + "/modules.order");
    const size_t before = files.size();
    for (std::string line; std::getline(order, line);)
      files.push_back((fs::path(path) / line).replace_extension(".ko"));
    if (files.size() == before) return path + " builds no module";
  }
  config.module_files = std::move(files);
  return Done{};
}

ErrorOr<Done> CustomKernelBuilder::Build(const std::string& directory, const GuestConfig& config) {
  const std::string tree = KernelDirectory(image_, config) + "/headers";
  if (!fs::is_directory(tree)) {
    return "the headers of " + config.own_kernel +
           " are not in lib/modules/VERSION/build: install them, or build " + directory +
           " yourself and name its .ko file";
  }
  // Kbuild hands the name to the shell as it is.
  if (directory.find_first_of(" \t\"'`$;&|<>()*?#:=\\") != std::string::npos)
    return "Kbuild takes no space or punctuation in " + directory;
  if (RunAndWait({"make", "-s", "-C", tree, "M=" + directory, "modules"})) return Done{};
  return directory + " did not build";
}

}  // namespace weft::guest
