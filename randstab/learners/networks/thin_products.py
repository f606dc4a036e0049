"""Matrix products in float32 where one side is small and the other long.

Without AVX-512, OpenBLAS first copies both sides into blocks. For a few units that takes several
times as long as the arithmetic. These loops go two rows by three at a time, and at an edge they
repeat the last row.
"""

from functools import cache

import numpy as np
from threadpoolctl import threadpool_info

from randstab.core.arrays import Array
from randstab.learners.compiled import compiled_inner

_ZERO = np.float32(0)
_WITH_SMALL_KERNELS = ("SkylakeX", "Cooperlake", "SapphireRapids")


@cache
def most_thin_weights() -> int:
    """Up to how many entries on the small side these loops beat this machine's BLAS."""
    copies = any(
        blas["internal_api"] == "openblas" and blas["architecture"] not in _WITH_SMALL_KERNELS
        for blas in threadpool_info()
    )
    return 1024 if copies else 0


@compiled_inner
def multiply(weights: Array, right: Array, out: Array) -> None:
    """out = weights @ right."""
    units, count = weights.shape
    for u in range(0, units, 2):
        v = min(u + 1, units - 1)
        first, second = out[u], out[v]
        for n in range(len(first)):
            first[n] = second[n] = _ZERO
        for i in range(0, count, 3):
            j, k = min(i + 1, count - 1), min(i + 2, count - 1)
            x, y, z = right[i], right[j], right[k]
            has_y, has_z = np.float32(j > i), np.float32(k > j)
            a, b, c = weights[u, i], weights[u, j] * has_y, weights[u, k] * has_z
            d, e, f = weights[v, i], weights[v, j] * has_y, weights[v, k] * has_z
            if v == u:
                for n in range(len(x)):
                    first[n] += a * x[n] + b * y[n] + c * z[n]
            else:
                for n in range(len(x)):
                    p, q, r = x[n], y[n], z[n]
                    first[n] += a * p + b * q + c * r
                    second[n] += d * p + e * q + f * r


@compiled_inner
def multiply_transposed(left: Array, right: Array, out: Array) -> None:
    """out = left @ right.T."""
    units, count = out.shape
    for u in range(0, units, 2):
        v = min(u + 1, units - 1)
        s, t = left[u], left[v]
        for i in range(0, count, 3):
            j, k = min(i + 1, count - 1), min(i + 2, count - 1)
            x, y, z = right[i], right[j], right[k]
            a = b = c = d = e = f = _ZERO
            for n in range(len(s)):
                a, b, c = a + s[n] * x[n], b + s[n] * y[n], c + s[n] * z[n]
                d, e, f = d + t[n] * x[n], e + t[n] * y[n], f + t[n] * z[n]
            out[u, i], out[u, j], out[u, k] = a, b, c
            out[v, i], out[v, j], out[v, k] = d, e, f
