// Values as bytes, on their way from one rank of a run to another. All ranks are the same program.
//
// A type that owns no memory travels as it is, so it must hold no pointer. Any other lists its
// members in a static Fields(), or has PackInto() and UnpackFrom() beside it.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace weft {

class Packer {
 public:
  explicit Packer(std::string& bytes) : bytes_(bytes) {}

  template <typename... Ts>
  void operator()(const Ts&... values) {
    (Put(values), ...);
  }

 private:
  template <typename T>
  void Put(const T& value) {
    if constexpr (requires { T::Fields(value); }) {
      Put(T::Fields(value));
    } else if constexpr (requires { PackInto(*this, value); }) {
      PackInto(*this, value);
    } else {
      static_assert(std::is_trivially_destructible_v<T> && !std::is_pointer_v<T>);
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  }
  void Put(const std::string_view& text) {
    Put(text.size());
    bytes_ += text;
  }
  void Put(const std::string& text) { Put(std::string_view(text)); }
  template <typename... Ts>
  void Put(const std::tuple<Ts...>& values) {
    std::apply(*this, values);
  }
  template <typename A, typename B>
  void Put(const std::pair<A, B>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <typename T>
  void Put(const std::optional<T>& value) {
    Put(value.has_value());
    if (value) Put(*value);
  }
  template <typename T>
  void Put(const std::vector<T>& values) {
    Put(values.size());
    for (const T& value : values) Put(value);
  }
  template <typename K, typename V, typename Less>
  void Put(const std::map<K, V, Less>& entries) {
    Put(entries.size());
    for (const auto& entry : entries) Put(entry);
  }

  std::string& bytes_;
};

// A std::string_view is taken for one of a bounded set of names. Each is kept once, for good.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  template <typename... Ts>
  void operator()(Ts&... values) {
    (Fill(values), ...);
  }
  template <typename T>
  T Take() {
    T value{};
    Fill(value);
    return value;
  }
  // What a std::string or a std::string_view held. It lasts as long as the bytes do.
  std::string_view TakeText() { return Advance(Take<size_t>()); }
  bool empty() const { return rest_.empty(); }

 private:
  static std::string_view Intern(std::string_view name);

  std::string_view Advance(size_t size) {
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  template <typename T>
  void Fill(T& value) {
    if constexpr (requires { T::Fields(value); }) {
      std::apply(*this, T::Fields(value));
    } else if constexpr (requires { UnpackFrom(*this, value); }) {
      UnpackFrom(*this, value);
    } else {
      std::memcpy(static_cast<void*>(&value), Advance(sizeof value).data(), sizeof value);
    }
  }
  void Fill(std::string_view& name) { name = Intern(TakeText()); }
  void Fill(std::string& text) { text = TakeText(); }
  template <typename... Ts>
  void Fill(std::tuple<Ts...>& values) {
    std::apply(*this, values);
  }
  template <typename A, typename B>
  void Fill(std::pair<A, B>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <typename T>
  void Fill(std::optional<T>& value) {
    if (Take<bool>()) value = Take<T>();
  }
  template <typename T>
  void Fill(std::vector<T>& values) {
    values.resize(Take<size_t>());
    for (T& value : values) Fill(value);
  }
  template <typename K, typename V, typename Less>
  void Fill(std::map<K, V, Less>& entries) {
    for (auto count = Take<size_t>(); count > 0; --count)
      entries.insert(entries.end(), Take<std::pair<K, V>>());
  }

  std::string_view rest_;
};

}  // namespace weft
