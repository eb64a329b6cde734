"""Real nginx, with TLS, in front of some consoles."""

import subprocess
from contextlib import contextmanager

from dataflow.demo import conda
from dataflow.demo.child import Child
from dataflow.demo.ports import HOST, free_port

# It strips /tools/performance and says so in a header. /whole it passes on as it is.
_CONFIG = """
daemon off;
master_process off;
user root;  # ignored for other users; its default group may not exist
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    upstream consoles {{ {servers} }}
    server {{
        listen {address} ssl;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        location /tools/performance/ {{
            proxy_pass http://consoles/;
            proxy_set_header X-Forwarded-Prefix /tools/performance;
            proxy_set_header X-Forwarded-Proto $scheme;
        }}
        location /whole {{ proxy_pass http://consoles; }}
        location / {{ return 404; }}
    }}
}}
"""


@contextmanager
def ingress(directory, *urls):
    """Its address. It takes the consoles in turn."""
    programs, address = conda.install("nginx", "openssl") / "bin", f"{HOST}:{free_port()}"
    certify = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out certificate.pem"
    )
    subprocess.run(
        [programs / "openssl", *certify.split()], cwd=directory, check=True, capture_output=True
    )
    servers = " ".join(f"server {url.removeprefix('http://')};" for url in urls)
    (directory / "nginx.conf").write_text(_CONFIG.format(address=address, servers=servers))
    command = [programs / "nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr"]
    nginx = Child(command, directory / "nginx.log")
    try:
        nginx.wait_until_ready("nginx", (directory / "nginx.pid").exists)
        yield f"https://{address}"
    finally:
        nginx.end()
