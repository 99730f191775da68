/* The log: one line an event on standard error, from any thread. */
#pragma once

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR
};
enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON
};

/* In the order of the enums, ending in NULL. */
extern const char *const log_level_names[];
extern const char *const log_format_names[];

void log_configure(enum log_level level, enum log_format format);

/* The subject is the queue that the event concerns, or NULL. Arguments may hold any bytes: they are escaped.
 * Events with the same format and subject are repeats: after a few, they are counted and summarised. */
__attribute__((format(printf, 3, 4))) void log_event(enum log_level level, const char *subject,
                                                     const char *format, ...);

#define log_debug(...) log_event(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_event(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_event(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_event(LOG_LEVEL_ERROR, __VA_ARGS__)

/* Writes the summaries that are due. Call it every second or so. */
void log_summarise(void);

/* Writes all summaries. */
void log_flush(void);
