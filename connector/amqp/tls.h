#pragma once

#include <amqp.h>

#include "absl/status/statusor.h"
#include "connector/amqp/server.h"

namespace waybill::connector::amqp {

// A socket, owned by `state`, that opens only if the server's certificate is trusted and names its host.
absl::StatusOr<amqp_socket_t*> NewTlsSocket(amqp_connection_state_t state, const Server& server);

}  // namespace waybill::connector::amqp
