// How a command describes itself. To add one, write a file in commands/ and list it in main.cc.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace waybill::cli {

// An argument with a value. Its `usage` is "--delay DURATION" for a flag, or "ADDRESS" for one that is
// known by its position.
template <typename T>
struct Option {
  std::string_view usage;
  absl::StatusOr<T> (*read)(std::string_view);
  std::string_view help;
};

// A flag without a value.
struct Switch {
  std::string_view usage;
  std::string_view help;
};

// An option or a switch, as the parser sees it.
struct Parameter {
  // NOLINTBEGIN(google-explicit-constructor): a command lists its options and switches side by side.
  template <typename T>
  Parameter(const Option<T>& option)
      : usage(option.usage),
        help(option.help),
        check([read = option.read](std::string_view text) { return read(text).status(); }) {}
  Parameter(const Switch& flag) : usage(flag.usage), help(flag.help) {}
  // NOLINTEND(google-explicit-constructor)

  // "--delay", or "ADDRESS".
  std::string name() const { return std::string(usage.substr(0, usage.find(' '))); }

  std::string_view usage;
  std::string_view help;
  // Null for a switch.
  std::function<absl::Status(std::string_view)> check;
  bool required = false;
  bool repeated = false;
};

inline Parameter Required(Parameter parameter) {
  parameter.required = true;
  return parameter;
}

inline Parameter Repeated(Parameter parameter) {
  parameter.repeated = true;
  return parameter;
}

// What the user typed. Each value has passed its option's `read`, so reading it here cannot fail.
class Arguments {
 public:
  // By usage.
  using Given = std::multimap<std::string_view, std::string>;

  explicit Arguments(Given given) : given_(std::move(given)) {}

  bool Has(const Parameter& parameter) const { return given_.contains(parameter.usage); }

  template <typename T>
  std::optional<T> Find(const Option<T>& option) const {
    const auto found = given_.find(option.usage);
    if (found == given_.end()) return std::nullopt;
    return option.read(found->second).value();
  }

  // For a required option.
  template <typename T>
  T Get(const Option<T>& option) const {
    return Find(option).value();
  }

  // For a repeated option.
  template <typename T>
  std::vector<T> All(const Option<T>& option) const {
    std::vector<T> values;
    for (auto [entry, end] = given_.equal_range(option.usage); entry != end; ++entry) {
      values.push_back(option.read(entry->second).value());
    }
    return values;
  }

 private:
  Given given_;
};

struct Command {
  std::string_view name;
  // One line. A command without it is left out of the help.
  std::string_view summary{};
  std::vector<std::string_view> examples{};
  std::vector<Parameter> parameters{};
  // A command has either this or subcommands. failure.h turns its error into the exit code.
  absl::Status (*run)(const Arguments&) = nullptr;
  std::vector<Command> subcommands{};

  std::vector<std::string> FlagNames() const {
    std::vector<std::string> names{"--help"};
    for (const Parameter& parameter : parameters) {
      if (parameter.usage.starts_with('-')) names.push_back(parameter.name());
    }
    return names;
  }

  // Those that the help lists.
  std::vector<std::string> SubcommandNames() const {
    std::vector<std::string> names;
    for (const Command& subcommand : subcommands) {
      if (!subcommand.summary.empty()) names.emplace_back(subcommand.name);
    }
    return names;
  }
};

}  // namespace waybill::cli
