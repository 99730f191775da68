/* Random numbers that a seed repeats exactly (SplitMix64). */
#pragma once

#include <stdint.h>

static inline uint64_t dice_roll(uint64_t *dice)
{
    uint64_t bits = *dice += 0x9e3779b97f4a7c15;

    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline uint64_t dice_below(uint64_t *dice, uint64_t limit)
{
    return dice_roll(dice) % limit;
}
