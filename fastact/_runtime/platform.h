// The operating system's and OpenMP's services, with inert stand-ins where there are none.
#pragma once
#include <chrono>
#include <cstddef>

#ifdef _OPENMP
#include <omp.h>
#define HAS_OPENMP 1
#else
#define HAS_OPENMP 0
static inline int omp_get_max_threads() { return 1; }
static inline int omp_get_num_procs() { return 1; }
static inline int omp_get_thread_num() { return 0; }
#endif

// Cython's own `parallel` asks Python about the GIL, which aborts Python 3.11 once a subinterpreter has existed.
static inline void run_on_team(void (*work)(void*), void* team, int size) {
#ifdef _OPENMP
#pragma omp parallel num_threads(size)
#endif
    work(team);
}

// OpenMP keeps the workers of each calling thread's last team.
[[maybe_unused]] static thread_local int last_team_size = 1;

static inline double wall_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

#ifdef __linux__
#include <dirent.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
static inline double thread_seconds() {
    timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}
static inline long thread_id() { return syscall(SYS_gettid); }
static inline void* open_thread_list() { return opendir("/proc/self/task"); }
static inline const char* next_thread_name(void* list) {
    dirent* entry = readdir((DIR*)list);
    return entry ? entry->d_name : nullptr;
}
static inline void close_thread_list(void* list) { closedir((DIR*)list); }
#else
static inline long thread_id() { return 0; }
static inline double thread_seconds() { return wall_seconds(); }
static inline void* open_thread_list() { return nullptr; }
static inline const char* next_thread_name(void*) { return nullptr; }
static inline void close_thread_list(void*) {}
#endif

#if defined(_OPENMP) && defined(__linux__)
#include <sched.h>

#include <mutex>
#include <thread>
#include <vector>
// LLVM's OpenMP never looks at the affinity again. But a runtime that binds threads has narrowed the caller's.
static inline int available_cores() {
    cpu_set_t cores;
    if (omp_get_proc_bind() != omp_proc_bind_false || sched_getaffinity(0, sizeof cores, &cores) != 0)
        return omp_get_num_procs();
    return CPU_COUNT(&cores);
}

// How many of `count` more threads can exist at once. OpenMP would end the process if one could not start.
static inline int startable_threads(int count) {
    std::vector<std::thread> threads;
    std::vector<long> ids;
    std::mutex gate;
    gate.lock();
    try {
        ids.resize(count), threads.reserve(count);
        for (long& id : ids) threads.emplace_back([&gate, &id] { id = thread_id(), gate.lock(), gate.unlock(); });
    } catch (const std::exception&) {
    }
    gate.unlock();
    for (size_t i = 0; i < threads.size(); i++) {
        threads[i].join();
        // It counts against the limit for a moment longer.
        for (int turn = 0; turn < 1000 && syscall(SYS_tgkill, getpid(), ids[i], 0) == 0; turn++) sched_yield();
    }
    return threads.size();
}

// Weak, because the runtime that the process has already loaded may predate OpenMP 5.
#pragma weak omp_pause_resource_all
static inline void dismiss_workers() {
    if (omp_pause_resource_all) omp_pause_resource_all(omp_pause_soft);
}
#else
static inline int available_cores() { return omp_get_num_procs(); }
static inline int startable_threads(int count) { return count; }
static inline void dismiss_workers() {}
#endif

#ifdef _WIN32
static inline bool addresses_are_limited() { return false; }
static inline bool lend_to_system(void*, size_t) { return false; }
static inline size_t unlimited_memory() { return 0; }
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

#if defined(_MSC_VER) && defined(_M_X64)
#include <intrin.h>
static inline bool has_features(unsigned leaf7, unsigned saved_state) {
    int one[4], seven[4];
    __cpuid(one, 1), __cpuidex(seven, 7, 0);
    const unsigned fma_osxsave_f16c = 1u << 12 | 1u << 27 | 1u << 29;
    return (one[2] & fma_osxsave_f16c) == fma_osxsave_f16c && (seven[1] & leaf7) == leaf7 &&
           (_xgetbv(0) & saved_state) == saved_state;
}
#define CPU_HAS_AVX2 has_features(1u << 5 | 1u << 8, 0x06)
#define CPU_HAS_AVX512 has_features(1u << 16 | 1u << 17 | 1u << 30 | 1u << 31, 0xe6)
#elif defined(__x86_64__)
// Every CPU with AVX2 has F16C, which older compilers cannot ask about.
#define CPU_HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2"))
#define CPU_HAS_AVX512                                                        \
    (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && \
     __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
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
