// The symbols of a guest's kernel and modules: for the source lines of its reports, and for gdb.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "hostif/guest/guest.h"

namespace weft::guest {

struct SymbolFiles {
  std::string kernel;                          // Empty if there is none.
  std::map<std::string, std::string> modules;  // By name.
  // Source files are named from these directories.
  std::vector<std::string> roots;
};

SymbolFiles SymbolFilesOf(const Image& image, const GuestConfig& config);

// Adds " at FILE:LINE" to each line that ends in "FUNCTION+0xOFFSET/0xSIZE [MODULE]", if that is
// known. Functions that were inlined there get lines before it.
std::vector<std::string> WithSourceLines(const SymbolFiles& files,
                                         const std::vector<std::string>& trace);

// For `gdb -x`, in Python. It loads the symbols of the kernel, and of each module as that loads.
std::string GdbScript(const Image& image, const SymbolFiles& files);

}  // namespace weft::guest
