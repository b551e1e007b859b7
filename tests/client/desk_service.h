#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "story.waybill.h"

// The service that the tests call.
namespace waybill::story {

using Texts = std::vector<std::string>;

Note NoteOf(std::string text, std::string key = {});
// "0", "1" and so on, each followed by spaces up to `size`.
Texts Numbered(int count, size_t size = 0);

// Every start of a handler, in order. Thread-safe.
class Journal {
 public:
  void Add(std::string text, const Context& context);

  size_t size() const;
  // What came with each message so far.
  std::vector<Context::Envelope> envelopes() const;
  // The texts since the last Take().
  Texts Take();
  // Waits until there are at least `count` of those.
  Texts Take(size_t count);

 private:
  mutable std::mutex mutex_;
  Texts texts_;
  std::vector<Context::Envelope> envelopes_;
};

// Holds handlers up until it is opened, or until their contexts are cancelled.
class Gate {
 public:
  absl::Status Pass(const Context& context);
  void Open() { open_ = true; }

  int waiting() const { return waiting_; }
  void AwaitWaiting(int count) const;

 private:
  std::atomic<bool> open_ = false;
  std::atomic<int> waiting_ = 0;
};

// Decides each call's outcome. Without one, every call succeeds.
using Script = std::function<absl::Status(Context&, const std::string& text)>;

// Fails every attempt at one text.
Script FailOn(std::string text, absl::Status error);
// Stops at the gate for one text.
Script HoldOn(std::string text, Gate& gate);

// Answers "re: TEXT". A batch counts as one text, joined with '+'.
class ScriptedDesk : public DeskSkeleton {
 public:
  explicit ScriptedDesk(Journal& journal, Script script = {});

  absl::Status File(Context& context, const Note& note) override;
  absl::StatusOr<Note> Ask(Context& context, const Note& note) override;
  absl::StatusOr<Note> Order(Context& context, const Note& note) override;
  absl::Status Archive(Context& context, const std::vector<Note>& notes) override;
  // Its reply lacks the required field.
  absl::StatusOr<Form> Copy(Context& context, const Form& form) override;

 private:
  Journal& journal_;
  Script script_;
};

// One running instance of an application that hosts the desk. Declare it after what its script uses.
class DeskInstance {
 public:
  DeskInstance(std::string name, ClientOptions options, Journal& journal, Script script);
  DeskInstance(const DeskInstance&) = delete;
  DeskInstance& operator=(const DeskInstance&) = delete;
  ~DeskInstance();

  ServiceApplication* operator->() { return &application_; }
  const ServiceApplication* operator->() const { return &application_; }

 private:
  ScriptedDesk desk_;
  ServiceApplication application_;
};

// An error that is final.
inline const absl::Status kWrong = absl::InvalidArgumentError("wrong shelf");

}  // namespace waybill::story
