/* Assertions that end the test and show both values. For anything else, use cr_assert(). */
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#define expect_number(actual, expected) EXPECT_COMPARISON(actual, ==, expected)
#define expect_at_least(actual, least) EXPECT_COMPARISON(actual, >=, least)
#define expect_at_most(actual, most) EXPECT_COMPARISON(actual, <=, most)

/* A NULL `actual` fails these three. */
#define expect_text(actual, expected) EXPECT_TEXT(actual, expected, strcmp(found, wanted) == 0, "be")
#define expect_contains(actual, part) EXPECT_TEXT(actual, part, strstr(found, wanted), "contain")
#define expect_lacks(actual, part) EXPECT_TEXT(actual, part, !strstr(found, wanted), "lack")

#define EXPECT_COMPARISON(actual, relation, expected)                                                        \
    do {                                                                                                     \
        long long found = (long long)(actual), wanted = (long long)(expected);                               \
        cr_assert(found relation wanted, "%s is %lld; it should be %s %lld", #actual, found, #relation,      \
                  wanted);                                                                                   \
    } while (0)

#define EXPECT_TEXT(actual, expected, holds, verb)                                                           \
    do {                                                                                                     \
        const char *found = (actual), *wanted = (expected);                                                  \
        cr_assert(found && (holds), "%s is \"%.4000s\"; it should %s \"%.4000s\"", #actual,                  \
                  found ? found : "(absent)", verb, wanted);                                                 \
    } while (0)
