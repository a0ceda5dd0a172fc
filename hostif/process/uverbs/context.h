// An open /dev/infiniband/uverbsN: its handles, its events and the pages that programs map.
//
// It is a memory file, so mmap() needs only a check. The programs' open file holds a lock, which
// the machine's kernel drops with the last descriptor and the last mapping: just when Linux would
// release the context.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "hostif/process/syscalls/causes.h"
#include "hostif/process/syscalls/files.h"
#include "hostif/process/uverbs/objects.h"
#include "hostif/process/uverbs/provider.h"

namespace weft::process::uverbs {

class Context : public File {
 public:
  // Providers place their pages below this offset.
  static constexpr uint64_t kFileBytes = 1 << 30;

  // Returns the programs' descriptor. With `legacy_abi` it knows no ioctl().
  static Result<Descriptor> Open(Device& device, bool legacy_abi);

  Context(Device& device, Descriptor file, bool legacy_abi);
  ~Context() override;

  Device& device() const { return device_; }
  Kernel& kernel() const { return device_.kernel(); }
  Provider& provider() const { return *provider_; }
  // Zero if a program may map that part of the file.
  Errno CheckMapping(uint64_t offset, uint64_t length) const {
    if (disassociated_) return Reported(EIO);
    return established_ ? provider_->CheckMapping(offset, length) : Malformed(EINVAL);
  }
  os::Mapping Map(uint64_t offset, size_t size) const { return {file_.get(), offset, size}; }

  // Whether the program has made it a context, which is the first thing it must do.
  bool established() const { return established_; }
  void Establish() { established_ = true; }
  Mutex& establishing() { return establishing_; }
  bool legacy_abi() const { return legacy_abi_; }
  // Whether the preload has wrapped the library's ibv_req_notify_cq().
  bool expects_arming_notices() const { return expects_arming_notices_; }
  void ExpectArmingNotices() { expects_arming_notices_ = true; }
  bool disassociated() const { return disassociated_; }
  void Disassociate();
  bool Poll(bool thoroughly) {
    return established_ && !disassociated_ && !released_ && provider_->Poll(thoroughly);
  }

  const std::map<uint32_t, std::unique_ptr<Object>>& objects() const { return objects_; }
  // The call holds the object until it returns.
  template <typename T>
  Task<Result<T*>> Find(Call& call, uint32_t handle, Hold::Kind kind = Hold::Kind::kShared) {
    T* object = Peek<T>(handle);
    if (object == nullptr) co_return WhyNot(handle);
    if (!Hold::Possible(object->holders, kind)) co_return WhyHeld();
    call.holds.emplace_back(object->holders, kind);
    co_return object;
  }
  // Null if the handle is not that of a T. Not for operations: the object can go during any wait.
  template <typename T>
  T* Peek(uint32_t handle) const {
    return dynamic_cast<T*>(At(handle));
  }
  // The call must hold what the object `uses`.
  template <typename T>
  T& Add(const Call& call, std::unique_ptr<T> object, std::vector<Object*> uses = {}) {
    return static_cast<T&>(Insert(call, std::move(object), std::move(uses)));
  }
  template <typename T>
  Task<Result<EventCounts>> Destroy(const Call& call, uint32_t handle) {
    co_return co_await Destroy(call, Peek<T>(handle), handle);
  }

  Result<Descriptor> OpenEventQueue(EventQueue::Kind kind);
  // Null unless the descriptor is one of this context's queues of that kind.
  std::shared_ptr<EventQueue> EventQueueAt(const Syscall& syscall, int64_t descriptor,
                                           EventQueue::Kind kind) const;
  void Raise(ibv_event_type event, uint64_t element);
  void Raise(ibv_event_type event, Object& object);

  FileId id() const override { return id_; }
  dev_t device_number() const override { return device_.device_number(); }
  void Ioctl(std::unique_ptr<Syscall> syscall) override;
  void Write(std::unique_ptr<Syscall> syscall) override;
  bool InUse() override;
  void Release() override;
  bool busy() const override { return calls_in_progress_ != 0 || !tasks_.idle(); }

 private:
  Object* At(uint32_t handle) const;
  Errno WhyNot(uint32_t handle) const;
  static Errno WhyHeld();
  Object& Insert(const Call& call, std::unique_ptr<Object> object, std::vector<Object*> uses);
  Task<Result<EventCounts>> Destroy(const Call& call, Object* object, uint32_t handle);
  void Remove(Object& object);
  Task<Done> Serve(std::unique_ptr<Syscall> syscall);
  Task<Done> AwaitCalls();
  Task<Done> DestroyAll();

  Device& device_;
  Descriptor file_;
  FileId id_;
  bool legacy_abi_;
  bool established_ = false;
  Mutex establishing_;
  bool expects_arming_notices_ = false;
  bool disassociated_ = false;
  bool released_ = false;
  std::unique_ptr<Provider> provider_;
  // The first queue of asynchronous events, which takes those of objects that name no other.
  std::shared_ptr<EventQueue> object_events_;
  // Of both kinds. Each goes once programs have closed it, unless objects post to it.
  std::vector<std::weak_ptr<EventQueue>> event_queues_;
  std::map<uint32_t, std::unique_ptr<Object>> objects_;
  std::set<uint32_t> free_handles_;
  uint64_t objects_made_ = 0;
  size_t calls_in_progress_ = 0;
  // Fires when the last of them returns, if anything waits for that.
  std::optional<Timer> calls_over_;
  // After all that they refer to.
  TaskGroup calls_;
  TaskQueue tasks_;
};

// The rights of a region, as Linux checks them for any device.
Errno CheckAccess(const Device& device, uint32_t access);
Result<std::unique_ptr<Pin>> PinRegion(const Context& context, const Syscall& syscall,
                                       const Region& region, bool writable);
// Takes the time to pin the pages, or to release them. The pin may be null.
Task<Done> PayForPages(const Context& context, Time Kernel::* per_page, const Pin* pin);

// The operation that destroys a T whose handle is all of the request.
template <typename T>
Task<Errno> DestroyByHandle(Context& context, Call& call) {
  co_return (co_await context.Destroy<T>(call, call.Request<uint32_t>())).error();
}

// The same, as a method whose one attribute is the handle.
template <typename T>
Operation DestroyMethod(std::string_view name, uint16_t object, uint16_t method,
                        uint16_t attribute) {
  return {.name = name,
          .run = DestroyByHandle<T>,
          .ioctl = {{object, method, {{attribute, Binding::Kind::kHandleIn, 0, sizeof(uint32_t)}}}},
          .needs = Operation::Needs::kNoDevice};
}

}  // namespace weft::process::uverbs
