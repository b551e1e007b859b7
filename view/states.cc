#include "view/states.h"

#include "waybill/builtin.pb.h"

namespace waybill::view {

std::optional<SagaProgress> AsSaga(const wire::State& state) {
  SagaState saga;
  if (state.type() != saga.GetTypeName() || !saga.ParseFromString(state.value())) return std::nullopt;
  SagaProgress progress{.phase = saga.phase(), .data = {}};
  const std::string& url = saga.data().type_url();
  progress.data.set_type(url.substr(url.rfind('/') + 1));
  progress.data.set_value(saga.data().value());
  return progress;
}

JsonObject StateJson(const admin::KeyState& entry, const Receiver& owner, PayloadDecoder& decoder) {
  JsonObject json;
  json.Bytes("key", entry.key()).Text("type", entry.state().type());
  if (const std::optional<SagaProgress> saga = AsSaga(entry.state())) {
    json.Text("phase", saga->phase).Text("data_type", saga->data.type());
    decoder.Masked(owner, saga->data).AddTo(json, "data");
  }
  decoder.Masked(owner, entry.state()).AddTo(json, "state");
  return json;
}

}  // namespace waybill::view
