#include "waybill/service.h"

#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"

namespace waybill {

Service::Service(std::string_view name, std::string_view version) {
  table_.name = name;
  table_.version = version;
}

const internal::ServiceTable& internal::TableOf(const Service& hosted) { return hosted.table_; }

absl::Status internal::NotImplemented(std::string_view rpc) {
  return wire::AsMissingMethod(
      absl::UnimplementedError(absl::StrCat("the application does not implement ", wire::Absl(rpc))));
}

}  // namespace waybill
