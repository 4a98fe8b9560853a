"""Supernodal Cholesky factorisation of a matrix of 3×3 blocks, and its solve.

A panel is column-major with three numbers for each block row. The inner loops are C++, which Warp compiles with the
rest, because they need vector registers and plain pointers.
"""

import warp as wp

from ..state import real

OVERRUN = wp.constant(32)
"""The vector loops read and write this many numbers past the end of a column at most."""


@wp.struct
class Factor:
    first_column: wp.array[int]
    first_row: wp.array[int]
    first_value: wp.array[int]
    rows: wp.array[int]
    supernode: wp.array[int]  # of each column
    values: wp.array[real]
    work: wp.array[real]
    relative: wp.array[int]


_PRELUDE = """
#if !defined(__CUDA_ARCH__)
#pragma clang fp contract(fast)
#endif
#if defined(__CUDA_ARCH__)
    typedef double lanes;
#elif defined(__AVX512F__)
    typedef double lanes __attribute__((vector_size(64), aligned(8)));
#else
    typedef double lanes __attribute__((vector_size(32), aligned(8)));
#endif
    const int LANES = sizeof(lanes) / sizeof(double);
    struct Panel { double* values; const int* rows; int first, width, height, stride; };
    auto panel = [&](int s) {
        const int first = f.first_column.data[s], height = f.first_row.data[s + 1] - f.first_row.data[s];
        return Panel{f.values.data + f.first_value.data[s], f.rows.data + f.first_row.data[s],
                     first, f.first_column.data[s + 1] - first, height, 3 * height};
    };
"""

_FACTORISE = """
    double* const work = scratch.data;
    const int pitch = 3 * places.shape[0] + 3 * LANES;
    // work = (rows from block row `top` down) · (block row `top`)ᵀ, over the panel's first `depth` columns
    auto product = [&](const Panel& p, int top, int depth) {
        const double* const head = p.values + 3 * top;
        for (int i = 0; i < 3 * (p.height - top); i += 3 * LANES) {
            lanes sum[3][3] = {};
            for (int k = 0; k < depth; ++k) {
                const double* const column = head + k * p.stride;
                for (int v = 0; v < 3; ++v) {
                    const lanes part = *(const lanes*)(column + i + v * LANES);
                    for (int c = 0; c < 3; ++c) sum[c][v] += part * column[c];
                }
            }
            for (int c = 0; c < 3; ++c)
                for (int v = 0; v < 3; ++v) *(lanes*)(work + c * pitch + i + v * LANES) = sum[c][v];
        }
    };
    for (int s = first; s < last; ++s) {
        const Panel p = panel(s);
        for (int j = 0; panels && j < p.width; ++j) {
            product(p, j, 3 * j);
            double* __restrict a = p.values + 3 * j * p.stride + 3 * j;
            double* __restrict b = a + p.stride;
            double* __restrict c = b + p.stride;
            const double *__restrict u = work, *__restrict v = u + pitch, *__restrict w = v + pitch;
            const double d0 = a[0] - u[0], r0 = 1.0 / sqrt(d0);
            const double l10 = (a[1] - u[1]) * r0, l20 = (a[2] - u[2]) * r0;
            const double d1 = b[1] - v[1] - l10 * l10, r1 = 1.0 / sqrt(d1);
            const double l21 = (b[2] - v[2] - l20 * l10) * r1;
            const double d2 = c[2] - w[2] - l20 * l20 - l21 * l21, r2 = 1.0 / sqrt(d2);
            if (!(d0 > 0.0 && d1 > 0.0 && d2 > 0.0)) return 0;
            for (int i = 0; i < 3 * (p.height - j); ++i) {
                a[i] = (a[i] - u[i]) * r0;
                b[i] = (b[i] - v[i] - a[i] * l10) * r1;
                c[i] = (c[i] - w[i] - a[i] * l20 - b[i] * l21) * r2;
            }
        }
        if (p.rows[p.height - 1] < since || until <= 0) continue;
        // The rows below the panel's own, in tiles of LANES block rows that each fit the fastest cache.
        const int depth = 3 * p.width, below = p.height - p.width, *const rows = p.rows + p.width;
        lanes* const tiles = (lanes*)work;
        for (int k = 0; k < depth; ++k)
            for (int t = 0; t * LANES < below; ++t)
                for (int v = 0; v < 3; ++v)
                    tiles[3 * (t * depth + k) + v] = ((const lanes*)(p.values + k * p.stride + depth))[3 * t + v];
        int* const relative = places.data;
        for (int top = 0, end; top < below && rows[top] < until; top = end) {
            const Panel q = panel(f.supernode.data[rows[top]]);
            for (end = top; end < below && rows[end] < q.first + q.width;) ++end;
            if (rows[top] < since) continue;
            for (int i = top, k = 0; i < below; ++i) {
                while (q.rows[k] != rows[i]) ++k;
                relative[i] = 3 * k;
            }
            for (int i = top - top % LANES; i < below; i += LANES) {
                const lanes* const tile = tiles + 3 * depth * (i / LANES);
                const int stop = i + LANES < below ? i + LANES : below;
                for (int j = top; j < end && j < stop; ++j) {
                    if (parts > 1 && rows[j] / 4 % parts != part) continue;
                    const double* const row = (const double*)(tiles + 3 * depth * (j / LANES)) + 3 * (j % LANES);
                    lanes sum[3][3] = {};
                    for (int k = 0; k < depth; ++k)
                        for (int v = 0; v < 3; ++v)
                            for (int c = 0; c < 3; ++c) sum[c][v] += tile[3 * k + v] * row[3 * LANES * k + c];
                    double* const column = q.values + 3 * (rows[j] - q.first) * q.stride;
                    if (j <= i && relative[stop - 1] - relative[i] == 3 * (LANES - 1) && stop == i + LANES) {
                        for (int c = 0; c < 3; ++c)
                            for (int v = 0; v < 3; ++v) ((lanes*)(column + c * q.stride + relative[i]))[v] -= sum[c][v];
                        continue;
                    }
                    lanes spilt[3][3];
                    for (int c = 0; c < 3; ++c)
                        for (int v = 0; v < 3; ++v) spilt[c][v] = sum[c][v];
                    for (int n = j > i ? j : i; n < stop; ++n)
                        for (int c = 0; c < 3; ++c) {
                            double* __restrict to = column + c * q.stride + relative[n];
                            for (int r = 0; r < 3; ++r) to[r] -= ((const double*)spilt[c])[3 * (n - i) + r];
                        }
                }
            }
        }
    }
    return 1;
"""

