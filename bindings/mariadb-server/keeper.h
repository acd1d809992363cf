/* The thread that does every table's upkeep. Results never depend on it. */
#ifndef HOPVEC_SERVER_KEEPER_H
#define HOPVEC_SERVER_KEEPER_H

namespace hopvec_server
{

void start_keeper();
void stop_keeper();

} // namespace hopvec_server

#endif
