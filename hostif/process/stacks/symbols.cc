#include "hostif/process/stacks/symbols.h"

#include <absl/strings/str_replace.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <array>
#include <boost/core/demangle.hpp>
#include <optional>
#include <span>
#include <utility>

namespace weft::process {
namespace {

// Each holds a descriptor or two.
constexpr size_t kMaxOpenFiles = 8;
constexpr std::string_view kOwnPrefix = "libweft-";
constexpr auto kRuntimePrefixes = std::to_array<std::string_view>(
    {kOwnPrefix, "libc.so", "libc-", "libpthread", "ld-linux", "libasan.", "libibverbs.",
     "librdmacm.", "libmlx5.", "libefa.", "librxe-"});

std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// ibv_post_send() and its like are compiled into the program.
bool OfRuntime(const StackFrame& frame) {
  return IsRuntimeLibrary(frame.object) ||
         frame.file.find("/infiniband/verbs.h") != std::string::npos ||
         frame.file.find("/rdma/rdma_verbs.h") != std::string::npos;
}

// Without a symbol's version, or a C++ function's parameters.
std::string PlainName(std::string symbol) {
  symbol.resize(std::min(symbol.size(), symbol.find('@')));
  if (!symbol.starts_with("_Z")) return symbol;
  const std::string name =
      absl::StrReplaceAll(boost::core::demangle(symbol.c_str()), {{"(anonymous namespace)::", ""}});
  size_t depth = 0;
  for (size_t at = name.rfind(')'); at < name.size(); --at) {
    if (name[at] == ')') ++depth;
    if (name[at] == '(' && --depth == 0) return name.substr(0, at);
  }
  return name;
}

// Clang writes no table of addresses, without which libdw finds no unit by itself.
std::optional<Dwarf_Die> UnitAt(Dwarf* dwarf, uint64_t address) {
  Dwarf_Die unit;
  for (Dwarf_CU* next = nullptr;
       dwarf_get_units(dwarf, next, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (dwarf_haspc(&unit, address) > 0) return unit;
  }
  return std::nullopt;
}

// The outermost comes first.
bool FindInlinedCalls(Dwarf_Die parent, uint64_t address, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if (dwarf_haspc(&child, address) > 0) {
      if (tag == DW_TAG_inlined_subroutine) calls.push_back(child);
      FindInlinedCalls(child, address, calls);
      return true;
    }
    if (tag == DW_TAG_namespace && FindInlinedCalls(child, address, calls)) return true;
  }
  return false;
}

uint32_t NumberOf(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number);
  return static_cast<uint32_t>(number);
}

std::string TextOf(const char* text) { return text != nullptr ? text : ""; }

// `frame` has the function that all others were inlined into.
std::vector<StackFrame> WithSourceLines(Dwarf_Die unit, StackFrame frame) {
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  std::vector<Dwarf_Die> calls;
  FindInlinedCalls(unit, frame.offset, calls);
  std::vector<StackFrame> frames;
  for (Dwarf_Die& call : calls) {
    frame.file = TextOf(dwarf_filesrc(files, NumberOf(call, DW_AT_call_file), nullptr, nullptr));
    frame.line = NumberOf(call, DW_AT_call_line);
    frames.push_back(frame);
    frame.function = TextOf(dwarf_diename(&call));
  }
  Dwarf_Line* place = dwarf_getsrc_die(&unit, frame.offset);
  int line = 0;
  dwarf_lineno(place, &line);
  frame.file = TextOf(dwarf_linesrc(place, nullptr, nullptr));
  frame.line = line;
  frames.push_back(frame);
  std::ranges::reverse(frames);
  return frames;
}

}  // namespace

bool IsRuntimeLibrary(std::string_view object) {
  return std::ranges::any_of(kRuntimePrefixes, [name = BaseName(object)](std::string_view prefix) {
    return name.starts_with(prefix);
  });
}

void Symbols::ForgetIfChanged(const std::string& object) {
  std::error_code gone;
  const auto written = std::filesystem::last_write_time(object, gone);
  if (gone || std::exchange(written_[object], written) == written) return;
  files_.erase(object);
  known_.erase(known_.lower_bound({object, 0}), known_.upper_bound({object, UINT64_MAX}));
}

Dwfl* Symbols::Open(const std::string& object) {
  // Not libdw's standard search, which may ask a server.
  static constexpr Dwfl_Callbacks kCallbacks{.find_debuginfo = dwfl_build_id_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
  if (const auto known = files_.find(object); known != files_.end()) return known->second.get();
  if (files_.size() == kMaxOpenFiles) files_.clear();
  File file(dwfl_begin(&kCallbacks), dwfl_end);
  dwfl_report_elf(file.get(), object.c_str(), object.c_str(), -1, 0, /*add_p_vaddr=*/true);
  dwfl_report_end(file.get(), nullptr, nullptr);
  return files_.emplace(object, std::move(file)).first->second.get();
}

const std::vector<StackFrame>& Symbols::FramesAt(const CodeAddress& address) {
  ForgetIfChanged(address.object);
  const auto [known, fresh] = known_.try_emplace({address.object, address.offset});
  std::vector<StackFrame>& frames = known->second;
  if (!fresh || address.object.empty()) return frames;
  Dwfl_Module* module = dwfl_addrmodule(Open(address.object), address.offset);
  GElf_Off distance = 0;
  GElf_Sym symbol{};
  const char* found =
      dwfl_module_addrinfo(module, address.offset, &distance, &symbol, nullptr, nullptr, nullptr);
  const std::string name = distance < symbol.st_size ? TextOf(found) : "";
  const StackFrame frame{
      .function = PlainName(name), .object = address.object, .offset = address.offset};
  if (IsRuntimeLibrary(address.object)) {
    const bool own_helper =
        BaseName(address.object).starts_with(kOwnPrefix) && name.starts_with("_");
    if (!name.empty() && !own_helper) frames = {frame};
    return frames;
  }
  Dwarf_Addr bias = 0;
  const std::optional<Dwarf_Die> unit = UnitAt(dwfl_module_getdwarf(module, &bias), address.offset);
  return frames = unit ? WithSourceLines(*unit, frame) : std::vector{frame};
}

std::vector<StackFrame> Symbols::FramesOf(const Backtrace& backtrace) {
  std::vector<StackFrame> frames;
  if (backtrace == nullptr) return frames;
  for (const CodeAddress& address : *backtrace)
    std::ranges::copy(FramesAt(address), std::back_inserter(frames));
  // What starts a program or a thread is the same in all.
  const auto start = std::ranges::find_if(frames, [](const StackFrame& frame) {
    return frame.function.starts_with("__libc_start_") || frame.function == "start_thread";
  });
  frames.erase(start, frames.end());
  return frames;
}

std::vector<StackFrame> Symbols::FramesOfCall(const Backtrace& backtrace) {
  std::vector<StackFrame> frames = FramesOf(backtrace);
  const auto own = std::ranges::find_if_not(frames, OfRuntime);
  if (own == frames.begin()) return frames;
  frames.erase(frames.begin(), own - 1);
  // So the first source line is the program's.
  frames.front().file.clear();
  frames.front().line = 0;
  return frames;
}

}  // namespace weft::process
