#include "cli/completion.h"

#include <algorithm>

namespace waybill::cli {

std::vector<std::string> Completions(const Command& program, std::span<const std::string> words) {
  if (words.empty()) return {};
  const Command* command = &program;
  for (const std::string& word : words.first(words.size() - 1)) {
    const auto named = std::ranges::find(command->subcommands, word, &Command::name);
    if (named != command->subcommands.end()) command = &*named;
  }
  const std::string& begun = words.back();
  std::vector<std::string> offers =
      begun.starts_with('-') ? command->FlagNames() : command->SubcommandNames();
  std::erase_if(offers, [&](const std::string& offer) { return !offer.starts_with(begun); });
  return offers;
}

}  // namespace waybill::cli
