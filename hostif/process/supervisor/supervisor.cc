#include "hostif/process/supervisor/supervisor.h"

namespace weft::process::supervisor {

protocol::Request RequestFor(protocol::Call call, const Trap& trap, protocol::FileId file) {
  protocol::Request request{.call = call,
                            .descriptor = trap.Int(0),
                            .file = file,
                            .size = static_cast<uint64_t>(trap.number())};
  for (size_t i = 0; i < std::size(request.arguments); ++i) request.arguments[i] = trap[i];
  return request;
}

void Give(const Trap& trap, os::Descriptor file, uint64_t flags) {
  if ((flags & O_NONBLOCK) != 0) fcntl(file.get(), F_SETFL, O_NONBLOCK);
  trap.Return(trap.Install(std::move(file), (flags & O_CLOEXEC) != 0));
}

}  // namespace weft::process::supervisor
