/* A module that loads the real libngram.so and stands between it and the server, so that tests can
 * provoke faults in the very library that is shipped.
 *
 *     loadmodule shim.so /path/to/libngram.so FUNCTION [load arguments...]
 *
 * - It hides FUNCTION of the module API (if there is one of that name). ngram panics when it first needs that one.
 * - While a file named "hold" is in the server's directory, a worker stops at its next allocation,
 *   so that a test can act in the middle of a threaded read.
 * - While a file named "clock" is there, the module's clock is ahead by that many milliseconds. */

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef int (*GetApi)(const char *name, void *function);
typedef int (*OnLoad)(void *ctx, void **argv, int argc);

static GetApi server_get_api;
static void *(*server_alloc)(size_t bytes);
static long long (*server_milliseconds)(void);
static char hidden[128];
static pthread_t main_thread;

static void *alloc(size_t bytes) {
    while (!pthread_equal(pthread_self(), main_thread) && access("hold", F_OK) == 0) usleep(1000);
    return server_alloc(bytes);
}

static long long milliseconds(void) {
    long long ahead = 0;
    FILE *file = fopen("clock", "r");
    if (file && fscanf(file, "%lld", &ahead) != 1) ahead = 0;
    if (file) fclose(file);
    return server_milliseconds() + ahead;
}

static int get_api(const char *name, void *function) {
    if (strcmp(name, hidden) == 0) return 1;
    /* Without the cached clock, the module asks for the one above. */
    if (strcmp(name, "RedisModule_CachedMicroseconds") == 0) return 1;
    if (strcmp(name, "RedisModule_Milliseconds") == 0) {
        *(void **)function = milliseconds;
        return server_get_api(name, &server_milliseconds);
    }
    if (strcmp(name, "RedisModule_Alloc") != 0) return server_get_api(name, function);
    *(void **)function = alloc;
    return server_get_api(name, &server_alloc);
}

int RedisModule_OnLoad(void *ctx, void **argv, int argc) {
    /* A context starts with the function through which a module finds all the others. */
    GetApi *slot = ctx;
    const char *(*text)(void *string, size_t *len);
    server_get_api = *slot;
    server_get_api("RedisModule_StringPtrLen", &text);
    main_thread = pthread_self();
    snprintf(hidden, sizeof hidden, "RedisModule_%s", text(argv[1], NULL));

    void *library = dlopen(text(argv[0], NULL), RTLD_NOW | RTLD_LOCAL);
    if (!library) return 1;
    *slot = get_api;
    int status = ((OnLoad)dlsym(library, "RedisModule_OnLoad"))(ctx, argv + 2, argc - 2);
    *slot = server_get_api;
    return status;
}
