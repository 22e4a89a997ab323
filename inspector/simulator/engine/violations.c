/* Keeps the first violation of each kind at each place, and counts the rest. */
#include "state.h"

enum { BUCKETS = 1024 };

struct Record {
    u32 first_key, second_key;
    Record *next_in_bucket, *next;
    Violation violation;
};

/* The caller describes the violation where its count is 1. */
Violation *record(Launch *launch, u32 kind, u32 first_key, u32 second_key)
{
    if (!launch->records) {
        launch->records = allocate(launch, BUCKETS * sizeof *launch->records);
        launch->last_record = &launch->first_record;
    }
    Record **bucket = &launch->records[mix(mix(kind, first_key), second_key) % BUCKETS], *found = *bucket;
    while (found && (found->violation.kind != kind || found->first_key != first_key ||
                     found->second_key != second_key))
        found = found->next_in_bucket;
    if (!found) {
        found = allocate(launch, sizeof *found);
        *found = (Record){first_key, second_key, *bucket, NULL, {.kind = kind, .related_operation = NONE}};
        *bucket = *launch->last_record = found;
        launch->last_record = &found->next;
    }
    found->violation.count++;
    return &found->violation;
}

/* A word turns out to be a flag only when it is first polled, and its writers may have met before that. */
void withdraw_volatile_races(Launch *launch, Place flag)
{
    const Operation *operations = launch->program->operations;
    for (Record *each = launch->first_record; each; each = each->next) {
        Violation *race = &each->violation;
        if (race->kind != VIOLATION_RACE || race->place.space != flag.space ||
            race->place.object != flag.object)
            continue;
        u32 first = operations[race->actor.operation].flags, second = operations[race->other.operation].flags;
        bool are_strong = first & (FLAG_VOLATILE | FLAG_ATOMIC) && second & (FLAG_VOLATILE | FLAG_ATOMIC);
        if (are_strong && (first | second) & FLAG_VOLATILE && race->place.offset == flag.offset)
            race->count = 0;
    }
}

void report_violations(Launch *launch)
{
    for (Record *each = launch->first_record; each; each = each->next)
        if (each->violation.count)
            launch->configuration->on_violation(&each->violation);
    for (u32 pc = 0; launch->requests && pc < launch->program->operation_count; pc++)
        if (launch->requests[pc])
            launch->configuration->on_request(launch->requests[pc]);
}
