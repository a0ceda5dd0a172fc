#include "hostif/guest/kernel_symbols.h"

#include <elfutils/libdwfl.h>
#include <fmt/core.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <regex>
#include <string_view>
#include <utility>

#include "hostif/guest/custom_kernel.h"
#include "hostif/os/files.h"
#include "hostif/process/stacks/symbols.h"

namespace weft::guest {
namespace {

namespace fs = std::filesystem;

struct Function {
  uint64_t address;
  uint64_t size;
};
using Functions = std::multimap<std::string, Function>;

// At the addresses that process::Symbols gives the file.
Functions FunctionsOf(const std::string& path) {
  static constexpr Dwfl_Callbacks kCallbacks{.find_debuginfo = dwfl_build_id_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
  const std::unique_ptr<Dwfl, void (*)(Dwfl*)> file(dwfl_begin(&kCallbacks), dwfl_end);
  Dwfl_Module* module =
      dwfl_report_elf(file.get(), path.c_str(), path.c_str(), -1, 0, /*add_p_vaddr=*/true);
  dwfl_report_end(file.get(), nullptr, nullptr);
  Functions functions;
  for (int index = 0, count = dwfl_module_getsymtab(module); index < count; ++index) {
    GElf_Sym symbol{};
    GElf_Addr address = 0;
    const char* name =
        dwfl_module_getsym_info(module, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
      functions.emplace(name, Function{address, symbol.st_size});
  }
  return functions;
}

// Static functions may share a name. The kernel's size includes the padding up to the next symbol.
// A guess would mislead, so there is none if two fit.
std::optional<uint64_t> AddressOf(const Functions& functions, const std::string& name,
                                  uint64_t size) {
  constexpr uint64_t kMaxPadding = 64;
  const auto [first, end] = functions.equal_range(name);
  if (first != end && std::next(first) == end) return first->second.address;
  std::optional<uint64_t> found;
  for (auto each = first; each != end; ++each) {
    if (size - each->second.size >= kMaxPadding) continue;
    if (found) return std::nullopt;
    found = each->second.address;
  }
  return found;
}

std::string PlaceOf(const SymbolFiles& files, const StackFrame& frame) {
  std::string path = fs::path(frame.file).lexically_normal();
  for (const std::string& root : files.roots) {
    if (!path.starts_with(root + "/")) continue;
    path.erase(0, root.size() + 1);
    break;
  }
  return fmt::format("{}:{}", path, frame.line);
}

// Any path is safe in this form.
std::string AsPython(std::string_view path) {
  std::string text = "b'";
  for (const unsigned char byte : path) text += fmt::format("\\x{:02x}", byte);
  return text + "'";
}

}  // namespace

SymbolFiles SymbolFilesOf(const Image& image, const GuestConfig& config) {
  const std::string directory = KernelDirectory(image, config);
  std::error_code ignored;
  SymbolFiles files;
  if (fs::exists(directory + "/symbols/vmlinux", ignored))
    files.kernel = directory + "/symbols/vmlinux";
  for (const char* place : {"/symbols", "/source/symbols"}) {
    for (const fs::path& file : fs::directory_iterator(directory + place, ignored)) {
      if (file.extension() == ".ko") files.modules[ModuleName(file)] = file;
    }
  }
  for (const std::string& file : config.module_files) files.modules[ModuleName(file)] = file;
  for (const fs::path& root : {fs::path(directory + "/headers"), fs::current_path(ignored)}) {
    if (const fs::path real = fs::canonical(root, ignored); !real.empty())
      files.roots.push_back(real);
  }
  return files;
}

std::vector<std::string> WithSourceLines(const SymbolFiles& files,
                                         const std::vector<std::string>& trace) {
  constexpr size_t kLongestFrame = 300;
  static const std::regex kFrame(
      R"((.*[ :])([\w.]+)\+0x([0-9a-f]{1,8})/0x([0-9a-f]{1,8})(?: \[(\w+)[^\]]*\])?)");
  std::map<std::string, Functions> functions;
  process::Symbols symbols;
  const auto frames_of = [&](const std::smatch& parts) -> std::vector<StackFrame> {
    const auto module = files.modules.find(parts[5]);
    if (parts[5].matched ? module == files.modules.end() : files.kernel.empty()) return {};
    const std::string& path = parts[5].matched ? module->second : files.kernel;
    if (!functions.contains(path)) functions[path] = FunctionsOf(path);
    const auto start = AddressOf(functions[path], parts[2], std::stoul(parts[4], nullptr, 16));
    if (!start) return {};
    // The others are return addresses, which may belong to the line after the call.
    uint64_t offset = std::stoul(parts[3], nullptr, 16);
    if (offset != 0 && !parts.str(1).starts_with("RIP:")) --offset;
    return symbols.FramesOf(std::make_shared<std::vector<process::CodeAddress>>(
        1, process::CodeAddress{.object = path, .offset = *start + offset}));
  };

  std::vector<std::string> lines;
  for (const std::string& line : trace) {
    std::vector<StackFrame> frames;
    if (std::smatch parts; line.size() < kLongestFrame && std::regex_match(line, parts, kFrame))
      frames = frames_of(parts);
    if (frames.empty() || frames.back().line == 0) {
      lines.push_back(line);
      continue;
    }
    const std::string indent(line.find_first_not_of(' '), ' ');
    for (size_t i = 0; i + 1 < frames.size(); ++i) {
      lines.push_back(fmt::format("{}{} (inlined) at {}", indent, frames[i].function,
                                  PlaceOf(files, frames[i])));
    }
    lines.push_back(fmt::format("{} at {}", line, PlaceOf(files, frames.back())));
  }
  return lines;
}

std::string GdbScript(const Image& image, const SymbolFiles& files) {
  std::string modules;
  for (const auto& [name, path] : files.modules)
    modules += fmt::format("    '{}': {},\n", name, AsPython(path));
  return fmt::format("{}\n\nload_symbols({}, {{\n{}}})\n",
                     os::ContentsOf(image.Script("gdb_symbols.py")), AsPython(files.kernel),
                     modules);
}

}  // namespace weft::guest
