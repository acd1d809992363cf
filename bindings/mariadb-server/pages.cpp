#include "bindings/mariadb-server/pages.h"

#include "bindings/mariadb-server/settings.h"

#include <fstream>

#ifdef __linux__
#include <sys/prctl.h>
#endif

namespace hopvec_server
{

#ifdef __linux__

namespace
{

constexpr unsigned long EXCEPT_ADVISED = 2; /* PR_THP_DISABLE_EXCEPT_ADVISED, from Linux 6.18. */

bool were_allowed;

bool only_on_advice()
{
    std::string setting;
    std::getline(std::ifstream("/sys/kernel/mm/transparent_hugepage/enabled"), setting);
    return setting.find("[madvise]") != std::string::npos;
}

} // namespace

void note_huge_pages()
{
    were_allowed = prctl(PR_GET_THP_DISABLE, 0L, 0L, 0L, 0L) != 1;
}

void allow_huge_pages()
{
    if (were_allowed && settings.pages != HOPVEC_PAGES_OFF &&
        prctl(PR_SET_THP_DISABLE, 1L, EXCEPT_ADVISED, 0L, 0L) != 0 && only_on_advice())
        prctl(PR_SET_THP_DISABLE, 0L, 0L, 0L, 0L);
}

#else

void note_huge_pages()
{
}

void allow_huge_pages()
{
}

#endif

} // namespace hopvec_server
