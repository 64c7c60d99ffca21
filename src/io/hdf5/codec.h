/* The bytes of HDF5's filters, made and undone without HDF5, and so on any number of threads. */
#pragma once

#include "base/size.h"

#include <astra_c/settings.h>

/* Gives the size of what it made, or 0 if that would not fit in `room`. */
int64_t codec_pack(astra_compression how, const char *in, int64_t bytes, char *out, int64_t room);

/* False unless the packed data is sound, and gives exactly `size` bytes. */
bool codec_unpack(astra_compression how, const char *in, int64_t bytes, char *out, int64_t size);

/* Puts the first bytes of all the values first, and so on; or undoes that. */
void codec_shuffle(const char *in, int64_t values, int value_bytes, bool undo, char *out);
