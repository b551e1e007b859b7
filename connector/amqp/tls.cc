#include "connector/amqp/tls.h"

#include <amqp_ssl_socket.h>
#include <openssl/ssl.h>

#include "absl/strings/str_cat.h"

namespace waybill::connector::amqp {
namespace {

// OpenSSL checks the name as part of the certificate, since rabbitmq-c's own check knows no IP addresses.
bool ExpectHost(SSL_CTX* context, const std::string& host) {
  X509_VERIFY_PARAM* expected = SSL_CTX_get0_param(context);
  return X509_VERIFY_PARAM_set1_ip_asc(expected, host.c_str()) == 1 ||
         (!host.empty() && X509_VERIFY_PARAM_set1_host(expected, host.data(), host.size()) == 1);
}

}  // namespace

absl::StatusOr<amqp_socket_t*> NewTlsSocket(amqp_connection_state_t state, const Server& server) {
  amqp_socket_t* socket = amqp_ssl_socket_new(state);
  if (socket == nullptr) return absl::InternalError("cannot set up TLS");
  auto* context = static_cast<SSL_CTX*>(amqp_ssl_socket_get_context(socket));
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  amqp_ssl_socket_set_verify_peer(socket, 1);
  amqp_ssl_socket_set_verify_hostname(socket, 0);
  if (!ExpectHost(context, server.host))
    return absl::InvalidArgumentError("no certificate can name this host");

  const auto& [authority, certificate, key] = server.certificates;
  if (authority.empty()) {
    SSL_CTX_set_default_verify_paths(context);
  } else if (amqp_ssl_socket_set_cacert(socket, authority.c_str()) != AMQP_STATUS_OK) {
    return absl::InvalidArgumentError("cannot read an authority's certificate from " + authority);
  }
  if (!certificate.empty() &&
      amqp_ssl_socket_set_key(socket, certificate.c_str(), key.c_str()) != AMQP_STATUS_OK)
    return absl::InvalidArgumentError(
        absl::StrCat("cannot use the certificate ", certificate, " with ", key));
  return socket;
}

}  // namespace waybill::connector::amqp
