#include <utility>

#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/output.h"
#include "codegen/generate.h"
#include "view/json.h"
#include "view/text.h"

namespace waybill::cli::gen_command {
namespace {

constexpr Option<std::string> kFiles{"FILE", ReadNonEmpty, "The .proto files"};
constexpr Option<std::string> kImportDir{"-I DIR", ReadNonEmpty, "A folder in which to look for imports"};
constexpr Option<Address> kFrom{"--from ADDRESS", ReadAddress,
                                "Use the schema of the services that this application hosts"};
constexpr Option<std::string> kOut{"--out DIR", ReadNonEmpty, "Where to write the C++ files"};
constexpr Switch kMocks{"--mocks", "Also write gMock proxies, as NAME.waybill_mock.h"};

absl::StatusOr<codegen::Generated> Generate(const Arguments& arguments) {
  const codegen::Output output{.directory = arguments.Get(kOut), .mocks = arguments.Has(kMocks)};
  if (!arguments.Has(kFrom)) {
    auto generated = codegen::GenerateFromFiles({arguments.All(kFiles), arguments.All(kImportDir)}, output);
    if (!generated.ok()) return NoteAllButLast(generated.status());
    return generated;
  }
  admin::Request request;
  request.mutable_schema()->set_address(arguments.Get(kFrom).ToString());
  const absl::StatusOr<admin::Response> response = Query(arguments, std::move(request));
  if (!response.ok()) return response.status();
  return codegen::GenerateFromSchema(response->schema().files(), output);
}

absl::Status Run(const Arguments& arguments) {
  if (arguments.Has(kFiles) == arguments.Has(kFrom)) return UsageError("give either .proto files or --from");
  const absl::StatusOr<codegen::Generated> generated = Generate(arguments);
  if (!generated.ok()) return generated.status();
  Warn(generated->warnings);
  if (arguments.Has(kJson)) {
    Print(view::JsonObject().Texts("files", generated->files).ToString());
  } else {
    for (const std::string& file : generated->files) Print(view::Printable(file));
  }
  return absl::OkStatus();
}

}  // namespace

Command Definition() {
  return {
      .name = "gen",
      .summary = "Generate C++ messages, proxies and skeletons",
      .examples = {"waybill gen mail.proto --out generated",
                   "waybill gen protos/shop/*.proto -I protos --out generated --mocks",
                   "waybill gen --from Mail --out generated"},
      .parameters = WithClientFlags({Repeated(kFiles), Repeated(kImportDir), kFrom, Required(kOut), kMocks}),
      .run = Run};
}

}  // namespace waybill::cli::gen_command
