"""NumPy's removed names."""

import numpy as np

from tests.patches.libraries.oracle import case


@case("numpy-names", "numpy 1.19")
def builtin_aliases():
    from numpy import int as integer

    types = [np.float, integer, np.complex, np.object, np.str, np.unicode, np.float_, np.complex_, np.bool8, np.string_]
    return [each.__name__.rstrip("_") for each in types], np.zeros(2, np.bool), np.arange(2).astype(np.float)


@case("numpy-names", "numpy 1.19")
def constants():
    return repr([np.Inf, np.infty, np.PINF, np.NINF, np.NaN, np.NAN, np.NZERO, np.math.factorial(4)])


@case("numpy-names", "numpy 1.19")
def functions():
    table = np.array([[3, 1], [2, 4]], np.int64)  # The default is int32 on Windows.
    return [
        np.cumproduct(np.int64([2, 3, 4])),
        np.product(table, axis=0),
        [np.alltrue(table), np.sometrue(table > 4), np.asscalar(np.array([2.5])), np.alen(3)],
        np.in1d(table, [1, 2], invert=True),
        np.trapz([1.0, 2.0, 4.0], dx=0.5),
        np.row_stack([table, table]),
        np.round_(1.26, 1),
        [np.asfarray(table), np.asfarray(table, np.float32), np.asfarray(table, int)],
        np.msort(table),
        np.cast["float32"](table),
        np.lib.pad(table[0], (1, 2), "reflect"),
        [str(np.find_common_type([np.float32], [other])) for other in (np.float64, np.complex64)],
        [np.issubsctype(table, np.integer), np.issubclass_(1, int), len(np.sctypes["int"])],
        np.ComplexWarning.__name__,
    ]


@case("numpy-fromstring", "numpy 1.19")
def bytes_to_array():
    samples = np.fromstring(b"\x01\x00\xff\xff\x02\x00", np.int16, 2)
    samples[0] += 1
    return samples, np.fromstring("ab", dtype=np.uint8, sep=""), np.fromstring("1 2", sep=" ")


@case("numpy-solve", "numpy 1.19")
def one_vector_for_each_frequency():
    results = []
    for bins in (5, 2):  # With as many bins as channels, NumPy 2 would answer something else.
        covariance = np.sin(np.arange(bins * 4.0)).reshape(bins, 2, 2) + 3j * np.eye(2)
        results.append(np.linalg.solve(covariance, np.arange(bins * 2.0).reshape(bins, 2)))
    return results
