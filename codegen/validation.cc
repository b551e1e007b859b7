#include "codegen/validation.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "codegen/call_rules.h"
#include "codegen/cpp_names.h"
#include "google/protobuf/compiler/cpp/names.h"
#include "google/protobuf/descriptor.pb.h"

namespace waybill::codegen {
namespace {

namespace pb = google::protobuf;

absl::Status KeywordError(const char* kind, ProtoText full_name, ProtoText keyword) {
  return absl::InvalidArgumentError(absl::StrCat(kind, " ", full_name, ": \"", keyword,
                                                 "\" is a C++ keyword, for which protoc writes code that "
                                                 "does not compile; choose another name"));
}

absl::Status CheckPackage(ProtoText package) {
  const std::vector<std::string> parts = absl::StrSplit(package, '.');
  const auto keyword = std::ranges::find_if(parts, IsKeyword);
  return keyword == parts.end() ? absl::OkStatus() : KeywordError("package", package, *keyword);
}

template <typename Descriptor>
absl::Status CheckName(const char* kind, const Descriptor& named) {
  return IsRecentKeyword(named.name()) ? KeywordError(kind, named.full_name(), named.name())
                                       : absl::OkStatus();
}

absl::Status CheckEnum(const pb::EnumDescriptor& type) {
  absl::Status status = CheckName("enum", type);
  for (int i = 0; i < type.value_count(); ++i) status.Update(CheckName("enum value", *type.value(i)));
  return status;
}

// `Scope` is a file or a message.
template <typename Scope>
absl::Status CheckEnumsAndExtensions(const Scope& scope) {
  absl::Status status;
  for (int i = 0; i < scope.enum_type_count(); ++i) status.Update(CheckEnum(*scope.enum_type(i)));
  for (int i = 0; i < scope.extension_count(); ++i)
    status.Update(CheckName("extension", *scope.extension(i)));
  return status;
}

absl::Status CheckMessage(const pb::Descriptor& message) {
  absl::Status status = CheckName("message", message);
  status.Update(KeyFieldOf(message).status());
  status.Update(TenantFieldOf(message).status());
  status.Update(CheckEnumsAndExtensions(message));
  for (int i = 0; i < message.field_count(); ++i) {
    const std::string accessor = pb::compiler::cpp::FieldName(message.field(i));
    if (IsKeyword(accessor)) status.Update(KeywordError("field", message.field(i)->full_name(), accessor));
  }
  for (int i = 0; i < message.nested_type_count(); ++i) status.Update(CheckMessage(*message.nested_type(i)));
  return status;
}

// Records the names declared in one C++ scope, and reports the first that is declared twice.
class NameScope {
 public:
  void Declare(const std::string& name, const std::string& owner) {
    const auto [first, added] = owners_.emplace(name, owner);
    if (added) return;
    status_.Update(absl::InvalidArgumentError(
        absl::StrCat(first->second, " and ", owner, " both need the C++ name ", name, "; rename one")));
  }

  const absl::Status& status() const { return status_; }
  // Returns the status, and goes on with a good one.
  absl::Status TakeStatus() { return std::exchange(status_, absl::OkStatus()); }

 private:
  std::map<std::string, std::string> owners_;
  absl::Status status_;
};

// Returns the full name of the declaration whose C++ name is `name`, or an empty string. protoc names a
// nested type Outer_Inner.
std::string FindDeclaration(const pb::DescriptorPool& pool, const std::string& prefix,
                            const std::string& name) {
  std::string whole = prefix + name;
  if (pool.FindFileContainingSymbol(whole) != nullptr && pool.FindServiceByName(whole) == nullptr)
    return whole;
  for (size_t cut = name.find('_'); cut != std::string::npos; cut = name.find('_', cut + 1)) {
    const std::string outer = prefix + name.substr(0, cut);
    if (pool.FindMessageTypeByName(outer) == nullptr) continue;
    if (std::string inner = FindDeclaration(pool, outer + ".", name.substr(cut + 1)); !inner.empty()) {
      return inner;
    }
  }
  return "";
}

std::vector<std::string> ClassesOf(const pb::ServiceDescriptor& service, bool mocks) {
  const absl::string_view name = service.name();
  std::vector<std::string> classes = {absl::StrCat(name, "Methods"), absl::StrCat(name, "Skeleton")};
  for (const char* kind : {"Proxy", "ProxyPost", "ProxyAsync"}) {
    classes.push_back(absl::StrCat(name, kind));
    if (mocks) classes.push_back(absl::StrCat("Mock", name, kind));
  }
  return classes;
}

// The names in a service's generated classes.
class MemberNames {
 public:
  // Declares all but those of streaming methods.
  MemberNames(const pb::ServiceDescriptor& service, bool mocks) {
    const std::string owner = absl::StrCat("service ", service.full_name());
    for (const std::string& name : ClassesOf(service, mocks)) functions_.Declare(name, owner);
    for (const char* name : {"channel_", "post_", "async_"})
      functions_.Declare(name, "the proxy of " + owner);
    for (int i = 0; i < service.method_count(); ++i) {
      if (!IsStreaming(*service.method(i))) Declare(*service.method(i));
    }
  }

