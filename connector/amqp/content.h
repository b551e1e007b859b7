// A parcel as an AMQP message, and back.
#pragma once

#include <amqp.h>

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "connector/parcel.h"

namespace waybill::connector::amqp {

// It points into `text`. rabbitmq-c only reads what it is given, though its type is not const.
inline amqp_bytes_t Bytes(const std::string& text) { return {text.size(), const_cast<char*>(text.data())}; }

inline std::string Text(amqp_bytes_t bytes) { return {static_cast<const char*>(bytes.bytes), bytes.len}; }

// Headers that hold a number or a boolean become text. Those that hold a table or a list are left out.
Parcel ParcelOf(const amqp_message_t& message);

// INVALID_ARGUMENT if AMQP has no room for one of its properties.
absl::Status CheckFits(const Parcel& parcel);

// The properties of a persistent message. They point into the parcel.
class Properties {
 public:
  explicit Properties(const Parcel& parcel);
  Properties(const Properties&) = delete;
  Properties& operator=(const Properties&) = delete;

  const amqp_basic_properties_t* get() const { return &properties_; }

 private:
  std::vector<amqp_table_entry_t> headers_;
  amqp_basic_properties_t properties_{};
};

}  // namespace waybill::connector::amqp
