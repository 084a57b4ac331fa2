/* Transposing small matrices in registers. Each lane of the vectors holds its own matrix. */
#ifndef FH_KERNELS_DECK_H
#define FH_KERNELS_DECK_H

#include "kernels/vector.h"

typedef struct {
    vector cards[LANE];
} deck;

/*
 * Transposes a matrix that fills count vectors and has this many rows, a power of two. Zipping the
 * first half of an array of N elements with the second, like a perfect shuffle of cards, moves the
 * element at p to 2p modulo N - 1. Transposing a matrix of R rows moves it to Rp modulo N - 1.
 */
INLINE void shuffle(deck *d, int count, int rows, int size)
{
    UNROLL
    for (int round = 0; round < __builtin_ctz((unsigned)rows); round++) {
        vector before[LANE];
        UNROLL
        for (int i = 0; i < count; i++)
            before[i] = d->cards[i];
        UNROLL
        for (int i = 0; i < count / 2; i++)
            zip(&d->cards[2 * i], &d->cards[2 * i + 1], before[i], before[count / 2 + i], size);
    }
}

/* Moves the element in place p of each card p cards back, or forward, and round the deck. */
INLINE void turn(deck *d, int count, bool forward, int size)
{
    UNROLL
    for (int round = 0; round < 4; round++) {
        const int step = 1 << round;
        if (step >= count || step >= LANE / size)
            break;
        vector before[LANE];
        UNROLL
        for (int i = 0; i < count; i++)
            before[i] = d->cards[i];
        UNROLL
        for (int i = 0; i < count; i++)
            d->cards[i] = blend(before[i], before[(i + (forward ? count - step : step)) % count],
                                count, step, size);
    }
}

/*
 * Turns pixels of a few channels, one after another, into a card for each channel. If they are an
 * odd number, a channel's elements all lie in different places of their lanes. So they can first
 * change cards, by blends alone, and then places.
 */
INLINE void split_channels(deck *d, int channels, int size)
{
    if (channels % 2 == 0) {
        shuffle(d, channels, LANE / size, size);
        return;
    }
    deck turned;
    UNROLL
    for (int i = 0; i < channels; i++)
        turned.cards[i * (LANE / size) % channels] = d->cards[i];
    turn(&turned, channels, true, size);
    UNROLL
    for (int i = 0; i < channels; i++)
        d->cards[i] = pick_every(turned.cards[i], channels, i, size);
}

/* Undoes split_channels. */
INLINE void weave_channels(deck *d, int channels, int size)
{
    if (channels % 2 == 0) {
        shuffle(d, channels, channels, size);
        return;
    }
    const int inverse = channels * channels * channels % LANE; /* modulo 16, and so its divisors */
    deck placed;
    UNROLL
    for (int i = 0; i < channels; i++)
        placed.cards[i] = pick_every(d->cards[i], inverse, (LANE - i) * inverse, size);
    turn(&placed, channels, false, size);
    UNROLL
    for (int i = 0; i < channels; i++)
        d->cards[i] = placed.cards[i * (LANE / size) % channels];
}

#endif