  void Declare(const pb::MethodDescriptor& method) {
    const std::string owner = absl::StrCat("rpc ", method.full_name());
    const std::string name = FunctionName(method.name());
    // Its function may be called without arguments, as the proxy's own are.
    if (method.client_streaming() && (name == "post" || name == "async"))
      functions_.Declare(name, "the proxy");
    functions_.Declare(name, owner);
    constants_.Declare(ConstantName(method.name()), owner);
  }

  // The first collision since the last call.
  absl::Status TakeStatus() {
    absl::Status status = functions_.TakeStatus();
    status.Update(constants_.TakeStatus());
    return status;
  }

 private:
  NameScope functions_;
  NameScope constants_;
};

}  // namespace

std::vector<absl::Status> CheckStreamingNames(const pb::ServiceDescriptor& service) {
  MemberNames names(service, /*mocks=*/true);
  names.TakeStatus().IgnoreError();
  std::vector<absl::Status> checked;
  for (int i = 0; i < service.method_count(); ++i) {
    if (IsStreaming(*service.method(i))) names.Declare(*service.method(i));
    checked.push_back(names.TakeStatus());
  }
  return checked;
}

absl::Status CheckFileName(ProtoText name) {
  const auto refuse = [&](const char* why) {
    return absl::InvalidArgumentError(absl::StrCat("the file name \"", absl::CHexEscape(name), "\" ", why));
  };
  if (std::ranges::any_of(name, absl::ascii_iscntrl) || name.find_first_of("\"\\?") != std::string::npos) {
    return refuse("holds a quote, backslash, question mark or control character, which an #include cannot");
  }
  for (const absl::string_view part : absl::StrSplit(name, '/')) {
    if (part.empty() || part == "." || part == "..") {
      return refuse("is not a plain relative path, so its code could land outside the output folder");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckFile(const pb::FileDescriptor& file) {
  if (file.options().optimize_for() == pb::FileOptions::LITE_RUNTIME) {
    return absl::InvalidArgumentError(
        "optimize_for = LITE_RUNTIME leaves out the descriptors that Waybill needs; remove the option");
  }
  absl::Status status = CheckFileName(file.name());
  status.Update(CheckPackage(file.package()));
  status.Update(CheckEnumsAndExtensions(file));
  for (int i = 0; i < file.message_type_count(); ++i) status.Update(CheckMessage(*file.message_type(i)));
  return status;
}

absl::Status CheckCollisions(const pb::FileDescriptor& file, bool mocks) {
  const std::string prefix = file.package().empty() ? "" : absl::StrCat(file.package(), ".");
  NameScope package;
  absl::Status members;
  for (int i = 0; i < file.service_count(); ++i) {
    const pb::ServiceDescriptor& service = *file.service(i);
    for (const std::string& name : ClassesOf(service, mocks)) {
      const std::string declared = FindDeclaration(*file.pool(), prefix, name);
      if (!declared.empty()) package.Declare(name, declared);
      package.Declare(name, absl::StrCat("service ", service.full_name()));
    }
    members.Update(MemberNames(service, mocks).TakeStatus());
  }
  return package.status().ok() ? members : package.status();
}

}  // namespace waybill::codegen
