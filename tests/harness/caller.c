/* Another module, which calls ngram's commands as a search or scripting module might.
 *
 *     CALLER.CALL flags command [argument ...]     gives the command's reply
 *     CALLER.COUNT flags command [argument ...]    gives only its length
 *
 * `flags` are those of RedisModule_Call. With K the command may make its caller wait, and the reply is passed on
 * when it comes. This needs Redis 7.2 or Valkey. */

#include <stdio.h>
#include <string.h>

enum { PROMISE = 12 };

static int (*create_command)(void *ctx, const char *name, void *run, const char *flags, int first, int last, int step);
static void (*set_attributes)(void *ctx, const char *name, int version, int api_version);
static const char *(*text)(void *string, size_t *len);
static void *(*call)(void *ctx, const char *command, const char *format, ...);
static int (*type_of)(void *reply);
static int (*pass_on)(void *ctx, void *reply);
static size_t (*length_of)(void *reply);
static int (*reply_integer)(void *ctx, long long number);
static void (*free_reply)(void *reply);
static void (*when_kept)(void *promise, void *handler, void *data);
static void *(*block)(void *ctx, void *on_reply, void *on_timeout, void *on_free, long long timeout);
static int (*unblock)(void *client, void *data);
static void *(*context_of)(void *client);
static void (*free_context)(void *ctx);

/* How the one call in progress is to be answered. */
static int (*answer)(void *ctx, void *reply);

static int pass_on_length(void *ctx, void *reply) { return reply_integer(ctx, length_of(reply)); }

static void kept(void *unused, void *reply, void *client) {
    void *ctx = context_of(client);
    answer(ctx, reply);
    free_context(ctx);
    free_reply(reply);
    unblock(client, NULL);
}

static int run(void *ctx, void **argv, int argc) {
    char format[16];
    snprintf(format, sizeof format, "%sv", text(argv[1], NULL));
    answer = strcmp(text(argv[0], NULL), "CALLER.COUNT") == 0 ? pass_on_length : pass_on;
    void *reply = call(ctx, text(argv[2], NULL), format, argv + 3, (size_t)argc - 3);
    if (type_of(reply) == PROMISE) {
        when_kept(reply, kept, block(ctx, NULL, NULL, NULL, 0));
    } else {
        answer(ctx, reply);
    }
    free_reply(reply);
    return 0;
}

int RedisModule_OnLoad(void *ctx, void **argv, int argc) {
    /* A context starts with the function through which a module finds all the others. */
    int (*find)(const char *name, void *function) = *(void **)ctx;
    if (find("RedisModule_CreateCommand", &create_command) || find("RedisModule_SetModuleAttribs", &set_attributes) ||
        find("RedisModule_StringPtrLen", &text) || find("RedisModule_Call", &call) ||
        find("RedisModule_CallReplyType", &type_of) || find("RedisModule_ReplyWithCallReply", &pass_on) ||
        find("RedisModule_CallReplyLength", &length_of) || find("RedisModule_ReplyWithLongLong", &reply_integer) ||
        find("RedisModule_FreeCallReply", &free_reply) ||
        find("RedisModule_CallReplyPromiseSetUnblockHandler", &when_kept) || find("RedisModule_BlockClient", &block) ||
        find("RedisModule_UnblockClient", &unblock) || find("RedisModule_GetThreadSafeContext", &context_of) ||
        find("RedisModule_FreeThreadSafeContext", &free_context)) {
        return 1;
    }
    set_attributes(ctx, "caller", 1, 1);
    return create_command(ctx, "caller.call", run, "", 0, 0, 0) ||
           create_command(ctx, "caller.count", run, "", 0, 0, 0);
}
