"""Hashing and comparing runs of bytes, such as keys."""

import numpy as np

from airflow_provider_sls.engine.formats.kernels.compiler import inlined
from airflow_provider_sls.engine.formats.kernels.vectors import CHUNK, hash_chunk, same_chunk

_MIX = 0x2545F4914F6CDD1D


@inlined
def digest(data: np.ndarray, at: int, shape: int, seed: int) -> int:
    """Hash a key into 32 bits. The low 32 bits of `shape` are its length, and the others are hashed with it."""
    length = shape & 0xFFFFFFFF
    mixed = (hash_chunk(data, at, length, seed) + shape) * _MIX
    while length > CHUNK:
        at, length = at + CHUNK, length - CHUNK
        mixed = (hash_chunk(data, at, length, seed) + (mixed ^ mixed >> 32)) * _MIX
    return mixed >> 32


@inlined
def same(one: np.ndarray, at: int, other: np.ndarray, other_at: int, length: int) -> bool:
    """Compare two runs of bytes."""
    while same_chunk(one, at, other, other_at, length):
        if length <= CHUNK:
            return True
        at, other_at, length = at + CHUNK, other_at + CHUNK, length - CHUNK
    return False
