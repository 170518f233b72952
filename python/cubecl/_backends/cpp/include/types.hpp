// The scalar types, and the qualifier of every helper. The format is described in helpers.py.

// section: integers | scope: global
typedef signed char int8;
typedef short int16;
typedef int int32;
typedef long long int64;
typedef unsigned char uint8;
typedef unsigned short uint16;
typedef unsigned int uint32;
typedef unsigned long long uint64;
