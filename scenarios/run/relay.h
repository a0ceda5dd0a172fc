// Passes a program's output on, with its host's name before each line.
#pragma once

#include <optional>
#include <string>

#include "hostif/machine/descriptor.h"
#include "hostif/machine/events.h"

namespace weft::scenarios {

// If the target is a terminal the program gets one too, so that it holds no lines back.
class Relay {
 public:
  Relay(boost::asio::io_context& io, const std::string& host, int target);
  ~Relay() { Flush(); }

  // For the program to write to. Close this copy once it has its own.
  machine::Descriptor TakeInlet() { return std::move(ends_.write_end); }
  // Passes on all that has been written, and ends an unfinished line.
  void Flush();

  // The errno with which output was lost, though it had a reader. Zero if none was.
  int error() const { return error_; }

 private:
  void Await();
  // False if nothing was waiting.
  bool PassOn();
  void Write(std::string_view lines);
  void Close();

  std::string prefix_;
  int target_;
  machine::Pipe ends_;
  std::optional<machine::Watch> watch_;
  std::string unfinished_;
  int error_ = 0;
};

}  // namespace weft::scenarios
