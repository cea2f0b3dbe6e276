// A second kind of team, for Linux. Guests sleep as soon as a job ends, and nobody waits for one that wakes late.
// OpenMP cannot be asked for that, short of a setting for the whole process.
#pragma once
#include "teams.h"

#if defined(_OPENMP) && defined(__linux__)
#include <pthread.h>
#include <semaphore.h>

#include <atomic>
#define HAS_GUESTS 1

// For one caller at a time. Nothing here has a destructor, since guests outlive the program's end.
static struct {
    sem_t invitations;
    Work work;  // null sends them away
    void* team;
    std::atomic<int> arrived, finished;
    int count;
    pthread_t threads[CPU_SETSIZE];
    cpu_set_t cores;
} guests;

static inline void* attend_as_guest(void*) {
    pthread_setname_np(pthread_self(), "fastact guest");
    for (;;) {
        if (sem_wait(&guests.invitations) != 0) continue;
        if (!guests.work) return nullptr;
        guests.work(guests.team, ++guests.arrived);
        guests.finished++;
    }
}

// How many guests are ready, of those wanted. They are kept off the caller's core, where Linux would wake them.
static inline int seat_guests(int wanted) {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0) return 0;
    CPU_CLR(sched_getcpu(), &cores);
    if (CPU_COUNT(&cores) < wanted) wanted = CPU_COUNT(&cores);
    int seated = CPU_EQUAL(&cores, &guests.cores) ? guests.count : 0;
    if (guests.count == 0) sem_init(&guests.invitations, 0, 0);
    while (guests.count < wanted && !pthread_create(&guests.threads[guests.count], nullptr, attend_as_guest, nullptr))
        guests.count++;
    for (; seated < guests.count; seated++) pthread_setaffinity_np(guests.threads[seated], sizeof cores, &cores);
    guests.cores = cores;
    return guests.count < wanted ? guests.count : wanted;
}

static inline void run_with_guests(Work work, void* team, int size) {
    guests.work = work, guests.team = team, guests.arrived = guests.finished = 0;
    int coming = size - 1;
    for (int i = 0; i < coming; i++) sem_post(&guests.invitations);
    work(team, 0);
    while (sem_trywait(&guests.invitations) == 0) coming--;
    while (guests.finished < coming) sched_yield();
}

static inline void dismiss_guests() {
    guests.work = nullptr;
    for (int i = 0; i < guests.count; i++) sem_post(&guests.invitations);
    while (guests.count) pthread_join(guests.threads[--guests.count], nullptr);
}

#else
#define HAS_GUESTS 0
static inline int seat_guests(int) { return 0; }
static inline void run_with_guests(Work work, void* team, int) { work(team, 0); }
static inline void dismiss_guests() {}
#endif
