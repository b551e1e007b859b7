#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/output.h"
#include "view/proto_files.h"
#include "view/text.h"
#include "waybill/schema_check.h"

namespace waybill::cli::schema_command {
namespace {

constexpr Option<std::string> kName{"APP", ReadApplication, "The application's name"};
constexpr Option<Address> kChecked{"APP", ReadAddress, "The application, or APP@NODE for only that node's"};
constexpr Option<std::string> kFiles{"FILE", ReadNonEmpty, "The .proto files of all its services"};
constexpr Option<std::string> kImportDir{"-I DIR", ReadNonEmpty, "A folder in which to look for imports"};
constexpr Switch kAllowUnreachable{"--allow-unreachable", "Pass even if some nodes cannot be asked"};

absl::StatusOr<wire::Schema> ReadSchema(const Arguments& arguments) {
  absl::StatusOr<view::ParsedProtos> parsed =
      view::ParseProtos({arguments.All(kFiles), arguments.All(kImportDir)});
  if (!parsed.ok()) return NoteAllButLast(parsed.status());
  Warn(parsed->warnings);
  return std::move(parsed->schema);
}

absl::Status Add(const Arguments& arguments) {
  const absl::StatusOr<wire::Schema> schema = ReadSchema(arguments);
  if (!schema.ok()) return schema.status();
  const std::string name = arguments.Get(kName);
  admin::Request request;
  request.mutable_set_schema()->set_application(name);
  *request.mutable_set_schema()->mutable_schema() = *schema;
  const absl::StatusOr<admin::Response> response = Change(arguments, std::move(request));
  if (!response.ok()) return response.status();
  for (const std::string& reason : response->warnings()) Warn({"the schema is incompatible: " + reason});
  const std::vector<std::string> services = view::ServiceNames(*schema);
  Print(arguments.Has(kJson) ? view::JsonObject().Text("added", name).Texts("services", services).ToString()
                             : absl::StrCat("added the schema of ", name, ", with ",
                                            services.empty() ? "no service" : absl::StrJoin(services, ", ")));
  return absl::OkStatus();
}

absl::Status Remove(const Arguments& arguments) {
  admin::Request request;
  request.mutable_set_schema()->set_application(arguments.Get(kName));
  return ChangeNamed(arguments, std::move(request),
                     arguments.Has(kJson) ? "removed" : "removed the schema of", arguments.Get(kName));
}

void PrintReport(const SchemaReport& report) {
  for (const std::string& reason : report.reasons) Print("incompatible: " + view::Printable(reason));
  for (const std::string& note : report.notes) Print("note: " + view::Printable(note));
  for (const Journey::Unreachable& one : report.unreachable)
    Print(view::Printable(absl::StrCat("not checked: node ", one.node, ": ", one.why.message())));
  if (report.compatible()) Print("compatible");
}

absl::Status Check(const Arguments& arguments) {
  const absl::StatusOr<wire::Schema> schema = ReadSchema(arguments);
  if (!schema.ok()) return schema.status();
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  const absl::StatusOr<SchemaReport> report = CheckSchema(Admin(*client), arguments.Get(kChecked), *schema);
  if (!report.ok()) return report.status();
  arguments.Has(kJson) ? Print(view::SchemaReportJson(*report).ToString()) : PrintReport(*report);
  if (!report->reasons.empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the schema has ", view::Counted(report->reasons.size(), "incompatible change")));
  }
  if (report->compatible() || arguments.Has(kAllowUnreachable)) return absl::OkStatus();
  return WithUnknownOutcome(absl::UnavailableError(
      absl::StrCat("nothing incompatible was found, but ", view::Counted(report->unreachable.size(), "node"),
                   " could not be asked; --allow-unreachable accepts that")));
}

}  // namespace

Command Definition() {
  return {
      .name = "schema",
      .summary = "Check a new schema before a deploy, or give one to an application",
      .examples = {"waybill schema check Billing billing.proto", "waybill schema add Mail mail.proto"},
      .subcommands = {
          {.name = "check",
           .summary = "Fail if a schema would misread what any node stores, or what instances run",
           .examples = {"waybill schema check Billing protos/shop/billing.proto -I protos"},
           .parameters = WithClientFlags(
               {Required(kChecked), Required(Repeated(kFiles)), Repeated(kImportDir), kAllowUnreachable}),
           .run = Check},
          {.name = "add",
           .summary = "Give an application a schema, for an endpoint without reflection",
           .examples = {"waybill schema add Mail mail.proto"},
           .parameters = WithAdminFlags({Required(kName), Required(Repeated(kFiles)), Repeated(kImportDir)}),
           .run = Add},
          {.name = "remove",
           .summary = "Remove the schema that `schema add` has given",
           .examples = {"waybill schema remove Mail"},
           .parameters = WithAdminFlags({Required(kName)}),
           .run = Remove},
      }};
}

}  // namespace waybill::cli::schema_command
