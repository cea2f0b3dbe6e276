// OpenMP's and the system's services for threads, with inert stand-ins where there are none.
#pragma once
#include <chrono>

#include "platform.h"

// Member 0 is the caller, and does whatever the others have not taken.
typedef void (*Work)(void* team, int member);

#if defined(_OPENMP)
#include <omp.h>
#define HAS_THREADS 1
static inline int thread_limit() { return omp_get_max_threads(); }
static inline int core_count() { return omp_get_num_procs(); }
static inline void run_on_team(Work work, void* team, int size) {
#pragma omp parallel num_threads(size)
    work(team, omp_get_thread_num());
}
// OpenMP keeps the workers of each calling thread's last team.
static thread_local int last_team_size = 1;

#elif defined(FASTACT_WINDOWS_THREADS)
// The system's own pool, because MinGW's OpenMP corrupts the heap when a thread that has led a team ends.
#include <bitset>
#include <cstdlib>
#define HAS_THREADS 1
static inline int read_thread_limit() {
    const char* text = std::getenv("OMP_NUM_THREADS");
    return text && std::atoi(text) > 0 ? std::atoi(text) : 1 << 16;
}
static const int chosen_thread_limit = read_thread_limit();
static inline int thread_limit() { return chosen_thread_limit; }
static inline int core_count() {
    DWORD_PTR own = 0, all = 0;  // Both stay 0 if the process spans several groups of processors.
    GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
    return own ? int(std::bitset<64>(own).count()) : int(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}
struct PoolJob {
    Work work;
    void* team;
    volatile LONG members;
};
static void CALLBACK join_team(PTP_CALLBACK_INSTANCE, void* context, PTP_WORK) {
    PoolJob* job = (PoolJob*)context;
    job->work(job->team, InterlockedIncrement(&job->members));
}
static inline void run_on_team(Work work, void* team, int size) {
    PoolJob job = {work, team, 0};
    PTP_WORK helpers = CreateThreadpoolWork(join_team, &job, nullptr);
    for (int member = 1; helpers && member < size; member++) SubmitThreadpoolWork(helpers);
    work(team, 0);
    // Those that have not started by now are cancelled.
    if (helpers) WaitForThreadpoolWorkCallbacks(helpers, TRUE), CloseThreadpoolWork(helpers);
}
static int last_team_size = 1;

#else
#define HAS_THREADS 0
static inline int thread_limit() { return 1; }
static inline int core_count() { return 1; }
static inline void run_on_team(Work work, void* team, int) { work(team, 0); }
[[maybe_unused]] static int last_team_size = 1;
#endif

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
#include <dlfcn.h>
#include <sched.h>

#include <mutex>
#include <thread>
#include <vector>
// LLVM's OpenMP never looks at the affinity again. But a runtime that binds threads has narrowed the caller's.
static inline int available_cores() {
    cpu_set_t cores;
    if (omp_get_proc_bind() != omp_proc_bind_false || sched_getaffinity(0, sizeof cores, &cores) != 0)
        return core_count();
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

// Looked up by name, because a link, even a weak one, would not load with a runtime that predates OpenMP 5.
static inline void dismiss_workers() {
    const int softly = 1;  // omp_pause_soft
    if (auto pause = (int (*)(int))dlsym(RTLD_DEFAULT, "omp_pause_resource_all")) pause(softly);
}
#else
static inline int available_cores() { return core_count(); }
static inline int startable_threads(int count) { return count; }
static inline void dismiss_workers() {}
#endif
