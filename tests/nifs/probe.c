/* A NIF library that uses each part of erl_nif.h. probe_test.erl prints what it sees. */

#include <erl_nif.h>
#include <string.h>
#include <unistd.h>

#define NIF(name) static ERL_NIF_TERM name(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[])
#define ATOM(name) enif_make_atom(env, name)
#define REQUIRE(condition)                                                                         \
    if (!(condition))                                                                              \
    return enif_make_badarg(env)

int helper_answer(void);

typedef struct {
    ErlNifResourceType *box;
    int generation;
    ErlNifPid observer;
} State;

typedef struct {
    ErlNifPid owner;
    ErlNifMonitor monitor;
    int pipe[2];
    char text[8];
} Box;

#define STATE ((State *)enif_priv_data(env))

static void tell(ErlNifEnv *caller, ErlNifPid *to, const char *event, int number) {
    ErlNifEnv *env = enif_alloc_env();
    enif_send(caller, to, env, enif_make_tuple2(env, ATOM(event), enif_make_int(env, number)));
    enif_free_env(env);
}

static void box_destroyed(ErlNifEnv *env, void *box) {
    tell(env, &((Box *)box)->owner, "destroyed", STATE->generation);
}

static void box_stopped(ErlNifEnv *env, void *box, ErlNifEvent descriptor, int is_direct) {
    tell(env, &((Box *)box)->owner, "stopped", close(descriptor));
}

static void box_down(ErlNifEnv *env, void *object, ErlNifPid *pid, ErlNifMonitor *monitor) {
    Box *box = object;
    tell(env, &box->owner, "down", enif_compare_monitors(monitor, &box->monitor));
}

static int start(ErlNifEnv *env, void **private, int generation, ERL_NIF_TERM info) {
    ErlNifResourceTypeInit init = {box_destroyed, box_stopped, box_down};
    if (!enif_is_identical(info, ATOM("accept")))
        return 7;
    State *state = *private = enif_alloc(sizeof(State));
    state->box =
        enif_open_resource_type_x(env, "box", &init, ERL_NIF_RT_CREATE | ERL_NIF_RT_TAKEOVER, NULL);
    state->generation = generation;
    enif_set_pid_undefined(&state->observer);
    return 0;
}

static int load(ErlNifEnv *env, void **private, ERL_NIF_TERM info) {
    return start(env, private, 1, info);
}

static int upgrade(ErlNifEnv *env, void **private, void **old, ERL_NIF_TERM info) {
    return start(env, private, ((State *)*old)->generation + 1, info);
}

static void unload(ErlNifEnv *env, void *private) {
    State *state = private;
    tell(env, &state->observer, "unloaded", state->generation);
    enif_free(state);
}

NIF(observe) {
    enif_self(env, &STATE->observer);
    return enif_make_int(env, STATE->generation);
}

NIF(answer) { return enif_make_int(env, helper_answer()); }

/* Takes a term apart and builds it again. Like many libraries, it uses 0 for "no term". */
static ERL_NIF_TERM rebuilt(ErlNifEnv *env, ERL_NIF_TERM term) {
    ERL_NIF_TERM result = 0, head, tail, parts[8];
    const ERL_NIF_TERM *elements;
    ErlNifMapIterator pairs;
    ErlNifBinary binary, copy;
    ErlNifSInt64 integer;
    ErlNifUInt64 large;
    double real;
    char name[1024];
    int arity;
    if (term == 0)
        return ATOM("no_term");
    if (enif_get_int64(env, term, &integer)) {
        result = enif_make_int64(env, integer);
    } else if (enif_get_uint64(env, term, &large)) {
        result = enif_make_uint64(env, large);
    } else if (enif_get_double(env, term, &real)) {
        result = enif_make_double(env, real);
    } else if (enif_get_atom(env, term, name, sizeof name, ERL_NIF_UTF8)) {
        enif_make_existing_atom(env, name, &result, ERL_NIF_UTF8);
    } else if (enif_get_list_cell(env, term, &head, &tail)) {
        result = enif_make_list_cell(env, rebuilt(env, head), rebuilt(env, tail));
    } else if (enif_get_tuple(env, term, &arity, &elements) && arity <= 8) {
        for (int index = 0; index < arity; index++)
            parts[index] = rebuilt(env, elements[index]);
        result = enif_make_tuple_from_array(env, parts, arity);
    } else if (enif_map_iterator_create(env, term, &pairs, ERL_NIF_MAP_ITERATOR_LAST)) {
        result = enif_make_new_map(env);
        for (; enif_map_iterator_get_pair(env, &pairs, &head, &tail); enif_map_iterator_prev(env, &pairs))
            enif_make_map_put(env, result, rebuilt(env, head), rebuilt(env, tail), &result);
        enif_map_iterator_destroy(env, &pairs);
    } else if (enif_inspect_binary(env, term, &binary) && enif_alloc_binary(binary.size + 9, &copy)) {
        memcpy(copy.data, binary.data, binary.size);
        enif_realloc_binary(&copy, binary.size);
        result = enif_make_binary(env, &copy);
    } else if (enif_term_to_binary(env, term, &copy)) {
        enif_binary_to_term(env, copy.data, copy.size, &result, ERL_NIF_BIN2TERM_SAFE);
        enif_release_binary(&copy);
    }
    return result == 0 ? ATOM("no_term") : result;
}

