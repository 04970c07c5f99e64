"""Which hosts are this machine."""

import ipaddress

PLAIN_HTTP = (
    "must use https off loopback. If the network is safe, say so with allow_plain_http, or with "
    "--allow-plain-http on a command that calls the server"
)


def is_loopback(host: str) -> bool:
    if host.lower() == "localhost":
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
