/* The keeper's work on one table. All of it may fail or stop anywhere, and be done again. */
#ifndef HOPVEC_SERVER_UPKEEP_H
#define HOPVEC_SERVER_UPKEEP_H

#include "bindings/mariadb-server/session.h"
#include "bindings/mariadb-server/share.h"

namespace hopvec_server
{

inline uint64_t now_ms()
{
    return my_interval_timer() / 1000000;
}

/* A visit to a file's home. It fails unless that table still has the file. */
class Home_visit : public Visit
{
  public:
    Home_visit(const Session &session, const Listed &listed, Access access)
        : Visit(session, listed.home.db, listed.home.table, access), share(Share::of(table))
    {
        if (share.file != listed.file)
            throw Failure{HA_ERR_NO_SUCH_TABLE, {}};
    }

    Share &share;
};

/* What is left to do after the five steps of versioned.h. */
enum class Left {
    NOTHING,
    FOR_LATER,
    BACKLOG
};
Left do_upkeep(const Session &session, const Listed &listed);

/* Enters the rows that cascades have moved, and removes the strays. Returns false if any is left.
 */
bool mend(const Session &session, const Listed &listed);

/* Removes the files of tables that are gone. */
void sweep(const Session &session);

} // namespace hopvec_server

#endif
