#include "gen/protocol/tls.h"

#include <cstring>
#include <string_view>

#include "core/util/error.h"

namespace crosstalk::protocol {
namespace {

constexpr std::string_view kIdentity = "crosstalk";

int key_slot() {
  static const int slot = SSL_CTX_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
  return slot;
}

unsigned copy_key(SSL* connection, unsigned char* out, unsigned room) {
  const auto& key =
      *static_cast<const Key*>(SSL_CTX_get_ex_data(SSL_get_SSL_CTX(connection), key_slot()));
  if (room < key.size()) {
    return 0;
  }
  std::memcpy(out, key.data(), key.size());
  return sizeof key;
}

unsigned offer_key(SSL* connection, const char* /*hint*/, char* identity, unsigned identity_room,
                   unsigned char* key, unsigned key_room) {
  if (identity_room <= kIdentity.size()) {
    return 0;
  }
  identity[kIdentity.copy(identity, kIdentity.size())] = '\0';
  return copy_key(connection, key, key_room);
}

unsigned find_key(SSL* connection, const char* identity, unsigned char* key, unsigned key_room) {
  return identity != nullptr && identity == kIdentity ? copy_key(connection, key, key_room) : 0;
}

}  // namespace

void require_preshared_key(SSL_CTX* context, const Key& key) {
  // These callbacks bind the key to SHA-256, so the cipher suite must use it.
  if (SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") != 1 ||
      SSL_CTX_set_num_tickets(context, 0) != 1 ||
      SSL_CTX_set_ex_data(context, key_slot(), const_cast<Key*>(&key)) != 1) {
    fail("OpenSSL refuses TLS 1.3 with AES-128-GCM; check this host's openssl.cnf");
  }
  SSL_CTX_set_psk_client_callback(context, offer_key);
  SSL_CTX_set_psk_server_callback(context, find_key);
}

// A server could finish the handshake with some certificate instead.
bool used_preshared_key(const SSL* connection) { return SSL_session_reused(connection) == 1; }

}  // namespace crosstalk::protocol
