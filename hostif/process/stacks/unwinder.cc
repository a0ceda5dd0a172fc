#include "hostif/process/stacks/unwinder.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>

#include <algorithm>

namespace weft::process {
namespace {

constexpr size_t kMaxFrames = 64;
constexpr size_t kMaxKnown = 4096;

// Maps the file and closes it, since descriptors are scarce in a large fabric.
int MapElf(Dwfl_Module* module, void** user, const char* name, Dwarf_Addr base, char** path,
           Elf** elf) {
  const os::Descriptor file(dwfl_linux_proc_find_elf(module, user, name, base, path, elf));
  if (file.valid()) *elf = elf_begin(file.get(), ELF_C_READ_MMAP_PRIVATE, nullptr);
  if (file.valid() && *elf != nullptr) elf_cntl(*elf, ELF_C_FDDONE);
  // Or libdw would open it again.
  if (*elf == nullptr) free(std::exchange(*path, nullptr));
  return -1;
}

int FindNoDebugInfo(Dwfl_Module* /*module*/, void** /*user*/, const char* /*name*/,
                    Dwarf_Addr /*base*/, const char* /*path*/, const char* /*link*/,
                    GElf_Word /*crc*/, char** /*found*/) {
  return -1;
}

int AddFrame(Dwfl_Frame* frame, void* list) {
  auto& addresses = *static_cast<std::vector<uint64_t>*>(list);
  Dwarf_Addr address = 0;
  bool innermost = false;
  if (!dwfl_frame_pc(frame, &address, &innermost)) return DWARF_CB_ABORT;
  addresses.push_back(innermost ? address : address - 1);
  return addresses.size() < kMaxFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
}

}  // namespace

Unwinder::Unwinder(pid_t process) : process_(process), modules_(nullptr, dwfl_end) {
  LoadModules();
}

void Unwinder::LoadModules() {
  static constexpr Dwfl_Callbacks kFiles{.find_elf = MapElf, .find_debuginfo = FindNoDebugInfo};
  static constexpr Dwfl_Thread_Callbacks kThreads{
      .next_thread = [](Dwfl* /*modules*/, void* /*self*/, void** /*thread*/) { return 0; },
      .get_thread =
          [](Dwfl* /*modules*/, pid_t /*id*/, void* self, void** thread) {
            *thread = self;
            return true;
          },
      .memory_read =
          [](Dwfl* /*modules*/, Dwarf_Addr address, Dwarf_Word* word, void* self) {
            return static_cast<Unwinder*>(self)->ReadWord(address, *word);
          },
      .set_initial_registers =
          [](Dwfl_Thread* thread, void* self) {
            const Registers& registers = *static_cast<Unwinder*>(self)->registers_;
            for (int number = 0; const std::optional<uint64_t>& value : registers.general) {
              if (value) dwfl_thread_state_registers(thread, number, 1, &*value);
              ++number;
            }
            dwfl_thread_state_register_pc(thread, registers.instruction_pointer);
            return true;
          }};
  known_.clear();
  modules_.reset(dwfl_begin(&kFiles));
  dwfl_linux_proc_report(modules_.get(), process_);
  dwfl_report_end(modules_.get(), nullptr, nullptr);
  dwfl_attach_state(modules_.get(), nullptr, process_, &kThreads, this);
}

bool Unwinder::ReadWord(uint64_t address, uint64_t& word) {
  if (address % sizeof word != 0) return false;
  if (page_number_ != address / kPageBytes) {
    const auto start = static_cast<off_t>(address - address % kPageBytes);
    if (pread(memory_.get(), page_.data(), kPageBytes, start) != kPageBytes) return false;
    page_number_ = address / kPageBytes;
  }
  word = page_[address % kPageBytes / sizeof word];
  return true;
}

std::vector<uint64_t> Unwinder::Walk(const Registers& registers) {
  memory_ = os::Descriptor(open(ProcPath(process_, "mem").c_str(), O_RDONLY | O_CLOEXEC));
  registers_ = &registers;
  page_number_.reset();
  std::vector<uint64_t> addresses;
  dwfl_getthread_frames(modules_.get(), process_, AddFrame, &addresses);
  memory_ = {};
  return addresses;
}

bool Unwinder::LearnOf(std::span<const uint64_t> addresses) {
  bool unknown = false;
  for (const uint64_t address : addresses) {
    unknown |= dwfl_addrmodule(modules_.get(), address) == nullptr &&
               pages_of_no_module_.insert(address / kPageBytes).second;
  }
  if (unknown) LoadModules();
  return unknown;
}

Backtrace Unwinder::Unwind(const Registers& registers) {
  std::vector<uint64_t> addresses = Walk(registers);
  if (LearnOf(addresses)) addresses = Walk(registers);
  return Intern(addresses);
}

Backtrace Unwinder::Locate(std::span<const uint64_t> return_addresses) {
  std::vector<uint64_t> addresses;
  for (const uint64_t address : return_addresses) addresses.push_back(address - 1);
  LearnOf(addresses);
  return Intern(addresses);
}

std::vector<uint64_t> Unwinder::ReturnAddressesOf(const Backtrace& backtrace) {
  using Modules = std::map<std::string_view, Dwfl_Module*>;
  Modules by_path;
  const auto note = [](Dwfl_Module* module, void** /*user*/, const char* path, Dwarf_Addr /*start*/,
                       void* modules) -> int {
    static_cast<Modules*>(modules)->emplace(path, module);
    return DWARF_CB_OK;
  };
  dwfl_getmodules(modules_.get(), note, &by_path, 0);
  std::vector<uint64_t> addresses;
  for (const CodeAddress& frame : *backtrace) {
    Dwarf_Addr bias = 0;
    if (dwfl_module_getelf(by_path[frame.object], &bias) != nullptr)
      addresses.push_back(bias + frame.offset + 1);
  }
  return addresses;
}

Backtrace Unwinder::Intern(const std::vector<uint64_t>& addresses) {
  if (addresses.empty()) return nullptr;
  if (known_.size() == kMaxKnown) known_.clear();
  Backtrace& known = known_[addresses];
  if (known != nullptr) return known;
  std::vector<CodeAddress> frames;
  for (const uint64_t address : addresses) {
    Dwfl_Module* module = dwfl_addrmodule(modules_.get(), address);
    const char* path =
        dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    Dwarf_Addr bias = 0;
    const bool in_file = dwfl_module_getelf(module, &bias) != nullptr && path[0] == '/';
    frames.push_back(in_file ? CodeAddress{path, address - bias} : CodeAddress{});
  }
  return known = std::make_shared<const std::vector<CodeAddress>>(std::move(frames));
}

}  // namespace weft::process
