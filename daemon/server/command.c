/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/server/command.h"

#include "daemon/server/link.h"

REGISTRY(commands, const struct command);

static const struct failure {
    int code;
    enum counter counter; /* COUNTER_COUNT for those that are counted where they arise, or not at all */
    const char *name;
} failures[] = {
    {-EBADMSG, COUNTER_REQUESTS_INVALID, "bad_request"},
    {-ENOSYS, COUNTER_REQUESTS_INVALID, "unknown_command"},
    {-ENOKEY, COUNTER_REQUESTS_INVALID, "unknown_key"},
    {-EINVAL, COUNTER_REQUESTS_INVALID, "invalid_value"},
    {-EMSGSIZE, COUNTER_REQUESTS_TOO_LARGE, "too_large"},
    {-ELOOP, COUNTER_REQUESTS_TOO_DEEP, "too_deep"},
    {-ENOENT, COUNTER_COUNT, "not_found"},
    {-EPERM, COUNTER_COUNT, "denied"},
    {-EBUSY, COUNTER_COUNT, "busy"},
    {-EDQUOT, COUNTER_COUNT, "limit"},
    {-ESTALE, COUNTER_COUNT, "nothing_to_commit"},
    {-ETIMEDOUT, COUNTER_COUNT, "timeout"},
    {-ENOMEM, COUNTER_OUT_OF_RESOURCES, "out_of_resources"}, /* and any other errno */
};

static const struct failure *failure_of(int code) {
    const struct failure *failure = failures;

    while (failure->code != code && failure < failures + ELEMENTSOF(failures) - 1)
        failure++;
    return failure;
}

struct json reply_begin(struct client *client) {
    struct json reply = {.out = &client->out};

    json_object(&reply, NULL);
    return reply;
}

int reply_end(struct json *reply) {
    json_end_object(reply);
    buffer_append_char(reply->out, '\0');
    return 0;
}

void reply_error(struct buffer *out, int code, const struct error *error) {
    struct json reply = {.out = out};

    json_object(&reply, NULL);
    json_object(&reply, "error");
    json_string(&reply, "code", failure_of(code)->name);
    json_string(&reply, "message", code == -ENOMEM ? "the daemon is out of memory" : error->message);
    json_end_object(&reply);
    reply_end(&reply);
}

static int run_if_allowed(const struct command *command, struct client *client, struct request *request) {
    if (client->confined && !command->for_users)
        return request_fail(
            request, -EPERM,
            "'%s' reads every user's jobs. Run as root, or join the group with 'sudo usermod -aG "
            "nrt-trace $USER' and log in again. snapshot, diagnose and watch show your own",
            command->name);
    return command->run(client, request);
}

static int dispatch(struct client *client, struct request *request) {
    struct text name;

    if (!request_text(request, "command", &name))
        return request_fail(request, -EBADMSG,
                            "the request has no \"command\", such as \"fetch\" or \"status\"");
    for (const struct command *const *command = commands_begin; command < commands_end; command++)
        if (text_equal(name, text_of((*command)->name)))
            return run_if_allowed(*command, client, request);
    return request_fail(request, -ENOSYS, "there is no command '%s'; see nrt-trace-socket(7)",
                        PRINTABLE(name));
}

void command_run(struct client *client, struct text text) {
    struct request request;
    int r = request_parse(&request, text);

    clients_settle(client->daemon);
    links_settle(client->daemon);
    if (r == 0)
        r = dispatch(client, &request);
    if (r == 0)
        return;
    if (failure_of(r)->counter != COUNTER_COUNT)
        store_count(&client->daemon->store, failure_of(r)->counter);
    reply_error(&client->out, r, &request.error);
}
