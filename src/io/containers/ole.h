/* Reading the streams of an OLE2 compound file. One thread uses a file at a time. */
#pragma once

#include "base/size.h"

typedef struct ole_file ole_file;
typedef struct ole_stream ole_stream;

astra_status ole_open(const char *path, ole_file **made, astra_error *error);
/* NULL is fine. */
void ole_close(ole_file *file);
DEFINE_OWNED(ole_close, ole_file *)

/* The stream at "Storage/Name", in any case; or NULL. */
ole_stream *ole_find(ole_file *file, const char *path);
/* NULL is fine for all three; its size is -1. */
void ole_stream_close(ole_stream *stream);
DEFINE_OWNED(ole_stream_close, ole_stream *)
int64_t ole_size(ole_stream *stream);
/* All those bytes, or false. */
bool ole_read(ole_stream *stream, void *data, int64_t bytes, int64_t offset);