NIF(rebuild) {
    int type = enif_term_type(env, argv[0]);
    return enif_make_list2(env, enif_make_int(env, type), rebuilt(env, argv[0]));
}

NIF(cut_string) {
    char text[16];
    unsigned size;
    REQUIRE(enif_get_uint(env, argv[1], &size) && size > 0 && size <= sizeof text);
    int written = enif_get_string(env, argv[0], text, size, ERL_NIF_UTF8);
    return enif_make_tuple2(env, enif_make_int(env, written), enif_make_string(env, text, ERL_NIF_LATIN1));
}

NIF(format) {
    char text[40];
    int length = enif_snprintf(text, sizeof text, "%5d|%-3s|%.2f|%llx|%T", 7, "a", 0.5, 1LL << 40, argv[0]);
    length = length < (int)sizeof text ? length : -1;
    return enif_make_tuple2(env, enif_make_int(env, length), enif_make_string(env, text, ERL_NIF_LATIN1));
}

NIF(fail) {
    enif_raise_exception(env, argv[0]);
    return ATOM("ignored");
}

NIF(thread_type) { return enif_make_int(env, enif_thread_type()); }

/* Sums the numbers up to the first argument, in one step for each. */
NIF(sum_step) {
    long left, sum;
    REQUIRE(enif_get_long(env, argv[0], &left) && enif_get_long(env, argv[1], &sum) && left >= 0);
    if (left == 0)
        return enif_make_tuple2(env, argv[1], thread_type(env, 0, NULL));
    enif_consume_timeslice(env, 30);
    ERL_NIF_TERM next[] = {enif_make_long(env, left - 1), enif_make_long(env, sum + left)};
    return enif_schedule_nif(env, "sum_step", left == 1 ? ERL_NIF_DIRTY_JOB_IO_BOUND : 0, sum_step, 2, next);
}

NIF(sum) {
    ERL_NIF_TERM first[] = {argv[0], enif_make_int(env, 0)};
    return enif_schedule_nif(env, "sum_step", 0, sum_step, 2, first);
}

NIF(wait_until_killed) {
    ErlNifPid observer;
    REQUIRE(enif_get_local_pid(env, argv[0], &observer));
    tell(env, &observer, "waiting", 0);
    while (enif_is_current_process_alive(env))
        usleep(1000);
    return ATOM("killed");
}

NIF(new_box) {
    Box *box = enif_alloc_resource(STATE->box, sizeof(Box));
    enif_self(env, &box->owner);
    strcpy(box->text, "inside");
    ERL_NIF_TERM term = enif_make_resource(env, box);
    enif_release_resource(box);
    return term;
}

#define BOX(name)                                                                                  \
    Box *name;                                                                                     \
    REQUIRE(enif_get_resource(env, argv[0], STATE->box, (void **)&name))

NIF(box_text) {
    BOX(box);
    return enif_make_resource_binary(env, box, box->text, strlen(box->text));
}

NIF(box_monitor) {
    BOX(box);
    ErlNifPid pid;
    if (enif_get_local_pid(env, argv[1], &pid))
        return enif_make_int(env, enif_monitor_process(env, box, &pid, &box->monitor) != 0);
    return enif_make_int(env, enif_demonitor_process(env, box, &box->monitor) != 0);
}

NIF(box_pipe) {
    BOX(box);
    int result = 0;
    if (enif_is_identical(argv[1], ATOM("open")))
        result = pipe(box->pipe);
    else if (enif_is_identical(argv[1], ATOM("write")))
        result = (int)write(box->pipe[1], "x", 1);
    else if (enif_is_identical(argv[1], ATOM("select")))
        result = enif_select(env, box->pipe[0], ERL_NIF_SELECT_READ, box, NULL, ATOM("undefined"));
    else if (enif_is_identical(argv[1], ATOM("cancel")))
        result = enif_select(env, box->pipe[0], ERL_NIF_SELECT_READ | ERL_NIF_SELECT_CANCEL, box, NULL, argv[1]);
    else
        result = enif_select(env, box->pipe[0], ERL_NIF_SELECT_STOP, box, NULL, argv[1]) < 0 || close(box->pipe[1]);
    return enif_make_int(env, result);
}

typedef struct {
    ErlNifEnv *env;
    ERL_NIF_TERM message;
    ErlNifPid to;
    ErlNifMutex *mutex;
    ErlNifCond *changed;
    int may_start;
} Errand;

static void *run_errand(void *argument) {
    Errand *errand = argument;
    enif_mutex_lock(errand->mutex);
    while (!errand->may_start)
        enif_cond_wait(errand->changed, errand->mutex);
    enif_mutex_unlock(errand->mutex);
    ErlNifEnv *env = errand->env;
    ERL_NIF_TERM name = ATOM(enif_thread_name(enif_thread_self()));
    enif_send(NULL, &errand->to, env, enif_make_tuple3(env, name, thread_type(env, 0, NULL), errand->message));
    enif_thread_exit(errand);
    return NULL;
}

