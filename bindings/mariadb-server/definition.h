/* What a table's definition means for its index. */
#ifndef HOPVEC_SERVER_DEFINITION_H
#define HOPVEC_SERVER_DEFINITION_H

#include "bindings/mariadb-server/server.h"

#include <set_var.h>

namespace hopvec_server
{

/* hopvec's file would hold an encrypted table's vectors in the clear. */
enum class Encryption {
    NO,
    YES,
    INNODB_DEFAULT,
    ARIA_DEFAULT
};

Encryption encryption_of(const TABLE_SHARE *share);

/* Goes by the defaults as they were last read. They can change while the server runs. */
bool is_encrypted(Encryption encryption);
void read_encryption_defaults(THD *thd);

constexpr const char *NOT_WITH_ENCRYPTION =
    "VECTOR INDEX on an encrypted table: hopvec's file is not encrypted";

struct Cascades {
    bool delete_rows;
    bool update_rows;
    bool move_rows; /* They can change a row's key, or its vector. */

    bool leave_strays() const
    {
        return delete_rows || move_rows;
    }
};

Cascades cascades_of(TABLE *table);

/* Whether one of the server's variables, by its name, is anything but OFF. */
bool is_on(THD *thd, const char *name, enum_var_type scope);

} // namespace hopvec_server

#endif
