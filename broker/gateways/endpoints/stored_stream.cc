#include "broker/gateways/endpoints/stored_stream.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "broker/gateways/endpoints/outcomes.h"
#include "rpc/wire/reply_cursor.h"
#include "rpc/wire/status.h"
#include "rpc/wire/stream_window.h"

namespace waybill::endpoints {

Cancel StoredStream::Start(Deps deps, wire::Delivery delivery) {
  const auto stream = std::make_shared<StoredStream>(std::move(deps));
  stream->gathered_.set_token(delivery.token());
  *stream->gathered_.mutable_id() = delivery.messages(0).id();
  stream->gathered_.set_first(1);
  stream->delivery_ = std::move(delivery);
  // Without replies, this asks how many are stored.
  stream->SendGathered();
  return [stream] { stream->Abort(absl::CancelledError("the attempt was cancelled")); };
}

void StoredStream::SendGathered() {
  wire::Question question;
  wire::ReplyWrite& write = *question.mutable_reply_write();
  write.mutable_items()->Swap(gathered_.mutable_items());
  write.MergeFrom(gathered_);
  gathered_.set_first(write.first() + static_cast<uint64_t>(write.items_size()));
  writing_ = 0;
  for (const std::string& item : write.items()) *writing_ += wire::ItemCost(item.size());
  stall_timer_.Set(absl::Seconds(1), deps_.on_stalled);
  deps_.ask(std::move(question), Bind(&StoredStream::OnAnswer));
}

void StoredStream::OnAnswer(const wire::Answer& answer) {
  stall_timer_.Clear();
  wire::StreamPart credit;
  credit.set_credit(*std::exchange(writing_, std::nullopt));
  if (answer.has_error()) Abort(wire::Decode(answer.error()));
  if (!link_ && failure_.ok()) return CallServer(answer.stored_replies());
  if (link_ && link_->to_server) link_->to_server(std::move(credit));
  Advance();
}

void StoredStream::CallServer(uint64_t stored) {
  link_ = std::make_shared<StreamLink>(StreamLink{.streaming = wire::SERVER_STREAMING,
                                                  .to_caller = Bind(&StoredStream::OnPart),
                                                  .stored_replies = stored});
  cancel_call_ = deps_.call(std::move(delivery_), link_, Bind(&StoredStream::OnOutcome));
}

void StoredStream::OnPart(wire::StreamPart part) {
  if (const absl::Status valid = SkipAsServerSays(part.metadata()); !valid.ok()) Abort(valid);
  for (std::string& item : *part.mutable_items()) gathered_.add_items(std::move(item));
  Advance();
}

absl::Status StoredStream::SkipAsServerSays(const wire::ReplyMetadata& metadata) {
  for (const wire::Header& header : metadata.headers()) {
    if (header.name() != "waybill-after") continue;
    const absl::StatusOr<uint64_t> after = wire::ParseReplyNumber(header.value());
    if (!after.ok() || *after > link_->stored_replies) {
      return absl::FailedPreconditionError(
          absl::StrCat("the endpoint's waybill-after must be a number from 0 to ", *link_->stored_replies));
    }
    gathered_.set_first(*after + 1);
  }
  return absl::OkStatus();
}

void StoredStream::OnOutcome(wire::Outcome outcome) {
  outcome_ = std::move(outcome);
  Advance();
}

void StoredStream::Abort(const absl::Status& why) {
  failure_.Update(why);
  if (cancel_call_ && !outcome_) cancel_call_();
}

void StoredStream::Advance() {
  if (writing_) return;
  if (failure_.ok() && !gathered_.items().empty()) return SendGathered();
  if (link_ && !outcome_) return;
  deps_.done(failure_.ok() ? *std::move(outcome_)
                           : Failed(wire::Outcome::FAIL, failure_, wire::MAY_HAVE_RUN));
}

}  // namespace waybill::endpoints
