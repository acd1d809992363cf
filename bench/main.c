/* The hopvec-bench program. */
#include "driver.h"

int main(int argc, char **argv)
{
    return driver_main(argc, argv);
}
