// The system's services for memory, and the CPU's, with inert stand-ins where there are none.
#pragma once
#include <cstddef>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
#endif

#ifdef _WIN32
static inline bool addresses_are_limited() { return sizeof(void*) < 8; }
// Windows would go on counting such pages as committed.
static inline bool lend_to_system(void*, size_t) { return false; }
static inline size_t unlimited_memory() {
    MEMORYSTATUSEX status = {sizeof status};
    return !addresses_are_limited() && GlobalMemoryStatusEx(&status) ? size_t(status.ullTotalPhys) : 0;
}
#else
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
static inline bool is_unlimited(decltype(RLIMIT_AS) resource) {
    rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
}
static inline bool addresses_are_limited() { return !is_unlimited(RLIMIT_AS) || !is_unlimited(RLIMIT_DATA); }
// The system may take these pages back whenever it wants, until they are next written. Their addresses stay taken.
static inline bool lend_to_system(void* block, size_t size) {
    size_t page = sysconf(_SC_PAGESIZE), start = ((size_t)block + page - 1) / page * page;
    return madvise((void*)start, ((size_t)block + size - start) / page * page, MADV_FREE) == 0;
}
static inline size_t unlimited_memory() {
    return addresses_are_limited() ? 0 : size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}
#endif

#if defined(__x86_64__) || defined(_M_X64)
#ifdef __GNUC__
static inline void ask_cpu(int answer[4], int leaf) {
    __asm__("cpuid" : "=a"(answer[0]), "=b"(answer[1]), "=c"(answer[2]), "=d"(answer[3]) : "a"(leaf), "c"(0));
}
static inline unsigned registers_saved_by_system() {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#else
#include <intrin.h>
static inline void ask_cpu(int answer[4], int leaf) { __cpuidex(answer, leaf, 0); }
static inline unsigned registers_saved_by_system() { return unsigned(_xgetbv(0)); }
#endif
// Not every toolchain links the library behind __builtin_cpu_supports.
static inline bool has_avx2_and(unsigned features, unsigned registers) {
    const unsigned fma_osxsave_f16c = 1u << 12 | 1u << 27 | 1u << 29, avx2_bmi2 = 1u << 5 | 1u << 8;
    int zero[4], one[4], seven[4];
    ask_cpu(zero, 0), ask_cpu(one, 1), ask_cpu(seven, 7);
    features |= avx2_bmi2;
    return zero[0] >= 7 && (one[2] & fma_osxsave_f16c) == fma_osxsave_f16c && (seven[1] & features) == features &&
           (registers_saved_by_system() & registers) == registers;
}
#define CPU_HAS_AVX2 has_avx2_and(0, 0x06)
#define CPU_HAS_AVX512 has_avx2_and(1u << 16 | 1u << 17 | 1u << 30 | 1u << 31, 0xe6)  // F, DQ, BW and VL
#else
#define CPU_HAS_AVX2 0
#define CPU_HAS_AVX512 0
#endif

// Only x86 has stores that bypass the cache, and only this instruction is documented to order them.
#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>
static inline void store_fence() { _mm_sfence(); }
#else
static inline void store_fence() {}
#endif

#ifdef __aarch64__
#define CPU_HAS_NEON 1
#else
#define CPU_HAS_NEON 0
#endif

static inline void prefetch_line([[maybe_unused]] size_t address) {
#ifdef __GNUC__
    __builtin_prefetch((const void*)address);
#endif
}
