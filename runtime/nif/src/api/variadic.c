/* The functions of erl_nif.h that stable Rust cannot define: those that take a variable number of
 * arguments, and the one that unwinds its thread. */

#include <pthread.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uintptr_t Term;
typedef struct Env Env;
typedef void Notice(void *);

Term enif_make_tuple_from_array(Env *, const Term *, unsigned);
Term enif_make_list_from_array(Env *, const Term *, unsigned);
int beamc_nif_set_option(Env *, int, Notice *);
size_t beamc_nif_print(FILE *, Term, size_t limit);

/* The arguments are on the caller's stack already, so there is room for them once more. */
#define FROM_ARGUMENTS(name)                                                                       \
    Term name(Env *env, unsigned count, ...) {                                                     \
        Term terms[count + 1];                                                                     \
        va_list arguments;                                                                         \
        va_start(arguments, count);                                                                \
        for (unsigned index = 0; index < count; index++)                                           \
            terms[index] = va_arg(arguments, Term);                                                \
        va_end(arguments);                                                                         \
        return name##_from_array(env, terms, count);                                               \
    }

FROM_ARGUMENTS(enif_make_tuple)
FROM_ARGUMENTS(enif_make_list)

int enif_set_option(Env *env, int option, ...) {
    enum { ON_HALT = 2, ON_UNLOAD_THREAD = 3 };
    va_list arguments;
    va_start(arguments, option);
    int has_callback = option == ON_HALT || option == ON_UNLOAD_THREAD;
    Notice *callback = has_callback ? va_arg(arguments, Notice *) : NULL;
    va_end(arguments);
    return beamc_nif_set_option(env, option, callback);
}

void enif_thread_exit(void *result) { pthread_exit(result); }

/* Reads a width or a precision. */
static int number(const char **format, va_list *arguments) {
    if (**format == '*') {
        ++*format;
        return va_arg(*arguments, int);
    }
    int value = 0;
    while (**format >= '0' && **format <= '9')
        value = value * 10 + *(*format)++ - '0';
    return value;
}

/* Prints the directive whose % has just been read. %T is a term; C's library does the others. */
static int directive(FILE *stream, const char **format, va_list *arguments) {
    const char *flags = *format;
    int flag_count = (int)strspn(flags, "#0- +'");
    *format += flag_count;
    int width = number(format, arguments), precision = -1;
    if (**format == '.') {
        ++*format;
        precision = number(format, arguments);
    }
    const char *size = *format;
    int size_length = (int)strspn(size, "hlLjzt");
    *format += size_length;
    if (**format == '\0')
        return -1;
    char conversion = *(*format)++, own[32];
    snprintf(own, sizeof own, "%%%.*s*.*%.*s%c", flag_count > 8 ? 8 : flag_count, flags,
             size_length > 2 ? 2 : size_length, size, conversion);
#define PRINT(type) fprintf(stream, own, width, precision, va_arg(*arguments, type))
    if (conversion == 'T') {
        size_t limit = precision < 0 ? SIZE_MAX : (size_t)precision;
        return (int)beamc_nif_print(stream, va_arg(*arguments, Term), limit);
    }
    if (strchr("diouxX", conversion) && (*size == 'j' || *size == 'L' || strncmp(size, "ll", 2) == 0))
        return PRINT(long long);
    if (strchr("cdiouxX", conversion))
        return size_length > 0 && *size != 'h' ? PRINT(long) : PRINT(int);
    if (strchr("aAeEfFgG", conversion))
        return *size == 'L' ? PRINT(long double) : PRINT(double);
    if (strchr("sp", conversion))
        return PRINT(void *);
    return conversion == '%' ? fprintf(stream, "%%") : -1;
}

int enif_vfprintf(FILE *stream, const char *format, va_list given) {
    va_list arguments;
    va_copy(arguments, given);
    flockfile(stream);
    int total = 0;
    while (*format != '\0' && total >= 0) {
        size_t plain = strcspn(format, "%");
        total += (int)fwrite(format, 1, plain, stream);
        format += plain;
        if (*format == '%') {
            format++;
            int printed = directive(stream, &format, &arguments);
            total = printed < 0 ? -1 : total + printed;
        }
    }
    funlockfile(stream);
    va_end(arguments);
    return total;
}

int enif_vsnprintf(char *buffer, size_t size, const char *format, va_list arguments) {
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (stream == NULL)
        return -1;
    int total = enif_vfprintf(stream, format, arguments);
    if (fclose(stream) != 0)
        return -1;
    if (size > 0) {
        length = length < size ? length : size - 1;
        memcpy(buffer, text, length);
        buffer[length] = '\0';
    }
    free(text);
    return total;
}

int enif_fprintf(FILE *stream, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int total = enif_vfprintf(stream, format, arguments);
    va_end(arguments);
    return total;
}

int enif_snprintf(char *buffer, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int total = enif_vsnprintf(buffer, size, format, arguments);
    va_end(arguments);
    return total;
}
