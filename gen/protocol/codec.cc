#include "gen/protocol/codec.h"

#include <boost/crc.hpp>
#include <boost/mp11/algorithm.hpp>
#include <boost/pfr/core.hpp>
#include <nlohmann/json.hpp>

#include "core/util/error.h"
#include "core/util/traits.h"
#include "gen/protocol/layout.h"

namespace crosstalk::protocol {
namespace {

using Json = nlohmann::json;

template <typename T>
Json write(const T& value) {
  if constexpr (std::is_scalar_v<T> || MaybeConst<T, std::string>) {
    return value;
  } else if constexpr (MaybeConst<T, Nanos>) {
    return value.count();
  } else if constexpr (MaybeConst<T, Secret>) {
    return Json();
  } else if constexpr (MaybeConst<T, Endpoint>) {
    return Json::binary(value);
  } else if constexpr (InstanceOf<T, std::optional>) {
    return value ? write(*value) : Json();
  } else {
    Json list = Json::array();
    const auto append = [&](const auto& item) { list.push_back(write(item)); };
    if constexpr (InstanceOf<T, std::variant>) {
      append(value.index());
      std::visit(append, value);
    } else if constexpr (InstanceOf<T, std::vector>) {
      std::ranges::for_each(value, append);
    } else if constexpr (!std::is_empty_v<T>) {
      boost::pfr::for_each_field(value, append);
    }
    return list;
  }
}

template <typename T>
void read(const Json& json, T& value) {
  if constexpr (std::is_scalar_v<T> || MaybeConst<T, std::string>) {
    json.get_to(value);
  } else if constexpr (MaybeConst<T, Nanos>) {
    value = Nanos{json.get<std::int64_t>()};
  } else if constexpr (MaybeConst<T, Secret>) {
    value = {};
  } else if constexpr (MaybeConst<T, Endpoint>) {
    value = json.get_binary();
  } else if constexpr (InstanceOf<T, std::optional>) {
    value.reset();
    if (!json.is_null()) {
      read(json, value.emplace(typename T::value_type{}));
    }
  } else if constexpr (InstanceOf<T, std::variant>) {
    const auto kind = json.at(0).get<std::size_t>();
    if (kind >= std::variant_size_v<T>) {
      fail("a control message is of an unknown kind; run the same crosstalk version on every host");
    }
    boost::mp11::mp_with_index<std::variant_size_v<T>>(
        kind, [&](auto index) { read(json.at(1), value.template emplace<index>()); });
  } else if constexpr (InstanceOf<T, std::vector>) {
    for (const Json& item : json.get_ref<const Json::array_t&>()) {
      read(item, value.emplace_back());
    }
  } else if constexpr (!std::is_empty_v<T>) {
    boost::pfr::for_each_field(
        value, [&](auto& field, std::size_t index) { read(json.at(index), field); });
  }
}

// The library's reader recurses, so a message that nests without end would use up the stack.
class DepthCheck final : public nlohmann::json_sax<Json> {
 public:
  bool start_array(std::size_t /*size*/) override { return ++depth_ <= kMaxDepth; }
  bool end_array() override { return depth_-- > 0; }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }

  // No message has a map.
  bool start_object(std::size_t /*size*/) override { return false; }
  bool key(string_t& /*name*/) override { return false; }
  bool end_object() override { return false; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  static constexpr int kMaxDepth = 32;
  int depth_ = 0;
};

}  // namespace

std::uint32_t version_of_layout(std::string_view layout, std::uint32_t revision) {
  const std::string text = fmt::format("{} {}", revision, layout);
  boost::crc_32_type crc;
  crc.process_bytes(text.data(), text.size());
  return crc.checksum();
}

std::uint32_t protocol_version() {
  static const std::uint32_t version = version_of_layout(layout_of<Message>(), kProtocolRevision);
  return version;
}

std::vector<std::uint8_t> encode(const Message& message) {
  return Json::to_msgpack(write(message));
}

Message decode(std::span<const std::uint8_t> bytes) {
  if (DepthCheck check;
      !Json::sax_parse(bytes.begin(), bytes.end(), &check, Json::input_format_t::msgpack)) {
    fail("a control message is malformed; run the same crosstalk version on every host");
  }
  try {
    Message message;
    read(Json::from_msgpack(bytes.begin(), bytes.end()), message);
    return message;
  } catch (const Json::exception& error) {
    fail("a control message is malformed ({}); run the same crosstalk version on every host",
         error.what());
  }
}

}  // namespace crosstalk::protocol
