#include "cli/replies.h"

#include "cli/output.h"
#include "view/text.h"

namespace waybill::cli {

void PrintId(const MessageId& id, bool json) {
  Print(json ? view::JsonObject().Text("id", id.ToString()).ToString() : view::Printable(id.ToString()));
}

void PrintReply(const MessageId& id, const view::Payload& reply, bool json) {
  if (!json) return Print(reply.ToText());
  view::JsonObject object;
  reply.AddTo(object.Text("id", id.ToString()), "reply");
  Print(object.ToString());
}

}  // namespace waybill::cli
