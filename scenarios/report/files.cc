#include "scenarios/report/files.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "scenarios/control/channel.h"

namespace weft::scenarios {

std::optional<std::string> MakeOutputDirectory(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error && access(path.c_str(), W_OK | X_OK) != 0)
    error.assign(errno, std::generic_category());
  if (!error) return std::nullopt;
  return fmt::format("--out: cannot write to {}: {}", path, error.message());
}

std::optional<std::string> ReplaceFile(const std::string& path, std::string_view text) {
  return ReplaceFiles({{path, std::string(text)}});
}

std::optional<std::string> ReplaceFiles(const Files& files) {
  const auto draft = [](const std::string& path) {
    return fmt::format("{}.{}.part", path, getpid());
  };
  const auto give_up = [&](const std::string& failed) {
    std::string problem = fmt::format("cannot write {}: {}", failed, strerror(errno));
    for (const auto& [path, text] : files) unlink(draft(path).c_str());
    return problem;
  };
  for (const auto& [path, text] : files) {
    std::ofstream file(draft(path), std::ios::binary);
    file << text;
    file.close();
    if (!file) return give_up(path);
  }
  for (const auto& [path, text] : files) {
    if (std::rename(draft(path).c_str(), path.c_str()) != 0) return give_up(path);
  }
  return std::nullopt;
}

std::optional<std::string> PrintResult(std::string_view text) {
  if (control::WriteAll(STDOUT_FILENO, text) || errno == EPIPE) return std::nullopt;
  return fmt::format("cannot write to standard output: {}", strerror(errno));
}

}  // namespace weft::scenarios
