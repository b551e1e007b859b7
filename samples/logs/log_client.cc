// Calls the log service.
//
//   log_client upload        sends the lines of standard input
//   log_client follow TEXT   prints the lines that hold TEXT, until the stream ends
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "logs.waybill.h"

namespace {

absl::Status Upload(const sample::LogsProxy& logs) {
  const waybill::RequestStream<sample::Line, sample::Summary> lines = logs.Upload();
  for (sample::Line line; std::getline(std::cin, *line.mutable_text());) {
    if (!lines.Write(line).ok()) break;
  }
  const absl::StatusOr<sample::Summary> summary = lines.Finish();
  if (summary.ok()) std::cout << summary->lines() << " lines\n";
  return summary.status();
}

absl::Status Follow(const sample::LogsProxy& logs, const std::string& text) {
  sample::Filter filter;
  filter.set_text(text);
  const waybill::ReplyStream<sample::Line> lines = logs.Follow(filter);
  while (const std::optional<sample::Line> line = lines.Read())
    std::cout << line->text() << '\n' << std::flush;
  return lines.Finish();
}

absl::Status Call(const std::vector<std::string>& arguments) {
  const bool uploads = arguments.size() == 1 && arguments[0] == "upload";
  if (!uploads && (arguments.size() != 2 || arguments[0] != "follow"))
    return absl::InvalidArgumentError("usage: log_client upload | log_client follow TEXT");
  const absl::StatusOr<waybill::Client> client = waybill::Client::Connect("Terminal");
  if (!client.ok()) return client.status();
  const sample::LogsProxy logs(*client, "Logs");
  return uploads ? Upload(logs) : Follow(logs, arguments[1]);
}

}  // namespace

int main(int argc, char** argv) {
  if (const absl::Status status = Call({argv + 1, argv + argc}); !status.ok()) {
    std::cerr << status.message() << '\n';
    return 1;
  }
}
