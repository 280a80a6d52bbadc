/* Checks a document, takes a session into a step, and shows that misuse gets an error reply.
 * A real host parses each reply and asks its own store and agent; this one has its answers ready. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kandev.h"

static const char *const ENTRY =
    "{\"session\": {\"task_id\": \"task\", \"id\": \"session\"},"
    " \"step\": {\"name\": \"Implement\", \"events\": {\"on_enter\": [{\"type\": \"configure_session\","
    " \"config\": {\"rules\": [{\"agent_name\": \"codex\", \"operation\": \"set\", \"model\": \"luna\"}]}}]}}}";

static const char *const SESSIONS =
    "{\"kind\": \"sessions\", \"ok\": [{\"id\": \"session\", \"metadata\": {\"origin\": \"task_initial\"},"
    " \"agent_profile_snapshot\": {\"agent_name\": \"codex-acp\"}}]}";

/* Prints and frees a reply, which must hold `text`. */
static void expect(char *reply, const char *text) {
    puts(reply);
    int found = strstr(reply, text) != NULL;
    kandev_free(reply);
    if (!found) {
        fprintf(stderr, "expected %s\n", text);
        exit(EXIT_FAILURE);
    }
}

int main(void) {
    expect(kandev_call("check", "{\"document\": \"- {name: Plan, wip_limit: -1}\"}"), "invalid-value");

    KandevOperation *entry = kandev_start("enter_step", ENTRY);
    expect(kandev_next(entry), "\"sessions\"");
    expect(kandev_answer(entry, SESSIONS), "\"capabilities\"");
    expect(kandev_answer(entry, "{\"kind\": \"capabilities\", \"ok\": null}"), "\"luna\"");
    expect(kandev_answer(entry, "{\"kind\": \"set\", \"ok\": [{\"id\": \"model\", \"type\": \"select\", \"currentValue\": \"luna\"}]}"),
           "runtime_config_overrides");
    expect(kandev_answer(entry, "{\"kind\": \"patch\", \"ok\": null}"), "\"applied\"");
    kandev_drop(entry);

    expect(kandev_call(NULL, "{}"), "invalid_argument");
    expect(kandev_call("check", "\xff"), "invalid_argument");
    expect(kandev_call("check", "{"), "invalid_request");
    expect(kandev_call("chek", "{}"), "unknown_method");
    expect(kandev_next(NULL), "invalid_argument");
    kandev_free(NULL);
    kandev_cancel(NULL);
    kandev_drop(NULL);

    entry = kandev_start("enter_step", NULL);
    expect(kandev_next(entry), "invalid_argument");
    kandev_drop(entry);

    /* A wrong answer does no harm, and an operation can be dropped midway. */
    entry = kandev_start("enter_step", ENTRY);
    expect(kandev_answer(entry, NULL), "invalid_argument");
    expect(kandev_answer(entry, "{\"kind\": \"set\", \"ok\": null}"), "wrong_answer");
    expect(kandev_answer(entry, SESSIONS), "\"capabilities\"");
    kandev_cancel(entry);
    kandev_drop(entry);
    return EXIT_SUCCESS;
}
