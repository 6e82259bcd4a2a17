"""What kernels are written in: Numba, extended with vectors, pointers and structs."""
