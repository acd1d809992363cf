/* A stand-in for the part of AIX's header that hopvec uses. */
#ifndef HOPVEC_TESTS_AIX_SYSTEMCFG_H
#define HOPVEC_TESTS_AIX_SYSTEMCFG_H

extern struct fake_configuration {
    int implementation;
    int vmx_version;
} _system_configuration;

#define __power_vsx() (_system_configuration.vmx_version > 1)

#endif
