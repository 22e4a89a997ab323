/* Stands in for libcudart in the user's program. It knows none of the runtime's rules: it hands each call to
   the worker, and then obeys until it is told what to return. process.py is the other side. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

typedef uint64_t u64;

enum { ARGUMENTS = 10, FRAMES = 40, NEARBY = 1024, NESTED_LAUNCHES = 8, INITIALIZATION_ERROR = 3 };
enum { RETURN, RETRY, READ, WRITE, MAP, PROTECT, KEEP, PRINT, START, FIND_BLOCK };

typedef struct {
    u64 depth, frames[FRAMES][2]; /* For each call: a place in its instruction, and its stack pointer. */
} Stack;

typedef struct {
    char name[64];
    u64 thread, image, arguments[ARGUMENTS];
    Stack stack;
    u64 nearby_start,
        nearby_size; /* The top of the stack, which holds most of what the worker would ask for. */
    char nearby[NEARBY];
} Call;

typedef struct {
    u64 grid[2], block[2], shared, stream;
    Stack stack;
} Configuration;

typedef struct {
    u64 start, size;
} Block;

extern char __executable_start;
static int channel = -1;
static pthread_mutex_t turn = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static __thread Configuration configurations[NESTED_LAUNCHES];
static __thread unsigned pushed;
static __thread Stack *launch_site;

/* The blocks of the host's heap are remembered, so that a copy can be checked against their sizes. */

extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t),
    __libc_free(void *);
static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;
static void *blocks;
static __thread int is_in_blocks; /* The tree takes its own nodes from malloc. */

static void lock_blocks(void) { is_in_blocks = 1, pthread_mutex_lock(&blocks_lock); }
static void unlock_blocks(void) { pthread_mutex_unlock(&blocks_lock), is_in_blocks = 0; }

static int compare_blocks(const void *first, const void *second)
{
    const Block *a = first, *b = second;
    return (a->start >= b->start + b->size) - (b->start >= a->start + a->size);
}

static void *remember(void *start, size_t size)
{
    Block *block = start && size && !is_in_blocks ? __libc_malloc(sizeof *block) : NULL;
    if (block) {
        *block = (Block){(u64)start, size};
        lock_blocks();
        tsearch(block, &blocks, compare_blocks);
        unlock_blocks();
    }
    return start;
}

static Block find_block(u64 address, int forgets)
{
    Block wanted = {address, 1}, found = {0, 0};
    if (!address || is_in_blocks)
        return found;
    lock_blocks();
    Block **node = tfind(&wanted, &blocks, compare_blocks), *block = node ? *node : NULL;
    if (block)
        found = *block;
    if (block && forgets)
        tdelete(&wanted, &blocks, compare_blocks), __libc_free(block);
    unlock_blocks();
    return found;
}

#define WEAK __attribute__((weak))
WEAK void *malloc(size_t size) { return remember(__libc_malloc(size), size); }
WEAK void *calloc(size_t count, size_t size) { return remember(__libc_calloc(count, size), count * size); }
WEAK void *realloc(void *old, size_t size)
{
    return find_block((u64)old, 1), remember(__libc_realloc(old, size), size);
}
WEAK void free(void *start) { find_block((u64)start, 1), __libc_free(start); }

/* The kernel does the copying, so a bad address is an answer and no crash. Gives whether it was good. */
static u64 transfer(int sends, void *address, u64 size)
{
    static char spare[1 << 16];
    u64 is_good = 1;
    for (u64 done = 0; done < size;) {
        char *at = is_good ? (char *)address + done : spare;
        u64 most = is_good || size - done < sizeof spare ? size - done : sizeof spare;
        ssize_t moved = sends ? send(channel, at, most, MSG_NOSIGNAL) : recv(channel, at, most, 0);
        if (moved > 0)
            done += moved;
        else if (moved < 0 && errno == EFAULT)
            is_good = 0;
        else if (!moved || errno != EINTR)
            _exit(EXIT_FAILURE);
    }
    return is_good;
}

static void answer(u64 value) { transfer(1, &value, sizeof value); }
static u64 call(const char *name, const u64 arguments[ARGUMENTS]);

/* The words are a function, its three arguments, and the callback's number. */
static void *run_callback(void *given)
{
    u64 *words = given;
    ((void (*)(u64, u64, u64))words[0])(words[1], words[2], words[3]);
    call("callback_ended", (u64[ARGUMENTS]){words[4]});
    __libc_free(words);
    return NULL;
}

static void *receive(u64 size)
{
    void *data = __libc_malloc(size);
    return transfer(0, data, size), data;
}

