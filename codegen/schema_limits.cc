#include "codegen/schema_limits.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "codegen/protobuf_version.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace waybill::codegen {
namespace {

namespace pb = google::protobuf;
using Token = pb::io::Tokenizer::Token;

// The parser reports syntax errors later.
class IgnoredErrors final : public pb::io::ErrorCollector {
  void WAYBILL_RECORD_ERROR(int /*line*/, pb::io::ColumnNumber /*column*/, ProtoText /*message*/) override {}
};

// Tracks the open brackets and the length of the current dotted name.
class NestingCounter {
 public:
  // Returns false once the limit is passed.
  bool Add(const Token& token) {
    if (token.type != pb::io::Tokenizer::TYPE_SYMBOL) return true;
    const char symbol = token.text.front();
    // Parentheses enclose the extensions in an option's name.
    if (symbol == '(' || symbol == ')') return true;
    dots_ = symbol == '.' ? dots_ + 1 : 0;
    // Each kind is counted apart, so that a stray '>' does not cancel a '{'.
    if (const size_t kind = kOpening.find(symbol); kind != std::string_view::npos) ++open_.at(kind);
    if (const size_t kind = kClosing.find(symbol); kind != std::string_view::npos)
      open_.at(kind) = std::max(open_.at(kind) - 1, 0);
    return dots_ < kMaxProtoNesting && std::ranges::max(open_) <= kMaxProtoNesting;
  }

 private:
  static constexpr std::string_view kOpening = "{[<";
  static constexpr std::string_view kClosing = "}]>";

  std::array<int, kOpening.size()> open_{};
  int dots_ = 0;
};

absl::Status NestingError(const std::string& what) {
  return absl::InvalidArgumentError(absl::StrCat(what, " is nested more than ", kMaxProtoNesting, " deep"));
}

// Checks the nesting of .proto text, and adds the messages and groups that it declares to `messages`.
absl::Status ScanText(const std::string& text, int& messages) {
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  IgnoredErrors errors;
  pb::io::Tokenizer tokens(&stream, &errors);
  NestingCounter nesting;
  while (tokens.Next()) {
    const Token& token = tokens.current();
    if (!nesting.Add(token)) return NestingError(absl::StrCat("line ", token.line + 1));
    const std::string& before = tokens.previous().text;
    if (token.type == pb::io::Tokenizer::TYPE_IDENTIFIER && (before == "message" || before == "group"))
      ++messages;
    // A map declares a message for its entries.
    if (before == "map" && token.text == "<") ++messages;
  }
  return absl::OkStatus();
}

absl::Status CheckTotals(int files, int messages) {
  if (files > kMaxSchemaFiles)
    return absl::InvalidArgumentError(absl::StrCat("the schema has more than ", kMaxSchemaFiles, " files"));
  if (messages > kMaxSchemaMessages)
    return absl::InvalidArgumentError(
        absl::StrCat("the schema has more than ", kMaxSchemaMessages, " messages"));
  return absl::OkStatus();
}

// Building a file parses the options that its encoding has left as text.
bool IsWithinLimits(const pb::UninterpretedOption& option) {
  int messages = 0;
  return option.name_size() <= kMaxProtoNesting && ScanText(option.aggregate_value(), messages).ok();
}

// Checks a part of a FileDescriptorProto, and adds the messages that it declares to `messages`. Decoding has
// already limited the depth of this recursion.
absl::Status ScanDescriptor(const pb::Message& part, int& messages) {
  if (part.GetDescriptor() == pb::DescriptorProto::descriptor()) ++messages;
  const auto* option = dynamic_cast<const pb::UninterpretedOption*>(&part);
  if (option != nullptr && !IsWithinLimits(*option)) return NestingError("an option of the schema");
  const pb::Reflection& reflection = *part.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(part, &fields);
  absl::Status status;
  for (const pb::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr || field->message_type() == pb::SourceCodeInfo::descriptor())
      continue;
    if (!field->is_repeated()) {
      status.Update(ScanDescriptor(reflection.GetMessage(part, field), messages));
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(part, field); ++i)
      status.Update(ScanDescriptor(reflection.GetRepeatedMessage(part, field, i), messages));
  }
  return status;
}

}  // namespace

absl::Status SchemaLimits::AddSource(const std::string& text) {
  if (text.size() > kMaxProtoFileBytes)
    return absl::InvalidArgumentError(
        absl::StrCat("the file is larger than ", kMaxProtoFileBytes >> 20, " MiB"));
  if (absl::Status scanned = ScanText(text, messages_); !scanned.ok()) return scanned;
  return CheckTotals(++files_, messages_);
}

absl::Status CheckLimits(const pb::FileDescriptorSet& set) {
  int messages = 0;
  for (const pb::FileDescriptorProto& file : set.file()) {
    if (std::ranges::count(file.package(), '.') >= kMaxProtoNesting)
      return NestingError("a package of the schema");
    if (absl::Status scanned = ScanDescriptor(file, messages); !scanned.ok()) return scanned;
  }
  return CheckTotals(set.file_size(), messages);
}

}  // namespace waybill::codegen
