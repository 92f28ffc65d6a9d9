#pragma once

#include <openssl/ssl.h>

#include "gen/protocol/key.h"

// Sets up OpenSSL for TLS 1.3 with a pre-shared key and no certificates.

namespace crosstalk::protocol {

// Makes `context` speak TLS 1.3 with `key` and nothing else, as client or server. `key` must
// outlive it.
void require_preshared_key(SSL_CTX* context, const Key& key);

// Whether a finished handshake proved that the peer holds the key.
bool used_preshared_key(const SSL* connection);

}  // namespace crosstalk::protocol
