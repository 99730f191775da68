/* Escaping, cutting and padding text. */
#include "cli/terminal.h"

#include "base/text.h"
#include "base/utf8.h"

#include <stdio.h>
#include <sys/ioctl.h>

enum {
    FILE_WIDTH = 240
};

int terminal_width(int fd)
{
    struct winsize size;

    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : FILE_WIDTH;
}

/* The first count characters of valid text, whose number is added to *taken. */
static struct bytes first_characters(struct bytes text, int count, int *taken)
{
    struct bytes start = { text.data, 0 };
    uint32_t code;

    for (; count > 0 && start.size < text.size; count--, ++*taken)
        start.size += utf8_next(bytes_after(text, start.size), &code);
    return start;
}

/* Returns how many characters it wrote. */
static int put(struct bytes raw, int width)
{
    struct buffer printable = { 0 };
    int count = 0;

    text_add_printable(&printable, raw);

    struct bytes text = buffer_bytes(&printable);
    first_characters(text, INT32_MAX, &count);
    if (count > width) {
        int head = 0;

        printf("%.*s...", BYTES_PRINT(first_characters(buffer_bytes(&printable), width / 2, &(int){ 0 })));
        text = bytes_after(text, first_characters(text, count - (width - width / 2 - 3), &head).size);
        count = width;
    }
    printf("%.*s", BYTES_PRINT(text));
    buffer_fini(&printable);
    return count;
}

void terminal_put(struct bytes text, int width)
{
    put(text, width);
}

void terminal_put_cell(struct bytes text, int width)
{
    printf("%*s", width - put(text, width), "");
}

void terminal_put_lines(struct bytes text, int indent)
{
    while (text.size) {
        struct bytes line = bytes_split(&text, '\n');

        printf("%*s", indent, "");
        put(line, INT32_MAX);
        putchar('\n');
    }
}
