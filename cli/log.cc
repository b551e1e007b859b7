// The only file that includes spdlog.
#include "cli/log.h"

#include <atomic>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "codegen/protobuf_version.h"
#include "spdlog/logger.h"
#include "spdlog/sinks/stdout_sinks.h"
#include "view/json.h"
#include "view/text.h"

#if WAYBILL_OLD_PROTOBUF
#include "google/protobuf/stubs/logging.h"
#include "grpc/support/log.h"
#else
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#endif

namespace waybill::cli {
namespace {

std::atomic<bool> json_log = false;

spdlog::logger MakeLogger(const char* pattern) {
  spdlog::logger logger("waybill", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.set_pattern(pattern, spdlog::pattern_time_type::utc);
  return logger;
}

spdlog::level::level_enum LevelOf(core::Severity severity) {
  if (severity == core::Severity::kError) return spdlog::level::err;
  return severity == core::Severity::kWarning ? spdlog::level::warn : spdlog::level::info;
}

#if WAYBILL_OLD_PROTOBUF

void OnGrpcLog(gpr_log_func_args* entry) {
  if (!std::string_view(entry->message).starts_with("assertion failed")) return;
  Log(core::Severity::kError, std::string(entry->file) + ": " + entry->message);
}

void OnProtobufLog(google::protobuf::LogLevel level, const char* file, int /*line*/,
                   const std::string& text) {
  if (level == google::protobuf::LOGLEVEL_FATAL) Log(core::Severity::kError, std::string(file) + ": " + text);
}

#endif

}  // namespace

void Log(core::Severity severity, const std::string& text) {
  static spdlog::logger plain = MakeLogger("%Y-%m-%dT%H:%M:%S.%eZ %l: %v");
  static spdlog::logger json = MakeLogger(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v)");
  if (!json_log) return plain.log(LevelOf(severity), spdlog::string_view_t(view::Printable(text)));
  // The pattern has opened the object.
  const std::string rest = view::JsonObject().Text("message", text).ToString().substr(1);
  json.log(LevelOf(severity), spdlog::string_view_t(rest));
}

void SetJsonLog(bool json) { json_log = json; }

void QuietenLibraries() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only read
  const bool grpc_is_asked = std::getenv("GRPC_VERBOSITY") != nullptr;
#if WAYBILL_OLD_PROTOBUF
  if (!grpc_is_asked) gpr_set_log_function(OnGrpcLog);
  google::protobuf::SetLogHandler(OnProtobufLog);
#else
  // Both now log through Abseil.
  absl::InitializeLog();
  absl::SetStderrThreshold(grpc_is_asked ? absl::LogSeverityAtLeast::kInfo
                                         : absl::LogSeverityAtLeast::kFatal);
#endif
}

}  // namespace waybill::cli
