#include "codegen/cpp_names.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace waybill::codegen {
namespace {

constexpr absl::string_view kOldKeywords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl const "
    "const_cast constexpr continue decltype default delete do double dynamic_cast else enum explicit export "
    "extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr "
    "operator or or_eq private protected public register reinterpret_cast return short signed sizeof static "
    "static_assert static_cast struct switch template this thread_local throw true try typedef typeid "
    "typename union unsigned using virtual void volatile wchar_t while xor xor_eq";

constexpr absl::string_view kRecentKeywords =
    "char8_t char16_t char32_t co_await co_return co_yield concept consteval constinit requires";

// Includes the macros and keywords of the GNU dialects, since CMake chooses those dialects by default.
constexpr absl::string_view kMacros = "EOF NULL assert errno linux offsetof stderr stdin stdout typeof unix";

bool IsOneOf(absl::string_view words, absl::string_view name) {
  return absl::c_linear_search(absl::StrSplit(words, ' '), name);
}

}  // namespace

bool IsKeyword(ProtoText name) { return IsOneOf(kOldKeywords, name) || IsRecentKeyword(name); }

bool IsRecentKeyword(ProtoText name) { return IsOneOf(kRecentKeywords, name); }

std::string FunctionName(ProtoText rpc) {
  return absl::StrCat(rpc, IsKeyword(rpc) || IsOneOf(kMacros, rpc) ? "_" : "");
}

std::string ConstantName(ProtoText rpc) {
  std::string name = "k";
  for (const absl::string_view word : absl::StrSplit(rpc, '_', absl::SkipEmpty())) {
    name += absl::ascii_toupper(word.front());
    absl::StrAppend(&name, word.substr(1));
  }
  return name;
}

std::string DescriptorTableName(ProtoText file) {
  std::string name = "descriptor_table_";
  for (const char c : file) {
    name +=
        absl::ascii_isalnum(c) ? std::string(1, c) : absl::StrCat("_", absl::Hex(static_cast<uint8_t>(c)));
  }
  return name;
}

}  // namespace waybill::codegen
