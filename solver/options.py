"""How the solver's kernels are compiled."""

import warp as wp

_PLAIN_INDEXING = """
namespace wp {
template <class T> inline T* address(const array_t<T>& a, int i) { return a.data + i; }
template <class T> inline T* address(const array_t<T>& a, int i, int j) {
    return (T*)((char*)a.data + (long long)i * a.strides[0]) + j;
}
template <class T> inline void array_store(const array_t<T>& a, int i, T value) { *address(a, i) = value; }
template <class T> inline T atomic_add(const array_t<T>& a, int i, T value) { return atomic_add(address(a, i), value); }
template <class T> inline T atomic_add(const array_t<T>& a, int i, int j, T value) {
    return atomic_add(address(a, i, j), value);
}
template <class T> inline T* address(const array_t<T>& a, int i, int j, int k) {
    return (T*)((char*)a.data + (long long)i * a.strides[0] + j * a.strides[1]) + k;
}
}
"""
"""Warp allows for a stride and a negative index at every access, which is half of a light kernel's instructions on the
CPU. The solver's arrays have no gaps along their last axis, and its kernels must never count from the end."""

MODULE_OPTIONS = {
    "enable_backward": False,
    "extra_build_options": wp.ModuleBuildOptions(extra_cpu_preamble=_PLAIN_INDEXING),
}
