# All that only some C compilers have. The others get the same results, more slowly.

cdef extern from * nogil:
    """
    #if defined(__GNUC__)
    /* Without the empty statement, GCC drops a loop that does nothing else. */
    #define prefetch(address) do { __builtin_prefetch(address); __asm__ volatile(""); } while (0)
    typedef double Quad __attribute__((vector_size(32), aligned(8), may_alias));
    #define add_quad(sum, factor, line) ((sum) += (factor) * *(const Quad*)(line))
    #define lane(quad, k) (quad)[k]
    typedef int Octet __attribute__((vector_size(32), aligned(4), may_alias));
    #define count_greater(counts, line, bound) ((counts) -= *(const Octet*)(line) > (bound))
    #else
    #define prefetch(address) ((void)(address))
    typedef struct { double at[4]; } Quad;
    #define add_quad(sum, factor, line) for (int k = 0; k < 4; k++) (sum).at[k] += (factor) * (line)[k]
    #define lane(quad, k) (quad).at[k]
    typedef struct { int at[8]; } Octet;
    #define count_greater(counts, line, bound) for (int k = 0; k < 8; k++) (counts).at[k] += (line)[k] > (bound)
    #endif

    #if defined(__GNUC__) && defined(__SSE2__)
    #include <emmintrin.h>
    #define lowest_bit(word) __builtin_ctzll(word)
    static inline unsigned long long places_of(const unsigned char* text, char a, char b) {
        unsigned long long places = 0;
        for (int i = 0; i < 64; i += 16) {
            __m128i part = _mm_loadu_si128((const __m128i*)(text + i));
            __m128i found = _mm_cmpeq_epi8(part, _mm_set1_epi8(a)) | _mm_cmpeq_epi8(part, _mm_set1_epi8(b));
            places |= (unsigned long long)_mm_movemask_epi8(found) << i;
        }
        return places;
    }
    #else
    #define lowest_bit(word) 0
    #define places_of(text, a, b) 0
    #endif

    /* Marks a C function to be compiled for each width of vector, and chosen at run time. */
    #if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
    #define WIDEST __attribute__((target_clones("avx2", "default")))
    #else
    #define WIDEST
    #endif
    """
    void prefetch(const void* address)
    bint likely(bint condition)  # Cython defines these two. The likely branch is laid out with no jump.
    bint unlikely(bint condition)
    # A bit for each of 64 bytes that is `a` or `b`, or 0 if the processor has no quick way to tell.
    unsigned long long places_of(const unsigned char* text, char a, char b)
    int lowest_bit(unsigned long long word)  # Only for use where that finds any.
