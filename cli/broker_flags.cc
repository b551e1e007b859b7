#include "cli/broker_flags.h"

#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/storage.h"
#include "view/proto_files.h"

namespace waybill::cli::broker_command {
namespace {

using config::Config;

bool IsSameFolder(const std::string& a, const std::string& b) {
  std::error_code ignored;
  const auto resolved = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored) / "";
  };
  return resolved(a) == resolved(b);
}

std::string StorageWarning(const Config& loaded, const Config& effective) {
  if (loaded.storage == Config::Storage::kMemory)
    return "--data overrides storage = \"memory\" in the file: messages are kept in " + effective.data;
  return absl::StrCat("--data overrides storage in the file: this broker does NOT use ",
                      DescribeStorage(loaded), ", but the folder ", effective.data,
                      ". It does not see the messages in the database and is no standby, so several brokers "
                      "can serve as this node at once. Leave out --data to use the database");
}

std::vector<std::string> OverrideWarnings(const Config& loaded, const Config& effective) {
  std::vector<std::string> warnings;
  const auto warn = [&](const std::string& key, const std::string& from_file, const std::string& from_flag) {
    if (from_file != from_flag && loaded.file.keys.contains("broker." + key))
      warnings.push_back(
          absl::StrCat("--", key, " ", from_flag, " overrides ", key, " in the file, which is ", from_file));
  };
  const auto http = [](const Config& config) { return config.http == "" ? "off" : config.http.value_or(""); };
  if (loaded.storage != effective.storage) warnings.push_back(StorageWarning(loaded, effective));
  if (!IsSameFolder(loaded.data, effective.data)) warn("data", loaded.data, effective.data);
  warn("node", loaded.file.node, effective.settings.node);
  warn("listen", absl::StrJoin(loaded.listen, ", "), absl::StrJoin(effective.listen, ", "));
  warn("http", http(loaded), http(effective));
  return warnings;
}

// Reads the files that each `proto` names. Another node's need not be on this machine.
absl::Status LoadSchemas(Config& config, std::vector<std::string>& warnings) {
  const auto in_folder = [&](const auto& paths) {
    std::vector<std::string> resolved;
    for (const std::string& path : paths) resolved.push_back(std::filesystem::path(config.folder) / path);
    return resolved;
  };
  for (admin::ApplicationSettings& application : config.settings.applications) {
    if (application.proto().empty() || !config.settings.IncludesThisNode(application.nodes())) continue;
    absl::StatusOr<view::ParsedProtos> parsed =
        view::ParseProtos({in_folder(application.proto()), in_folder(application.proto_import_dirs())});
    if (!parsed.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("`proto` of application \"", application.name(), "\": ", parsed.status().message()));
    }
    *application.mutable_schema() = std::move(parsed->schema);
    warnings.insert(warnings.end(), parsed->warnings.begin(), parsed->warnings.end());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<EffectiveConfig> LoadWithFlags(const Arguments& arguments) {
  const std::string node = arguments.Find(kNode).value_or("");
  const absl::StatusOr<Config> loaded =
      arguments.Has(kConfig) ? config::Load(arguments.Get(kConfig), node) : Config();
  if (!loaded.ok()) return loaded.status();
  Config config = *loaded;
  if (!node.empty()) config.settings.node = node;
  if (arguments.Has(kListen)) config.listen = arguments.All(kListen);
  if (arguments.Has(kHttp)) config.http = arguments.Get(kHttp);
  if (arguments.Has(kData)) {
    config.data = arguments.Get(kData);
    config.storage = Config::Storage::kRocksDb;
  }
  std::vector<std::string> warnings = OverrideWarnings(*loaded, config);
  if (absl::Status read = LoadSchemas(config, warnings); !read.ok()) return read;
  return EffectiveConfig{.config = config, .warnings = std::move(warnings)};
}

}  // namespace waybill::cli::broker_command
