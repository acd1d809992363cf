/* A table's error messages, and its scratch vector. */
#include "table.h"

#include <stdarg.h>

#include "bindings/common/vector.h"
#include "jsonb.h"

int table_fail(table *self, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    sqlite3_free(self->base.zErrMsg);
    self->base.zErrMsg = message;
    return code;
}

int table_result(table *self, hopvec_status status)
{
    int code = self->store_code;
    self->store_code = SQLITE_OK;
    if (status == HOPVEC_OK)
        return SQLITE_OK;
    if (code != SQLITE_OK)
        return code; /* SQLite's own code and message say more than the library's. */
    code = status == HOPVEC_NO_MEMORY   ? SQLITE_NOMEM
           : status == HOPVEC_CORRUPT   ? SQLITE_CORRUPT_VTAB
           : status == HOPVEC_CANCELLED ? SQLITE_INTERRUPT
                                        : SQLITE_ERROR;
    return table_fail(self, code, "%s: %s", self->name, hopvec_last_error());
}

span value_bytes(sqlite3_value *value)
{
    bool blob = sqlite3_value_type(value) == SQLITE_BLOB;
    const char *bytes = blob ? sqlite3_value_blob(value) : (const void *)sqlite3_value_text(value);
    size_t size = (size_t)sqlite3_value_bytes(value);
    return (span){blob && size == 0 ? "" : bytes, size};
}

int table_read_vector(table *self, sqlite3_value *value)
{
    int type = sqlite3_value_type(value);
    if (type == SQLITE_NULL)
        return table_fail(self, SQLITE_ERROR, "%s: the vector is NULL", self->name);
    span text = value_bytes(value);
    if (!text.start)
        return SQLITE_NOMEM;
    if (type == SQLITE_BLOB && jsonb_is_array(text))
        return table_fail(self, SQLITE_ERROR, "%s: the vector is JSONB: pass it through json()",
                          self->name);

    sql_error error;
    size_t dim = self->options.dim;
    bool read = type == SQLITE_BLOB ? sql_read_vector(text, self->vector, dim, &error)
                                    : sql_read_json_vector(text, self->vector, dim, &error);
    return read ? SQLITE_OK : table_fail(self, SQLITE_ERROR, "%s: %s", self->name, error.message);
}
