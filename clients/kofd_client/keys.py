"""CURVE keys. A key file holds one secret key, in ZeroMQ's 40 characters of Z85."""

import os
import struct
from pathlib import Path

import zmq
from zmq.utils import z85

from kofd_client.errors import ClientError


def is_key(text: str) -> bool:
    try:
        return len(text) == 40 and z85.encode(z85.decode(text.encode())).decode() == text
    except (KeyError, struct.error):
        return False


def generate(path: str | Path) -> str:
    """Write a new key file that only its owner can read, and return its public key."""
    public, secret = zmq.curve_keypair()
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(secret + b"\n")
    except FileExistsError:
        raise ClientError(f"{path} exists, and a key is never overwritten") from None
    return public.decode()


def read(path: str | Path) -> tuple[bytes, bytes]:
    """The public and the secret key of a key file."""
    path = Path(path)
    if os.name == "posix" and path.stat().st_mode & 0o027:  # a group may read, as mounts often need
        raise ClientError(f"other users can get at the key file {path}; run chmod 600 on it")
    secret = path.read_text("ascii", "replace").strip()
    if not is_key(secret):
        raise ClientError(f"{path} is not a key file from `kofd keygen`")
    return zmq.curve_public(secret.encode()), secret.encode()