_SOLVE = """
    const int supernodes = f.first_column.shape[0] - 1;
    double *const y = x.data, *const work = f.work.data;
    auto gather = [&](const Panel& p) {
        for (int i = 0; i < p.height; ++i)
            for (int r = 0; r < 3; ++r) work[3 * i + r] = y[3 * p.rows[i] + r];
    };
    auto scatter = [&](const Panel& p, int height) {
        for (int i = 0; i < height; ++i)
            for (int r = 0; r < 3; ++r) y[3 * p.rows[i] + r] = work[3 * i + r];
    };
    for (int s = 0; s < supernodes; ++s) {
        const Panel p = panel(s);
        gather(p);
        for (int k = 0; k < 3 * p.width; k += 3) {
            const double *__restrict a = p.values + k * p.stride, *__restrict b = a + p.stride;
            const double* __restrict c = b + p.stride;
            const double u = work[k] /= a[k];
            const double v = work[k + 1] = (work[k + 1] - u * a[k + 1]) / b[k + 1];
            const double w = work[k + 2] = (work[k + 2] - u * a[k + 2] - v * b[k + 2]) / c[k + 2];
            for (int i = k + 3; i < p.stride; ++i) work[i] -= u * a[i] + v * b[i] + w * c[i];
        }
        scatter(p, p.height);
    }
    for (int s = supernodes - 1; s >= 0; --s) {
        const Panel p = panel(s);
        gather(p);
        for (int k = 3 * p.width - 3; k >= 0; k -= 3) {
            const double *a = p.values + k * p.stride, *b = a + p.stride, *c = b + p.stride;
            double u = 0.0, v = 0.0, w = 0.0;
            for (int i = k + 3; i < p.stride; ++i) {
#if !defined(__CUDA_ARCH__)
#pragma clang fp reassociate(on)
#endif
                u += a[i] * work[i];
                v += b[i] * work[i];
                w += c[i] * work[i];
            }
            w = work[k + 2] = (work[k + 2] - w) / c[k + 2];
            v = work[k + 1] = (work[k + 1] - v - w * b[k + 2]) / b[k + 1];
            work[k] = (work[k] - u - v * a[k + 1] - w * a[k + 2]) / a[k];
        }
        scatter(p, p.width);
    }
"""


@wp.func_native(_PRELUDE + _FACTORISE)
def factorise(
    f: Factor,
    scratch: wp.array[real],
    places: wp.array[int],
    first: int,
    last: int,
    panels: int,
    since: int,
    until: int,
    part: int,
    parts: int,
) -> int:
    """For a range of supernodes: factorise each if `panels`, and update one part of a range of columns from it.

    Returns 0 if the matrix is not positive definite.
    """


@wp.func
def factorise_all(f: Factor):
    """Replace the matrix in the panels by its factor."""
    return factorise(f, f.work, f.relative, 0, f.first_column.shape[0] - 1, 1, 0, f.supernode.shape[0], 0, 1)


@wp.func_native(_PRELUDE + _SOLVE)
def solve(f: Factor, x: wp.array[real]):
    """Replace a right-hand side, in the order of the columns, by the solution."""


@wp.func_native(f"""
    double* const values = f.values.data;
    for (int i = 0, n = f.values.shape[0] + {OVERRUN}; i < n; ++i) values[i] = 0.0;
""")
def clear(f: Factor): ...


@wp.func
def corner_of(f: Factor, row: int, column: int):
    """Where a block lies among the values, or -1 if nowhere, and the steps from row to row and column to column."""
    left = wp.min(row, column)
    if left < 0:
        return wp.vec3i(-1)
    s = f.supernode[left]
    found = wp.lower_bound(f.rows, f.first_row[s], f.first_row[s + 1], wp.max(row, column))
    if f.rows[found] != wp.max(row, column):
        return wp.vec3i(-1)
    stride = 3 * (f.first_row[s + 1] - f.first_row[s])
    corner = f.first_value[s] + 3 * (left - f.first_column[s]) * stride + 3 * (found - f.first_row[s])
    return wp.where(row >= column, wp.vec3i(corner, 1, stride), wp.vec3i(corner, stride, 1))


def work_needed(widest: int, highest: int) -> int:
    """For panels of at most so many block columns and rows."""
    return int(3 * widest * (3 * highest + OVERRUN))
