# All that only some C compilers have. The others get the same results, more slowly.

cdef extern from * nogil:
    """
    #if defined(__GNUC__)
    /* Without the empty statement, GCC drops a loop that does nothing else. */
    #define prefetch(address) do { __builtin_prefetch(address); __asm__ volatile(""); } while (0)
    #else
    #define prefetch(address) ((void)(address))
    #endif

    /* Marks a C function to be compiled for each width of vector, and chosen at run time. */
    #if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
    #define WIDEST __attribute__((target_clones("avx512f", "avx2", "default")))
    #else
    #define WIDEST
    #endif
    """
    void prefetch(const void* address)
