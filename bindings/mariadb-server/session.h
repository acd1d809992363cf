/* Transactions of our own. None is logged, and none waits for a row lock. */
#ifndef HOPVEC_SERVER_SESSION_H
#define HOPVEC_SERVER_SESSION_H

#include "bindings/mariadb-server/server.h"

namespace hopvec_server
{

/* A connection, which is this thread's current one while it lives. */
class Session
{
  public:
    Session();
    Session(const Session &) = delete;
    ~Session();

    THD *const thd;

  private:
    THD *outer;
    void *outer_variables;
};

enum class Access {
    SNAPSHOT,    /* What is committed now. */
    UNCOMMITTED, /* The newest version of each row. */
    WRITE
};

/* A transaction on a table and its map. It rolls back unless it is committed. */
class Transaction
{
  public:
    Transaction(const Transaction &) = delete;
    void commit();

    TABLE *table = nullptr;

  protected:
    Transaction(const Session &session, Access access);
    ~Transaction() = default;
    void open_map();
    void end_statement();

    THD *thd;
    thr_lock_type lock_type;
};

/* On an InnoDB table that another connection has open, and whose locks protect it. */
class Twin : public Transaction
{
  public:
    Twin(const Session &session, const TABLE *original, Access access);
    ~Twin();

  private:
    void close();

    TABLE copy;
    bool locked = false;
};

/* On a table by its name. It fails at once if DDL or LOCK TABLES is in the way. */
class Visit : public Transaction
{
  public:
    Visit(const Session &session, const std::string &db, const std::string &name, Access access);
    ~Visit();

    /* Whether somebody is waiting for it to end. */
    bool is_in_the_way() const;

  private:
    void close();

    TABLE_LIST request;
};

/* The error of a Visit that met a lock, rather than a missing or broken table. */
constexpr int TABLE_IS_BUSY = HA_ERR_LOCK_WAIT_TIMEOUT;

} // namespace hopvec_server

#endif