static void obey(u64 command, u64 a, u64 b, u64 c)
{
    if (command == READ || command == WRITE)
        answer(transfer(command == READ, (void *)a, b));
    else if (command == MAP)
        answer((u64)mmap(NULL, b, PROT_NONE, MAP_SHARED | MAP_NORESERVE, (int)a, 0));
    else if (command == PROTECT)
        answer(!mprotect((void *)a, b, (int)c));
    else if (command == KEEP)
        answer((u64)receive(a));
    else if (command == PRINT) {
        void *text = receive(b);
        fwrite(text, 1, b, a == 1 ? stdout : stderr), fflush(stdout), __libc_free(text);
        answer(1);
    } else if (command == START) {
        pthread_t thread;
        answer(!pthread_create(&thread, NULL, run_callback, receive(a)) && !pthread_detach(thread));
    } else if (command == FIND_BLOCK) {
        Block found = find_block(a, 0);
        transfer(1, &found, sizeof found);
    }
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *given)
{
    Stack *stack = given;
    int is_exact = 0;
    u64 address = _Unwind_GetIPInfo(context, &is_exact);
    stack->frames[stack->depth][0] = address - !is_exact;
    stack->frames[stack->depth][1] = _Unwind_GetCFA(context);
    return ++stack->depth < FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static u64 call(const char *name, const u64 arguments[ARGUMENTS])
{
    if (channel < 0) {
        fprintf(stderr, "%s: only the program's first process has the simulated card.\n", name);
        return INITIALIZATION_ERROR;
    }
    int old_errno = errno;
    Call message = {.thread = syscall(SYS_gettid), .image = (u64)&__executable_start};
    strncpy(message.name, name, sizeof message.name - 1);
    memcpy(message.arguments, arguments, sizeof message.arguments);
    if (launch_site)
        message.stack = *launch_site, launch_site = NULL;
    else
        _Unwind_Backtrace(add_frame, &message.stack);
    u64 top = (u64)arguments,
        outermost = message.stack.depth ? message.stack.frames[message.stack.depth - 1][1] : 0;
    message.nearby_start = top;
    message.nearby_size = outermost < top ? 0 : outermost - top < NEARBY ? outermost - top : NEARBY;
    memcpy(message.nearby, (void *)top, message.nearby_size);
    u64 words[4] = {RETRY};
    /* The lock fails only for a signal that has interrupted a call of the same thread. */
    while (words[0] == RETRY && !pthread_mutex_lock(&turn)) {
        transfer(1, &message, sizeof message);
        while (transfer(0, words, sizeof words), words[0] > RETRY)
            obey(words[0], words[1], words[2], words[3]);
        pthread_mutex_unlock(&turn);
        if (words[0] == RETRY)
            usleep(500);
    }
    errno = old_errno;
    return words[1];
}

/* The worker answers 1 where it has made the access possible, and the instruction is then tried again. */
static void on_signal(int number, siginfo_t *info, void *given)
{
    mcontext_t *context = &((ucontext_t *)given)->uc_mcontext;
#ifdef __x86_64__
    u64 registers = (u64)context->gregs, count = 16, writes = context->gregs[REG_ERR] >> 1 & 1;
#else
    u64 registers = (u64)context->regs, count = 31, writes = 2; /* It is not known. */
#endif
    if (channel >= 0 &&
        call("signal", (u64[ARGUMENTS]){number, (u64)info->si_addr, writes, registers, count}) == 1)
        return;
    if (!ftrylockfile(stdout))
        fflush(stdout);
    signal(number, SIG_DFL);
    raise(number);
}

static void in_child(void) { unlock_blocks(), close(channel), channel = -1; }

__attribute__((constructor(101))) static void start(void)
{
    static char signal_stack[1 << 17];
    const char *descriptor = getenv("INSPECTOR_RUNTIME");
    if (descriptor)
        fcntl(channel = atoi(descriptor), F_SETFD, FD_CLOEXEC);
    unsetenv("INSPECTOR_RUNTIME");
    pthread_atfork(lock_blocks, unlock_blocks, in_child);
    /* As at a terminal: a line appears when it ends, and a prompt when the program reads. */
    setvbuf(stdout, NULL, _IOLBF, 0), setvbuf(stdin, NULL, _IOLBF, 0);
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (const int *number = (int[]){SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGXCPU, 0}; *number; number++)
        sigaction(*number, &action, NULL);
}

/* A launch is blamed on the line of its <<< >>>, which is where its configuration is pushed. */
unsigned __cudaPushCallConfiguration(u64 grid_xy, u64 grid_z, u64 block_xy, u64 block_z, u64 shared,
                                     u64 stream)
{
    Configuration *top = &configurations[pushed++ % NESTED_LAUNCHES];
    *top = (Configuration){{grid_xy, grid_z}, {block_xy, block_z}, shared, stream};
    _Unwind_Backtrace(add_frame, &top->stack);
    return 0;
}

int __cudaPopCallConfiguration(void *grid, void *block, u64 *shared, u64 *stream)
{
    if (!pushed)
        return call("launch_without_configuration", (u64[ARGUMENTS]){0});
    Configuration *top = &configurations[--pushed % NESTED_LAUNCHES];
    memcpy(grid, top->grid, 12), memcpy(block, top->block, 12);
    *shared = top->shared, *stream = top->stream, launch_site = &top->stack;
    return 0;
}

typedef struct {
    int x, y, z, w, kind;
} Format;
typedef struct {
    u64 width, height, depth;
} Extent;
typedef struct {
    u64 address, pitch, width, height;
} Pitched;

Format cudaCreateChannelDesc(int x, int y, int z, int w, int kind) { return (Format){x, y, z, w, kind}; }

/* Integers, pointers and structures of up to 16 bytes arrive as words, so one form serves nearly every
   function: those that it was not given are never looked at. Larger structures need a form of their own. */
#define FORWARD(name, parameters, ...)                                                                       \
    u64 name parameters { return call(#name, (u64[ARGUMENTS]){__VA_ARGS__}); }
#define WORDS(name)                                                                                          \
    FORWARD(name, (u64 a, u64 b, u64 c, u64 d, u64 e, u64 f, u64 g, u64 h, u64 i, u64 j), a, b, c, d, e, f,  \
            g, h, i, j)
#define POINTER_EXTENT(name) FORWARD(name, (u64 a, Extent e), a, e.width, e.height, e.depth)
#define POINTERS_EXTENT(name)                                                                                \
    FORWARD(name, (u64 a, u64 b, Extent e, u64 c), a, b, e.width, e.height, e.depth, c)
#define PITCHED_EXTENT(name)                                                                                 \
    FORWARD(name, (Pitched p, u64 a, Extent e, u64 b), p.address, p.pitch, p.height, a, e.width, e.height,   \
            e.depth, b)

/* The build adds a line here for each function of api/. */
