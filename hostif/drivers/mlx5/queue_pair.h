// A QP in the driver's own memory.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "hostif/drivers/mlx5/completion_queue.h"
#include "hostif/drivers/mlx5/driver.h"
#include "hostif/drivers/mlx5/work_request.h"
#include "model/core/fifo.h"

namespace weft::driver {

struct QpConfig {
  mlx5::QpType type = mlx5::QpType::kRc;
  // The driver's, if none is given.
  std::optional<mlx5::PdNumber> pd;
  // Work requests that each queue holds at least. Zero leaves the queue out.
  uint32_t send_depth = 16;
  uint32_t receive_depth = 16;
  uint32_t max_segments = 1;
  uint32_t max_inline = 0;
  uint32_t user_index = 0;

  // The resulting sizes of the queues.
  uint32_t receive_stride() const;
  uint32_t receive_entries() const;
  uint32_t send_blocks() const;
  uint64_t buffer_bytes() const;
};

class QueuePair {
 public:
  QueuePair(Mlx5Driver& driver, CompletionQueue& send_cq, CompletionQueue& receive_cq,
            const QpConfig& config);
  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;

  Mlx5Task Create();
  Mlx5Task Destroy();
  // Once it is destroyed: lets another QP have its memory.
  void FreeQueues();
  // A QP that is reset forgets what was posted.
  Mlx5Task Modify(mlx5::Transition transition, mlx5::QpAttributes attributes);
  // From RESET through INIT and RTR to RTS.
  Mlx5Task Connect(mlx5::QpAttributes attributes);

  // These write a WQE, and are false if the queue has no room for it. The card learns of sends at
  // the next Ring().
  [[nodiscard]] bool PostSend(const SendRequest& request);
  // A WQE that the caller built. Its index and QP number are filled in.
  [[nodiscard]] bool PostWqe(ByteView wqe, uint64_t id);
  [[nodiscard]] bool PostReceive(std::span<const Segment> segments, uint64_t id = 0);
  // Like libmlx5, this writes a lone, short WQE into the doorbell page whole (BlueFlame).
  void Ring();

  // Frees the completed WQE and the unsignalled ones before it. Returns its id.
  uint64_t Retire(const Completion& completion);

  mlx5::QpNumber number() const { return number_; }
  // For a test that plays a careless driver.
  const Buffer& record() const { return record_; }

 private:
  struct PostedSend {
    uint64_t id;
    uint16_t first_block;
  };

  void ClearQueues();
  ByteSpan Block(uint32_t counter) const;

  Mlx5Driver& driver_;
  CompletionQueue& send_cq_;
  CompletionQueue& receive_cq_;
  QpConfig config_;
  uint32_t receive_entries_;
  uint32_t receive_stride_;
  uint32_t send_blocks_;
  Buffer queues_;
  Buffer record_;
  mlx5::QpNumber number_{};
  uint16_t send_counter_ = 0;
  uint16_t rung_counter_ = 0;
  uint16_t receive_counter_ = 0;
  Fifo<PostedSend> sends_;
  Fifo<uint64_t> receives_;
};

}  // namespace weft::driver
