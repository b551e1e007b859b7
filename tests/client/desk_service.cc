#include "tests/client/desk_service.h"

#include <utility>

#include "tests/client/matchers.h"
#include "tests/support/eventually.h"

namespace waybill::story {

using test_support::Eventually;

Note NoteOf(std::string text, std::string key) {
  Note note;
  note.set_text(std::move(text));
  if (!key.empty()) note.set_key(std::move(key));
  return note;
}

Texts Numbered(int count, size_t size) {
  Texts texts;
  for (int i = 0; i < count; ++i) {
    std::string& text = texts.emplace_back(std::to_string(i));
    if (text.size() < size) text.resize(size, ' ');
  }
  return texts;
}

void Journal::Add(std::string text, const Context& context) {
  const std::scoped_lock lock(mutex_);
  texts_.push_back(std::move(text));
  envelopes_.push_back({.id = context.id(),
                        .caller = context.caller(),
                        .method = context.method(),
                        .delivery = context.delivery(),
                        .key = context.key(),
                        .headers = context.headers(),
                        .attempt = context.attempt(),
                        .parent = context.parent(),
                        .correlation_id = context.correlation_id(),
                        .accepted_at = context.accepted_at(),
                        .priority = context.priority()});
}

size_t Journal::size() const {
  const std::scoped_lock lock(mutex_);
  return texts_.size();
}

std::vector<Context::Envelope> Journal::envelopes() const {
  const std::scoped_lock lock(mutex_);
  return envelopes_;
}

Texts Journal::Take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(texts_, {});
}

Texts Journal::Take(size_t count) {
  EXPECT_TRUE(Eventually([&] { return size() >= count; }))
      << size() << " of " << count << " handlers started";
  return Take();
}

absl::Status Gate::Pass(const Context& context) {
  ++waiting_;
  EXPECT_TRUE(Eventually([&] { return open_ || context.cancelled(); })) << "nobody opened the gate";
  --waiting_;
  return absl::OkStatus();
}

void Gate::AwaitWaiting(int count) const {
  if (Eventually([&] { return waiting_ == count; })) return;
  throw std::runtime_error(absl::StrCat(waiting(), " handlers wait at the gate, not ", count));
}

Script FailOn(std::string text, absl::Status error) {
  return [text = std::move(text), error = std::move(error)](Context&, const std::string& given) {
    return given == text ? error : absl::OkStatus();
  };
}

Script HoldOn(std::string text, Gate& gate) {
  return [text = std::move(text), &gate](Context& context, const std::string& given) {
    return given == text ? gate.Pass(context) : absl::OkStatus();
  };
}

ScriptedDesk::ScriptedDesk(Journal& journal, Script script) : journal_(journal), script_(std::move(script)) {}

absl::Status ScriptedDesk::File(Context& context, const Note& note) {
  journal_.Add(note.text(), context);
  return script_ ? script_(context, note.text()) : absl::OkStatus();
}

absl::StatusOr<Note> ScriptedDesk::Ask(Context& context, const Note& note) {
  if (absl::Status filed = File(context, note); !filed.ok()) return filed;
  return NoteOf("re: " + note.text());
}

absl::StatusOr<Note> ScriptedDesk::Order(Context& context, const Note& note) { return Ask(context, note); }

absl::Status ScriptedDesk::Archive(Context& context, const std::vector<Note>& notes) {
  std::string joined;
  for (const Note& note : notes) absl::StrAppend(&joined, joined.empty() ? "" : "+", note.text());
  return File(context, NoteOf(joined));
}

absl::StatusOr<Form> ScriptedDesk::Copy(Context& context, const Form& form) {
  journal_.Add(form.name(), context);
  return Form();
}

DeskInstance::DeskInstance(std::string name, ClientOptions options, Journal& journal, Script script)
    : desk_(journal, std::move(script)), application_(std::move(name), std::move(options)) {
  Must(application_.Add(desk_).Start());
}

// No grace, so that a test which has failed does not wait for handlers at a gate.
DeskInstance::~DeskInstance() { application_.Shutdown(absl::ZeroDuration()).IgnoreError(); }

}  // namespace waybill::story
