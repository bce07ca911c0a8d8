/* Written by build.sh: native checksums at the default and the long size. */
#define EXPECTED_fft 0xdcf7264d, 0xfbc448d5
#define EXPECTED_lz 0x06c39833, 0x3827f4db
#define EXPECTED_sha256 0x41396932, 0xedcadee4
#define EXPECTED_sort 0x63c54023, 0x1d34a03e
