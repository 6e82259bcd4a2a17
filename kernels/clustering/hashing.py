"""`validation.stable_hash` of a Python id, for the fast call. It is BLAKE2s, as in RFC 7693."""

from typing import Any

import numpy as np

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.objects import (
    STR,
    Bytes,
    Object,
    class_of,
    clear_error,
    long_of,
    utf8_of,
)
from dynucb.kernels.jit.pointers import WORD, Ints
from dynucb.kernels.jit.primitives import INT32, INT64, call_llvm, primitive
from dynucb.kernels.jit.structs import Struct

BLOCK, HEAD_SIZE = 64, 48  # bytes
_MASK = 2**32 - 1
_TEXT, _NUMBER, _COLON, _MINUS, _ZERO = b"si:-0"
_TEN = np.uint64(10)
_START = (
    *(0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A),
    *(0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19),
)
_PARAMETERS = 0x01010020  # no key, and a digest of 32 bytes
#: For each round, the order in which it reads the block's words, a digit for each, in two halves.
_ORDERS = (
    *(0x01234567, 0x89ABCDEF, 0xEA489FD6, 0x1C02B753, 0xB8C052FD, 0xAE367194, 0x7931DCBE),
    *(0x265A40F8, 0x905724AF, 0xE1BC683D, 0x2C6A0B83, 0x4D75FE19, 0xC51FED4A, 0x0763928B),
    *(0xDB7EC139, 0x50F4862A, 0x6FE9B308, 0xC2D714A5, 0xA2847615, 0xFB9E3CD0),
)


class Hasher(Struct):
    """Scratch."""

    head: Bytes  # `HEAD_SIZE` bytes, that end with all of the text but for a str's own letters
    state: Ints  # eight words of 32 bits, and then the sixteen of a block, which are left as zeros


@primitive(int, int, int)
def rotated(builder: Any, *numbers: Any) -> Any:
    """The lowest 32 bits of a word, rotated to the right by so many."""
    word, bits = (builder.trunc(number, INT32) for number in numbers)
    return builder.zext(call_llvm(builder, "llvm.fshr.i32", INT32, word, word, bits), INT64)


@inline
def mix(a: int, b: int, c: int, d: int, block: Ints, order: int) -> tuple[int, int, int, int]:
    """The lowest two digits of `order` name the block's words. Higher bits than 32 are noise."""
    a = a + b + block[order >> 4 & 15]
    d = rotated(d ^ a, 16)
    c = c + d
    b = rotated(b ^ c, 12)
    a = a + b + block[order & 15]
    d = rotated(d ^ a, 8)
    c = c + d
    return a, rotated(b ^ c, 7), c, d


@routine
def compress(state: Ints, length: int, is_last: int) -> None:
    """Take in the block, which ends so many bytes into the text, and clear it."""
    block = state + 8
    a0, a1, a2, a3 = state[0], state[1], state[2], state[3]
    b0, b1, b2, b3 = state[4], state[5], state[6], state[7]
    c0, c1, c2, c3 = _START[0], _START[1], _START[2], _START[3]
    d0, d1, d2, d3 = _START[4] ^ length, _START[5], _START[6] ^ is_last * _MASK, _START[7]
    for step in range(0, len(_ORDERS), 2):
        columns, diagonals = _ORDERS[step], _ORDERS[step + 1]
        a0, b0, c0, d0 = mix(a0, b0, c0, d0, block, columns >> 24)
        a1, b1, c1, d1 = mix(a1, b1, c1, d1, block, columns >> 16)
        a2, b2, c2, d2 = mix(a2, b2, c2, d2, block, columns >> 8)
        a3, b3, c3, d3 = mix(a3, b3, c3, d3, block, columns)
        a0, b1, c2, d3 = mix(a0, b1, c2, d3, block, diagonals >> 24)
        a1, b2, c3, d0 = mix(a1, b2, c3, d0, block, diagonals >> 16)
        a2, b3, c0, d1 = mix(a2, b3, c0, d1, block, diagonals >> 8)
        a3, b0, c1, d2 = mix(a3, b0, c1, d2, block, diagonals)
    changes = a0 ^ c0, a1 ^ c1, a2 ^ c2, a3 ^ c3, b0 ^ d0, b1 ^ d1, b2 ^ d2, b3 ^ d3
    for i in range(8):
        state[i] ^= changes[i] & _MASK
        block[i] = block[8 + i] = 0


@inline
def write_decimal(text: Bytes, stop: int, number: int) -> int:
    """Write a number that ends before `stop`, and return where it starts.

    Python's own conversions run signal handlers, and so would let other threads in.
    """
    rest, start = np.uint64(0) - np.uint64(number) if number < 0 else np.uint64(number), stop
    while rest or start == stop:
        text[start - 1], rest, start = _ZERO + int(rest % _TEN), rest // _TEN, start - 1
    text[start - 1] = _MINUS
    return start - (number < 0)


@inline
def hash_modulo(hasher: Hasher, name: Object, salt: int, modulus: int) -> int:
    """The hash of a plain str or int, modulo a number below 2^31. Or -1, for Python to find it."""
    state, head, start, is_text = hasher.state, hasher.head, HEAD_SIZE, class_of(name) is STR
    state[0], letters = 0, head
    if is_text:
        letters = utf8_of(name, state)
    else:
        start = write_decimal(head, start, long_of(name, state))
    if not letters or (state[0] and not is_text):  # A lone surrogate, or over 64 bits.
        clear_error()
        return -1
    head[start - 2], head[start - 1] = _COLON, _TEXT if is_text else _NUMBER
    start = write_decimal(head, start - 2, salt)
    in_head = HEAD_SIZE - start
    length = in_head + state[0]
    for i in range(8):
        state[i] = _START[i]
    state[0] ^= _PARAMETERS
    for i in range(length):
        if i and i % BLOCK == 0:
            compress(state, i, 0)
        byte = head[start + i] if i < in_head else letters[i - in_head]
        state[8 + (i >> 2 & 15)] |= int(byte) << 8 * (i & 3)
    compress(state, length, 1)

    rest = 0
    for i in range(WORD):  # The digest's first bytes, as one big-endian number.
        rest = rest << 8 | state[i >> 2] >> 8 * (i & 3) & 255
        rest = rest % modulus if i & 3 == 3 else rest
    return rest
