#include "io/text/xml_file.h"

#include <expat.h>

enum { DEEPEST = 16, NAME_SIZE = 64 };

typedef struct xml_reading {
    XML_Parser parser;
    ini_file *made;
    char elements[DEEPEST + 1][NAME_SIZE]; /* those that are open, after an empty one */
    int64_t depth;
    astra_status status;
    astra_error *error;
} xml_reading;

static void begin_element(void *user, const char *name, const char **attributes) {
    xml_reading *r = user;
    if (++r->depth > DEEPEST)
        return;
    char section[2 * NAME_SIZE];
    text_format(r->elements[r->depth], NAME_SIZE, "%s", name);
    text_format(section, sizeof section, "%s/%s", r->elements[r->depth - 1], name);
    for (; *attributes && r->status == ASTRA_OK; attributes += 2)
        r->status = ini_add(r->made, section, attributes[0], attributes[1],
                            (int64_t)XML_GetCurrentLineNumber(r->parser), r->error);
}

static void end_element(void *user, const char *name) {
    --((xml_reading *)user)->depth;
}

DEFINE_OWNED(XML_ParserFree, XML_Parser)

/* Expat opens no file that an entity names, and limits how far entities multiply. */
astra_status xml_read_attributes(const char *path, ini_file *made, astra_error *error) {
    *made = (ini_file){path};
    SCOPED(text_close) text_file file = {0};
    TRY(text_open(path, MOST_SETTINGS_MIB, &file, error));
    OWNED(XML_ParserFree) XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
    xml_reading reading = {parser, made, .error = error};
    XML_SetUserData(parser, &reading);
    XML_SetElementHandler(parser, begin_element, end_element);
    const char *text = file.rest + strspn(file.rest, " \t\r\n");
    const bool is_sound = XML_Parse(parser, text, (int)strlen(text), true) == XML_STATUS_OK;
    TRY(reading.status);
    REQUIRE(is_sound, error, "%s, line %lu: it is cut short, or is not XML (%s)", path,
            (unsigned long)XML_GetCurrentLineNumber(parser),
            XML_ErrorString(XML_GetErrorCode(parser)));
    return ASTRA_OK;
}
