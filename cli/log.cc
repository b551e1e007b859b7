// The only file that includes spdlog.
#include "cli/log.h"

#include <cstdlib>
#include <memory>
#include <string_view>

#include "cli/text.h"
#include "google/protobuf/stubs/logging.h"
#include "grpc/support/log.h"
#include "spdlog/logger.h"
#include "spdlog/sinks/stdout_sinks.h"

namespace waybill::cli {
namespace {

spdlog::logger MakeLogger() {
  spdlog::logger logger("waybill", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
  return logger;
}

spdlog::level::level_enum LevelOf(core::Severity severity) {
  if (severity == core::Severity::kError) return spdlog::level::err;
  return severity == core::Severity::kWarning ? spdlog::level::warn : spdlog::level::info;
}

void OnGrpcLog(gpr_log_func_args* entry) {
  if (!std::string_view(entry->message).starts_with("assertion failed")) return;
  Log(core::Severity::kError, std::string(entry->file) + ": " + entry->message);
}

void OnProtobufLog(google::protobuf::LogLevel level, const char* file, int /*line*/,
                   const std::string& text) {
  if (level == google::protobuf::LOGLEVEL_FATAL) Log(core::Severity::kError, std::string(file) + ": " + text);
}

}  // namespace

void Log(core::Severity severity, const std::string& text) {
  static spdlog::logger logger = MakeLogger();
  logger.log(LevelOf(severity), spdlog::string_view_t(Printable(text)));
}

void QuietenLibraries() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only read
  if (std::getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function(OnGrpcLog);
  google::protobuf::SetLogHandler(OnProtobufLog);
}

}  // namespace waybill::cli
