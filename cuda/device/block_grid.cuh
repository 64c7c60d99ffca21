// Blocks that run at the same time should read the same input, so that it comes from the L2 cache.
// They are numbered in strips of a few rows, down each column of a strip in turn.
#pragma once

#include <stdint.h>

struct BlockGrid {
    unsigned rows, columns;
    unsigned first = 0; // where a launch is only a part of the grid

    BlockGrid(int64_t rows, int64_t columns) : rows(unsigned(rows)), columns(unsigned(columns)) {}

    int64_t blocks(int64_t groups) const {
        return groups * rows * columns;
    }

    struct Place {
        int group, row, column;
    };

    __device__ Place place() const {
        constexpr unsigned STRIP = 16;
        const unsigned block = first + blockIdx.x, index = block % (rows * columns);
        const unsigned top = index / (STRIP * columns) * STRIP, height = min(STRIP, rows - top);
        const unsigned within = index - top * columns;
        return {int(block / (rows * columns)), int(top + within % height), int(within / height)};
    }
};
