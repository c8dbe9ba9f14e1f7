// The component's exports, the decision that they carry, and failures.

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

typedef exports_trimsail_policy_policy_verdict_t verdict;

struct ts_decision {
    const char *reason;
    verdict *verdicts;
    size_t count, capacity;
};

const char *ts_from_host(wit_string_t text) {
    char *copy = ts_allocate(text.len + 1, 1);
    return text.len ? memcpy(copy, text.ptr, text.len) : copy;
}

wit_string_t ts_for_host(const char *text) {
    wit_string_t view;
    wit_string_set(&view, text ? text : "");
    return view;
}

static const char *format_list(const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    const int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0) return format;
    char *text = ts_allocate((size_t)length + 1, 1);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

/// Declares `text`, made from the calling function's `format` and the arguments after it.
#define FORMAT_TEXT()                                  \
    va_list arguments;                                 \
    va_start(arguments, format);                       \
    const char *text = format_list(format, arguments); \
    va_end(arguments)

const char *ts_format(const char *format, ...) {
    FORMAT_TEXT();
    return text;
}

void ts_log(ts_level level, const char *format, ...) {
    FORMAT_TEXT();
    trimsail_host_log_write((trimsail_host_log_level_t)level, ARGUMENT(text));
}

const ts_error *ts_error_new(ts_error_kind kind, const char *message) {
    ts_error *error = ts_allocate(1, sizeof *error);
    *error = (ts_error){kind, message};
    return error;
}

const ts_error *ts_failure(const char *format, ...) {
    FORMAT_TEXT();
    return ts_error_new(TS_ERROR_OTHER, text);
}

const ts_error *ts_config_error(const char *format, ...) {
    FORMAT_TEXT();
    return ts_error_new(TS_ERROR_CONFIG, text);
}

// The build makes assert() call this. A trap carries no text, and the host reports the last error line as its cause.
_Noreturn void ts_assert_fail(const char *condition, const char *file, int line, const char *function) {
    const char *path = strncmp(file, "./", 2) == 0 ? file + 2 : file;
    ts_log(TS_LOG_ERROR, "assertion in %s at %s:%d: %s", function, path, line, condition);
    abort();
}

void ts_reason(ts_decision *decision, const char *format, ...) {
    FORMAT_TEXT();
    decision->reason = text;
}

static void add(ts_decision *decision, verdict next) {
    if (decision->count == decision->capacity) {
        decision->capacity = 2 * decision->capacity + 4;
        verdict *larger = ts_allocate(decision->capacity, sizeof next);
        decision->verdicts = decision->count ? memcpy(larger, decision->verdicts, decision->count * sizeof next) : larger;
    }
    decision->verdicts[decision->count++] = next;
}

static void add_bound(ts_decision *decision, wit_option_u32_t min, wit_option_u32_t max) {
    add(decision, (verdict){EXPORTS_TRIMSAIL_POLICY_POLICY_VERDICT_BOUND, {.bound = {min, max}}});
}

void ts_want(ts_decision *decision, uint32_t replicas) {
    add(decision, (verdict){EXPORTS_TRIMSAIL_POLICY_POLICY_VERDICT_WANT, {.want = replicas}});
}

void ts_bound(ts_decision *decision, uint32_t min, uint32_t max) {
    add_bound(decision, (wit_option_u32_t){true, min}, (wit_option_u32_t){true, max});
}

void ts_at_least(ts_decision *decision, uint32_t min) {
    add_bound(decision, (wit_option_u32_t){true, min}, (wit_option_u32_t){0});
}

void ts_at_most(ts_decision *decision, uint32_t max) {
    add_bound(decision, (wit_option_u32_t){0}, (wit_option_u32_t){true, max});
}

void ts_pin(ts_decision *decision, uint32_t replicas) {
    add(decision, (verdict){EXPORTS_TRIMSAIL_POLICY_POLICY_VERDICT_PIN, {.pin = replicas}});
}

void ts_hold(ts_decision *decision, ts_direction direction) {
    add(decision, (verdict){EXPORTS_TRIMSAIL_POLICY_POLICY_VERDICT_HOLD, {.hold = (uint8_t)direction}});
}

const ts_error *ts_round_up(double need, uint32_t *replicas) {
    const double rounding_error = 1e-13;
    if (!isfinite(need)) return ts_failure("the count needed comes out as %g; look for a division by zero", need);
    if (need < 0) return ts_failure("the count needed comes out below 0");
    *replicas = (uint32_t)fmin(ceil(need * (1 - rounding_error)), UINT32_MAX);
    return NULL;
}

void exports_trimsail_policy_policy_evaluate(wit_string_t *config,
                                             exports_trimsail_policy_policy_result_decision_failure_t *result) {
    ts_decision decision = {0};
    const ts_error *error = ts_evaluate(ts_json_parse(ts_from_host(*config)), &decision);
    fflush(stdout);
    result->is_err = error != NULL;
    if (!error) {
        result->val.ok.verdicts.ptr = decision.verdicts;
        result->val.ok.verdicts.len = decision.count;
        result->val.ok.reason = ts_for_host(decision.reason);
    } else if (error->kind == TS_ERROR_CONFIG || error->kind == TS_ERROR_INPUT_UNKNOWN) {
        result->val.err.tag = EXPORTS_TRIMSAIL_POLICY_POLICY_FAILURE_CONFIG;
        result->val.err.val.config = ts_for_host(error->message);
    } else {
        result->val.err.tag = EXPORTS_TRIMSAIL_POLICY_POLICY_FAILURE_OTHER;
        result->val.err.val.other = ts_for_host(error->message);
    }
}

void exports_trimsail_policy_about_describe(exports_trimsail_policy_about_description_t *description) {
    description->name = ts_for_host(ts_plugin.name);
    description->version = ts_for_host(ts_plugin.version);
    description->summary = ts_for_host(ts_plugin.summary);
    description->config_schema.is_some = ts_plugin.config_schema != NULL;
    description->config_schema.val = ts_for_host(ts_plugin.config_schema);
}

// The bindings expect an object file that holds the world. The build adds the world after linking instead.
void __component_type_object_force_link_wit(void) {}
