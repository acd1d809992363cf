/* The hopvec-bench program. */
#include "bench/driver.h"

int main(int argc, char **argv)
{
    return driver_main(argc, argv);
}