NIF(send_from_thread) {
    Errand errand = {.env = enif_alloc_env(), .mutex = enif_mutex_create("m"), .changed = enif_cond_create("c")};
    errand.message = enif_make_copy(errand.env, argv[0]);
    enif_self(env, &errand.to);
    ErlNifTid thread;
    void *result;
    REQUIRE(enif_thread_create("errand", &thread, run_errand, &errand, NULL) == 0);
    enif_mutex_lock(errand.mutex);
    errand.may_start = 1;
    enif_cond_signal(errand.changed);
    enif_mutex_unlock(errand.mutex);
    REQUIRE(enif_thread_join(thread, &result) == 0 && result == &errand);
    enif_cond_destroy(errand.changed);
    enif_mutex_destroy(errand.mutex);
    enif_free_env(errand.env);
    return ATOM("ok");
}

/* More keys than POSIX has. */
NIF(specific_data) {
    static ErlNifTSDKey keys[2000];
    int matches = 0;
    for (int index = 0; index < 2000; index++) {
        REQUIRE(enif_tsd_key_create("key", &keys[index]) == 0 && !enif_tsd_get(keys[index]));
        enif_tsd_set(keys[index], &keys[index]);
    }
    for (int index = 0; index < 2000; index++) {
        matches += enif_tsd_get(keys[index]) == &keys[index];
        enif_tsd_set(keys[index], NULL);
        enif_tsd_key_destroy(keys[index]);
    }
    return enif_make_int(env, matches);
}

NIF(hashes) {
    ErlNifUInt64 bits = 0;
    for (int salt = 0; salt < 64; salt++)
        bits |= enif_hash(ERL_NIF_INTERNAL_HASH, argv[0], salt);
    return enif_make_tuple2(env, enif_make_uint64(env, bits), enif_make_uint64(env, enif_hash(ERL_NIF_PHASH2, argv[0], 0)));
}

NIF(command) {
    ErlNifPort port;
    REQUIRE(enif_whereis_port(env, argv[0], &port) && enif_is_port_alive(env, &port));
    return enif_make_int(env, enif_port_command(env, &port, NULL, argv[1]));
}

/* Queues a list of binaries less its first two bytes, drops some more, and returns the rest. */
NIF(through_queue) {
    ErlNifIOVec *vector = NULL;
    ERL_NIF_TERM tail, result;
    unsigned dropped;
    size_t left;
    int count;
    REQUIRE(enif_inspect_iovec(env, 64, argv[0], &tail, &vector) && enif_get_uint(env, argv[1], &dropped));
    ErlNifIOQueue *queue = enif_ioq_create(ERL_NIF_IOQ_NORMAL);
    if (enif_ioq_enqv(queue, vector, 2) && enif_ioq_deq(queue, dropped, &left)) {
        unsigned char *to = enif_make_new_binary(env, left, &result);
        for (SysIOVec *part = enif_ioq_peek(queue, &count); count-- > 0; to += part++->iov_len)
            memcpy(to, part->iov_base, part->iov_len);
    } else {
        result = ATOM("too_short");
    }
    enif_ioq_destroy(queue);
    return result;
}

/* Reads tuples that follow each other at one address, in an environment that is not the caller's. */
NIF(reused_tuples) {
    ErlNifEnv *other = enif_alloc_env();
    ERL_NIF_TERM result = enif_make_list(env, 0);
    for (int number = 1; number <= 50; number++) {
        const ERL_NIF_TERM *elements;
        int arity;
        ERL_NIF_TERM pair = enif_make_tuple2(other, enif_make_int(other, 0), enif_make_int(other, number));
        enif_get_tuple(env, pair, &arity, &elements);
        result = enif_make_list_cell(env, enif_make_copy(env, elements[1]), result);
        enif_clear_env(other);
    }
    enif_free_env(other);
    return result;
}

static ErlNifFunc functions[] = {
    {"observe", 0, observe},
    {"answer", 0, answer},
    {"rebuild", 1, rebuild},
    {"cut_string", 2, cut_string},
    {"format", 1, format},
    {"fail", 1, fail},
    {"normal", 0, thread_type},
    {"dirty", 0, thread_type, ERL_NIF_DIRTY_JOB_CPU_BOUND},
    {"sum", 1, sum},
    {"wait_until_killed", 1, wait_until_killed, ERL_NIF_DIRTY_JOB_IO_BOUND},
    {"new_box", 0, new_box},
    {"box_text", 1, box_text},
    {"box_monitor", 2, box_monitor},
    {"box_pipe", 2, box_pipe},
    {"send_from_thread", 1, send_from_thread},
    {"specific_data", 0, specific_data},
    {"hashes", 1, hashes},
    {"command", 2, command},
    {"through_queue", 2, through_queue},
    {"reused_tuples", 0, reused_tuples},
};

ERL_NIF_INIT(probe, functions, load, NULL, upgrade, unload)
