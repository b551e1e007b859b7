#pragma once

#include <gmock/gmock.h>

#include <atomic>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/cord.h"
#include "parcels.waybill.h"
#include "tests/grpc/plain_client.h"
#include "tests/support/broker_process.h"
#include "tests/support/eventually.h"

namespace waybill::grpc_test {

using absl::StatusCode;
using test_support::Eventually;

inline const std::string kAsk = "/waybill.grpc_test.Parcels/Ask";
inline const std::string kTell = "/waybill.grpc_test.Parcels/Tell";
inline const std::string kAskDurably = "/waybill.grpc_test.Parcels/AskDurably";
inline const std::string kTellDurably = "/waybill.grpc_test.Parcels/TellDurably";
inline const std::string kTrack = "/waybill.grpc_test.Parcels/Track";
inline constexpr const char* kNoteType = "type.googleapis.com/waybill.grpc_test.Note";

inline std::string NoteOf(const std::string& text, const std::string& parcel = "") {
  Note note;
  note.set_text(text);
  note.set_parcel(parcel);
  return note.SerializeAsString();
}

// What the handler has seen. An answer that is not OK fails the test.
inline Seen SeenIn(const Answer& answer) {
  Seen seen;
  EXPECT_TRUE(answer.reply && seen.ParseFromString(*answer.reply)) << answer;
  return seen;
}

MATCHER(IsOk, "") { return arg.code == StatusCode::kOk && arg.reply; }

MATCHER_P3(Fails, code, progress, text, "") {
  return arg.code == code && ValueOf(arg.trailers, "waybill-progress") == progress &&
         arg.message.find(text) != std::string::npos;
}

inline auto IsRefused(StatusCode code, const std::string& text) { return Fails(code, "did-not-run", text); }

// A running instance that hosts Parcels. The text "fail" gets an error with details, "fail:TEXT" one with
// that text, "garble" one whose text is not UTF-8, and "hang" no answer until the call is cancelled.
class ParcelsInstance final : public ParcelsSkeleton {
 public:
  explicit ParcelsInstance(ClientOptions options, const std::string& name = "Depot")
      : application_(name, std::move(options)) {
    EXPECT_EQ(application_.Add(*this).Start(), absl::OkStatus());
  }
  ~ParcelsInstance() override { application_.Shutdown(absl::Seconds(5)).IgnoreError(); }

  absl::StatusOr<Seen> Ask(Context& context, const Note& note) override { return Handle(context, note); }
  absl::StatusOr<Seen> AskDurably(Context& context, const Note& note) override {
    return Handle(context, note);
  }
  absl::Status Tell(Context& context, const Note& note) override { return Handle(context, note).status(); }
  absl::Status TellDurably(Context& context, const Note& note) override {
    return Handle(context, note).status();
  }

  std::vector<std::string> texts() const {
    const std::scoped_lock lock(mutex_);
    return texts_;
  }
  bool was_cancelled() const { return was_cancelled_; }

 private:
  absl::StatusOr<Seen> Handle(const Context& context, const Note& note) {
    {
      const std::scoped_lock lock(mutex_);
      texts_.push_back(note.text());
    }
    if (note.text() == "hang") was_cancelled_ = Eventually([&] { return context.cancelled(); });
    if (note.text() == "fail") return ErrorWith("zu schwer für uns\n100%");
    if (note.text() == "garble") return ErrorWith("cut \xC3");
    if (note.text().starts_with("fail:")) return ErrorWith(note.text().substr(5));
    return Describe(context, note);
  }

  static absl::Status ErrorWith(const std::string& text) {
    absl::Status error = absl::OutOfRangeError(text);
    const std::string detail = NoteOf("a detail");
    error.SetPayload(kNoteType, absl::Cord(detail));
    return Permanent(error);
  }

  static Seen Describe(const Context& context, const Note& note) {
    Seen seen;
    seen.set_text(note.text());
    seen.set_id(context.id().ToString());
    seen.set_caller(context.caller().ToString());
    seen.set_key(context.key());
    const Delivery rule = context.delivery();
    seen.set_delivery(rule == Delivery::kDirect      ? "direct"
                      : rule == Delivery::kTransient ? "transient"
                                                     : "persistent");
    seen.mutable_headers()->insert(context.headers().begin(), context.headers().end());
    return seen;
  }

  mutable std::mutex mutex_;
  std::vector<std::string> texts_;
  std::atomic<bool> was_cancelled_ = false;
  ServiceApplication application_;
};

// A real broker, and a plain client of it.
class PlainTest : public ::testing::Test {
 protected:
  explicit PlainTest(const std::string& config = "") : broker_(config) {}

  ClientOptions options() const { return {.broker = broker_.address()}; }
  // Lets the broker learn Depot's schema, and leaves Depot offline.
  void HostOnce() const { const ParcelsInstance instance(options()); }

  test_support::BrokerProcess broker_;
  PlainClient client_{broker_.address()};
};

}  // namespace waybill::grpc_test
