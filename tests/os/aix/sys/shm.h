/* A stand-in for the part of AIX's header that hopvec uses. The calls are renamed, so that they
 * cannot reach the real system's. */
#ifndef HOPVEC_TESTS_AIX_SHM_H
#define HOPVEC_TESTS_AIX_SHM_H

#include <stddef.h>
#include <stdint.h>

#define IPC_PRIVATE (-1)
#define IPC_CREAT 020000
#define IPC_RMID 0
#define SHM_PAGESIZE 200
#define DISCLAIM_ZEROMEM 1

struct shmid_ds {
    int64_t shm_pagesize;
};

#define shmget fake_shmget
#define shmctl fake_shmctl
#define shmat fake_shmat
#define shmdt fake_shmdt

int shmget(int key, size_t size, int flags);
int shmctl(int id, int command, struct shmid_ds *request);
void *shmat(int id, const void *at, int flags);
int shmdt(const void *start);
int disclaim64(void *start, size_t size, unsigned long flags);

#endif
