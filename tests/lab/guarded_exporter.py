"""Serves one counter over HTTPS within a lab, to a client with a certificate and a token."""

import ssl
from http.server import BaseHTTPRequestHandler, HTTPServer

BODY = b'switch_crc_errors_total{port="a"} 0\n'


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(200 if self.headers["Authorization"] == "Bearer s3cret" else 401)
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write(BODY)


context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="client.pem")
context.verify_mode = ssl.CERT_REQUIRED
context.load_cert_chain("server.pem", "server.key")
server = HTTPServer(("198.19.1.1", 9443), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
print("serving", flush=True)
server.serve_forever()
