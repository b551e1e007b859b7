// The only file that includes CLI11.
#include "cli/command_line.h"

#include <algorithm>
#include <string>
#include <vector>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/failure.h"
#include "rpc/wire/names.h"

namespace waybill::cli {
namespace {

constexpr size_t kHelpColumn = 32;

void Declare(const Parameter& parameter, CLI::App& parser) {
  const std::string name = parameter.name();
  if (!parameter.check) {
    parser.add_flag(name)->description(std::string(parameter.help))->disable_flag_override();
    return;
  }
  CLI::Option& option = *parser.add_option(name)->description(std::string(parameter.help));
  const bool positional = option.get_positional();
  if (!positional) option.type_name(std::string(parameter.usage.substr(name.size() + 1)));
  option.required(parameter.required);
  // A repeated flag takes one value each time, so that it swallows no positional argument.
  if (parameter.repeated) option.expected(1, -1)->allow_extra_args(positional)->take_all();
}

void Declare(const Command& command, CLI::App& parser) {
  std::string examples = "Examples:";
  for (const std::string_view example : command.examples) examples.append("\n  ").append(example);
  if (!command.examples.empty()) parser.footer(examples);
  for (const Parameter& parameter : command.parameters) Declare(parameter, parser);
  if (!command.subcommands.empty()) parser.require_subcommand(1);
  for (const Command& subcommand : command.subcommands) {
    CLI::App& nested = *parser.add_subcommand(std::string(subcommand.name), std::string(subcommand.summary));
    nested.group(subcommand.summary.empty() ? "" : "Commands")->require_subcommand(0, 0);
    Declare(subcommand, nested);
  }
}

// The innermost command that the user named.
struct SelectedCommand {
  const Command& command;
  const CLI::App& parser;
  // As in "waybill dead retry".
  std::string path;
};

SelectedCommand Innermost(const SelectedCommand& outer) {
  for (const Command& subcommand : outer.command.subcommands) {
    const CLI::App& parser = *outer.parser.get_subcommand(std::string(subcommand.name));
    if (parser.parsed()) return Innermost({subcommand, parser, outer.path + " " + parser.get_name()});
  }
  return outer;
}

std::string DescribeUnexpected(const std::string& word, const Command& command) {
  const std::vector<std::string> subcommands = command.SubcommandNames();
  if (word.starts_with('-')) {
    const std::string flag = word.substr(0, word.find('='));
    return absl::StrCat("unknown flag ", wire::Quoted(flag), wire::DidYouMean(flag, command.FlagNames()));
  }
  if (subcommands.empty()) return absl::StrCat("unexpected argument ", wire::Quoted(word));
  return absl::StrCat("unknown command ", wire::Quoted(word), wire::DidYouMean(word, subcommands));
}

// Reports a mistyped word first. CLI11 would only report the argument that is missing because of it.
std::string DescribeUsageError(const CLI::ParseError& error, const CLI::App& parser, const Command& command) {
  for (const std::string& word : parser.remaining(/*recurse=*/true)) {
    if (word != "--") return DescribeUnexpected(word, command);
  }
  if (command.subcommands.empty()) return error.what();
  return absl::StrCat("name a command: ", absl::StrJoin(command.SubcommandNames(), ", "));
}

absl::Status RunSelected(const SelectedCommand& selected) {
  Arguments::Given given;
  for (const Parameter& parameter : selected.command.parameters) {
    for (const std::string& text : selected.parser.get_option(parameter.name())->results()) {
      const absl::Status valid = parameter.check ? parameter.check(text) : absl::OkStatus();
      if (!valid.ok()) return UsageError(absl::StrCat(parameter.name(), ": ", valid.message()));
      given.emplace(parameter.usage, text);
    }
  }
  return selected.command.run(Arguments(std::move(given)));
}

}  // namespace

absl::Status RunCommandLine(const Command& program, std::string_view version, int argc, char** argv) {
  CLI::App parser(std::string(program.summary), std::string(program.name));
  parser.get_formatter()->column_width(kHelpColumn);
  parser.get_formatter()->label("SUBCOMMAND", "COMMAND");
  parser.set_help_flag("-h,--help", "Show this help");
  parser.set_version_flag("--version", parser.get_name() + " " + std::string(version), "Show the version");
  Declare(program, parser);

  const SelectedCommand outermost{program, parser, parser.get_name()};
  absl::Status status;
  try {
    parser.parse(argc, argv);
  } catch (const CLI::Success& request) {
    parser.exit(request);
    return absl::OkStatus();
  } catch (const CLI::ParseError& error) {
    status = UsageError(DescribeUsageError(error, parser, Innermost(outermost).command));
  }
  const SelectedCommand selected = Innermost(outermost);
  if (status.ok()) status = RunSelected(selected);
  if (ExitCodeOf(status) != ExitCode::kWrongUsage) return status;
  return WithAdvice(status, absl::StrCat("see: ", selected.path, " --help"));
}

}  // namespace waybill::cli
