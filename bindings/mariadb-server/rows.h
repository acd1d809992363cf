/* The user's table: its rows' keys and vectors. */
#ifndef HOPVEC_SERVER_ROWS_H
#define HOPVEC_SERVER_ROWS_H

#include "bindings/mariadb-server/map.h"

namespace hopvec_server
{

inline bool is_innodb(const TABLE *table)
{
    return table->file->ht->db_type == DB_TYPE_INNODB;
}

/* An index's vectors: their number of dimensions and their metric. */
hopvec_options shape_of(const TABLE *table);

/* Decodes a value. Gives nothing if it has another size. */
std::vector<float> decode(const String &value, const hopvec_options &shape);

/* The greatest magnitude in a vector, or infinity if any is not a number. */
float largest_of(const std::vector<float> &vector);

/* Whether hopvec takes a decoded vector. The others are ODD. */
bool fits(const std::vector<float> &vector, const hopvec_options &shape);

class Rows
{
  public:
    enum Match {
        MISSING,
        CHANGED,
        SAME
    };

    explicit Rows(TABLE *table);

    /* Prepares for read(), until the handler is next ended. */
    void open();

    /* Reads an entry's row into record[0]. It has CHANGED if it has another vector, or a key that
     * is equal but spelt otherwise. */
    Match read(const Entry &entry);

    /* Puts only the entry's primary key into record[0]. */
    void restore_key(const Entry &entry);

    /* Calls `take` with each row in record[0]. Afterwards the table is as open() leaves it. */
    void scan(const std::function<void()> &take);

    /* The handler must be at the record's row. */
    std::string key(const uchar *record) const;
    String value(const uchar *record) const;
    uint32_t checksum(const uchar *record) const;

  private:
    TABLE *table;
    Field *field;
};

} // namespace hopvec_server

#endif
