/* Writes a small OLE2 file, all of whose streams lie in the mini stream. */
#include "internal.h"

#include <stdio.h>

enum { SECTOR = 512, MINI_SECTOR = 64, NONE = -1, END = -2, OF_TABLE = -3, MOST_MEMBERS = 16 };
/* The sectors, in their order. */
enum { TABLE, MINI_TABLE, DIRECTORY, MINI_STREAM = DIRECTORY + MOST_MEMBERS / 4 };

typedef struct directory_entry {
    uint16_t name[32], name_bytes;
    uint8_t type, colour;
    int32_t left, right, child, unused[9], start, bytes, high_bytes;
} directory_entry;

/* Gives where the chain ends. */
static int chain(int32_t *links, int first, int bytes, int unit) {
    const int end = first + (bytes + unit - 1) / unit;
    for (int i = first; i < end; ++i)
        links[i] = i + 1 < end ? i + 1 : END;
    return end;
}

void write_ole(const char *path, const ole_member *members, int count) {
    struct {
        uint32_t start[12];
        int32_t directory, unused, cutoff, mini_table, mini_tables, more_tables, more_count,
            tables[109];
        int32_t table[SECTOR / 4], mini[SECTOR / 4];
        directory_entry entries[MOST_MEMBERS];
        char stream[4 * SECTOR];
    } file = {{0xe011cfd0, 0xe11ab1a1, [6] = 0x3003e, 0x9fffe, 6, [11] = 1},
              DIRECTORY,
              0,
              4096,
              MINI_TABLE,
              1,
              END};
    memset(file.tables + 1, NONE, sizeof file.tables - 4);
    memset(file.table, NONE, sizeof file.table);
    memset(file.mini, NONE, sizeof file.mini);
    for (int i = 0; i < MOST_MEMBERS; ++i)
        file.entries[i] = (directory_entry){.left = NONE, NONE, NONE};
    int used = 0;
    for (int i = 0, child = 1; i < count; child += members[i++].children) {
        const ole_member *m = &members[i];
        directory_entry *entry = &file.entries[i];
        for (size_t k = 0; m->name[k]; ++k)
            entry->name[k] = (uint16_t)m->name[k];
        entry->name_bytes = (uint16_t)(2 * strlen(m->name) + 2);
        entry->type = i == 0 ? 5 : m->children ? 1 : 2;
        entry->child = m->children ? child : NONE;
        for (int k = child; k + 1 < child + m->children; ++k)
            file.entries[k].right = k + 1;
        if (!m->data)
            continue;
        entry->start = used;
        entry->bytes = m->bytes;
        memcpy(file.stream + (ptrdiff_t)used * MINI_SECTOR, m->data, (size_t)m->bytes);
        used = chain(file.mini, used, m->bytes, MINI_SECTOR);
    }
    file.entries[0].start = MINI_STREAM;
    file.entries[0].bytes = used * MINI_SECTOR;
    file.table[TABLE] = OF_TABLE;
    chain(file.table, MINI_TABLE, SECTOR, SECTOR);
    chain(file.table, DIRECTORY, sizeof file.entries, SECTOR);
    const size_t sectors = 1 + (size_t)chain(file.table, MINI_STREAM, used * MINI_SECTOR, SECTOR);
    FILE *stream = fopen(path, "we");
    ck_assert(stream && fwrite(&file, SECTOR, sectors, stream) == sectors && fclose(stream) == 0);
}
