/* Fills in the manual from the tables of settings and commands. It copies a page from standard input to
 * standard output, and writes a section after each line that has one of the markers below. */
#include "base/quantity.h"
#include "cli/arguments.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* How a page shows text as it is. */
typedef void put_text(const char *text);

static void put_markdown(const char *text)
{
    for (; *text; text++)
        printf("%s%c", strchr("|*<", *text) ? "\\" : "", *text);
}

static void put_roff(const char *text)
{
    if (*text == '.' || *text == '\'')
        fputs("\\&", stdout);
    for (; *text; text++)
        if (*text == '\\')
            fputs("\\e", stdout);
        else
            printf("%s%c", *text == '-' ? "\\" : "", *text);
}

static void put_help(const struct setting *setting, put_text *put)
{
    struct quantity_text (*format)(int64_t) =
        setting->kind == SETTING_SIZE ? quantity_format_size : quantity_format_ms;

    put(setting->help);
    if (setting->kind == SETTING_NUMBER)
        printf(" From %" PRId64 " to %" PRId64 ".", setting->min, setting->max);
    else if (setting->kind == SETTING_DURATION || setting->kind == SETTING_SIZE)
        printf(" From %s to %s.", format(setting->min).text, format(setting->max).text);
    else if (setting->kind == SETTING_BACKOFF)
        printf(" Up to %d waits of at most %s.", BACKOFF_STEPS_MAX, format(setting->max).text);
    else if (setting_is_list(setting))
        fputs(" A list.", stdout);
}

static const char *default_of(const struct setting *setting)
{
    if (setting->fallback || setting->implied)
        return setting->fallback ? setting->fallback : setting->implied;
    return setting->kind == SETTING_SWITCH ? "off" : "none";
}

static void put_setting_row(const struct setting *setting)
{
    printf("| `%s` | `--%s%s", setting->key, setting->flag, setting->value_name ? " " : "");
    put_markdown(setting->value_name ? setting->value_name : "");
    printf(setting->fallback ? "` | `%s` | " : "` | %s | ", default_of(setting));
    put_help(setting, put_markdown);
    puts(" |");
}

static void put_setting_entry(const struct setting *setting)
{
    printf(".TP\n\\fB%s\\fR (\\-\\-", setting->key);
    put_roff(setting->flag);
    printf(", %s)\n", setting_variable(setting).text);
    put_help(setting, put_roff);
    fputs("\nDefault: ", stdout);
    put_roff(default_of(setting));
    puts(".");
}

static void put_settings(bool is_markdown)
{
    static const struct {
        unsigned groups;
        const char *title;
    } parts[] = {
        { SETTINGS_BROKER, "Reaching the broker" },
        { SETTINGS_ALL & ~(SETTINGS_BROKER | SETTINGS_QUEUE), "The bridge" },
        { SETTINGS_QUEUE, "Each queue" },
    };

    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        printf(is_markdown ? "\n## %s\n\n| Key | Flag | Default | Meaning |\n|---|---|---|---|\n"
                           : ".SS %s\n",
               parts[i].title);
        for (const struct setting *setting = setting_table; setting->key; setting++)
            if (setting->group & parts[i].groups)
                (is_markdown ? put_setting_row : put_setting_entry)(setting);
    }
}

static void put_own_option(const struct command_option *option, const struct setting *setting, void *context)
{
    (void)context;
    if (setting || option->letter == 'h' || option->letter == 'c')
        return;
    fputs(".TP\n\\fB", stdout);
    if (option->letter)
        printf("\\-%c, ", option->letter);
    fputs("\\-\\-", stdout);
    put_roff(option->name);
    fputs(option->value_name ? "\\fR " : "\\fR", stdout);
    put_roff(option->value_name ? option->value_name : "");
    putchar('\n');
    put_roff(option->help);
    puts(option->repeats ? " May be repeated." : "");
}

static void put_command(const struct command *command)
{
    printf(".SS \"nixie %s ", command->name);
    put_roff(command->synopsis);
    puts("\"");
    put_roff(command->summary);
    putchar('\n');
    arguments_each_option(command, put_own_option, NULL);
    if (!command->groups)
        return;
    fputs(".PP\nSettings:", stdout);
    for (const struct setting *setting = setting_table; setting->key; setting++) {
        if (setting->group & command->groups) {
            fputs("\n\\-\\-", stdout);
            put_roff(setting->flag);
        }
    }
    putchar('\n');
}

static void put_commands(void)
{
    for (const struct command *const *family = command_families; *family; family++)
        for (const struct command *command = *family; command->name; command++)
            put_command(command);
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;

    while (getline(&line, &capacity, stdin) > 0) {
        fputs(line, stdout);
        if (strstr(line, "@commands@"))
            put_commands();
        if (strstr(line, "@settings@"))
            put_settings(false);
        /* That page is kept with its tables, so what follows the marker is their previous version. */
        if (strstr(line, "@tables@")) {
            put_settings(true);
            break;
        }
    }
    free(line);
    return fflush(stdout) != 0;
}
