/* The system's header, with the call of AIX's that hopvec uses. */
#include_next <pthread.h>

#if defined(_ALL_SOURCE)
int pthread_atfork_unregister_np(void *argument, void (*prepare)(void), void (*parent)(void),
                                 void (*child)(void), int flags);
#endif
