"""An OAuth provider on loopback, and Apache Kafka that takes its tokens."""

import json
import time
from base64 import urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from dataflow.demo.apache_kafka import ApacheKafka
from dataflow.demo.ports import HOST, free_port
from tests.support.token_callbacks import AUTHORIZATION

_LOGIN = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"


def oauth_kafka(directory):
    """It checks a token's expiry but no signature, and ends a session when its token expires."""
    properties = {
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.secure.oauthbearer.sasl.jaas.config": (
            f'{_LOGIN} unsecuredLoginStringClaim_sub="broker";'
        ),
        "connections.max.reauth.ms": "3600000",
    }
    return ApacheKafka(directory, secure_protocol="SASL_PLAINTEXT", properties=properties)


class Provider:
    """While it is stopped, its port refuses connections."""

    def __init__(self, lifetime=3600):
        self.lifetime, self.last_expiry, self._port = lifetime, 0, free_port()
        self.url = f"http://{HOST}:{self._port}/token"
        self._server = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._server = ThreadingHTTPServer((HOST, self._port), _Endpoint)
        self._server.provider = self
        Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
        self._server = None

    def issue(self):
        self.last_expiry = int(time.time() + self.lifetime)
        parts = {"alg": "none"}, {"sub": "worker", "exp": self.last_expiry}
        encoded = [urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in parts]
        return {"access_token": b".".join([*encoded, b""]).decode(), "expiry": self.last_expiry}


class _Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_known = self.headers["Authorization"] == AUTHORIZATION
        body = json.dumps(self.server.provider.issue() if is_known else {"error": "invalid_client"})
        self.send_response(200 if is_known else 401)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
