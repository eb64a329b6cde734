"""Functions for REWARDS_KAFKA_TOKEN_CALLBACK. The provider's URL is `sasl.oauthbearer.config`."""

import json
import urllib.request
from base64 import b64encode

SECRET = "right-s3cret"
AUTHORIZATION = "Basic " + b64encode(f"worker:{SECRET}".encode()).decode()

_http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def token(url):
    with _http.open(urllib.request.Request(url, b"", {"Authorization": AUTHORIZATION})) as reply:
        issued = json.load(reply)
    return issued["access_token"], issued["expiry"]


def in_milliseconds(url):
    text, expiry = token(url)
    return text, expiry * 1000
