// One .proto file as the templates need it: names already spelled for C++, and options resolved.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "codegen/call_rules.h"

namespace waybill::codegen::model {

struct Key {
  std::string accessor;
  bool integer = false;
  // Whether the field can be unset, which means no key.
  bool optional = false;
  bool deprecated = false;
};

// Zero leaves a limit at the library's default.
struct Bulk {
  uint32_t max_messages = 0;
  uint32_t max_bytes = 0;
};

struct Method {
  // "pkg.Mail/SendSms".
  std::string wire_name;
  // "SendSms", or "delete_" for an rpc named as a keyword.
  std::string function;
  // "kSendSms".
  std::string constant;
  // Fully qualified types.
  std::string request;
  std::string response;
  // As written in the schema.
  std::string comment;
  Delivery delivery = Delivery::kDirect;
  bool one_way = false;
  std::optional<Key> key;
  // Its field is read as that of a key is.
  std::optional<Key> tenant;
  std::optional<Bulk> bulk;
  Streaming streaming = Streaming::kNone;
  bool workflow = false;
  // For a signal, the constant of its workflow. Otherwise empty.
  std::string signal_of{};
};

struct Service {
  // "Mail" and "pkg.Mail".
  std::string name;
  std::string full_name;
  std::string version;
  std::string comment;
  std::vector<Method> methods;
};

struct File {
  // "shop/mail.proto" and "shop/mail".
  std::string name;
  std::string stem;
  // "shop::v1", or empty.
  std::string cpp_namespace;
  // The symbol under which protoc's code holds this file's descriptor.
  std::string descriptor_table;
  // A namespace such as "shop::std" that hides ::std from the file's messages, or empty.
  std::string inner_std;
  std::vector<Service> services;
  std::vector<std::string> warnings;
};

}  // namespace waybill::codegen::model
