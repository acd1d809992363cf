/* MariaDB's headers, and how a failure travels. It is thrown, and entry.cpp catches it: no
 * exception passes through MariaDB or hopvec. */
#ifndef HOPVEC_SERVER_SERVER_H
#define HOPVEC_SERVER_SERVER_H

#include <my_global.h>

#include <sql_class.h>
#include <vector_mhnsw.h>

#include "bindings/versioned/versioned.h"

#include <algorithm>
#include <string>

namespace hopvec_server
{

/* An engine's error number, or HA_ERR_GENERIC and a message. */
struct Failure {
    int error;
    std::string message;
};

inline void check(int error)
{
    if (error)
        throw Failure{error, {}};
}

inline bool found(int error)
{
    if (error == HA_ERR_KEY_NOT_FOUND || error == HA_ERR_END_OF_FILE)
        return false;
    check(error);
    return true;
}

/* hopvec has given up a damaged file. The work can start again. */
struct Given_up : Failure {
};

/* For the status of a call to the versioned layer. */
inline void check_layer(hopvec_status status)
{
    if (status == HOPVEC_CANCELLED)
        throw Failure{HA_ERR_ABORTED_BY_USER, {}};
    if (status == HOPVEC_CORRUPT)
        throw Given_up{{HA_ERR_GENERIC, versioned_last_error()}};
    if (status != HOPVEC_OK)
        throw Failure{HA_ERR_GENERIC, versioned_last_error()};
}

/* Runs a function at the end of a scope. */
template <typename Function> class Finally
{
  public:
    explicit Finally(Function function) : function(function)
    {
    }
    Finally(const Finally &) = delete;
    ~Finally()
    {
        function();
    }

  private:
    Function function;
};

} // namespace hopvec_server

#endif
