// Converts between the connector's messages and AMQP's.
#pragma once

#include <amqp.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "connector/message.h"

namespace waybill::connector::amqp {

// It points into `text`. rabbitmq-c only reads what it is given, though its type is not const.
inline amqp_bytes_t Bytes(const std::string& text) { return {text.size(), const_cast<char*>(text.data())}; }

inline std::string Text(amqp_bytes_t bytes) { return {static_cast<const char*>(bytes.bytes), bytes.len}; }

// The properties and body of a message, exactly as RabbitMQ sent them.
using Content = std::shared_ptr<const amqp_message_t>;

std::span<const amqp_table_entry_t> HeadersOf(const amqp_basic_properties_t& properties);
amqp_table_entry_t TextHeader(amqp_bytes_t name, const std::string& value);

// Whether a quorum queue adds this header to count deliveries, so that it is no part of the message.
bool IsDeliveryCounter(const amqp_table_entry_t& header);
// How often a quorum queue has delivered the message before.
int64_t DeliveryCountOf(const amqp_message_t& content);

// Headers that hold a number or a boolean become text. Those that hold a table or a list are omitted.
Message MessageOf(const amqp_message_t& content);

// INVALID_ARGUMENT if one of its properties is longer than AMQP allows.
absl::Status CheckPropertyLengths(const Message& message);

// The properties of a persistent message. They point into the message.
class Properties {
 public:
  explicit Properties(const Message& message);
  Properties(const Properties&) = delete;
  Properties& operator=(const Properties&) = delete;

  const amqp_basic_properties_t& get() const { return properties_; }

 private:
  void SetFromHeader(const Headers& headers, const char* name, amqp_flags_t flag, amqp_bytes_t& property);

  std::vector<amqp_table_entry_t> headers_;
  amqp_basic_properties_t properties_{};
};

}  // namespace waybill::connector::amqp
