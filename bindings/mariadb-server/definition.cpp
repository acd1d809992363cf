#include "bindings/mariadb-server/definition.h"

#include "bindings/mariadb-server/hooks.h"

#include <sql_show.h>

#include <atomic>

namespace hopvec_server
{
namespace
{

constexpr uint MAX_KEY_BYTES = 256; /* MariaDB's limit, so that every table can go back to it. */

std::atomic<bool> innodb_encrypts, aria_encrypts;

Encryption encryption_given(const handlerton *engine, const ha_table_option_struct *options,
                            row_type format)
{
    if (engine->db_type == DB_TYPE_ARIA && format != ROW_TYPE_FIXED && format != ROW_TYPE_DYNAMIC)
        return Encryption::ARIA_DEFAULT;
    if (engine->db_type != DB_TYPE_INNODB)
        return Encryption::NO;
    const Encryption choices[] = {Encryption::INNODB_DEFAULT, Encryption::YES, Encryption::NO};
    uint choice = 0;
    for (const ha_create_table_option *each = engine->table_options; each->name; each++)
        if (options && strcmp(each->name, "ENCRYPTED") == 0)
            memcpy(&choice, reinterpret_cast<const char *>(options) + each->offset, sizeof choice);
    return choices[choice];
}

bool has_column(const KEY &key, const LEX_CSTRING &name)
{
    for (uint part = 0; part < key.user_defined_key_parts; part++)
        if (key.key_part[part].field->field_name.streq(name))
            return true;
    return false;
}

} // namespace

bool is_on(THD *thd, const char *name, enum_var_type scope)
{
    sys_var *variable = find_sys_var(thd, name, 0, true); /* That makes it raise no error. */
    StringBuffer<16> buffer;
    const String *value =
        variable ? variable->val_str(&buffer, thd, scope, &null_clex_str) : nullptr;
    return value && std::string(value->ptr(), value->length()) != "OFF";
}

Encryption encryption_of(const TABLE_SHARE *share)
{
    return encryption_given(share->db_type(), share->option_struct, share->row_type);
}

bool is_encrypted(Encryption encryption)
{
    return encryption == Encryption::YES ||
           (encryption == Encryption::INNODB_DEFAULT && innodb_encrypts) ||
           (encryption == Encryption::ARIA_DEFAULT && aria_encrypts);
}

void read_encryption_defaults(THD *thd)
{
    innodb_encrypts = is_on(thd, "innodb_encrypt_tables", OPT_GLOBAL);
    aria_encrypts = is_on(thd, "aria_encrypt_tables", OPT_GLOBAL);
}

Cascades cascades_of(TABLE *table)
{
    Cascades cascades = {};
    List<FOREIGN_KEY_INFO> foreign_keys;
    const TABLE_SHARE *share = table->s;
    check(table->file->get_foreign_key_list(table->in_use, &foreign_keys));
    for (FOREIGN_KEY_INFO &foreign : foreign_keys) {
        cascades.delete_rows = cascades.delete_rows || foreign.delete_method == FK_OPTION_CASCADE;
        cascades.update_rows = cascades.update_rows || fk_modifies_child(foreign.update_method) ||
                               foreign.delete_method == FK_OPTION_SET_NULL;
        for (const LEX_CSTRING &column : foreign.foreign_fields)
            if (foreign.update_method == FK_OPTION_CASCADE &&
                (has_column(table->key_info[share->keys], column) ||
                 (share->primary_key != MAX_KEY &&
                  has_column(table->key_info[share->primary_key], column))))
                cascades.move_rows = true;
    }
    return cascades;
}

} // namespace hopvec_server

using namespace hopvec_server;

bool hopvec_refuses(THD *thd, const TABLE_SHARE *share, unsigned key_bytes)
{
    legacy_db_type engine = share->db_type()->db_type;
    read_encryption_defaults(thd);
    if (engine != DB_TYPE_INNODB && engine != DB_TYPE_ARIA && engine != DB_TYPE_MYISAM)
        my_error(ER_ILLEGAL_HA_CREATE_OPTION, MYF(0), hton_name(share->db_type())->str, "VECTOR");
    else if (key_bytes > MAX_KEY_BYTES)
        my_printf_error(ER_TOO_LONG_KEY, "A VECTOR INDEX needs a primary key of at most %u bytes",
                        MYF(0), MAX_KEY_BYTES);
    else if (is_encrypted(encryption_of(share)))
        my_error(ER_NOT_SUPPORTED_YET, MYF(0), NOT_WITH_ENCRYPTION);
    else
        return false;
    return true;
}

/* A longer key changes every row's position. A table without cascades is trusted to have no
 * strays. And only a copy comes to hopvec_refuses(). */
bool hopvec_needs_copy(TABLE *table, const Alter_inplace_info *change)
{
    const HA_CREATE_INFO *wanted = change->create_info;
    read_encryption_defaults(table->in_use);
    try {
        return (change->handler_flags & ALTER_COLUMN_INDEX_LENGTH) ||
               ((change->handler_flags & ALTER_DROP_FOREIGN_KEY) &&
                cascades_of(table).leave_strays()) ||
               is_encrypted(
                   encryption_given(table->s->db_type(), wanted->option_struct, wanted->row_type));
    } catch (const Failure &) {
        return true;
    }
}
