"""The native lowering: a call's laws as vectorized loops, compiled by LLVM and called through XLA's FFI."""
