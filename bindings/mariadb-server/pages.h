/* MariaDB turns Linux's transparent huge pages off once it has started, since they would waste
 * memory under malloc(). The caches ask for them by name, and waste none. */
#ifndef HOPVEC_SERVER_PAGES_H
#define HOPVEC_SERVER_PAGES_H

namespace hopvec_server
{

/* Before MariaDB does that. If they are off already, it was the administrator's wish. */
void note_huge_pages();

/* Afterwards. Allows them where they are asked for, if the system can do so and no more. */
void allow_huge_pages();

} // namespace hopvec_server

#endif
