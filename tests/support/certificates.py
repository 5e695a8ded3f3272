"""Throwaway TLS certificates."""

from pathlib import Path
from typing import NamedTuple

import trustme


class Certificates(NamedTuple):
    ca_file: Path
    cert_file: Path
    key_file: Path


def make_certificates(folder, hosts=("127.0.0.1", "localhost")):
    """Write a new authority, and a server certificate that it signed, into the folder."""
    authority = trustme.CA()
    issued = authority.issue_cert(*hosts)
    files = Certificates(folder / "ca.pem", folder / "cert.pem", folder / "key.pem")
    authority.cert_pem.write_to_path(files.ca_file)
    issued.cert_chain_pems[0].write_to_path(files.cert_file)
    issued.private_key_pem.write_to_path(files.key_file)
    return files
