/* Allocation that stops the program rather than fail. */
#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>

void *memory_checked(void *allocated)
{
    if (!allocated) {
        fputs("nixie: out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *memory_new(size_t size)
{
    return memory_checked(calloc(1, size ? size : 1));
}

void *memory_resize(void *array, size_t count, size_t item_size)
{
    return memory_checked(reallocarray(array, count ? count : 1, item_size));
}

char *memory_text(struct bytes bytes)
{
    char *text = memory_new(bytes.size + 1);

    if (bytes.size)
        memcpy(text, bytes.data, bytes.size);
    return text;
}

char *memory_format(const char *format, ...)
{
    char *text;
    va_list arguments;

    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return memory_checked(size < 0 ? NULL : text);
}
