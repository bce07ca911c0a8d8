/* Written by build.sh: native checksums at the default and the long size. */
#define EXPECTED_btree 0x89a8b1b5, 0x9f054f14
#define EXPECTED_diff 0x3fb0622d, 0x42cffaa5
#define EXPECTED_fft 0xdcf7264d, 0xfbc448d5
#define EXPECTED_json 0xbe67b5a5, 0xa01e4539
#define EXPECTED_lisp 0xabd9bc23, 0x45f9863c
#define EXPECTED_lz 0x06c39833, 0x3827f4db
#define EXPECTED_regex 0x7287137e, 0x75229d06
#define EXPECTED_reversi 0xff2ab932, 0x967f510d
#define EXPECTED_sha256 0x41396932, 0xedcadee4
#define EXPECTED_sort 0x63c54023, 0x1d34a03e
#define EXPECTED_vm 0x854e5364, 0xdaaf085f
